//! What each job is doing, what it has in hand, and why it last failed: the table `rowrelay_activity`.

mod record;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_mysql::{Database, is_unavailable};
use rowrelay_runtime::Failure;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

pub use self::record::{Job, Waiting, list};

/// An error is written again this often. `list` drops one that has not been, since its process is gone.
const RENEW_EVERY: Duration = Duration::from_secs(5);
/// A job that has been ready for this long, with nothing to do, is no longer failing.
const QUIET: Duration = Duration::from_secs(2);
/// Work is put on record only once it has been in hand this long, so that quick work costs MySQL nothing.
const NOTICEABLE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const SAVE_EVERY: Duration = Duration::from_millis(100);
const SAVED_AT_ONCE: usize = 1000;
const ERROR_CHARS: usize = 2000;

/// The records of all this process's jobs. One task writes them to MySQL, many at a time.
pub struct Activities {
    database: Database,
    entries: Mutex<BTreeMap<Name, Entry>>,
    changed: Notify,
    started: Once,
}

/// Keeps the record of one job of one source or sink.
pub struct Activity {
    board: Arc<Activities>,
    name: Name,
}

/// The hop and the job.
type Name = (String, &'static str);

#[derive(Clone, Default)]
struct Entry {
    doing: &'static str,
    error: Option<Failure>,
    /// Since when the job has been ready, if it has taken on no work.
    ready_since: Option<Instant>,
    /// Whether it is between attempts. Its error then expires, as another process may have the job.
    is_resting: bool,
    /// The work in hand, oldest first: since when, and how many changes it has.
    holds: BTreeMap<u64, (Instant, u64)>,
    /// Whether the record shows work in hand.
    shows_holds: bool,
    is_unsaved: bool,
    saved: Option<Instant>,
}

/// Some work that a job has in hand, until this is dropped.
pub struct Hold {
    board: Arc<Activities>,
    name: Name,
    number: u64,
}

impl Entry {
    fn held_for(&self) -> Option<Duration> {
        let (since, _) = self.holds.values().next()?;
        Some(since.elapsed()).filter(|held| *held >= NOTICEABLE)
    }

    /// Returns whether it must be written now, and takes it that it will be.
    fn take_if_due(&mut self) -> bool {
        let is_quiet = self.ready_since.is_some_and(|since| since.elapsed() >= QUIET);
        let has_ended = self.error.take_if(|_| is_quiet).is_some();
        let is_older = |age| self.saved.is_none_or(|at| at.elapsed() >= age);
        let shows_holds = self.held_for().is_some();
        let is_due = has_ended
            || self.is_unsaved
            || self.error.is_some() && !self.is_resting && is_older(RENEW_EVERY)
            || shows_holds != self.shows_holds
            || shows_holds && is_older(NOTICEABLE);
        if is_due {
            (self.is_unsaved, self.shows_holds) = (false, shows_holds);
            self.saved = Some(Instant::now());
        }
        is_due
    }
}

impl Activities {
    pub fn new(database: Database) -> Arc<Activities> {
        let (entries, changed) = Default::default();
        Arc::new(Activities { database, entries, changed, started: Once::new() })
    }

    pub fn of(self: &Arc<Self>, hop: &str, job: &'static str) -> Activity {
        self.started.call_once(|| drop(tokio::spawn(self.clone().keep_saved())));
        Activity { board: self.clone(), name: (hop.to_owned(), job) }
    }

    async fn keep_saved(self: Arc<Self>) {
        loop {
            let due = self.take_due();
            if !due.is_empty() && record::save(&self.database, &due).await.is_err() {
                let mut entries = self.entries();
                for (name, _) in due {
                    entries.entry(name).and_modify(|entry| entry.is_unsaved = true);
                }
            }
            sleep(SAVE_EVERY).await;
            timeout(LOOK_EVERY, self.changed.notified()).await.ok();
        }
    }

    fn take_due(&self) -> Vec<(Name, Entry)> {
        let mut entries = self.entries();
        let copy = |(name, entry): (&Name, &mut Entry)| {
            entry.take_if_due().then(|| (name.clone(), entry.clone()))
        };
        entries.iter_mut().filter_map(copy).take(SAVED_AT_ONCE).collect()
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<Name, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Activity {
    /// Runs one attempt at the job, and records its error.
    pub fn track<T>(
        &self,
        attempt: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        // Boxed at once, or a debug build copies it into every frame above.
        let attempt = Box::pin(attempt);
        async move {
            self.change(|entry| entry.is_resting = false);
            let _attempt = Attempt(self);
            attempt.await.inspect_err(|error| _ = self.failed(error))
        }
    }

    /// The job has started. That does not end its error: it may fail again on its first piece of work.
    pub fn ready(&self, doing: &'static str) {
        self.change(|entry| {
            entry.ready_since.get_or_insert_with(Instant::now);
            entry.is_unsaved |= std::mem::replace(&mut entry.doing, doing) != doing;
        });
    }

    /// The job has taken on work, so only [`Activity::succeeded`] ends its error.
    pub fn busy(&self) {
        self.change(|entry| entry.ready_since = None);
    }

    /// Shows these changes as waiting, if the job is slow to let go of them.
    pub fn hold(&self, changes: u64) -> Hold {
        let number = self.change(|entry| {
            let number = entry.holds.last_key_value().map_or(0, |(last, _)| last + 1);
            entry.holds.insert(number, (Instant::now(), changes));
            number
        });
        Hold { board: self.board.clone(), name: self.name.clone(), number }
    }

    pub fn succeeded(&self) {
        self.change(|entry| entry.is_unsaved |= entry.error.take().is_some());
    }

    /// Returns whether the error is another than the last.
    pub fn failed(&self, error: &anyhow::Error) -> bool {
        // That MySQL is down needs no record, and could get none.
        if is_unavailable(error) {
            return true;
        }
        let failure = Failure::of(error);
        let text = failure.text.chars().take(ERROR_CHARS).collect();
        let error = Some(Failure { text, ..failure });
        self.change(|entry| {
            let is_new = entry.error != error;
            let is_old = entry.saved.is_none_or(|at| at.elapsed() >= RENEW_EVERY);
            (entry.error, entry.ready_since) = (error, None);
            entry.is_unsaved |= is_new || is_old;
            is_new
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Entry) -> T) -> T {
        let mut entries = self.board.entries();
        let entry = entries.entry(self.name.clone()).or_default();
        let result = change(entry);
        if entry.is_unsaved {
            self.board.changed.notify_one();
        }
        result
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        let mut entries = self.board.entries();
        // A record that shows work in hand stays, so that it can be put right.
        if entries.get(&self.name).is_some_and(|entry| !entry.shows_holds) {
            entries.remove(&self.name);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(entry) = self.board.entries().get_mut(&self.name) {
            entry.holds.remove(&self.number);
        }
    }
}

/// Lets the job rest however its attempt ends.
struct Attempt<'a>(&'a Activity);

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.0.change(|entry| (entry.is_resting, entry.ready_since) = (true, None));
    }
}
