//! How far a batch has got, and where it goes on after a queue has refused one of its messages.
//!
//! A queue may hold fewer messages than a batch has. If each attempt began at the first, it would
//! fill the queue with repeats for ever.

use std::collections::{HashSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use rowrelay_change::{Change, Key, Version};
use rowrelay_rabbitmq::Unconfirmed;
use uuid::Uuid;

/// The changes of one batch that have a message, in order.
#[derive(Default)]
pub struct Progress {
    changes: Vec<(Uuid, Key, Version)>,
    /// How many of the first are confirmed.
    confirmed: usize,
    pub unconfirmed: Vec<Unconfirmed>,
}

/// The changes of a failed batch up to the one that was refused.
#[derive(Default)]
pub struct Taken(Mutex<VecDeque<(Uuid, Version)>>);

impl Progress {
    pub fn add(&mut self, change: Change) {
        self.changes.push((change.id, change.key, change.version));
    }

    /// For a change that an earlier attempt delivered. Those come before any other.
    pub fn add_confirmed(&mut self, change: Change) {
        self.add(change);
        self.confirmed += 1;
    }

    /// Counts the rest as confirmed, and returns those of them whose messages came back.
    pub fn confirm(&mut self, returned: &HashSet<Uuid>) -> Vec<(Key, Version)> {
        let earlier = std::mem::replace(&mut self.confirmed, self.changes.len());
        let unroutable = self.changes[earlier..].iter().filter(|(id, ..)| returned.contains(id));
        unroutable.map(|(_, key, version)| (key.clone(), *version)).collect()
    }
}

impl Taken {
    /// The refusal came after this many more confirms.
    pub fn note(&self, progress: &Progress, more: usize) {
        let taken = progress.changes.iter().take(progress.confirmed + more);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            taken.map(|(id, _, version)| (*id, *version)).collect();
    }

    /// Whether this is the next of them. After any other change all are sent again, so that a
    /// subscriber never ends on an older state.
    pub fn pass(&self, change: &Change) -> bool {
        let mut taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_next = taken.pop_front() == Some((change.id, change.version));
        if !is_next {
            taken.clear();
        }
        is_next && !rowrelay_runtime::taken_out("subscription.progress")
    }
}
