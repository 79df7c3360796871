//! The columns that tables had at places in the binlog: the table `rowrelay_definitions`.

use anyhow::Result;
use chrono::NaiveDateTime;
use rowrelay_change::TableName;
use rowrelay_mysql::Database;
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row, query};
use uuid::Uuid;

use crate::checkpoint::Checkpoint;

const FORMAT: u8 = 1;
/// A packet of about this size is within every server's limit.
const MOST_BYTES: usize = 2 << 20;

/// A table's definition from a place on. With no table, it is how far the log has been read for DDL.
pub struct Entry {
    pub id: Uuid,
    pub table: Option<TableName>,
    pub position: Checkpoint,
    /// In JSON. `None` if the table did not exist, or its definition is not known.
    pub definition: Option<String>,
}

/// In the order in which they were written. `None` if some are in a format that is not known.
pub async fn load(database: &Database, reader: &str) -> Result<Option<Vec<Entry>>> {
    let select = "SELECT format, id, table_schema, table_name, server, file, file_offset, gtids, committed_at, definition
        FROM rowrelay_definitions WHERE reader = ? ORDER BY number";
    let mut entries = Vec::new();
    for row in database.fetch(query(select).bind(reader)).await? {
        if row.try_get::<u8, _>(0)? != FORMAT {
            return Ok(None);
        }
        let (schema, table) = (row.try_get_unchecked(2)?, row.try_get_unchecked(3)?);
        entries.push(Entry {
            id: Uuid::from_slice(row.try_get_unchecked(1)?)?,
            table: Option::map(table, |table| TableName { schema, table }),
            position: Checkpoint {
                server: row.try_get_unchecked(4)?,
                file: row.try_get_unchecked(5)?,
                offset: row.try_get(6)?,
                gtids: row.try_get_unchecked(7)?,
                committed_at: row.try_get::<NaiveDateTime, _>(8)?.and_utc(),
            },
            definition: row.try_get_unchecked(9)?,
        });
    }
    Ok(Some(entries))
}

/// Adds entries, moves `scanned_to`, and removes the entries of these ids.
///
/// That place goes last, in one statement with the last entries, so it is never ahead of what is stored.
pub async fn save(
    database: &Database,
    reader: &str,
    entries: &[Entry],
    scanned_to: Option<Checkpoint>,
    obsolete: &[Uuid],
) -> Result<()> {
    let scanned_to = scanned_to.map(|position| Entry {
        id: Uuid::nil(),
        table: None,
        position,
        definition: None,
    });
    let reader = sql::text(reader);
    let rows =
        Vec::from_iter(entries.iter().chain(&scanned_to).map(|entry| values(&reader, entry)));
    let mut rows = rows.into_iter().peekable();
    while let Some(mut list) = rows.next() {
        while let Some(row) = rows.next_if(|_| list.len() < MOST_BYTES) {
            list.extend([", ", &row]);
        }
        let replace = format!(
            "REPLACE INTO rowrelay_definitions (reader, id, format, table_schema, table_name, server, file,
                file_offset, gtids, committed_at, definition) VALUES {list}"
        );
        database.execute(AssertSqlSafe(replace)).await?;
    }
    for ids in obsolete.chunks(10_000) {
        let ids = Vec::from_iter(ids.iter().map(|id| format!("x'{}'", id.simple()))).join(", ");
        let delete =
            format!("DELETE FROM rowrelay_definitions WHERE reader = {reader} AND id IN ({ids})");
        database.execute(AssertSqlSafe(delete)).await?;
    }
    Ok(())
}

pub async fn clear(database: &Database, reader: &str) -> Result<()> {
    let delete = query("DELETE FROM rowrelay_definitions WHERE reader = ?").bind(reader);
    database.execute(delete).await.map(drop)
}

fn values(reader: &str, Entry { id, table, position, definition }: &Entry) -> String {
    let text = |text: Option<&String>| text.map_or("NULL".to_owned(), |text| sql::text(text));
    format!(
        "({reader}, x'{}', {FORMAT}, {}, {}, {}, {}, {}, {}, '{}', {})",
        id.simple(),
        text(table.as_ref().and_then(|name| name.schema.as_ref())),
        text(table.as_ref().map(|name| &name.table)),
        sql::text(&position.server),
        sql::text(&position.file),
        position.offset,
        text(position.gtids.as_ref()),
        position.committed_at.format("%Y-%m-%d %H:%M:%S%.6f"),
        text(definition.as_ref()),
    )
}
