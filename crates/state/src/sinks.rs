//! The state of each sink: the table `rowrelay_sinks`.
//!
//! Three counters hold its [`Phase`]. Anyone may raise `requested`. A reconcile copies that to
//! `serving` as it begins and to `served` as it ends, so a request made meanwhile is not lost.

use std::collections::HashMap;

use anyhow::Result;
use rowrelay_change::{Capture, SinkName, TableName, Version};
use rowrelay_mysql::Database;
use rowrelay_schema::sql;
use serde::Serialize;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Row, query};

use crate::assignment::{self, Assignment};
use crate::inputs;
use crate::memos::{self, Kind};

/// Where a sink stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Its store has never been opened.
    New,
    /// It may lack changes. For a subscription this is a gap, which waits for an operator.
    Owed,
    /// A reconcile has begun, and whoever takes it up goes on from its saved place.
    Reconciling,
    /// It has every change, but for those on their way.
    Current,
}

/// What MySQL has on record about one sink.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SinkState {
    #[serde(rename = "feed")]
    pub assignment: Option<Assignment>,
    pub generation: Option<String>,
    #[serde(rename = "shape")]
    pub schema_hash: Option<String>,
    pub requested: u64,
    pub reason: Option<String>,
    pub serving: u64,
    pub rows_done: u64,
    pub served: u64,
    /// Whether the reconcile that is owed must write every row, not only those that differ.
    pub rewrite: bool,
    /// When it was last compared in full.
    pub checked_seconds_ago: Option<u64>,
    /// The last one, if it came after that.
    pub quick_sweep: Option<QuickSweep>,
    pub repaired: u64,
    /// Rows that a comparison in the last day found changed with no change on its way.
    pub drift: u64,
    #[serde(skip)]
    pub watermark: Version,
    /// When its table was last restored or altered.
    #[serde(skip)]
    pub replaced_seconds_ago: Option<u64>,
    #[serde(skip)]
    pub has_put_off_keys: bool,
    #[serde(skip)]
    pub has_dead_letters: bool,
    #[serde(skip)]
    pub has_fan_outs: bool,
    /// The captures that publish to it, by its assignment or its inputs.
    #[serde(skip)]
    pub captures: Vec<Capture>,
    /// The definition of its links, if it has any. It is empty if they are not whole.
    #[serde(skip)]
    pub links: Option<String>,
}

/// A sweep that relied on the store's digests.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct QuickSweep {
    pub seconds_ago: u64,
    /// The first sweep after this time is a full one.
    pub full_due_in_seconds: u64,
}

