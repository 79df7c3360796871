//! A case's tables, and the changes that are made to them.

use std::collections::BTreeMap;

use serde_json::Value;
use sqlx::{AssertSqlSafe, Executor};

use super::Case;
use crate::support::tables::numbers;
use crate::support::views::View;
use crate::support::world::World;

#[derive(Clone, Copy)]
pub enum Columns {
    Narrow,
    Usual,
    Many,
    LargeText,
    Json,
    DecimalsAndDates,
}

#[derive(Clone, Copy)]
pub enum Key {
    Integer,
    /// It has capitals, under a collation that ignores them, and does not come in order.
    Text,
    Composite,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Insert,
    Update,
    Delete,
    /// The rows are there before Rowrelay first starts.
    Load,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Capture {
    Binlog,
    Payloads,
    Keys,
    Triggers,
}

/// A name, a type, and SQL for its value in the row numbered `n`.
type Column = (&'static str, &'static str, &'static str);

const STATUS: Column = ("status", "VARCHAR(16)", "ELT(n % 3 + 1, 'new', 'paid', 'held')");
const CUSTOMER: Column = ("customer", "INT", "n * 7919 % 100000");
const NOTE: Column =
    ("note", "VARCHAR(100)", "CONCAT('Leave at gate ', n % 97, ', Østre vei ', n)");
const TOTAL: Column = ("total", "DECIMAL(10,2)", "CAST(n % 99991 / 100 AS DECIMAL(10,2))");
const PLACED: Column =
    ("placed", "DATETIME", "TIMESTAMP '2026-01-01 00:00:00' + INTERVAL n SECOND");
const EXACT: Column = ("exact", "DECIMAL(30,10)", "n * 1234567.0123456789");
const DAY: Column = ("day", "DATE", "DATE '2020-01-01' + INTERVAL n % 3000 DAY");
const MOMENT: Column = ("moment", "DATETIME(6)", "NOW(6) + INTERVAL n * 1001 MICROSECOND");
const TEXT: Column = (
    "body",
    "TEXT",
    "(SELECT GROUP_CONCAT(words SEPARATOR '\\n') FROM phrases WHERE p BETWEEN n % 500 AND n % 500 + 439)",
);
const JSON: Column = (
    "items",
    "JSON",
    "(SELECT JSON_ARRAYAGG(JSON_OBJECT('sku', p, 'label', words, 'tags', JSON_ARRAY(n, TRUE)))
      FROM phrases WHERE p BETWEEN n % 500 + 1 AND n % 500 + 45)",
);

impl Columns {
    /// With how many times the table has each.
    fn list(self) -> &'static [(Column, usize)] {
        match self {
            Columns::Narrow => &[(STATUS, 1)],
            Columns::Usual => &[(STATUS, 1), (CUSTOMER, 1), (NOTE, 1), (TOTAL, 1), (PLACED, 1)],
            Columns::Many => &[(STATUS, 30), (CUSTOMER, 44), (NOTE, 5), (TOTAL, 10), (PLACED, 10)],
            Columns::LargeText => &[(STATUS, 1), (TEXT, 1)],
            Columns::Json => &[(STATUS, 1), (JSON, 1)],
            Columns::DecimalsAndDates => &[(TOTAL, 5), (EXACT, 5), (DAY, 5), (MOMENT, 5)],
        }
    }
}

impl Key {
    fn list(self) -> &'static [Column] {
        match self {
            Key::Integer => &[("id", "BIGINT", "n")],
            Key::Text => &[("id", "VARCHAR(40)", "CONCAT('Order-', MD5(n))")],
            Key::Composite => &[("shop", "VARCHAR(8)", "CONCAT('s', n % 50)"), ("id", "INT", "n")],
        }
    }

    fn names(self) -> Vec<&'static str> {
        self.list().iter().map(|(name, ..)| *name).collect()
    }
}

impl Case {
    /// The key's columns come first. A repeated column has a number after its name.
    fn all_columns(&self) -> Vec<(String, &'static str, &'static str)> {
        let key = self.key.list().iter().map(|&column| (column, 1));
        let copies = |((name, kind, value), times): (Column, usize)| {
            let numbered = (1..times).map(move |nth| format!("{name}_{nth}"));
            std::iter::once(name.to_owned()).chain(numbered).map(move |name| (name, kind, value))
        };
        key.chain(self.columns.list().iter().copied()).flat_map(copies).collect()
    }

