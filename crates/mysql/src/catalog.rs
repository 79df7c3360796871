//! The one cache of table definitions, and the questions about all tables at once.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::{Change, TableName};
use rowrelay_runtime::refuse;
use rowrelay_schema::{Schema, sql};
use sqlx::{AssertSqlSafe, Row};

use crate::kept::Kept;
use crate::uncommitted::Searched;
use crate::{Columns, Database, Table, TableKey};

const LIFETIME: Duration = Duration::from_millis(900);
/// On a server with very many tables, listing them may take this small a share of the time.
const DIGEST_SHARE: u32 = 20;

/// What a description depends on. The last part is whether the table has a zone.
type Described = (TableName, TableKey, Columns, bool);

#[derive(Default)]
pub(crate) struct Catalog {
    tables: Mutex<HashMap<Described, Entry>>,
    /// The last digest, and until when it will do.
    digest: tokio::sync::Mutex<Option<(u64, Instant)>>,
    pub cascades: crate::cascades::Recent,
}

#[derive(Default)]
pub(crate) struct Entry {
    described: Option<Kept<Arc<Schema>>>,
    pub searched: Searched,
}

impl Catalog {
    pub fn with_entry<T>(&self, table: &Table, act: impl FnOnce(&mut Entry) -> T) -> T {
        let key =
            (table.name.clone(), table.key.clone(), table.columns.clone(), table.zone.is_some());
        act(self.tables().entry(key).or_default())
    }

    fn tables(&self) -> MutexGuard<'_, HashMap<Described, Entry>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    /// Asks MySQL every time, so that a column added a moment ago is never missed.
    pub async fn schema(&self) -> Result<Schema> {
        let schema = match self.database.describe(&self.name, &self.key).await? {
            Ok(schema) => {
                self.columns.check_grants(&self.database, &schema).await?;
                self.columns.narrow(Schema { zone: self.zone, ..schema })?
            }
            Err(error) => refuse!("{error}"),
        };
        self.remember(schema.clone().into());
        Ok(schema)
    }

    /// A description that is at most a second old, and newer than any column of these changes.
    /// Changes outlive their table, so one that cannot be described keeps its last description.
    pub async fn schema_for(&self, changes: &[Change]) -> Result<Arc<Schema>> {
        let described = self.database.catalog.with_entry(self, |entry| {
            let kept = entry.described.as_mut()?;
            Some((kept.answer.clone(), kept.is_fresh(), kept.begin_renewal()))
        });
        let Some((known, is_fresh, renews)) = described else {
            return self.schema().await.map(Arc::new);
        };
        let mut rows = changes.iter().filter_map(|change| change.row.as_ref());
        if is_fresh && rows.all(|row| row.iter().len() == known.columns.len()) {
            if renews {
                let table = self.clone();
                tokio::spawn(async move { table.schema().await.map(drop) });
            }
            return Ok(known);
        }
        Ok(self.schema().await.map_or_else(|_| self.remember(known), Arc::new))
    }

    fn remember(&self, schema: Arc<Schema>) -> Arc<Schema> {
        let described = Some(Kept::new(schema.clone(), Instant::now(), LIFETIME));
        self.database.catalog.with_entry(self, |entry| entry.described = described);
        schema
    }
}

/// Drops what is known of the tables that are no longer followed.
pub fn retain(database: &Database, is_followed: impl Fn(&TableName) -> bool) {
    database.catalog.tables().retain(|(name, ..), _| is_followed(name));
}

/// Changes when any table is created, dropped, renamed or rebuilt. It may be a second old.
pub async fn digest(database: &Database) -> Result<u64> {
    let mut last = database.catalog.digest.lock().await;
    let asked = Instant::now();
    if let Some((digest, _)) = last.filter(|&(_, until)| asked < until) {
        return Ok(digest);
    }
    let select = "SELECT CAST(COALESCE(SUM(CRC32(
            CONCAT_WS(' ', HEX(TABLE_SCHEMA), HEX(TABLE_NAME), CREATE_TIME))), 0) AS UNSIGNED)
        FROM information_schema.TABLES
        WHERE TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";
    let digest = database.fetch_one(select).await?.try_get_unchecked(0)?;
    *last = Some((digest, asked + LIFETIME.max(asked.elapsed() * DIGEST_SHARE)));
    Ok(digest)
}

/// Every table that the user may see, with no schema if it is in the database of `DATABASE_URL`.
pub async fn tables(database: &Database) -> Result<Vec<TableName>> {
    let select = "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
        WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') AND TABLE_SCHEMA NOT IN ('mysql', 'sys', 'performance_schema')";
    let mut names = Vec::new();
    for row in database.fetch(select).await? {
        let schema = Some(row.try_get_unchecked::<String, _>(0)?);
        let schema = schema.filter(|schema| schema != database.name());
        names.push(TableName { schema, table: row.try_get_unchecked(1)? });
    }
    Ok(names)
}

/// When each of these tables that exists was created, restored or last altered, in Unix time.
pub async fn creation_times<'a>(
    database: &Database,
    tables: &[&'a TableName],
) -> Result<HashMap<&'a TableName, u64>> {
    let select = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME, CAST(UNIX_TIMESTAMP(CREATE_TIME) AS UNSIGNED)
        FROM information_schema.TABLES WHERE {} AND CREATE_TIME IS NOT NULL",
        among(database, tables.iter().copied())
    );
    let (naming, mut found) = (database.naming().await?, HashMap::new());
    for row in database.fetch(AssertSqlSafe(select)).await? {
        let name =
            TableName { schema: row.try_get_unchecked(0)?, table: row.try_get_unchecked(1)? };
        found.insert(naming.identity(&name), row.try_get_unchecked(2)?);
    }
    Ok(tables
        .iter()
        .filter_map(|&name| Some((name, *found.get(&naming.identity(name))?)))
        .collect())
}

/// The names of these tables' columns, each with its table. The tables must be spelled as MySQL lists them.
pub async fn column_names(
    database: &Database,
    tables: &[TableName],
) -> Result<Vec<(TableName, String)>> {
    let select = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE {}",
        among(database, tables.iter())
    );
    let (wanted, mut columns) = (BTreeSet::from_iter(tables), Vec::new());
    for row in database.fetch(AssertSqlSafe(select)).await? {
        let name =
            TableName { schema: row.try_get_unchecked(0)?, table: row.try_get_unchecked(1)? };
        if wanted.contains(&name) {
            columns.push((name, row.try_get_unchecked(2)?));
        }
    }
    Ok(columns)
}

/// A condition on `information_schema` that holds for at least these tables.
fn among<'a>(
    database: &'a Database,
    tables: impl Iterator<Item = &'a TableName> + Clone,
) -> String {
    let list = |names: BTreeSet<&str>| {
        Vec::from_iter(names.into_iter().chain([""]).map(sql::text)).join(", ")
    };
    format!(
        "TABLE_SCHEMA IN ({}) AND TABLE_NAME IN ({})",
        list(tables.clone().map(|name| name.schema_or(database.name())).collect()),
        list(tables.map(|name| name.table.as_str()).collect()),
    )
}
