//! The relay's SQL. None of it waits for a lock or keeps one.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{DateTime, Utc};
use rowrelay_change::{Op, Traceparent, Version};
use rowrelay_mysql::Database;
use rowrelay_mysql::versions::{REFRESH_OP, REREAD_OP};
use rowrelay_schema::sql;
use rowrelay_state::deliveries::Sent;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Row};

use crate::cursor::{Cursor, Run};

pub const PAGE_ROWS: usize = 2000;
pub const PAGE_BYTES: usize = 4 << 20;
pub const SURVEY_ROWS: usize = 30_000;
/// From this length, consecutive ids are cheaper to delete by a statement of their own.
const LONG_RUN: usize = 64;

/// One outbox row.
pub struct Entry {
    pub id: u64,
    pub table: String,
    pub key: String,
    pub created_at: DateTime<Utc>,
    pub op: Option<Op>,
    /// Written by Rowrelay, and not by the application.
    pub own: bool,
    /// Whether the dependents get the row's change from the binlog too.
    pub is_reread: bool,
    pub payload: Option<Vec<u8>>,
    pub traceparent: Option<Traceparent>,
    /// The version of the first refresh that looked for its row.
    pub asked: Option<Version>,
}

/// The rows that a reader is for, by their `table_name` as it was written.
#[derive(Clone)]
pub enum Scope {
    Except(BTreeSet<String>),
    Only(BTreeSet<String>),
}

impl Entry {
    /// About the memory that it takes on its way.
    pub fn weight(&self) -> usize {
        512 + self.key.len() + self.payload.as_ref().map_or(0, Vec::len)
    }
}

impl Scope {
    pub fn names(&mut self) -> &mut BTreeSet<String> {
        let (Scope::Except(names) | Scope::Only(names)) = self;
        names
    }

    fn condition(&self) -> String {
        let (not, names) = match self {
            Scope::Except(names) if names.is_empty() => return "TRUE".to_owned(),
            Scope::Except(names) => ("NOT", names),
            Scope::Only(names) => ("", names),
        };
        // As bytes, since the collation would take `a ` for `a`.
        let names = Vec::from_iter(names.iter().map(|name| sql::text(name))).join(", ");
        format!("CAST(table_name AS BINARY) {not} IN ({names})")
    }
}

/// The rows of one read.
pub struct Page {
    pub entries: Vec<Entry>,
    pub bytes: usize,
    /// More rows may be waiting.
    pub full: bool,
}

/// What waits in the outbox.
pub struct Backlog {
    /// Counted up to 100,000.
    pub rows: u64,
    pub oldest_seconds: Option<f64>,
}

/// The oldest committed rows that the cursor has not passed. The gaps are read in the same
/// statement, so a key's later change is never seen without its earlier one.
pub async fn read(
    database: &Database,
    scope: &Scope,
    cursor: &Cursor,
    after: u64,
    rows: usize,
) -> Result<Page> {
    let unread = any_of(cursor.gaps().chain([(cursor.high().saturating_add(1), u64::MAX)]));
    let select = format!(
        "SELECT id, table_name, row_key, TIMESTAMPDIFF(MICROSECOND, DATE '1970-01-01', created_at),
            op, payload, traceparent FROM rowrelay_outbox
        WHERE id > {after} AND ({unread}) AND {} ORDER BY id LIMIT {rows}",
        scope.condition()
    );
    let mut page = Page { entries: Vec::new(), bytes: 0, full: false };
    let take = |row| {
        if !page.full {
            let entry = entry(&row)?;
            page.bytes += entry.weight();
            page.entries.push(entry);
            page.full = page.bytes > PAGE_BYTES || page.entries.len() == rows;
        }
        Ok(())
    };
    database.for_each(select, take).await.map(|()| page)
}

/// The ids in these runs, by a statement that `isolate` may make dirty.
pub async fn ids(
    database: &Database,
    scope: &Scope,
    runs: &[Run],
    isolate: fn(&str) -> String,
) -> Result<Vec<u64>> {
    if runs.is_empty() {
        return Ok(Vec::new());
    }
    let (runs, scope) = (any_of(runs.iter().copied()), scope.condition());
    let select = format!(
        "SELECT id FROM rowrelay_outbox WHERE ({runs}) AND {scope} ORDER BY id LIMIT {SURVEY_ROWS}"
    );
    let rows = database.fetch(AssertSqlSafe(isolate(&select))).await?;
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

fn any_of(runs: impl Iterator<Item = Run>) -> String {
    let ranges: Vec<_> =
        runs.map(|(first, last)| format!("id BETWEEN {first} AND {last}")).collect();
    ranges.join(" OR ")
}

/// Touches no other row, since one that is not yet committed would make it wait. The
/// messages that carry these rows are put on record in the same transaction.
pub async fn delete(database: &Database, ids: &mut [u64], sent: &Sent) -> Result<()> {
    ids.sort_unstable();
    let (mut statements, mut scattered) = (sent.take_statement(), Vec::new());
    for run in ids.chunk_by(|id, next| next - id == 1) {
        match run {
            // The limit stops the scan before it locks the row past the end.
            [first, .., last] if run.len() >= LONG_RUN => {
                statements += &format!(
                    "DELETE FROM rowrelay_outbox WHERE id BETWEEN {first} AND {last} ORDER BY id LIMIT {};",
                    run.len()
                );
            }
            _ => scattered.extend_from_slice(run),
        }
    }
    if !scattered.is_empty() {
        // For `id IN (...)` MySQL may scan the table, even under FORCE INDEX. A join looks up each id.
        statements += &format!(
            "DELETE o FROM JSON_TABLE('{scattered:?}', '$[*]' COLUMNS (id BIGINT UNSIGNED PATH '$')) done
             STRAIGHT_JOIN rowrelay_outbox o FORCE INDEX (PRIMARY) ON o.id = done.id;"
        );
    }
    database
        .execute(AssertSqlSafe(format!("START TRANSACTION; {statements} COMMIT")))
        .await
        .map(drop)
}

pub async fn backlog(database: &Database) -> Result<Backlog> {
    let select = "SELECT COUNT(*), TIMESTAMPDIFF(MICROSECOND, MIN(created_at), UTC_TIMESTAMP(6))
        FROM (SELECT created_at FROM rowrelay_outbox ORDER BY id LIMIT 100000) oldest";
    let row = database.fetch_one(select).await?;
    let microseconds: Option<i64> = row.try_get(1)?;
    Ok(Backlog {
        rows: row.try_get_unchecked(0)?,
        oldest_seconds: microseconds.map(|age| age as f64 / 1e6),
    })
}

fn entry(row: &MySqlRow) -> sqlx::Result<Entry> {
    let microseconds: Option<i64> = row.try_get_unchecked(3)?;
    let op: Option<&str> = row.try_get_unchecked(4)?;
    Ok(Entry {
        id: row.try_get_unchecked(0)?,
        table: row.try_get_unchecked(1)?,
        key: row.try_get_unchecked(2)?,
        // A writer may have supplied a zero date, which must not hold up the rows behind it.
        created_at: microseconds.and_then(DateTime::from_timestamp_micros).unwrap_or_default(),
        op: op.and_then(Op::parse),
        own: matches!(op, Some(REFRESH_OP | REREAD_OP)),
        is_reread: op == Some(REREAD_OP),
        payload: row.try_get_unchecked(5)?,
        traceparent: row.try_get_unchecked::<Option<&str>, _>(6)?.and_then(Traceparent::parse),
        asked: None,
    })
}
