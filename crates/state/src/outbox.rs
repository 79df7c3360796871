//! Which committed changes are still in the outbox.

use anyhow::Result;
use rowrelay_change::{Key, TableName, Version};
use rowrelay_mysql::Table;
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row, query};

use crate::assignment;

/// Whether a change to the table that was issued before `counter` has yet to be confirmed.
pub async fn has_waiting_before(table: &Table, counter: Version) -> Result<bool> {
    let (condition, mut others) = (table.outbox_condition(), "''".to_owned());
    loop {
        // It reads one row at a time, however long the backlog.
        let select = format!(
            "SELECT table_name FROM rowrelay_outbox
            WHERE id < {counter} AND {condition} AND table_name NOT IN ({others}) LIMIT 1"
        );
        let row = table.database.fetch(AssertSqlSafe(select)).await?.pop();
        let Some(row) = row else { return Ok(false) };
        if is_meant_by(table, row.try_get_unchecked(0)?).await? {
            return Ok(true);
        }
        others += &format!(", {}", sql::text(row.try_get_unchecked(0)?));
    }
}

/// How many changes to the table name this key, spelled this way.
pub async fn count_waiting(table: &Table, key: &Key) -> Result<u64> {
    let select = "SELECT table_name, COUNT(*) FROM rowrelay_outbox WHERE row_key = ? GROUP BY 1";
    let mut count = 0;
    for row in table.database.fetch(query(select).bind(key.as_str())).await? {
        if is_meant_by(table, row.try_get_unchecked(0)?).await? {
            count += row.try_get_unchecked::<u64, _>(1)?;
        }
    }
    Ok(count)
}

/// Whether the relay takes this `table_name` for the table's.
async fn is_meant_by(table: &Table, written: &str) -> Result<bool> {
    let Ok(written) = written.parse::<TableName>() else { return Ok(false) };
    let naming = table.database.naming().await?;
    if written.schema.is_some() || naming.same(&written, &table.name) {
        return Ok(naming.same(&written, &table.name));
    }
    // A bare name reaches into another schema, unless a namesake is followed too.
    let followed = assignment::all(&table.database).await?;
    let others = followed.values().map(|assignment| &assignment.table);
    let others = others.filter(|other| !naming.same(other, &table.name));
    Ok(naming.position(&written, [&table.name].into_iter().chain(others)) == Some(0))
}
