use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;

const CHUNK_ROWS: usize = 2000;

/// Limits the speed of work on a whole table, and tells others how far it has come.
#[derive(Default)]
pub struct Pace {
    rows_per_second: Option<NonZeroU32>,
    rows_done: AtomicU64,
    /// Steps that run side by side wait one after another.
    turn: Mutex<()>,
}

impl Pace {
    pub fn new(rows_per_second: Option<NonZeroU32>) -> Pace {
        Pace { rows_per_second, ..Pace::default() }
    }

    pub fn rows_done(&self) -> u64 {
        self.rows_done.load(Ordering::Relaxed)
    }

    pub(crate) fn reach(&self, rows: u64) {
        self.rows_done.store(rows, Ordering::Relaxed);
    }

    /// Limited work takes several small steps a second rather than one burst.
    pub(crate) fn chunk_rows(&self) -> usize {
        self.rows_per_second
            .map_or(CHUNK_ROWS, |rate| (rate.get() as usize / 4).clamp(1, CHUNK_ROWS))
    }

    /// Waits for as long as this many rows should take.
    pub(crate) async fn wait_for(&self, rows: usize) {
        if let Some(rate) = self.rows_per_second {
            let _turn = self.turn.lock().await;
            tokio::time::sleep(Duration::from_secs_f64(rows as f64 / f64::from(rate.get()))).await;
        }
    }
}
