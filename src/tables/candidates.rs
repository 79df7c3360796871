//! Asks MySQL which tables there are.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use rowrelay_change::{Capture, TableName};
use rowrelay_mysql::{Database, Table};
use rowrelay_state::{assignment, inputs};
use sqlx::Row;

/// Every table that a pattern could match.
#[derive(Default)]
pub struct Candidates {
    /// Each comes with whether it has a primary key. Those that already have sinks come first: they keep
    /// their index, and stay until a drop has reached their sinks.
    pub tables: Vec<(TableName, bool)>,
    /// Those of them that are there only for that reason.
    pub dropped: BTreeSet<TableName>,
}

pub async fn list(database: &Database, is_migrated: bool) -> Result<Candidates> {
    let assigned = if is_migrated { assignment::all(database).await? } else { HashMap::new() };
    let assigned =
        assigned.into_values().filter(|assignment| assignment.capture == Capture::Binlog);
    let mut unlisted = BTreeSet::from_iter(assigned.map(|assignment| assignment.table));
    let mut tables = Vec::from_iter(unlisted.iter().map(|name| (name.clone(), true)));
    for (name, has_key) in existing_tables(database).await? {
        unlisted.remove(&name);
        tables.push((name, has_key));
    }
    let mut dropped = BTreeSet::new();
    for name in unlisted {
        if Table::whole(database.clone(), name.clone()).is_dropped().await {
            dropped.insert(name);
        }
    }
    if is_migrated {
        tables.extend(hidden(database, &tables).await?.into_iter().map(|name| (name, true)));
    }
    Ok(Candidates { tables, dropped })
}

/// The users' tables that MySQL lists, each with whether it has a primary key.
pub async fn existing_tables(database: &Database) -> Result<Vec<(TableName, bool)>> {
    let select = "SELECT t.TABLE_SCHEMA, t.TABLE_NAME, EXISTS (SELECT 1 FROM information_schema.STATISTICS s
            WHERE s.TABLE_SCHEMA = t.TABLE_SCHEMA AND s.TABLE_NAME = t.TABLE_NAME AND s.INDEX_NAME = 'PRIMARY')
        FROM information_schema.TABLES t WHERE t.TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')
            AND t.TABLE_SCHEMA NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY 1, 2";
    let mut found = Vec::new();
    for row in database.fetch(select).await? {
        let schema: String = row.try_get_unchecked(0)?;
        let schema = (schema != database.name()).then_some(schema);
        let name = TableName { schema, table: row.try_get_unchecked(1)? };
        found.push((name, row.try_get_unchecked(2)?));
    }
    Ok(found)
}

/// The shards that MySQL no longer lists, but has not dropped. A grant was revoked, and their rows
/// must not be deleted from the stores for that.
async fn hidden(database: &Database, listed: &[(TableName, bool)]) -> Result<BTreeSet<TableName>> {
    let inputs = inputs::of(database, Capture::Binlog).await?.into_keys();
    let mut unlisted = BTreeSet::from_iter(inputs.map(|(_, table)| table));
    listed.iter().for_each(|(name, _)| _ = unlisted.remove(name));
    let mut hidden = BTreeSet::new();
    for name in unlisted {
        if !Table::whole(database.clone(), name.clone()).is_dropped().await {
            hidden.insert(name);
        }
    }
    Ok(hidden)
}
