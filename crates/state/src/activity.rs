//! What each job is doing, and why it last failed: the table `rowrelay_activity`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_mysql::{Database, is_unavailable};
use serde::Serialize;
use sqlx::{QueryBuilder, Row, query};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

/// An error is written again this often. `list` drops one that has not been, since its process is gone.
const RENEW_EVERY: Duration = Duration::from_secs(5);
const EXPIRY_SECONDS: u32 = 20;
/// A job that has been ready for this long, with nothing to do, is no longer failing.
const QUIET: Duration = Duration::from_secs(2);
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
    error: Option<String>,
    /// Since when the job has been ready, if it has taken on no work.
    ready_since: Option<Instant>,
    /// Whether it is between attempts. Its error then expires, as another process may have the job.
    is_resting: bool,
    is_unsaved: bool,
    saved: Option<Instant>,
}

/// A job's record, as `status` reads it.
#[derive(Clone, Serialize)]
pub struct Job {
    pub hop: String,
    pub job: String,
    pub doing: String,
    pub error: Option<String>,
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
            if !due.is_empty() && self.save(&due).await.is_err() {
                let mut entries = self.entries();
                for (name, _) in due {
                    entries.entry(name).and_modify(|entry| entry.is_unsaved = true);
                }
            }
            let is_settled =
                self.entries().values().all(|entry| !entry.is_unsaved && entry.error.is_none());
            sleep(SAVE_EVERY).await;
            timeout(if is_settled { Duration::MAX } else { QUIET / 2 }, self.changed.notified())
                .await
                .ok();
        }
    }

    fn take_due(&self) -> Vec<(Name, Entry)> {
        let mut entries = self.entries();
        let due = entries.iter_mut().filter_map(|(name, entry)| {
            let is_quiet = entry.ready_since.is_some_and(|since| since.elapsed() >= QUIET);
            let has_ended = entry.error.take_if(|_| is_quiet).is_some();
            let is_old = entry.saved.is_none_or(|at| at.elapsed() >= RENEW_EVERY);
            let is_due = has_ended || entry.error.is_some() && !entry.is_resting && is_old;
            (std::mem::take(&mut entry.is_unsaved) || is_due).then(|| {
                entry.saved = Some(Instant::now());
                (name.clone(), entry.clone())
            })
        });
        due.take(SAVED_AT_ONCE).collect()
    }

    async fn save(&self, entries: &[(Name, Entry)]) -> Result<()> {
        let mut save = QueryBuilder::new(
            "INSERT INTO rowrelay_activity (hop, job, doing, error, updated_at) ",
        );
        save.push_values(entries, |mut row, ((hop, job), entry)| {
            row.push_bind(hop).push_bind(job).push_bind(entry.doing).push_bind(&entry.error);
            row.push("UTC_TIMESTAMP(6)");
        });
        save.push(" ON DUPLICATE KEY UPDATE doing = VALUES(doing), error = VALUES(error), updated_at = VALUES(updated_at)");
        self.database.execute(save.build().persistent(false)).await.map(drop)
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

    pub fn succeeded(&self) {
        self.change(|entry| entry.is_unsaved |= entry.error.take().is_some());
    }

    /// Returns whether the error is another than the last.
    pub fn failed(&self, error: &anyhow::Error) -> bool {
        // That MySQL is down needs no record, and could get none.
        if is_unavailable(error) {
            return true;
        }
        let error = Some(format!("{error:#}").chars().take(ERROR_CHARS).collect());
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
        self.board.entries().remove(&self.name);
    }
}

/// Lets the job rest however its attempt ends.
struct Attempt<'a>(&'a Activity);

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.0.change(|entry| (entry.is_resting, entry.ready_since) = (true, None));
    }
}

pub async fn list(database: &Database) -> Result<Vec<Job>> {
    let select =
        "SELECT hop, job, doing, IF(updated_at > UTC_TIMESTAMP(6) - INTERVAL ? SECOND, error, NULL)
        FROM rowrelay_activity ORDER BY hop, job";
    let rows = database.fetch(query(select).bind(EXPIRY_SECONDS)).await?;
    let jobs = rows.iter().map(|row| {
        Ok(Job {
            hop: row.try_get_unchecked(0)?,
            job: row.try_get_unchecked(1)?,
            doing: row.try_get_unchecked(2)?,
            error: row.try_get_unchecked(3)?,
        })
    });
    jobs.collect()
}
