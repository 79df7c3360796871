//! The rows of `rowrelay_activity`.

use anyhow::Result;
use rowrelay_mysql::Database;
use rowrelay_runtime::Failure;
use serde::Serialize;
use sqlx::{QueryBuilder, Row, query};

use super::{Entry, Name};

/// An error or work in hand that has not been written again for this long is that of a process that is gone.
const EXPIRY_SECONDS: u32 = 20;

/// A job's record, as `status` reads it.
#[derive(Clone, Serialize)]
pub struct Job {
    pub hop: String,
    pub job: String,
    pub doing: String,
    pub error: Option<Failure>,
    /// What it has been slow to let go of.
    pub in_hand: Waiting,
}

/// The changes that wait at one hop.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Waiting {
    pub changes: u64,
    pub oldest_seconds: Option<f64>,
}

impl Waiting {
    pub fn add(&mut self, more: Waiting) {
        self.changes += more.changes;
        if more.oldest_seconds > self.oldest_seconds {
            self.oldest_seconds = more.oldest_seconds;
        }
    }
}

pub(super) async fn save(database: &Database, entries: &[(Name, Entry)]) -> Result<()> {
    let mut save = QueryBuilder::new(
        "INSERT INTO rowrelay_activity
            (hop, job, doing, error, timed_out, of_store_server, changes, held_seconds, updated_at) ",
    );
    save.push_values(entries, |mut row, ((hop, job), entry)| {
        let changes: u64 = entry.holds.values().map(|(_, changes)| changes).sum();
        row.push_bind(hop).push_bind(job).push_bind(entry.doing);
        let error = entry.error.as_ref();
        row.push_bind(error.map(|error| &error.text));
        row.push_bind(error.is_some_and(|error| error.timed_out));
        row.push_bind(error.is_some_and(|error| error.of_store_server));
        row.push_bind(changes).push_bind(entry.held_for().map(|held| held.as_secs_f64()));
        row.push("UTC_TIMESTAMP(6)");
    });
    save.push(
        " ON DUPLICATE KEY UPDATE doing = VALUES(doing), error = VALUES(error),
            timed_out = VALUES(timed_out), of_store_server = VALUES(of_store_server), changes = VALUES(changes),
            held_seconds = VALUES(held_seconds), updated_at = VALUES(updated_at)",
    );
    database.execute(save.build().persistent(false)).await.map(drop)
}

pub async fn list(database: &Database) -> Result<Vec<Job>> {
    let select = "SELECT hop, job, doing, updated_at > UTC_TIMESTAMP(6) - INTERVAL ? SECOND, error, changes, held_seconds,
            timed_out, of_store_server
        FROM rowrelay_activity ORDER BY hop, job";
    let rows = database.fetch(query(select).bind(EXPIRY_SECONDS)).await?;
    let jobs = rows.iter().map(|row| {
        let is_recent: bool = row.try_get_unchecked(3)?;
        let oldest_seconds = row.try_get_unchecked::<Option<f64>, _>(6)?.filter(|_| is_recent);
        let changes = if oldest_seconds.is_some() { row.try_get_unchecked(5)? } else { 0 };
        let text = row.try_get_unchecked::<Option<String>, _>(4)?.filter(|_| is_recent);
        let (timed_out, of_store_server) = (row.try_get_unchecked(7)?, row.try_get_unchecked(8)?);
        Ok(Job {
            hop: row.try_get_unchecked(0)?,
            job: row.try_get_unchecked(1)?,
            doing: row.try_get_unchecked(2)?,
            error: text.map(|text| Failure { text, timed_out, of_store_server }),
            in_hand: Waiting { changes, oldest_seconds },
        })
    });
    jobs.collect()
}