/// The sinks that a request for a reconcile is for.
pub enum Sinks<'a> {
    /// The subscriptions to this table.
    SubscribedTo(&'a TableName),
    /// Those of the subscription with this name.
    OfSubscription(&'a str),
    /// Those that get changes from this capture, and have begun.
    FedBy(Capture),
}

impl SinkState {
    pub fn phase(&self) -> Phase {
        match self.served {
            served if self.serving > served => Phase::Reconciling,
            served if self.requested > served => Phase::Owed,
            0 => Phase::New,
            _ => Phase::Current,
        }
    }

    pub fn is_owed(&self) -> bool {
        matches!(self.phase(), Phase::Owed | Phase::Reconciling)
    }

    /// Whether anything can have been sent to it yet.
    pub fn has_begun(&self) -> bool {
        !self.captures.is_empty() || self.serving > 0
    }
}

pub async fn state(database: &Database, sink: &SinkName) -> Result<SinkState> {
    let found = select(database, &format!("s.sink = {}", sql::text(sink.as_str()))).await?;
    Ok(found.into_values().next().unwrap_or_default())
}

/// The state of every sink that has a record, in one statement.
pub async fn states(database: &Database) -> Result<HashMap<SinkName, SinkState>> {
    select(database, "TRUE").await
}

async fn select(database: &Database, condition: &str) -> Result<HashMap<SinkName, SinkState>> {
    let ago = |time| format!("GREATEST(0, TIMESTAMPDIFF(SECOND, {time}, UTC_TIMESTAMP(6)))");
    // Left to itself, MySQL may read all of a sink's dead letters to find a key that is put off.
    let parked = |cause| {
        format!(
            "EXISTS (SELECT 1 FROM rowrelay_parked k FORCE INDEX (by_cause) WHERE k.sink = s.sink AND cause = '{cause}')"
        )
    };
    let select = format!(
        "SELECT s.sink, feed, generation, shape, requested, reason, s.serving,
            COALESCE(p.rows_done, s.rows_done), served, rewrite > served, {}, repaired,
            IF(drift_at > UTC_TIMESTAMP() - INTERVAL 1 DAY, drift, 0), mark, {}, {}, {},
             EXISTS (SELECT 1 FROM rowrelay_fan_outs f WHERE f.sink = s.sink), {}, {},
                (SELECT IF(is_built AND request = s.requested, definition, '') FROM rowrelay_links l WHERE l.sink = s.sink),
                {}, q.value
        FROM rowrelay_sinks s
        LEFT JOIN rowrelay_progress p ON p.sink = s.sink AND p.mode = 'owed' AND p.serving = s.serving AND s.serving > served
        LEFT JOIN rowrelay_memos m ON m.kind = '{}' AND m.subject = s.sink
        LEFT JOIN rowrelay_memos q ON q.kind = '{}' AND q.subject = s.sink AND q.noted_at > checked_at
        WHERE {condition}",
        ago("checked_at"), ago("m.noted_at"), parked("busy"), parked("refused"), gets_changes_from(Capture::Outbox), gets_changes_from(Capture::Binlog), ago("q.noted_at"), Kind::Replaced.as_str(), Kind::QuickSweep.as_str(),
    );
    let mut states = HashMap::new();
    for row in database.fetch(AssertSqlSafe(select)).await? {
        states.extend(SinkName::stored(row.try_get_unchecked(0)?).zip(Some(read(&row)?)));
    }
    Ok(states)
}

/// A condition on a row of `rowrelay_sinks` that is called `s`.
fn gets_changes_from(capture: Capture) -> String {
    format!("({} OR {}) IS TRUE", assignment::is_fed_by(capture), inputs::has_input(capture))
}

fn read(row: &MySqlRow) -> sqlx::Result<SinkState> {
    let mut captures = Vec::new();
    for (index, capture) in [(18, Capture::Outbox), (19, Capture::Binlog)] {
        captures.extend(row.try_get_unchecked::<bool, _>(index)?.then_some(capture));
    }
    let checked_seconds_ago: Option<u64> = row.try_get_unchecked(10)?;
    let (swept, full_every): (Option<u64>, Option<u64>) =
        (row.try_get_unchecked(21)?, row.try_get_unchecked(22)?);
    let quick_sweep = swept.zip(full_every).map(|(seconds_ago, full_every)| QuickSweep {
        seconds_ago,
        full_due_in_seconds: full_every.saturating_sub(checked_seconds_ago.unwrap_or_default()),
    });
    Ok(SinkState {
        assignment: row.try_get_unchecked::<Option<&str>, _>(1)?.and_then(Assignment::stored),
        generation: row.try_get_unchecked(2)?,
        schema_hash: row.try_get_unchecked(3)?,
        requested: row.try_get_unchecked(4)?,
        reason: row.try_get_unchecked(5)?,
        serving: row.try_get_unchecked(6)?,
        rows_done: row.try_get_unchecked(7)?,
        served: row.try_get_unchecked(8)?,
        rewrite: row.try_get_unchecked(9)?,
        checked_seconds_ago,
        quick_sweep,
        repaired: row.try_get_unchecked(11)?,
        drift: row.try_get_unchecked(12)?,
        watermark: Version(row.try_get_unchecked(13)?),
        replaced_seconds_ago: row.try_get_unchecked(14)?,
        has_put_off_keys: row.try_get_unchecked(15)?,
        has_dead_letters: row.try_get_unchecked(16)?,
        has_fan_outs: row.try_get_unchecked(17)?,
        captures,
        links: row.try_get_unchecked(20)?,
    })
}

/// Notes that the sink may have missed changes. A reconcile that has already begun does not count.
pub async fn request_reconcile(database: &Database, sink: &SinkName, reason: &str) -> Result<()> {
    let request = "INSERT INTO rowrelay_sinks (sink, requested, reason) VALUES (?, 1, ?)
        ON DUPLICATE KEY UPDATE requested = requested + 1, reason = VALUES(reason)";
    database.execute(query(request).bind(sink.as_str()).bind(reason)).await.map(drop)
}

/// The same for several sinks, whether or not they are in this process's config.
pub async fn request_reconciles(database: &Database, sinks: Sinks<'_>, reason: &str) -> Result<()> {
    let starts =
        |start: &str| format!("INSTR(sink, {}) = 1", sql::text(&format!("subscription.{start}")));
    let condition = match sinks {
        Sinks::SubscribedTo(table) => {
            let table = sql::text(&table.to_string());
            format!("{} AND SUBSTRING(feed, INSTR(feed, ' ') + 1) = {table}", starts(""))
        }
        Sinks::OfSubscription(name) => starts(&format!("{name}.")),
        Sinks::FedBy(capture) => gets_changes_from(capture) + " AND serving > 0",
    };
    let reason = sql::text(reason);
    let request = format!(
        "UPDATE rowrelay_sinks s SET requested = requested + 1, reason = {reason} WHERE {condition}"
    );
    database.execute(AssertSqlSafe(request)).await.map(drop)
}

/// Makes the reconcile that is owed write every row.
pub async fn request_rewrite(database: &Database, sink: &SinkName) -> Result<()> {
    let request = query("UPDATE rowrelay_sinks SET rewrite = requested WHERE sink = ?");
    database.execute(request.bind(sink.as_str())).await.map(drop)
}

/// Notes a new instance of the store or new columns, and abandons any reconcile that has begun.
/// With `may_rewrite`, new columns have every row written again.
pub async fn start_over(
    database: &Database,
    sink: &SinkName,
    generation: &str,
    schema_hash: &str,
    reason: &str,
    may_rewrite: bool,
) -> Result<()> {
    let restart = "INSERT INTO rowrelay_sinks (sink, generation, shape, requested, reason) VALUES (?, ?, ?, 1, ?)
        ON DUPLICATE KEY UPDATE rewrite = IF(? AND shape <> VALUES(shape), requested + 1, rewrite),
            generation = VALUES(generation), shape = VALUES(shape), reason = VALUES(reason),
            requested = requested + 1, serving = served, rows_done = 0";
    let restart = query(restart).bind(sink.as_str()).bind(generation).bind(schema_hash);
    database.execute(restart.bind(reason).bind(may_rewrite)).await.map(drop)
}

/// Begins a reconcile that answers every request so far, unless one has already begun.
pub async fn begin_reconcile(database: &Database, sink: &SinkName) -> Result<SinkState> {
    let begin = "UPDATE rowrelay_sinks SET serving = requested, position = NULL, rows_done = 0
        WHERE sink = ? AND serving = served AND requested > served";
    database.execute(query(begin).bind(sink.as_str())).await?;
    state(database, sink).await
}

/// `serving` keeps a process that wakes from a freeze from ending a later reconcile.
pub async fn finish_reconcile(
    database: &Database,
    sink: &SinkName,
    serving: u64,
    rows_done: u64,
) -> Result<()> {
    let finish =
        "UPDATE rowrelay_sinks SET served = serving, checked_at = UTC_TIMESTAMP(6), rows_done = ?
        WHERE sink = ? AND serving = ?";
    database
        .execute(query(finish).bind(rows_done).bind(sink.as_str()).bind(serving))
        .await
        .map(drop)
}

/// The whole table was compared and repaired. That answers the requests up to `requested`, unless a
/// reconcile has begun or must write every row.
pub async fn note_checked(database: &Database, sink: &SinkName, requested: u64) -> Result<()> {
    let note = "UPDATE rowrelay_sinks SET checked_at = UTC_TIMESTAMP(6) WHERE sink = ?";
    database.execute(query(note).bind(sink.as_str())).await?;
    let serve = "UPDATE rowrelay_sinks SET serving = ?, served = serving
        WHERE sink = ? AND serving = served AND rewrite <= served AND served < ?";
    database
        .execute(query(serve).bind(requested).bind(sink.as_str()).bind(requested))
        .await
        .map(drop)
}

/// `full_every` is the time from one full comparison to the next, in seconds.
pub async fn note_quick_sweep(database: &Database, sink: &SinkName, full_every: u64) -> Result<()> {
    memos::set(database, Kind::QuickSweep, sink.as_str(), full_every).await
}

pub async fn note_repaired(database: &Database, sink: &SinkName, rows: usize) -> Result<()> {
    metrics::counter!("rowrelay_repaired_total", "sink" => sink.to_string()).increment(rows as u64);
    let note = query("UPDATE rowrelay_sinks SET repaired = repaired + ? WHERE sink = ?");
    database.execute(note.bind(rows as u64).bind(sink.as_str())).await.map(drop)
}

pub async fn note_drift(database: &Database, sink: &SinkName, rows: u64) -> Result<()> {
    let note =
        query("UPDATE rowrelay_sinks SET drift = ?, drift_at = UTC_TIMESTAMP() WHERE sink = ?");
    database.execute(note.bind(rows).bind(sink.as_str())).await.map(drop)
}

/// Drops all records of a sink that has ended.
pub async fn forget(database: &Database, sink: &SinkName) -> Result<()> {
    for rows in [
        "rowrelay_parked WHERE sink",
        "rowrelay_deliveries WHERE sink",
        "rowrelay_progress WHERE sink",
        "rowrelay_fan_outs WHERE sink",
        "rowrelay_inputs WHERE sink",
        "rowrelay_links WHERE sink",
        "rowrelay_cascades WHERE subject",
        "rowrelay_activity WHERE hop",
        "rowrelay_sinks WHERE sink",
    ] {
        let delete = || query(AssertSqlSafe(format!("DELETE FROM {rows} = ? LIMIT 1000")));
        while database.execute(delete().bind(sink.as_str())).await?.rows_affected() > 0 {}
    }
    Ok(())
}
