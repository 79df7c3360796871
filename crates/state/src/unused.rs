//! The records that have outlived their section of the config.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use rowrelay_change::{SinkName, TableName};
use rowrelay_mysql::Database;
use sqlx::{Row, query};

use crate::memos::{self, Kind};
use crate::spellings::{self, Unmoved};
use crate::{cursors, definitions, parked, sinks};

/// The memos whose subject is a sink.
const OF_SINKS: [Kind; 8] = [
    Kind::Created,
    Kind::Replaced,
    Kind::Dropped,
    Kind::Ended,
    Kind::Moved,
    Kind::Unroutable,
    Kind::Leftovers,
    Kind::QuickSweep,
];
/// The memos of a table or a view that would mislead if it were followed again.
const OF_TABLES: [Kind; 5] =
    [Kind::Created, Kind::Defined, Kind::KeyOnly, Kind::Unlinked, Kind::Columns];

/// The sinks and the Canal destinations that a config asks for.
#[derive(Clone, Default)]
pub struct Configured {
    pub sinks: HashSet<SinkName>,
    pub destinations: Vec<String>,
}

/// What is on record, and is not configured.
#[derive(Default)]
pub struct Unused {
    /// The sink that a reindex fills counts as the one that it is to replace.
    pub sinks: BTreeSet<SinkName>,
    /// Those of them that were emptied because their table was dropped, and so hold nothing stale.
    pub ended: BTreeSet<SinkName>,
    pub destinations: Vec<String>,
}

impl Unused {
    pub async fn find(database: &Database, configured: &Configured) -> Result<Unused> {
        let select = "SELECT sink, EXISTS (SELECT 1 FROM rowrelay_memos WHERE kind IN (?, ?) AND subject = sink)
            FROM rowrelay_sinks";
        let select = query(select).bind(Kind::Dropped.as_str()).bind(Kind::Ended.as_str());
        let mut unused = Unused::default();
        for row in database.fetch(select).await? {
            let Some(sink) = SinkName::stored(row.try_get_unchecked(0)?) else { continue };
            let sink = sink.predecessor().unwrap_or(sink);
            if !configured.sinks.contains(&sink) {
                unused.ended.extend(row.try_get_unchecked::<bool, _>(1)?.then(|| sink.clone()));
                unused.sinks.insert(sink);
            }
        }
        let cursors = cursors::summaries(database).await?;
        unused.destinations.extend(cursors.into_iter().map(|cursor| cursor.destination));
        unused.destinations.retain(|name| !configured.destinations.contains(name));
        Ok(unused)
    }

    /// The sinks that still hold rows which nothing keeps up.
    pub fn stale_sinks(&self) -> impl Iterator<Item = &SinkName> {
        self.sinks.difference(&self.ended)
    }
}

/// The sink's own row goes last, so that after a kill it is found again.
pub async fn forget_sink(database: &Database, sink: &SinkName) -> Result<()> {
    let mut unmoved = Unmoved::of(vec![sink.clone(), sink.successor()]);
    while let Some(page) = unmoved.next(database).await? {
        spellings::delete(database, &page).await?;
    }
    for sink in [&sink.successor(), sink] {
        for kind in OF_SINKS {
            memos::remove(database, kind, Some(sink.as_str())).await?;
        }
        sinks::forget(database, sink).await?;
    }
    Ok(())
}

/// Forgets what was seen of each table and view that is not followed.
pub async fn forget_tables(
    database: &Database,
    is_followed: impl Fn(&TableName) -> bool,
) -> Result<()> {
    let sinks = sinks::states(database).await?;
    for kind in OF_TABLES {
        for memo in memos::list(database, kind, None).await? {
            let is_sink = SinkName::stored(&memo.subject).is_some_and(|it| sinks.contains_key(&it));
            if !is_sink && memo.subject.parse().is_ok_and(|table| !is_followed(&table)) {
                memos::remove(database, kind, Some(&memo.subject)).await?;
            }
        }
    }
    Ok(())
}

pub async fn forget_destination(database: &Database, name: &str, hop: &str) -> Result<()> {
    forget_reader(database, hop).await?;
    let delete = query("DELETE FROM rowrelay_cursors WHERE destination = ?");
    database.execute(delete.bind(name)).await.map(drop)
}

/// A binlog reader that starts later then begins at the end of the log.
pub async fn forget_checkpoint(database: &Database, hop: &str) -> Result<()> {
    forget_reader(database, hop).await?;
    database.execute("DELETE FROM rowrelay_checkpoint").await.map(drop)
}

async fn forget_reader(database: &Database, hop: &str) -> Result<()> {
    definitions::clear(database, hop).await?;
    database.execute(query("DELETE FROM rowrelay_activity WHERE hop = ?").bind(hop)).await.map(drop)
}

/// The tables that are published from the outbox, or whose outbox rows the relay has had to park.
pub async fn outbox_tables(database: &Database) -> Result<Vec<TableName>> {
    let select = "SELECT SUBSTRING(feed, 8) FROM rowrelay_sinks WHERE feed LIKE 'outbox %'
        UNION SELECT table_name FROM rowrelay_inputs WHERE capture = 'outbox'
        UNION SELECT table_name FROM rowrelay_parked WHERE sink = ? LIMIT 10000";
    let mut tables = Vec::new();
    for row in database.fetch(query(select).bind(parked::RELAY)).await? {
        tables.extend(row.try_get_unchecked::<&str, _>(0)?.parse::<TableName>().ok());
    }
    Ok(tables)
}
