//! What each sink is owed: the table `rowrelay_sinks`.

use anyhow::Result;
use rowrelay_change::{Key, SinkName, TableName};
use serde::Serialize;
use sqlx::{Row, query};

use crate::Database;

#[derive(Clone, Debug, Default, Serialize)]
pub struct SinkState {
    pub feed: Option<String>,
    pub generation: Option<String>,
    pub shape: Option<String>,
    pub requested: u64,
    pub reason: Option<String>,
    pub serving: u64,
    #[serde(skip)]
    pub position: Option<Key>,
    pub rows_done: u64,
    pub served: u64,
    /// Whether the pass that is due must write every row, not only those that differ.
    pub rewrite: bool,
    pub checked_seconds_ago: Option<u64>,
    pub repaired: u64,
    /// Rows that a comparison in the last day found changed with no change on its way.
    pub drift: u64,
}

impl SinkState {
    /// Whether anything can have been sent to it yet.
    pub fn has_begun(&self) -> bool {
        self.feed.is_some() || self.serving > 0
    }
    pub fn pass_is_due(&self) -> bool {
        self.requested > self.served
    }
}

pub async fn state(database: &Database, sink: &SinkName) -> Result<SinkState> {
    let select =
        "SELECT feed, generation, shape, requested, reason, serving, position, rows_done, served,
            rewrite > served AS rewrite, repaired,
            CAST(IF(drift_at > UTC_TIMESTAMP() - INTERVAL 1 DAY, drift, 0) AS UNSIGNED) AS drift,
            TIMESTAMPDIFF(SECOND, checked_at, UTC_TIMESTAMP(6)) AS checked
        FROM rowrelay_sinks WHERE sink = ?";
    let Some(row) = database.fetch(query(select).bind(sink.as_str())).await?.pop() else {
        return Ok(SinkState::default());
    };
    Ok(SinkState {
        feed: row.try_get_unchecked("feed")?,
        generation: row.try_get_unchecked("generation")?,
        shape: row.try_get_unchecked("shape")?,
        requested: row.try_get("requested")?,
        reason: row.try_get_unchecked("reason")?,
        serving: row.try_get("serving")?,
        position: row.try_get_unchecked::<Option<String>, _>("position")?.map(Key::new),
        rows_done: row.try_get("rows_done")?,
        served: row.try_get("served")?,
        rewrite: row.try_get_unchecked("rewrite")?,
        checked_seconds_ago: row
            .try_get::<Option<i64>, _>("checked")?
            .map(|ago| ago.max(0).unsigned_abs()),
        repaired: row.try_get("repaired")?,
        drift: row.try_get_unchecked("drift")?,
    })
}

/// Notes that the sink may have missed changes. A pass that has already begun does not count.
pub async fn request_pass(database: &Database, sink: &SinkName, reason: &str) -> Result<()> {
    let request = "INSERT INTO rowrelay_sinks (sink, requested, reason) VALUES (?, 1, ?)
        ON DUPLICATE KEY UPDATE requested = requested + 1, reason = VALUES(reason)";
    database.execute(query(request).bind(sink.as_str()).bind(reason)).await?;
    Ok(())
}

/// For a break in MySQL's own history, which subscribers have no store to notice by. With `None`
/// it is for every table.
pub async fn request_pass_of_subscriptions(
    database: &Database,
    table: Option<&TableName>,
    reason: &str,
) -> Result<()> {
    let request = "UPDATE rowrelay_sinks SET requested = requested + 1, reason = ?
        WHERE sink LIKE 'subscription.%' AND (? IS NULL OR SUBSTRING(feed, INSTR(feed, ' ') + 1) = ?)";
    let table = table.map(ToString::to_string);
    database.execute(query(request).bind(reason).bind(&table).bind(&table)).await.map(drop)
}

/// The same for each sink whose name continues `stem` after a dot, as a subscription's do.
pub async fn request_pass_of_all_under(
    database: &Database,
    stem: &SinkName,
    reason: &str,
) -> Result<()> {
    let request = "UPDATE rowrelay_sinks SET requested = requested + 1, reason = ? WHERE INSTR(sink, CONCAT(?, '.')) = 1";
    database.execute(query(request).bind(reason).bind(stem.as_str())).await.map(drop)
}

