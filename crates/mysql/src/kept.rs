//! When an answer that is kept must be asked for again.

use std::time::{Duration, Instant};

/// What MySQL said, and when it was asked.
pub(crate) struct Kept<T> {
    pub answer: T,
    asked: Instant,
    lifetime: Duration,
    is_renewing: bool,
}

impl<T> Kept<T> {
    pub fn new(answer: T, asked: Instant, lifetime: Duration) -> Kept<T> {
        Kept { answer, asked, lifetime, is_renewing: false }
    }

    pub fn is_fresh(&self) -> bool {
        self.asked.elapsed() < self.lifetime
    }

    pub fn is_older_than(&self, other: &Kept<T>) -> bool {
        self.asked < other.asked
    }

    /// Returns true once, near the end of its life. The caller then asks again in the background, so
    /// that no change of a busy table waits for the answer.
    pub fn begin_renewal(&mut self) -> bool {
        let is_due = !self.is_renewing && self.asked.elapsed() > self.lifetime * 4 / 5;
        self.is_renewing |= is_due;
        is_due
    }
}
