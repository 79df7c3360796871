//! Asks the server for a table's columns and key.

use rowrelay_change::TableName;
use sqlx::{AssertSqlSafe, Executor, MySqlConnection, Row};

use crate::{Column, Schema, SchemaError, sql};

impl Schema {
    /// The outer error is the connection's, and the inner one the table's.
    pub async fn describe(
        connection: &mut MySqlConnection,
        table: &TableName,
    ) -> sqlx::Result<Result<Schema, SchemaError>> {
        let (mut columns, mut key) = (Vec::<Column>::new(), Vec::new());
        let (mut may_hide_json, mut row_end) = (false, None);
        for row in connection.fetch_all(AssertSqlSafe(description(table))).await? {
            let text = |index: usize| row.try_get_unchecked::<Option<String>, _>(index);
            let name = text(2)?.unwrap_or_default();
            match text(3)? {
                Some(declared) => {
                    may_hide_json |= is_longtext(&declared) && row.try_get_unchecked(6)?;
                    if row.try_get_unchecked(7)? {
                        row_end = Some(name.clone());
                    }
                    columns.push(Column::new(name, declared, text(4)?, text(5)?));
                }
                // MariaDB adds it to the key of a versioned table, to make room for past rows.
                None if row_end.as_ref() == Some(&name) => {}
                None => key.extend(columns.iter().find(|column| column.name == name).cloned()),
            }
        }
        if may_hide_json {
            reveal_json(connection, table, &mut columns).await?;
        }
        Ok(match (columns.is_empty(), key.is_empty()) {
            (true, _) => Err(SchemaError::NoTable(table.clone())),
            (_, true) => Err(SchemaError::NoKey(table.clone())),
            _ => Ok(Schema { table: table.clone(), columns, key, zone: None }),
        })
    }
}

/// The columns, then the key's columns.
fn description(table: &TableName) -> String {
    let schema = table.schema.as_deref().map_or("DATABASE()".into(), sql::text);
    let this_table =
        format!("TABLE_SCHEMA = {schema} AND TABLE_NAME = {}", sql::text(&table.table));
    format!(
        "SELECT 0, ORDINAL_POSITION, COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME,
             VERSION() LIKE '%MariaDB%', GENERATION_EXPRESSION <=> 'ROW END'
         FROM information_schema.COLUMNS WHERE {this_table}
         UNION ALL
         SELECT 1, SEQ_IN_INDEX, COLUMN_NAME, NULL, NULL, NULL, NULL, NULL
         FROM information_schema.STATISTICS WHERE {this_table} AND INDEX_NAME = 'PRIMARY'
         ORDER BY 1, 2"
    )
}

/// MariaDB's JSON is LONGTEXT with a check. `information_schema` hides checks from an account that
/// may only SELECT, which would then read other values than the application's account.
async fn reveal_json(
    connection: &mut MySqlConnection,
    table: &TableName,
    columns: &mut [Column],
) -> sqlx::Result<()> {
    let show = format!(
        "SET STATEMENT sql_mode = '', sql_quote_show_create = 1 FOR SHOW CREATE TABLE {}",
        sql::table(table)
    );
    let shown = connection.fetch_all(AssertSqlSafe(show)).await?.pop();
    let shown = shown.ok_or(sqlx::Error::RowNotFound)?;
    // A binary column's default may be any bytes.
    let definition = String::from_utf8_lossy(shown.try_get_unchecked(1)?);
    for column in columns.iter_mut().filter(|column| is_longtext(&column.declared)) {
        if definition.contains(&format!("CHECK (json_valid({}))", sql::identifier(&column.name))) {
            *column = Column::new(column.name.clone(), "json".into(), None, None);
        }
    }
    Ok(())
}

fn is_longtext(declared: &str) -> bool {
    declared.starts_with("longtext")
}
