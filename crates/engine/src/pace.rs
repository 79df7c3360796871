use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const CHUNK_ROWS: usize = 2000;

/// Limits the speed of work on a whole table, and tells others how far it has come.
#[derive(Default)]
pub struct Pace {
    rows_per_second: Option<NonZeroU32>,
    rows_done: AtomicU64,
    rows_written: AtomicUsize,
}

impl Pace {
    pub fn new(rows_per_second: Option<NonZeroU32>) -> Pace {
        Pace { rows_per_second, ..Pace::default() }
    }

    pub fn rows_done(&self) -> u64 {
        self.rows_done.load(Ordering::Relaxed)
    }

    pub(crate) fn restart_at(&self, rows: u64) {
        self.rows_done.store(rows, Ordering::Relaxed);
        self.rows_written.store(0, Ordering::Relaxed);
    }

    pub(crate) fn rows_written(&self) -> usize {
        self.rows_written.load(Ordering::Relaxed)
    }

    pub(crate) fn wrote(&self, rows: usize) {
        self.rows_written.fetch_add(rows, Ordering::Relaxed);
        self.advance(rows);
    }

    pub fn advance(&self, rows: usize) {
        self.rows_done.fetch_add(rows as u64, Ordering::Relaxed);
    }

    /// Limited work takes several small steps a second rather than one burst.
    pub fn chunk_rows(&self) -> usize {
        self.rows_per_second
            .map_or(CHUNK_ROWS, |rate| (rate.get() as usize / 4).clamp(1, CHUNK_ROWS))
    }

    /// Waits until `rows` are due, for a step that began at `started`.
    pub async fn rest(&self, started: Instant, rows: usize) {
        if let Some(rate) = self.rows_per_second {
            sleep_until(started + Duration::from_secs_f64(rows as f64 / f64::from(rate.get())))
                .await;
        }
    }
}
