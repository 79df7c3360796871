//! Small things that must be remembered in order to notice a change: the table `rowrelay_memos`.

use anyhow::Result;
use sqlx::{Row, query};

use rowrelay_mysql::Database;

/// What a memo says of its subject.
#[derive(Clone, Copy)]
pub enum Kind {
    /// The table has had the excluded column of this name.
    Excluded,
    /// The table was created at this Unix time. For a sink it is the sum over its tables.
    Created,
    /// The table's definition had this digest.
    Defined,
    /// The sink's table was restored or altered.
    Replaced,
    /// The sink's table was dropped, and its queue is still to be deleted.
    Dropped,
    /// The sink's table was dropped, and its queue has been deleted.
    Ended,
    /// MySQL moved to another server, and the sink has not been compared with that one.
    Moved,
    /// A change to the table came without its old values, which an expression reads.
    KeyOnly,
    /// A change to the table of this name did not say which of the view's keys it had belonged to.
    Unlinked,
    /// The subscription's queue of this name has existed.
    Queue,
    /// Some message of the subscription has reached a queue.
    Routed,
    /// This many messages of the sink have reached no queue.
    Unroutable,
    /// The source last ran with the direct transport, if this is 1.
    Direct,
    /// A binlog reader relied on the definition of this table, view or routine as it was at this
    /// Unix time, in microseconds.
    Consulted,
    /// Logged DDL on the table began and ended in the two seconds of Unix time that the name gives.
    Altered,
    /// The table has had the columns with this digest since this Unix time, in microseconds.
    Columns,
    /// The binlog has shown this of the table's working copy.
    Copied,
    /// The sink's store has this many entries that an earlier config has left under other names.
    Leftovers,
    /// A quick sweep of the sink has ended. A full one is due this many seconds after the last.
    QuickSweep,
}

/// One stored memo.
pub struct Memo {
    pub subject: String,
    pub name: String,
    pub value: u64,
    pub seconds_ago: u64,
}

impl Kind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Kind::Excluded => "excluded",
            Kind::Created => "created",
            Kind::Defined => "defined",
            Kind::Replaced => "replaced",
            Kind::Dropped => "dropped",
            Kind::Ended => "ended",
            Kind::Moved => "moved",
            Kind::KeyOnly => "key only",
            Kind::Unlinked => "unlinked",
            Kind::Queue => "queue",
            Kind::Routed => "routed",
            Kind::Unroutable => "unroutable",
            Kind::Direct => "direct",
            Kind::Consulted => "consulted",
            Kind::Altered => "altered",
            Kind::Columns => "columns",
            Kind::Copied => "copied",
            Kind::Leftovers => "leftovers",
            Kind::QuickSweep => "quick sweep",
        }
    }
}

/// The memos of one subject, or with `None` of all.
pub async fn list(database: &Database, kind: Kind, subject: Option<&str>) -> Result<Vec<Memo>> {
    let select =
        "SELECT subject, name, value, GREATEST(0, TIMESTAMPDIFF(SECOND, noted_at, UTC_TIMESTAMP()))
        FROM rowrelay_memos WHERE kind = ? AND (? IS NULL OR subject = ?)";
    let rows =
        database.fetch(query(select).bind(kind.as_str()).bind(subject).bind(subject)).await?;
    let memos = rows.iter().map(|row| {
        Ok(Memo {
            subject: row.try_get_unchecked(0)?,
            name: row.try_get_unchecked(1)?,
            value: row.try_get(2)?,
            seconds_ago: row.try_get_unchecked(3)?,
        })
    });
    memos.collect()
}

/// The memo of a subject that has at most one.
pub async fn find(database: &Database, kind: Kind, subject: &str) -> Result<Option<Memo>> {
    Ok(list(database, kind, Some(subject)).await?.pop())
}

/// Writes a memo that has no value, or renews its time.
pub async fn note(database: &Database, kind: Kind, subject: &str, name: &str) -> Result<()> {
    write(database, kind, [subject, name], 0, false).await
}

pub async fn set(database: &Database, kind: Kind, subject: &str, value: u64) -> Result<()> {
    write(database, kind, [subject, ""], value, false).await
}

pub async fn add(database: &Database, kind: Kind, subject: &str, amount: u64) -> Result<()> {
    write(database, kind, [subject, ""], amount, true).await
}

/// The server's clock in Unix time, which is also the one that the binlog goes by.
pub async fn now_in_microseconds(database: &Database) -> Result<u64> {
    let now = "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";
    Ok(database.fetch_one(now).await?.try_get_unchecked(0)?)
}

pub(crate) async fn write(
    database: &Database,
    kind: Kind,
    [subject, name]: [&str; 2],
    value: u64,
    adding: bool,
) -> Result<()> {
    let write = "INSERT INTO rowrelay_memos (kind, subject, name, value, noted_at) VALUES (?, ?, ?, ?, UTC_TIMESTAMP())
        ON DUPLICATE KEY UPDATE value = IF(?, value, 0) + VALUES(value), noted_at = VALUES(noted_at)";
    let write = query(write).bind(kind.as_str()).bind(subject).bind(name).bind(value).bind(adding);
    database.execute(write).await.map(drop)
}

/// Writes a memo for every sink that has a record.
pub(crate) async fn note_every_sink(database: &Database, kind: Kind) -> Result<()> {
    let note = "INSERT IGNORE INTO rowrelay_memos (kind, subject, name, value, noted_at)
        SELECT ?, sink, '', 0, UTC_TIMESTAMP() FROM rowrelay_sinks";
    database.execute(query(note).bind(kind.as_str())).await.map(drop)
}

/// Removes the memos that have not been written for this many days.
pub async fn expire(database: &Database, kind: Kind, days: u32) -> Result<()> {
    let delete =
        "DELETE FROM rowrelay_memos WHERE kind = ? AND noted_at < UTC_TIMESTAMP() - INTERVAL ? DAY";
    database.execute(query(delete).bind(kind.as_str()).bind(days)).await.map(drop)
}

/// Removes the memos of one subject, or with `None` of all.
pub async fn remove(database: &Database, kind: Kind, subject: Option<&str>) -> Result<()> {
    let delete = query("DELETE FROM rowrelay_memos WHERE kind = ? AND (? IS NULL OR subject = ?)");
    database.execute(delete.bind(kind.as_str()).bind(subject).bind(subject)).await.map(drop)
}
