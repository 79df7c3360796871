use anyhow::Result;
use rowrelay_change::{Capture, TableName};
use rowrelay_mysql::Database;
use rowrelay_state::assignment;
use sqlx::Row;

/// Every table that a pattern could match, and whether it has a primary key.
///
/// Those that already have sinks come first: they keep their index, and stay until a drop has reached their sinks.
pub async fn list(database: &Database) -> Result<Vec<(TableName, bool)>> {
    let assigned = assignment::all(database).await?.into_values();
    let assigned = assigned.filter(|assignment| assignment.capture == Capture::Binlog);
    let mut found: Vec<_> = assigned.map(|assignment| (assignment.table, true)).collect();
    found.sort();
    found.dedup();
    let select = "SELECT t.TABLE_SCHEMA, t.TABLE_NAME, EXISTS (SELECT 1 FROM information_schema.STATISTICS s
            WHERE s.TABLE_SCHEMA = t.TABLE_SCHEMA AND s.TABLE_NAME = t.TABLE_NAME AND s.INDEX_NAME = 'PRIMARY')
        FROM information_schema.TABLES t WHERE t.TABLE_TYPE = 'BASE TABLE'
            AND t.TABLE_SCHEMA NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY 1, 2";
    for row in database.fetch(select).await? {
        let schema: String = row.try_get_unchecked(0)?;
        let schema = (schema != database.name()).then_some(schema);
        let name = TableName { schema, table: row.try_get_unchecked(1)? };
        found.push((name, row.try_get_unchecked(2)?));
    }
    Ok(found)
}
