//! Where writes queue inside the process, so that they hold no MySQL connection while they wait.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::failure::Failure;
use crate::options::WriteOptions;

/// A write that has not moved for this long is behind a lock, rather than behind ordinary work.
pub(crate) const STUCK_AFTER: Duration = Duration::from_millis(250);

/// A queue that lets a fixed number of writes through at a time, in the order of their arrival.
pub(crate) struct Line {
    turns: Arc<Semaphore>,
    moved_at: Mutex<Instant>,
}

/// The next write in the line goes when this is dropped.
pub(crate) struct Turn {
    _permit: OwnedSemaphorePermit,
    _line: Arc<Line>,
}

/// What MySQL would make two writes take turns for.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Hotel(i64),
    IdempotencyKey(Vec<u8>),
}

/// A line for each subject that is being written.
#[derive(Default)]
pub(crate) struct Lines(Mutex<HashMap<Subject, Weak<Line>>>);

impl Lines {
    pub(crate) fn join(&self, subject: Subject) -> Arc<Line> {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(line) = lines.get(&subject).and_then(Weak::upgrade) {
            return line;
        }
        if lines.len() == lines.capacity() {
            lines.retain(|_, line| line.strong_count() > 0);
        }
        let line = Line::new(1);
        lines.insert(subject, Arc::downgrade(&line));
        line
    }
}

impl Line {
    pub(crate) fn new(at_a_time: usize) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(at_a_time));
        Arc::new(Self { turns, moved_at: Mutex::new(Instant::now()) })
    }

    pub(crate) async fn take_turn(
        self: Arc<Self>,
        options: &WriteOptions,
        deadline: Instant,
    ) -> Result<Turn, Failure> {
        let permit = match self.turns.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => self.wait(options, deadline).await.ok_or(Failure::Busy)?,
        };
        *self.moved_at.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        Ok(Turn { _permit: permit, _line: self })
    }

    /// A write that cannot step aside keeps its place in flight only while the line moves.
    async fn wait(
        &self,
        options: &WriteOptions,
        deadline: Instant,
    ) -> Option<OwnedSemaphorePermit> {
        let mut turn = pin!(self.turns.clone().acquire_owned());
        loop {
            let moved_at = *self.moved_at.lock().unwrap_or_else(PoisonError::into_inner);
            let until = match options.step_aside() {
                true => deadline,
                false => deadline.min(moved_at + STUCK_AFTER),
            };
            if until <= Instant::now() {
                return None;
            }
            if let Ok(permit) = timeout_at(until, &mut turn).await {
                return permit.ok();
            }
        }
    }
}
