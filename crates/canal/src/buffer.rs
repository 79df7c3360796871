//! What lies between a destination's reader and its client.
//!
//! It holds only entries that are still to be sent. Of a batch that was sent it keeps the place at
//! which it ends, and a rollback reads the binlog again. So any number of batches may be outstanding.

mod batches;

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cursor::Place;
use crate::entries::Entry;
use crate::turn::Turn;

/// The reader waits while the entries take this much memory.
const MOST_BYTES: usize = 4 << 20;
/// About what an entry takes beside its encoding, with its place.
const ENTRY_BYTES: usize = 400;

/// One destination's entries, its outstanding batches and its client.
#[derive(Default)]
pub struct Buffer {
    state: Mutex<State>,
    /// These wake the client, the reader, and the leader that must start the reader again.
    filled: Notify,
    drained: Notify,
    rewound: Notify,
}

#[derive(Default)]
struct State {
    /// It is `None` unless this process leads.
    flow: Option<Flow>,
    /// When it last knew that it leads.
    led_at: Option<Instant>,
    turn: Turn,
    /// It rises whenever the entries are thrown away. A reader of an earlier round adds no more.
    round: u64,
    last_batch_id: i64,
    acknowledgements: u64,
    /// How many bytes of binlog the waiting client wants to be woken for.
    awaited: usize,
}

struct Flow {
    /// Each entry comes with the place that follows it.
    queue: VecDeque<(Entry, Place)>,
    /// What the queue takes in memory, and in the binlog.
    bytes: usize,
    logged_bytes: usize,
    outstanding: VecDeque<Outstanding>,
    acknowledged: Place,
    /// How far the reader has come, which may be past the last entry.
    tail: Place,
    reading: Reading,
}

struct Outstanding {
    id: i64,
    end: Place,
    committed_at: DateTime<Utc>,
}

/// What a client can expect of the reader.
#[derive(Clone, PartialEq, Eq)]
pub enum Reading {
    /// It has not come to what was the end of the log when it started, so a batch is worth waiting for.
    CatchingUp,
    /// It is at the end of the log, or MySQL is out of reach.
    Waiting,
    /// Its place is no longer in the log. This is what clients are told.
    Lost(String),
}

/// What the leader saves.
pub struct Progress {
    pub acknowledged: Place,
    pub acknowledgements: u64,
    pub client: Option<IpAddr>,
    /// When the oldest change that is not acknowledged was committed.
    pub waiting_since: Option<DateTime<Utc>>,
    pub is_lost: bool,
}

impl Buffer {
    /// Starts anew from a place, or with `None` stops serving.
    pub fn reset(&self, from: Option<Place>) {
        self.restart(&mut self.state(), from);
    }

    pub fn confirm_lead(&self, at: Instant) {
        self.state().led_at = Some(at);
    }

    /// The round, and the place from which its reader should go on.
    pub fn tail(&self) -> Option<(u64, Place)> {
        let state = self.state();
        state.flow.as_ref().map(|flow| (state.round, flow.tail.clone()))
    }

    /// Ends when this round is over.
    pub async fn outlived(&self, round: u64) {
        while self.state().round == round {
            self.rewound.notified().await;
        }
    }

    /// Takes the reader's next place, with the entry that led to it if there is one. Then it waits for room.
    pub async fn push(&self, round: u64, entry: Option<Entry>, place: Place) {
        let mut is_full = self.in_round(round, |flow, awaited| {
            if let Some(entry) = entry {
                flow.bytes += entry.encoded.len() + ENTRY_BYTES;
                flow.logged_bytes += entry.logged_bytes;
                flow.queue.push_back((entry, place.clone()));
                if flow.has(awaited) {
                    self.filled.notify_one();
                }
            }
            flow.tail = place;
            flow.settle();
            flow.is_full()
        });
        // A reader whose round is over waits here to be dropped.
        while is_full != Some(false) {
            self.drained.notified().await;
            is_full = self.in_round(round, |flow, _| flow.is_full());
        }
    }

    pub fn report(&self, round: u64, reading: Reading) {
        self.in_round(round, |flow, _| flow.reading = reading);
        self.filled.notify_one();
    }

    pub fn progress(&self) -> Option<Progress> {
        let state = self.state();
        let flow = state.flow.as_ref()?;
        let sent = flow.outstanding.front().map(|batch| batch.committed_at);
        Some(Progress {
            acknowledged: flow.acknowledged.clone(),
            acknowledgements: state.acknowledgements,
            client: state.turn.address(),
            waiting_since: sent.or(flow.queue.front().map(|(entry, _)| entry.committed_at)),
            is_lost: matches!(flow.reading, Reading::Lost(_)),
        })
    }

    pub fn is_in_use(&self) -> bool {
        self.state().turn.is_in_use()
    }

    fn restart(&self, state: &mut State, from: Option<Place>) {
        state.round += 1;
        state.flow = from.map(|from| Flow {
            queue: VecDeque::new(),
            bytes: 0,
            logged_bytes: 0,
            outstanding: VecDeque::new(),
            acknowledged: from.clone(),
            tail: from,
            reading: Reading::CatchingUp,
        });
        self.rewound.notify_one();
    }

    fn in_round<T>(&self, round: u64, act: impl FnOnce(&mut Flow, usize) -> T) -> Option<T> {
        let state = &mut *self.state();
        state.flow.as_mut().filter(|_| state.round == round).map(|flow| act(flow, state.awaited))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Flow {
    fn is_full(&self) -> bool {
        self.bytes >= MOST_BYTES
    }

    /// Whether it has entries for so many bytes of binlog, or can take no more.
    fn has(&self, logged_bytes: usize) -> bool {
        self.is_full() || self.logged_bytes >= logged_bytes
    }

    /// With nothing owed to the client, the cursor follows the reader over what it does not match.
    fn settle(&mut self) {
        if self.queue.is_empty() && self.outstanding.is_empty() {
            self.acknowledged = self.tail.clone();
        }
    }
}