    pub(super) async fn create_tables(&self, world: &World, rows: u64) {
        let columns =
            self.all_columns().into_iter().map(|(name, kind, _)| format!("{name} {kind}"));
        let (columns, key) = (Vec::from_iter(columns).join(", "), self.key.names().join(", "));
        for shard in 0..self.shards {
            world
                .sql(&format!("CREATE TABLE orders_{shard} ({columns}, PRIMARY KEY ({key}))"))
                .await;
        }
        let words = "INSERT(INSERT(INSERT(SHA1(n), 31, 0, ' '), 21, 0, ' \"'), 11, 0, ' ')";
        let (rows, phrases) = (numbers(rows), numbers(999));
        let material = format!(
            "CREATE TABLE counter (n INT PRIMARY KEY) SELECT n FROM {rows};
             CREATE TABLE phrases (p INT PRIMARY KEY) SELECT n AS p, {words} AS words FROM {phrases}"
        );
        world.sql(&material).await;
    }

    /// The config up to its sink.
    pub(super) fn config(&self) -> String {
        let capture = if self.capture == Capture::Binlog { "binlog" } else { "outbox" };
        let table = match self.shards {
            1 => "name = 'orders_0'",
            _ => "name = 'orders'\nmatch = '{name}\\.orders_\\d+'",
        };
        format!("name = '{{name}}'\n[[table]]\n{table}\ncapture = '{capture}'\n")
    }

    /// The shards take turns. An update or a delete needs a key that has the column `id` as a number.
    pub(super) async fn write(&self, world: &World, work: Work, rows: u64) {
        if self.capture == Capture::Triggers {
            world.install_triggers().await;
        }
        let values = Vec::from_iter(self.all_columns().into_iter().map(|(.., value)| value));
        let (values, mut connection) = (values.join(", "), world.connect().await);
        connection.execute("SET group_concat_max_len = 65535").await.unwrap();
        for (nth, first) in (1..=rows).step_by(self.rows_in_transaction as usize).enumerate() {
            let table = format!("orders_{}", nth as u64 % self.shards);
            let range = format!("BETWEEN {first} AND {}", first + self.rows_in_transaction - 1);
            let source = format!("FROM counter WHERE n {range}");
            let change = match work {
                Work::Insert | Work::Load => {
                    format!("INSERT INTO {table} SELECT {values} {source}")
                }
                Work::Update => format!("UPDATE {table} SET status = 'sent' WHERE id {range}"),
                Work::Delete => format!("DELETE FROM {table} WHERE id {range}"),
            };
            let transaction = match self.outbox_insert() {
                Some(insert) => format!("BEGIN; {change}; {insert} {source}; COMMIT"),
                None => change,
            };
            connection.execute(AssertSqlSafe(transaction)).await.unwrap();
        }
    }

    /// What an application adds to its insert, for a key of one column.
    fn outbox_insert(&self) -> Option<String> {
        let (insert, key) =
            ("INSERT INTO rowrelay_outbox (table_name, row_key", self.key.list()[0].2);
        let members = self.all_columns().into_iter().map(|(name, kind, value)| match kind {
            "BIGINT" | "INT" => format!("'{name}', {value}"),
            "DATETIME" => format!("'{name}', DATE_FORMAT({value}, '%Y-%m-%dT%T')"),
            _ => format!("'{name}', CAST({value} AS CHAR)"),
        });
        let row = Vec::from_iter(members).join(", ");
        match self.capture {
            Capture::Binlog | Capture::Triggers => None,
            Capture::Keys => Some(format!("{insert}) SELECT 'orders_0', {key}")),
            Capture::Payloads => Some(format!(
                "{insert}, op, payload) SELECT 'orders_0', {key}, 'insert',
                 JSON_OBJECT('format', 1, 'row', JSON_OBJECT({row}))"
            )),
        }
    }

    /// What MySQL holds, by key.
    pub(super) async fn rows(&self, world: &World) -> BTreeMap<String, Value> {
        let shards = (0..self.shards).map(|shard| format!("SELECT * FROM orders_{shard}"));
        let query = Vec::from_iter(shards).join(" UNION ALL ");
        world.view_rows(&View::new("orders", &self.key.names(), &query)).await
    }
}
