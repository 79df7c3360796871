//! Canal's flat message, in which every value is a string or null.

use anyhow::Result;
use chrono::Utc;
use rowrelay_change::{LoggedDdl, Op, Row, Version};
use rowrelay_schema::{Column, Zone, canal};
use serde::Serialize;
use serde_json::Value;

use crate::format::Event;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FlatMessage<'a> {
    data: Option<[Row; 1]>,
    database: &'a str,
    es: i64,
    gtid: &'a str,
    id: Version,
    is_ddl: bool,
    mysql_type: Option<Row>,
    old: Option<[Row; 1]>,
    pk_names: Option<Vec<&'a str>>,
    sql: &'a str,
    sql_type: Option<Row>,
    table: &'a str,
    ts: i64,
    r#type: String,
}

pub fn of<'a>(
    &Event { change, schema, database, zone, .. }: &Event<'a>,
) -> Result<FlatMessage<'a>> {
    let row = match &change.row {
        Some(row) => row,
        None => &schema.key_columns(&change.key)?,
    };
    let old = match (&change.old, &change.moved) {
        (Some(old), _) => old,
        (None, Some(former)) if change.op == Op::Update => {
            let mut former = schema.key_columns(former)?;
            former.retain_different(row);
            &{ former }
        }
        _ => &Row::default(),
    };
    let zone = zone.unwrap_or(Zone::UTC);
    let as_text = |row: &Row| -> Row {
        row.columns().map(|name| (name, canal::text(schema, row, name, zone).into())).collect()
    };
    let each_column = |describe: &dyn Fn(&Column) -> Value| -> Row {
        schema.columns.iter().map(|column| (&column.name, describe(column))).collect()
    };
    // Canal lists them in the order of the table's columns, and not in that of the key.
    let mut key_names = Vec::from_iter(schema.key.iter().map(|column| column.name.as_str()));
    key_names.sort_by_key(|name| schema.columns.iter().position(|column| column.name == *name));
    Ok(FlatMessage {
        database,
        table: &schema.table.table,
        r#type: change.op.as_str().to_uppercase(),
        data: Some([as_text(row)]),
        old: (change.op == Op::Update).then(|| [as_text(old)]),
        pk_names: Some(key_names),
        mysql_type: Some(each_column(&|column| column.declared.as_str().into())),
        sql_type: Some(each_column(&|column| canal::jdbc_type(column, &row[&column.name]).into())),
        es: change.written_at.timestamp_millis(),
        ts: Utc::now().timestamp_millis(),
        id: change.version,
        ..FlatMessage::default()
    })
}

/// A statement has no rows, and Canal says nothing of its table's columns.
pub fn of_ddl(ddl: &LoggedDdl) -> FlatMessage<'_> {
    FlatMessage {
        database: &ddl.schema,
        table: &ddl.table,
        r#type: ddl.kind.clone(),
        es: ddl.written_at.timestamp_millis(),
        ts: Utc::now().timestamp_millis(),
        id: ddl.version,
        is_ddl: true,
        sql: &ddl.sql,
        ..FlatMessage::default()
    }
}
