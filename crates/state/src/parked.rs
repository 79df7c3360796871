//! Changes that could not be applied: the table `rowrelay_parked`.

mod letters;

use std::collections::HashMap;

use anyhow::Result;
use chrono::{DateTime, NaiveDateTime, Utc};
use rowrelay_change::{Key, SinkName, Version};
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::mysql::MySqlRow;
use sqlx::{QueryBuilder, Row, query};

use rowrelay_mysql::Database;

pub use self::letters::{LetterCount, Letters, letter_counts};
use crate::sinks;

/// Stands in the `sink` column for outbox rows that the relay could not make sense of.
pub const RELAY: &str = "relay";
const KEPT_BYTES: usize = 16 << 10;
/// For each sink. Past this the oldest entries go. A sweep finds a store's rows again, and a
/// subscription reports a gap.
const KEPT_ENTRIES: u32 = 100_000;
const REASON_CHARS: usize = 1000;

/// Why a change is parked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// Waits for an operator, or for a later change to the key.
    Refused,
    /// The row must still be read, as when it had an uncommitted change. That is done automatically.
    Busy,
}

/// What is being parked.
pub enum Subject {
    Row(Key, Version),
    Message(Vec<u8>),
}

/// A change that is about to be parked.
pub struct Parking {
    pub table: String,
    pub subject: Subject,
    pub cause: Cause,
    /// May quote row values, so it is stored but never logged.
    pub reason: String,
}

/// A change that has been parked.
#[derive(Debug, Serialize)]
pub struct Parked {
    pub id: u64,
    pub sink: String,
    pub table: String,
    pub key: Option<Key>,
    pub version: Version,
    pub reason: String,
    pub parked_at: DateTime<Utc>,
}

impl Cause {
    fn as_str(self) -> &'static str {
        match self {
            Cause::Refused => "refused",
            Cause::Busy => "busy",
        }
    }
}

impl Subject {
    /// The key, version and body that are stored, cut to size.
    fn kept(&self) -> (Option<&str>, Version, Option<&[u8]>) {
        match self {
            Subject::Row(key, version) => {
                let key = key.as_str();
                (Some(&key[..key.floor_char_boundary(KEPT_BYTES)]), *version, None)
            }
            Subject::Message(body) => {
                (None, Version::default(), Some(&body[..body.len().min(KEPT_BYTES)]))
            }
        }
    }
}

impl Parking {
    pub fn row(table: &str, key: Key, version: Version, cause: Cause, reason: String) -> Parking {
        Parking { table: table.to_owned(), subject: Subject::Row(key, version), cause, reason }
    }

    /// Tells a sink's entries apart.
    fn digest(&self) -> Vec<u8> {
        let whole = match &self.subject {
            Subject::Row(key, _) => key.as_str().as_bytes(),
            Subject::Message(body) => body,
        };
        Sha256::digest([self.table.as_bytes(), whole].join(&0)).to_vec()
    }
}

/// Parking the same key or message again replaces its entry.
pub async fn park(database: &Database, sink: &str, parkings: &[Parking]) -> Result<()> {
    for chunk in parkings.chunks(200) {
        let mut insert = QueryBuilder::new(
            "INSERT INTO rowrelay_parked (sink, digest, cause, table_name, row_key, version, reason, body) ",
        );
        insert.push_values(chunk, |mut values, parking| {
            let (key, version, body) = parking.subject.kept();
            let reason: String = parking.reason.chars().take(REASON_CHARS).collect();
            values.push_bind(sink).push_bind(parking.digest()).push_bind(parking.cause.as_str());
            values.push_bind(&parking.table).push_bind(key).push_bind(version.0);
            values.push_bind(reason).push_bind(body);
        });
        insert.push(
            " ON DUPLICATE KEY UPDATE
                cause = IF(cause = 'busy' AND VALUES(version) < version, cause, VALUES(cause)),
                reason = VALUES(reason), parked_at = UTC_TIMESTAMP(6),
                version = GREATEST(version, VALUES(version))",
        );
        database.execute(insert.build().persistent(false)).await?;
    }
    let count = parkings.iter().filter(|parking| parking.cause == Cause::Refused).count();
    if count > 0 {
        tracing::warn!(sink, count, "parked changes that could not be applied");
        trim(database, sink, count * 2).await?;
    }
    Ok(())
}

