//! The tables that `init` can offer.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, Table};
use rowrelay_runtime::Refusal;
use rowrelay_schema::{Schema, sql};
use sqlx::{AssertSqlSafe, Row};

use crate::tables::is_shadow;

/// One of the user's tables.
pub struct Found {
    /// The shortest name by which the config finds it.
    pub name: TableName,
    /// Its columns, or why it cannot be followed.
    pub schema: Result<Schema, String>,
}

/// The tables that were asked for, or else all those of `schemas`.
pub async fn find(
    database: &Database,
    schemas: &[String],
    asked: &[TableName],
) -> Result<Vec<Found>> {
    let mut searched: BTreeSet<_> = schemas.iter().map(String::as_str).collect();
    if schemas.is_empty() && (asked.is_empty() || asked.iter().any(|name| name.schema.is_none())) {
        searched.insert(database.name());
    }
    searched.extend(asked.iter().filter_map(|name| name.schema.as_deref()));
    let mut listed = Vec::new();
    for schema in searched {
        listed.extend(list(database, schema).await?);
    }

    let position = |name: &TableName| {
        let names = listed.iter().map(|(name, _)| name);
        name.position_among(names, database.name()).with_context(|| {
            format!(
                "`{name}` does not name exactly one table of yours that this MySQL user may see; \
                 check it, or write `SCHEMA.TABLE`"
            )
        })
    };
    let chosen = asked.iter().map(position).collect::<Result<BTreeSet<_>>>()?;
    let mut found = Vec::new();
    for (index, (name, engine)) in listed.into_iter().enumerate() {
        if asked.is_empty() || chosen.contains(&index) {
            found.push(Found { schema: describe(database, &name, &engine).await?, name });
        }
    }
    Ok(found)
}

/// The tables with their engines, less Rowrelay's own and the copies of online schema changes.
async fn list(database: &Database, schema: &str) -> Result<Vec<(TableName, String)>> {
    let select = format!(
        "SELECT TABLE_NAME, IFNULL(ENGINE, '') FROM information_schema.TABLES
         WHERE TABLE_SCHEMA = {} AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')
             AND LEFT(TABLE_NAME, 9) != 'rowrelay_'
         ORDER BY TABLE_NAME",
        sql::text(schema)
    );
    let mut tables = Vec::new();
    for row in database.fetch(AssertSqlSafe(select)).await? {
        let table: String = row.try_get_unchecked(0)?;
        if !is_shadow(&table) {
            let schema = (schema != database.name()).then(|| schema.to_owned());
            tables.push((TableName { schema, table }, row.try_get_unchecked(1)?));
        }
    }
    ensure!(
        !tables.is_empty(),
        "`{schema}` has no table that this MySQL user may see; if yours are elsewhere, add `--schema NAME`"
    );
    Ok(tables)
}

/// The outer error is the connection's.
async fn describe(
    database: &Database,
    name: &TableName,
    engine: &str,
) -> Result<Result<Schema, String>> {
    if engine != "InnoDB" {
        return Ok(Err("it is not InnoDB, so its writes are in no transaction".to_owned()));
    }
    match Table::whole(database.clone(), name.clone()).schema().await {
        Err(error) if error.is::<Refusal>() => Ok(Err(error.to_string())),
        described => described.map(Ok),
    }
}
