//! What the writers were told, to hold MySQL and the sinks to it.

use std::collections::{BTreeMap, VecDeque};

/// A row's name, which every write makes unique, or `None` while there is no such row.
pub type State = Option<String>;
/// The states that each row went through, beginning with its absence.
pub type Commits = BTreeMap<u64, Vec<State>>;

const RECENT_KEYS: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged,
    NotWritten,
    Unknown,
}

#[derive(Default)]
pub struct History {
    keys: BTreeMap<u64, Record>,
    /// The keys that were written last.
    pub recent: VecDeque<u64>,
    pub acknowledged: usize,
    pub not_written: usize,
    /// While MySQL's replica may be missing writes: how many each row has had acknowledged since.
    tail: Option<BTreeMap<u64, usize>>,
}

struct Record {
    states: Vec<State>,
    /// Whether nobody has heard how the write of the last state ended.
    in_doubt: bool,
    /// How many of its last acknowledged writes a failover may have undone, if it was written just before one.
    undone: Option<usize>,
}

/// How the writes of unknown outcome turned out.
#[derive(Debug, Default)]
pub struct Doubts {
    pub committed: usize,
    pub rolled_back: usize,
}

impl Record {
    fn acknowledged(&self) -> &[State] {
        &self.states[..self.states.len() - usize::from(self.in_doubt)]
    }

    fn exists(&self) -> bool {
        self.acknowledged().last().unwrap().is_some()
    }
}

impl History {
    /// Whether the row exists. `None` once a write to it is in doubt: it gets no more, so that
    /// only its last states are ever possible.
    pub fn exists(&self, id: u64) -> Option<bool> {
        let Some(record) = self.keys.get(&id) else { return Some(false) };
        (!record.in_doubt && record.undone.is_none()).then(|| record.exists())
    }

    pub fn first_existing_from(&self, id: u64) -> Option<u64> {
        self.keys.range(id..).find(|(_, record)| record.exists()).map(|(&id, _)| id)
    }

    /// Every state that the row has had or may have had, in order.
    pub fn states(&self, id: u64) -> &[State] {
        &self.keys[&id].states
    }

    /// Comes before the write is sent, as a sink may show it before its writer has an answer.
    pub fn begin(&mut self, id: u64, state: State) {
        let absent = Record { states: vec![None], in_doubt: false, undone: None };
        let record = self.keys.entry(id).or_insert(absent);
        record.states.push(state);
        record.in_doubt = true;
        self.recent.retain(|&other| other != id);
        self.recent.push_front(id);
        self.recent.truncate(RECENT_KEYS);
    }

    pub fn end(&mut self, id: u64, outcome: Outcome) {
        let record = self.keys.get_mut(&id).unwrap();
        if let Some(tail) = self.tail.as_mut().filter(|_| outcome != Outcome::NotWritten) {
            *tail.entry(id).or_default() += usize::from(outcome == Outcome::Acknowledged);
        }
        match outcome {
            Outcome::Acknowledged => self.acknowledged += 1,
            Outcome::NotWritten => {
                record.states.pop();
                self.not_written += 1;
            }
            Outcome::Unknown => return,
        }
        record.in_doubt = false;
    }

    /// Any write that ends from now on may be lost in a failover.
    pub fn begin_tail(&mut self) {
        self.tail = Some(BTreeMap::new());
    }

    /// Call it once the primary is dead and no write is in flight. Returns the rows that are in doubt.
    pub fn lose_tail(&mut self) -> Vec<u64> {
        let tail = self.tail.take().unwrap();
        for (id, &writes) in &tail {
            self.keys.get_mut(id).unwrap().undone = Some(writes);
        }
        tail.into_keys().collect()
    }

    /// Asserts that the table, given as names by id, holds every acknowledged write, and none that
    /// was turned down. The table also settles the doubts.
    pub fn check(&self, mut names: BTreeMap<u64, &str>) -> (Commits, Doubts) {
        let (mut commits, mut doubts) = (Commits::new(), Doubts::default());
        for (&id, record) in &self.keys {
            let stored = names.remove(&id).map(str::to_owned);
            if let Some(undone) = record.undone {
                let possible = &record.states[record.acknowledged().len() - 1 - undone..];
                assert!(possible.contains(&stored), "row {id} lost a write that was replicated");
                commits.insert(id, record.states.clone());
                continue;
            }
            let states = if record.in_doubt && record.states.last() == Some(&stored) {
                doubts.committed += 1;
                &record.states
            } else {
                doubts.rolled_back += usize::from(record.in_doubt);
                record.acknowledged()
            };
            assert_eq!(Some(&stored), states.last(), "row {id} is not as last acknowledged");
            commits.insert(id, states.to_vec());
        }
        assert!(names.is_empty(), "nobody wrote rows {:?}", names.keys());
        (commits, doubts)
    }
}