async fn trim(database: &Database, sink: &str, most: usize) -> Result<()> {
    let excess = "SELECT id FROM rowrelay_parked WHERE sink = ? AND cause = 'refused' ORDER BY id DESC LIMIT 1 OFFSET ?";
    if let Some(newest) = database.fetch(query(excess).bind(sink).bind(KEPT_ENTRIES)).await?.pop() {
        if let Some(name) = SinkName::stored(sink).filter(SinkName::is_subscription) {
            sinks::request_reconcile(
                database,
                &name,
                "its oldest dead letters were dropped to make room",
            )
            .await?;
        }
        let delete = query(
            "DELETE FROM rowrelay_parked WHERE sink = ? AND cause = 'refused' AND id <= ? ORDER BY id LIMIT ?",
        );
        database
            .execute(delete.bind(sink).bind(newest.try_get::<u64, _>(0)?).bind(most as u64))
            .await?;
    }
    Ok(())
}

/// A page of every sink's dead letters, by id.
pub async fn dead_letters(database: &Database, after_id: u64, limit: u32) -> Result<Vec<Parked>> {
    Letters { sink: None, ids: after_id + 1..=u64::MAX }.page(database, 0, limit.into()).await
}

/// A page of one sink's entries, by id.
pub async fn page(
    database: &Database,
    sink: &str,
    cause: Cause,
    after_id: u64,
    limit: u32,
) -> Result<Vec<Parked>> {
    let select =
        "SELECT id, sink, table_name, row_key, version, reason, parked_at FROM rowrelay_parked
        WHERE sink = ? AND cause = ? AND id > ? ORDER BY id LIMIT ?";
    let rows = database
        .fetch(query(select).bind(sink).bind(cause.as_str()).bind(after_id).bind(limit))
        .await?;
    rows.iter().map(read).collect()
}

/// One row's dead letters, in every sink.
pub async fn of_row(database: &Database, table: &str, key: &Key) -> Result<Vec<Parked>> {
    let select =
        "SELECT id, sink, table_name, row_key, version, reason, parked_at FROM rowrelay_parked
        WHERE cause = 'refused' AND table_name = ? AND row_key = ?";
    database.fetch(query(select).bind(table).bind(key.as_str())).await?.iter().map(read).collect()
}

pub async fn count(database: &Database, sink: &str, cause: Cause) -> Result<u64> {
    let count = query("SELECT COUNT(*) FROM rowrelay_parked WHERE sink = ? AND cause = ?")
        .bind(sink)
        .bind(cause.as_str());
    Ok(database.fetch_one(count).await?.try_get_unchecked(0)?)
}

/// How many dead letters and how many put-off keys each sink has, if it has any.
pub async fn counts(database: &Database) -> Result<HashMap<(String, Cause), u64>> {
    let select = "SELECT sink, cause = 'busy', COUNT(*) FROM rowrelay_parked GROUP BY sink, cause";
    let count = |row: &MySqlRow| {
        let cause = if row.try_get_unchecked(1)? { Cause::Busy } else { Cause::Refused };
        Ok(((row.try_get_unchecked(0)?, cause), row.try_get_unchecked(2)?))
    };
    database.fetch(select).await?.iter().map(count).collect()
}

/// When the sink's key that has waited longest was last put off.
pub async fn oldest_put_off(database: &Database, sink: &SinkName) -> Result<Option<NaiveDateTime>> {
    let select =
        query("SELECT MIN(parked_at) FROM rowrelay_parked WHERE sink = ? AND cause = 'busy'");
    Ok(database.fetch_one(select.bind(sink.as_str())).await?.try_get(0)?)
}

/// The time that an entry would get now.
pub async fn now(database: &Database) -> Result<NaiveDateTime> {
    Ok(database.fetch_one("SELECT UTC_TIMESTAMP(6)").await?.try_get(0)?)
}

/// Removes entries, except those that were parked again since they were read.
pub async fn remove(database: &Database, entries: &[Parked]) -> Result<u64> {
    let mut removed = 0;
    for chunk in entries.chunks(500) {
        let mut delete = QueryBuilder::new("DELETE FROM rowrelay_parked WHERE (id, parked_at) IN ");
        delete.push_tuples(chunk, |mut values, entry| {
            values.push_bind(entry.id).push_bind(entry.parked_at.naive_utc());
        });
        removed += database.execute(delete.build().persistent(false)).await?.rows_affected();
    }
    Ok(removed)
}

fn read(row: &MySqlRow) -> Result<Parked> {
    Ok(Parked {
        id: row.try_get("id")?,
        sink: row.try_get_unchecked("sink")?,
        table: row.try_get_unchecked("table_name")?,
        key: row.try_get_unchecked::<Option<String>, _>("row_key")?.map(Key::new),
        version: Version(row.try_get("version")?),
        reason: row.try_get_unchecked("reason")?,
        parked_at: row.try_get::<NaiveDateTime, _>("parked_at")?.and_utc(),
    })
}
