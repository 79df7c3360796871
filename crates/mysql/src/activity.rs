//! What each job is doing, and why it last failed: the table `rowrelay_activity`.

use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use sqlx::{Row, query};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::{Database, is_unavailable};

/// An error is written again this often. `list` drops one that has not been, since its process is gone.
const RENEW_EVERY: Duration = Duration::from_secs(5);
const EXPIRY_SECONDS: u32 = 20;
/// A job that has been ready for this long, with nothing to do, is no longer failing.
const QUIET: Duration = Duration::from_secs(2);
const SAVE_LIMIT: Duration = Duration::from_secs(1);
const ERROR_CHARS: usize = 2000;

/// Keeps the record of one job of one source or sink. Only [`Activity::track`] writes to MySQL.
pub struct Activity {
    database: Database,
    hop: String,
    job: &'static str,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    now: Entry,
    saved: Option<(Entry, Instant)>,
    /// Since when the job has been ready, if it has taken on no work.
    ready_since: Option<Instant>,
}

#[derive(Clone, Default, PartialEq)]
struct Entry {
    doing: &'static str,
    error: Option<String>,
}

/// A job's record, as `status` reads it.
#[derive(Clone, Serialize)]
pub struct Job {
    pub hop: String,
    pub job: String,
    pub doing: String,
    pub error: Option<String>,
}

impl Activity {
    pub fn new(database: &Database, hop: &str, job: &'static str) -> Activity {
        let (database, hop) = (database.clone(), hop.to_owned());
        Activity { database, hop, job, state: Mutex::default(), changed: Notify::new() }
    }

    /// Runs one attempt at the job, and records its progress and its error.
    pub fn track<T>(
        &self,
        attempt: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        // Boxed at once, or a debug build copies it into every frame above.
        let attempt = Box::pin(attempt);
        async move {
            let result = tokio::select! {
                result = attempt => result,
                never = self.keep_saved() => match never {},
            };
            // That MySQL is down needs no record, and could get none.
            if let Err(error) = &result
                && !is_unavailable(error)
            {
                self.failed(error);
                self.save().await;
            }
            result
        }
    }

    /// The job has started. That does not end its error: it may fail again on its first piece of work.
    pub fn ready(&self, doing: &'static str) {
        let mut state = self.state();
        state.ready_since.get_or_insert_with(Instant::now);
        if std::mem::replace(&mut state.now.doing, doing) != doing {
            self.changed.notify_one();
        }
    }

    /// The job has taken on work, so only [`Activity::succeeded`] ends its error.
    pub fn busy(&self) {
        self.state().ready_since = None;
    }

    pub fn succeeded(&self) {
        if self.state().now.error.take().is_some() {
            self.changed.notify_one();
        }
    }

    pub fn failed(&self, error: &anyhow::Error) {
        let mut state = self.state();
        state.now.error = Some(format!("{error:#}").chars().take(ERROR_CHARS).collect());
        state.ready_since = None;
        self.changed.notify_one();
    }

    async fn keep_saved(&self) -> Infallible {
        loop {
            if self.state().ready_since.is_some_and(|since| since.elapsed() >= QUIET) {
                self.succeeded();
            }
            let is_settled = self.save().await && self.state().now.error.is_none();
            let pause = if is_settled { Duration::MAX } else { QUIET / 2 };
            timeout(pause, self.changed.notified()).await.ok();
        }
    }

    /// Returns whether MySQL has the record. The job goes on if it has not.
    async fn save(&self) -> bool {
        let entry = self.state().now.clone();
        let is_saved = |(saved, at): &(Entry, Instant)| {
            *saved == entry && (entry.error.is_none() || at.elapsed() < RENEW_EVERY)
        };
        if entry == Entry::default() || self.state().saved.as_ref().is_some_and(is_saved) {
            return true;
        }
        let save = "INSERT INTO rowrelay_activity (hop, job, doing, error, updated_at) VALUES (?, ?, ?, ?, UTC_TIMESTAMP(6))
            ON DUPLICATE KEY UPDATE doing = VALUES(doing), error = VALUES(error), updated_at = VALUES(updated_at)";
        let save = query(save).bind(&self.hop).bind(self.job).bind(entry.doing).bind(&entry.error);
        let saved = matches!(timeout(SAVE_LIMIT, self.database.execute(save)).await, Ok(Ok(_)));
        self.state().saved = saved.then(|| (entry, Instant::now()));
        saved
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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