/// Makes the pass that is due write every row.
pub async fn request_rewrite(database: &Database, sink: &SinkName) -> Result<()> {
    let request = query("UPDATE rowrelay_sinks SET rewrite = requested WHERE sink = ?");
    database.execute(request.bind(sink.as_str())).await.map(drop)
}

/// Notes a new instance of the store or new columns, and starts over.
pub async fn start_over(
    database: &Database,
    sink: &SinkName,
    generation: &str,
    shape: &str,
    reason: &str,
) -> Result<()> {
    let restart = "INSERT INTO rowrelay_sinks (sink, generation, shape, requested, reason) VALUES (?, ?, ?, 1, ?)
        ON DUPLICATE KEY UPDATE rewrite = IF(shape <> VALUES(shape), requested + 1, rewrite),
            generation = VALUES(generation), shape = VALUES(shape), reason = VALUES(reason),
            requested = requested + 1, serving = served, position = NULL, rows_done = 0";
    database
        .execute(query(restart).bind(sink.as_str()).bind(generation).bind(shape).bind(reason))
        .await?;
    Ok(())
}

/// Starts a pass that answers every request so far, unless one is already under way.
pub async fn begin_pass(database: &Database, sink: &SinkName) -> Result<SinkState> {
    let begin = "UPDATE rowrelay_sinks SET serving = requested, position = NULL, rows_done = 0
        WHERE sink = ? AND serving = served";
    database.execute(query(begin).bind(sink.as_str())).await?;
    state(database, sink).await
}

/// `serving` keeps a process that wakes from a freeze from writing over a later pass.
pub async fn save_position(
    database: &Database,
    sink: &SinkName,
    serving: u64,
    position: &Key,
    rows_done: u64,
) -> Result<()> {
    let save = query(
        "UPDATE rowrelay_sinks SET position = ?, rows_done = ? WHERE sink = ? AND serving = ?",
    );
    let saved = database
        .execute(save.bind(position.as_str()).bind(rows_done).bind(sink.as_str()).bind(serving))
        .await?;
    anyhow::ensure!(saved.rows_affected() > 0, "the pass must start over");
    Ok(())
}

pub async fn finish_pass(
    database: &Database,
    sink: &SinkName,
    serving: u64,
    rows_done: u64,
) -> Result<()> {
    let finish = "UPDATE rowrelay_sinks SET served = serving, position = NULL, checked_at = UTC_TIMESTAMP(6), rows_done = ? WHERE sink = ? AND serving = ?";
    database.execute(query(finish).bind(rows_done).bind(sink.as_str()).bind(serving)).await?;
    Ok(())
}

/// The whole table was compared and mended. That answers the requests up to `requested`, unless a
/// pass is under way or must write every row.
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

pub async fn note_repaired(database: &Database, sink: &SinkName, rows: usize) -> Result<()> {
    metrics::counter!("rowrelay_repaired_total", "sink" => sink.to_string()).increment(rows as u64);
    let note = query("UPDATE rowrelay_sinks SET repaired = repaired + ? WHERE sink = ?");
    database.execute(note.bind(rows as u64).bind(sink.as_str())).await.map(drop)
}

/// Drops all records of a sink that has ended.
pub async fn forget(database: &Database, sink: &SinkName) -> Result<()> {
    let parked =
        || query("DELETE FROM rowrelay_parked WHERE sink = ? LIMIT 1000").bind(sink.as_str());
    while database.execute(parked()).await?.rows_affected() > 0 {}
    for delete in [
        "DELETE FROM rowrelay_deliveries WHERE sink = ?",
        "DELETE FROM rowrelay_activity WHERE hop = ?",
        "DELETE FROM rowrelay_sinks WHERE sink = ?",
    ] {
        database.execute(query(delete).bind(sink.as_str())).await?;
    }
    Ok(())
}

pub async fn note_drift(database: &Database, sink: &SinkName, rows: u64) -> Result<()> {
    let note =
        query("UPDATE rowrelay_sinks SET drift = ?, drift_at = UTC_TIMESTAMP() WHERE sink = ?");
    database.execute(note.bind(rows).bind(sink.as_str())).await.map(drop)
}
