//! The watermarks by which a break in MySQL's history shows: the column `mark` of `rowrelay_sinks`.
//!
//! A watermark is one more than an outbox id that was drawn and committed. It is written to a sink's
//! record and then to its store. In one unbroken history, the store's watermark ≤ its record's ≤ the
//! counter. The counter itself would not do, since a restart sets it back over unused ids.

use anyhow::Result;
use chrono::NaiveDateTime;
use rowrelay_change::{SinkName, Version};
use rowrelay_mysql::{Database, dialect, versions};
use sqlx::{AssertSqlSafe, Row, query};

/// Far more ids than can have been issued since the last watermark, with room for two million breaks.
pub const EPOCH: u64 = 1 << 32;
/// Stands in the column `server` while a break is known and not yet dealt with.
const BROKEN: &str = "";

/// The highest watermark on record, beside the server and its counter as they are now.
pub struct History {
    pub watermark: Version,
    marked_on: Option<String>,
    pub server: String,
    counter: Version,
    /// How far apart the server issues ids.
    step: u64,
}

impl History {
    pub async fn read(database: &Database) -> Result<History> {
        let select = format!(
            "SELECT COALESCE(mark, 0), server, {}, @@auto_increment_increment FROM (SELECT 1) one LEFT JOIN
                (SELECT mark, server FROM rowrelay_sinks ORDER BY mark DESC, server LIMIT 1) latest ON TRUE",
            dialect::SERVER
        );
        let row = database.fetch_one(AssertSqlSafe(select)).await?;
        Ok(History {
            watermark: Version(row.try_get_unchecked(0)?),
            marked_on: row.try_get_unchecked(1)?,
            server: row.try_get_unchecked(2)?,
            step: row.try_get_unchecked(3)?,
            // It comes last, so that a watermark written meanwhile cannot seem to be ahead of it.
            counter: versions::next(database).await?,
        })
    }

    /// Why versions may have run backwards, as far as MySQL itself can show.
    pub fn broken(&self) -> Option<&'static str> {
        match self.marked_on.as_deref() {
            _ if self.is_before(self.watermark) => Some("the outbox was truncated"),
            Some(BROKEN) => Some("the outbox was truncated"),
            // A promoted replica may lack just the changes since the last watermark.
            Some(server) if server != self.server => Some("MySQL failed over to another server"),
            _ => None,
        }
    }

    /// Whether the counter has yet to reach this watermark.
    pub fn is_before(&self, watermark: Version) -> bool {
        self.counter.0 + self.step <= watermark.0
    }

    /// Whether no id has been issued since this watermark.
    pub fn is_at(&self, watermark: Version) -> bool {
        watermark > Version(0) && self.counter.0.abs_diff(watermark.0) < self.step
    }

    /// Moves the counter past every version that the old history can have issued, of which `seen`
    /// is one, and leaves every sink owed a reconcile. It returns the new watermark.
    pub async fn bump_epoch(
        &self,
        database: &Database,
        seen: Version,
        reason: &str,
    ) -> Result<Version> {
        // Moving the counter removes the evidence, so the break goes on record first.
        database.execute(query("UPDATE rowrelay_sinks SET server = ?").bind(BROKEN)).await?;
        let past = Version(seen.max(self.watermark).max(self.counter).0 + EPOCH);
        versions::move_past(database, past).await?;
        let watermark = Version(versions::draw(database).await?.0 + 1);
        let restart =
            "UPDATE rowrelay_sinks SET requested = requested + 1, reason = ?, serving = served,
            rows_done = 0, mark = ?, marked_at = UTC_TIMESTAMP(6), server = ?";
        database.execute(query(restart).bind(reason).bind(watermark.0).bind(&self.server)).await?;
        Ok(watermark)
    }
}

/// The highest watermark of any subscription or, if none has one, of any sink.
pub async fn of_subscriptions(database: &Database) -> Result<Version> {
    let select = "SELECT COALESCE(MAX(IF(sink LIKE 'subscription.%' AND mark > 0, mark, NULL)), MAX(mark), 0)
        FROM rowrelay_sinks";
    Ok(Version(database.fetch_one(select).await?.try_get_unchecked(0)?))
}

/// Raises a sink's watermark, unless it has no record or a break is on it. It returns whether it did.
pub async fn raise(
    database: &Database,
    sink: &SinkName,
    watermark: Version,
    server: &str,
) -> Result<bool> {
    let raise = "UPDATE rowrelay_sinks SET mark = GREATEST(mark, ?), marked_at = UTC_TIMESTAMP(6), server = ?
        WHERE sink = ? AND NOT server <=> ?";
    let raise = query(raise).bind(watermark.0).bind(server).bind(sink.as_str()).bind(BROKEN);
    Ok(database.execute(raise).await?.rows_affected() > 0)
}

/// Puts a break on record if the latest watermark is older than an outbox row with a lower id. The
/// outbox was then truncated while nobody watched, and the counter may have caught up since.
///
/// It looks `reach` ids back. A short reach saves wading through the rows that a snapshot holds.
pub async fn flag_reissued_ids(database: &Database, reach: u64) -> Result<()> {
    let latest = "SELECT mark, marked_at FROM rowrelay_sinks WHERE mark > 0 ORDER BY mark DESC, marked_at DESC LIMIT 1";
    let Some(row) = database.fetch(latest).await?.pop() else { return Ok(()) };
    let (watermark, marked_at): (u64, NaiveDateTime) = (row.try_get(0)?, row.try_get(1)?);
    // A time in the future is a writer's own, in its time zone.
    let reissued = "SELECT 1
        FROM (SELECT created_at FROM rowrelay_outbox WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1) newest
        WHERE created_at > ? AND created_at <= UTC_TIMESTAMP(6)";
    let reissued = query(reissued).bind(watermark.saturating_sub(reach)).bind(watermark);
    if !database.fetch(reissued.bind(marked_at)).await?.is_empty() {
        let flag = query("UPDATE rowrelay_sinks SET server = ? WHERE mark = ?");
        database.execute(flag.bind(BROKEN).bind(watermark)).await?;
    }
    Ok(())
}
