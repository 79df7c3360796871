//! Which source publishes to each sink: the column `feed` of `rowrelay_sinks`.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Result, ensure};
use rowrelay_change::{Capture, SinkName, TableName, Version};
use rowrelay_mysql::{Database, Lease, versions};
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row, query};

/// The capture and the table whose changes a sink gets. It is stored as in `binlog shop.orders`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub capture: Capture,
    pub table: TableName,
}

impl Assignment {
    pub(crate) fn stored(text: &str) -> Option<Assignment> {
        let (capture, table) = text.split_once(' ')?;
        let capture = if capture == "binlog" { Capture::Binlog } else { Capture::Outbox };
        Some(Assignment { capture, table: table.parse().ok()? })
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.capture, self.table)
    }
}

impl serde::Serialize for Assignment {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Every sink that has an assignment.
pub async fn all(database: &Database) -> Result<HashMap<SinkName, Assignment>> {
    let mut all = HashMap::new();
    for row in
        database.fetch("SELECT sink, feed FROM rowrelay_sinks WHERE feed IS NOT NULL").await?
    {
        let sink = SinkName::stored(row.try_get_unchecked(0)?);
        all.extend(sink.zip(Assignment::stored(row.try_get_unchecked(1)?)));
    }
    Ok(all)
}

/// How many sinks `capture` publishes to.
pub async fn count(database: &Database, capture: Capture) -> Result<u64> {
    let count = format!("SELECT COUNT(*) FROM rowrelay_sinks WHERE {}", is_fed_by(capture));
    Ok(database.fetch_one(AssertSqlSafe(count)).await?.try_get_unchecked(0)?)
}

/// A sink that had another assignment, or none, may have missed changes, so it is owed a reconcile.
/// That covers one that was out of the config for a while, and a change of capture.
pub async fn assign(database: &Database, sink: &SinkName, assignment: &Assignment) -> Result<()> {
    // Before its first load has begun, a sink is owed nothing more than that load.
    let assign = "INSERT INTO rowrelay_sinks (sink, feed) VALUES (?, ?) ON DUPLICATE KEY UPDATE
        reason = IF(feed <=> VALUES(feed) OR serving = 0, reason, 'changes were not being published to it'),
        requested = IF(feed <=> VALUES(feed) OR serving = 0, requested, requested + 1),
        feed = VALUES(feed)";
    database.execute(query(assign).bind(sink.as_str()).bind(assignment.to_string())).await.map(drop)
}

/// Subscriptions have no first load. From now on, a break in what they get is a gap.
pub async fn begin_subscriptions(database: &Database) -> Result<()> {
    let begin = "UPDATE rowrelay_sinks SET requested = requested + 1, serving = 1, served = 1
        WHERE sink LIKE 'subscription.%' AND feed IS NOT NULL AND serving = 0";
    database.execute(begin).await.map(drop)
}

/// Ends the assignment, unless the other capture has taken the sink since.
pub async fn end(database: &Database, sink: &SinkName, capture: Capture) -> Result<()> {
    end_if(database, sink, &is_fed_by(capture)).await
}

/// For a sink whose table is gone. A request for a reconcile may mean that the table is back.
pub async fn end_unless_owed(database: &Database, sink: &SinkName) -> Result<()> {
    end_if(database, sink, "requested <= served").await
}

/// Draws versions for the binlog reader, and proves that it may still publish to these sinks.
pub async fn draw_for_binlog(
    lease: &Lease,
    count: usize,
    sinks: &[&SinkName],
) -> Result<Vec<Version>> {
    let sinks: String =
        sinks.iter().map(|sink| format!(", {}", sql::text(sink.as_str()))).collect();
    let outbox = is_fed_by(Capture::Outbox);
    let moved =
        format!("EXISTS (SELECT 1 FROM rowrelay_sinks WHERE {outbox} AND sink IN (''{sinks}))");
    let (versions, has_moved) = versions::draw_leading(lease, count, &moved).await?;
    ensure!(!has_moved, "a process with another config has moved a table to the outbox");
    Ok(versions)
}

async fn end_if(database: &Database, sink: &SinkName, condition: &str) -> Result<()> {
    let end = format!("UPDATE rowrelay_sinks SET feed = NULL WHERE sink = ? AND {condition}");
    database.execute(query(AssertSqlSafe(end)).bind(sink.as_str())).await.map(drop)
}

/// A condition on a row of `rowrelay_sinks`.
pub(crate) fn is_fed_by(capture: Capture) -> String {
    format!("feed LIKE '{capture} %'")
}
