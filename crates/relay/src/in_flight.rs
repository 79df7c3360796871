use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The ids that have been handed out and not yet deleted.
#[derive(Default)]
pub struct InFlight(Mutex<Ids>);

/// The ids in flight, with what it takes to forget them safely.
#[derive(Default)]
pub struct Ids {
    pub held: HashSet<u64>,
    /// A read that began before a row was deleted may still return it. So deleted ids stay held,
    /// under the number of the latest read, until all reads up to that one have ended.
    deleted: VecDeque<(u64, Vec<u64>)>,
    reads: BTreeSet<u64>,
    latest_read: u64,
}

/// A read of the outbox that is under way.
pub struct Read<'a>(&'a InFlight, u64);

impl InFlight {
    pub fn begin_read(&self) -> Read<'_> {
        let Ids { held, deleted, reads, latest_read } = &mut *self.ids();
        *latest_read += 1;
        reads.insert(*latest_read);
        while let Some((_, ids)) = deleted.pop_front_if(|(read, _)| reads.first() > Some(read)) {
            ids.iter().for_each(|id| _ = held.remove(id));
        }
        Read(self, *latest_read)
    }

    pub fn note_deleted(&self, deleted: Vec<u64>) {
        let ids = &mut *self.ids();
        ids.deleted.push_back((ids.latest_read, deleted));
    }

    /// For rows that should be handed out again.
    pub fn give_back(&self, ids: impl Iterator<Item = u64>) {
        let held = &mut self.ids().held;
        ids.for_each(|id| _ = held.remove(&id));
    }

    pub fn ids(&self) -> MutexGuard<'_, Ids> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Read<'_> {
    fn drop(&mut self) {
        self.0.ids().reads.remove(&self.1);
    }
}
