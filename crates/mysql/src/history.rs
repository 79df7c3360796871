//! Notices when MySQL's history is no longer the one that a store has followed.
//!
//! Each sink has a *mark*: one more than an outbox id that was drawn and committed. It is written to
//! MySQL and then to the store whenever the counter has moved. In one unbroken history, the store's
//! mark ≤ MySQL's mark ≤ the counter. The counter itself would not do: a restart sets it back over
//! the ids that were reserved or stepped over, but never used.

use anyhow::Result;
use chrono::NaiveDateTime;
use rowrelay_change::{SinkName, Version};
use sqlx::{AssertSqlSafe, Row, query};

use crate::{Database, dialect, sinks, versions};

/// Far more than can have been issued since the last mark, and still room for two million leaps.
const LEAP: u64 = 1 << 32;

/// Stands in the column `server` of a sink whose mark the outbox has issued again.
const REISSUED: &str = "";
const WENT_BACK: &str = "MySQL has gone back in time";

pub struct History {
    mark: Version,
    marked_on: Option<String>,
    server: String,
    /// The highest mark of any sink.
    latest: Version,
    counter: Version,
    /// How far apart the server issues ids.
    step: u64,
}

impl History {
    pub async fn read(database: &Database, sink: &SinkName) -> Result<History> {
        let select = format!(
            "SELECT mark, server, {}, (SELECT MAX(mark) FROM rowrelay_sinks), @@auto_increment_increment
             FROM (SELECT 1) one LEFT JOIN rowrelay_sinks ON sink = ?",
            dialect::SERVER
        );
        let row = database.fetch_one(query(AssertSqlSafe(select)).bind(sink.as_str())).await?;
        Ok(History {
            mark: Version(row.try_get::<Option<u64>, _>(0)?.unwrap_or_default()),
            marked_on: row.try_get_unchecked(1)?,
            server: row.try_get_unchecked(2)?,
            latest: Version(row.try_get_unchecked::<Option<u64>, _>(3)?.unwrap_or_default()),
            step: row.try_get_unchecked(4)?,
            // Last, so that a mark which another process writes meanwhile cannot seem to be ahead of it.
            counter: versions::next(database).await?,
        })
    }

    /// Why versions may have run backwards. `store_mark` must have been read before this history.
    pub fn break_since(&self, store_mark: Version) -> Option<&'static str> {
        match self.marked_on.as_deref() {
            _ if store_mark > self.mark => Some(WENT_BACK),
            _ if self.counter.0 + self.step <= self.mark.0 => Some("the outbox was truncated"),
            Some(REISSUED) => Some("the outbox was truncated"),
            // A promoted replica may lack just the changes since the last mark.
            Some(server) if server != self.server => Some("MySQL failed over to another server"),
            _ => None,
        }
    }

    /// The mark that MySQL has for the sink.
    pub fn mark(&self) -> Version {
        self.mark
    }

    pub fn has_moved(&self, store_mark: Version) -> bool {
        store_mark != self.mark || !self.is_at(self.mark) || self.marked_on.is_none()
    }

    /// Whether no id has been issued since this mark.
    fn is_at(&self, mark: Version) -> bool {
        mark > Version(0) && self.counter.0.abs_diff(mark.0) < self.step
    }

    /// Moves the counter past every version that the old history can have issued.
    pub async fn leap(&mut self, database: &Database, store_mark: Version) -> Result<Version> {
        let past = Version(store_mark.max(self.mark).max(self.counter).0 + LEAP);
        versions::move_past(database, past).await?;
        self.counter = versions::next(database).await?;
        Ok(past)
    }

    /// Writes a new mark, and returns it for the store.
    pub async fn write_mark(&self, database: &Database, sink: &SinkName) -> Result<Version> {
        // Another sink's mark is shared, or each draw would move the counter for all the others.
        let mark = match self.is_at(self.latest) {
            true => self.latest,
            false => Version(versions::draw(database).await?.0 + 1),
        };
        let write = "UPDATE rowrelay_sinks SET mark = GREATEST(mark, ?), marked_at = UTC_TIMESTAMP(6), server = ?
            WHERE sink = ? AND server <=> ?";
        let write = query(write).bind(mark.0).bind(&self.server).bind(sink.as_str());
        let written = database.execute(write.bind(&self.marked_on)).await?.rows_affected() > 0;
        // The store's mark must never be ahead of MySQL's.
        Ok(if written { mark } else { self.mark })
    }
}

/// Flags the sinks whose mark is older than an outbox row with a lower id: the outbox was truncated
/// while nobody watched, and the counter may have caught up since. Call before deleting any row.
pub async fn flag_reissued_ids(database: &Database) -> Result<()> {
    flag_reissued(database, u64::MAX).await
}

/// The same, for a caller that sees by itself a counter that has not caught up. It looks only just
/// below each mark, and so does not wade through all the deleted rows that a snapshot holds.
pub async fn flag_reissued_marks(database: &Database) -> Result<()> {
    /// An `INSERT ... SELECT` can leave up to 65,535 ids unused.
    const NEAR: u64 = 70_000;
    flag_reissued(database, NEAR).await
}

async fn flag_reissued(database: &Database, reach: u64) -> Result<()> {
    for row in database
        .fetch("SELECT mark, MAX(marked_at) FROM rowrelay_sinks WHERE mark > 0 GROUP BY mark")
        .await?
    {
        let (mark, marked_at): (u64, NaiveDateTime) = (row.try_get(0)?, row.try_get(1)?);
        // One row, however long the backlog. A time in the future is a writer's own, in its time zone.
        let reissued = "SELECT 1
            FROM (SELECT created_at FROM rowrelay_outbox WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1) newest
            WHERE created_at > ? AND created_at <= UTC_TIMESTAMP(6)";
        let reissued = query(reissued).bind(mark.saturating_sub(reach)).bind(mark).bind(marked_at);
        if !database.fetch(reissued).await?.is_empty() {
            let flag = query("UPDATE rowrelay_sinks SET server = ? WHERE mark = ?");
            database.execute(flag.bind(REISSUED).bind(mark)).await?;
        }
    }
    Ok(())
}

/// For subscriptions, which have no store. `kept` is the latest mark as it was noted outside MySQL.
/// Returns the one to note there now.
pub async fn watch_subscriptions(
    database: &Database,
    subscriptions: &[&SinkName],
    kept: Version,
) -> Result<Version> {
    let mut latest = Version::default();
    for (index, &sink) in subscriptions.iter().enumerate() {
        let mut history = History::read(database, sink).await?;
        // Only the first reading counts, since this loop raises the marks.
        if index == 0 && kept > history.latest {
            history.leap(database, kept).await?;
            sinks::request_pass_of_subscriptions(database, None, WENT_BACK).await?;
        }
        let broken = history.break_since(Version::default());
        if let Some(reason) = broken {
            history.leap(database, Version::default()).await?;
            sinks::request_pass(database, sink, reason).await?;
        }
        let mark = match broken.is_some() || history.has_moved(history.mark) {
            true => history.write_mark(database, sink).await?,
            false => history.mark,
        };
        latest = latest.max(mark);
    }
    Ok(latest)
}
