//! Which names of a pattern's `exclude` or `columns` each of its tables must have.
//!
//! The tables need not all have them. But one that has had an excluded column must keep it, or the
//! secret may be there under a new name. And a name that no table has is a typo, which holds up all.

use anyhow::Result;
use rowrelay_mysql::memos::{self, Kind};
use rowrelay_mysql::{Database, Rule, same_column};
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row};

use super::TableConfig;

pub async fn require(database: &Database, tables: &mut [TableConfig]) -> Result<()> {
    let is_concerned =
        |table: &&mut TableConfig| table.pattern.is_some() && !table.columns.lets_all_out();
    let mut tables: Vec<_> = tables.iter_mut().filter(is_concerned).collect();
    if tables.is_empty() {
        return Ok(());
    }
    let (present, recorded) =
        (present(database, &tables).await?, memos::list(database, Kind::Excluded, None).await?);
    let mut found = Vec::new();
    for table in &mut tables {
        let (subject, schema) = (table.name.to_string(), table.name.schema_or(database.name()));
        for name in table.columns.rule.names() {
            let has = present.iter().any(|[s, t, column]| {
                s == schema && *t == table.name.table && same_column(column, name)
            });
            let had = recorded
                .iter()
                .any(|memo| memo.subject == subject && same_column(&memo.name, name));
            if has || had {
                found.push((table.pattern, name.clone()));
            }
            if (has || had) && matches!(table.columns.rule, Rule::Exclude(_)) {
                table.columns.required.push(name.clone());
                table.unrecorded.extend((!had).then(|| name.clone()));
            }
        }
    }
    for table in tables {
        let is_typo = |name: &&String| {
            !found.iter().any(|(pattern, known)| *pattern == table.pattern && known == *name)
        };
        table.columns.required.extend(table.columns.rule.names().iter().filter(is_typo).cloned());
    }
    Ok(())
}

pub async fn remember(database: &Database, tables: &[TableConfig]) -> Result<()> {
    for table in tables {
        for column in &table.unrecorded {
            memos::note(database, Kind::Excluded, &table.name.to_string(), column).await?;
        }
    }
    Ok(())
}

/// The schema, table and name of every column that has one of the listed names.
async fn present(database: &Database, tables: &[&mut TableConfig]) -> Result<Vec<[String; 3]>> {
    let list = |mut texts: Vec<&str>| {
        texts.sort_unstable();
        texts.dedup();
        Vec::from_iter(texts.into_iter().map(sql::text)).join(", ")
    };
    let schemas = list(tables.iter().map(|table| table.name.schema_or(database.name())).collect());
    // MySQL refuses an empty list, and no column has an empty name.
    let names = list(
        tables
            .iter()
            .flat_map(|table| table.columns.rule.names())
            .map(String::as_str)
            .chain([""])
            .collect(),
    );
    let select = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS
         WHERE TABLE_SCHEMA IN ({schemas}) AND COLUMN_NAME IN ({names})"
    );
    let rows = database.fetch(AssertSqlSafe(select)).await?;
    rows.iter()
        .map(|row| {
            Ok([row.try_get_unchecked(0)?, row.try_get_unchecked(1)?, row.try_get_unchecked(2)?])
        })
        .collect()
}
