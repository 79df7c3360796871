//! What a view's stores should hold: the result of its SELECT, as a plain client gets it from MySQL.
//! It shares no code with the product.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use sqlx::mysql::{MySqlConnectOptions, MySqlRow};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Executor, Row, TypeInfo};

use super::cache::Hash;
use super::search::same;
use super::servers::Server;
use super::views::View;
use super::world::World;

impl World {
    /// The documents that the view calls for, by id. It panics if the query gives a key twice.
    /// A TIMESTAMP column is right only on a server that is in UTC.
    pub async fn view_rows(&self, view: &View) -> BTreeMap<String, Value> {
        // By default sqlx changes the session's time zone, and the meaning of `||`.
        let options = MySqlConnectOptions::from_url(&self.url(Server::Mysql)).unwrap();
        let options = options.timezone(None).pipes_as_concat(false).no_engine_substitution(false);
        let mut client = options.connect().await.unwrap();
        client.execute("SET NAMES utf8mb4, group_concat_max_len = 1073741824").await.unwrap();
        let rows = client.fetch_all(AssertSqlSafe(self.fill(&view.expected))).await;
        let rows = rows.unwrap_or_else(|error| panic!("{error}: {}", view.expected));
        client.close().await.ok();

        let (mut documents, is_mariadb) = (BTreeMap::new(), super::servers::is_on("mariadb"));
        for document in rows.iter().map(|row| document(row, is_mariadb)) {
            let Some(id) = id(&view.key, &document) else { continue };
            let earlier = documents.insert(id.clone(), document);
            assert!(earlier.is_none(), "`{}` gives the key {id} twice", view.name);
        }
        documents
    }

    /// Compares once. `Err` shows the first keys that differ, with both values.
    pub async fn view_matches(&self, view: &View) -> Result<(), String> {
        let arrange = |mut rows: BTreeMap<String, Value>| {
            rows.values_mut().for_each(|row| normalize(row, view.keeps_order));
            rows
        };
        let rows = arrange(self.view_rows(view).await);
        let texts = |rows: &BTreeMap<String, Value>| {
            BTreeMap::from_iter(rows.iter().map(|(id, row)| (id.clone(), Shown(row.clone()))))
        };
        let documents = arrange(self.documents(&view.store()).await?);
        same(&texts(&rows), &texts(&documents)).map_err(|error| format!("index: {error}"))?;

        let Some(count_by) = &view.count_by else { return Ok(()) };
        let wanted = BTreeMap::from_iter(rows.iter().map(|(id, row)| (id.clone(), hash(row))));
        let mut seen = self.hashes(&format!("{}:*", view.store())).await;
        for (id, fields) in &mut seen {
            // A field that holds JSON is compared as JSON.
            for (name, text) in fields {
                let is_json =
                    |value: &Value| value.is_array() || value.is_object() || value.is_number();
                if rows.get(id).is_some_and(|row| is_json(&row[name]))
                    && let Ok(mut value) = serde_json::from_str(text)
                {
                    normalize(&mut value, view.keeps_order);
                    *text = value.to_string();
                }
            }
        }
        same(&wanted, &seen).map_err(|error| format!("cache: {error}"))?;
        let count_by = Vec::from_iter(count_by.iter().map(String::as_str));
        self.counts_at_match(&format!("{{name}}:{}:count", view.store()), &wanted, &count_by).await
    }
}

/// A value that a failure shows as JSON.
#[derive(PartialEq)]
struct Shown(Value);

impl std::fmt::Debug for Shown {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

/// The row, with the values of `docs/documents.md`. SET, BIT and binary columns are not covered.
fn document(row: &MySqlRow, is_mariadb: bool) -> Value {
    let fields = row.columns().iter().map(|column| {
        let text: Option<String> = row.get_unchecked(column.ordinal());
        let value = text.map_or(Value::Null, |text| match column.type_info().name() {
            "DATETIME" => text.replace(' ', "T").into(),
            "TIMESTAMP" => (text.replace(' ', "T") + "Z").into(),
            "JSON" | "FLOAT" | "DOUBLE" | "YEAR" | "BOOLEAN" => text.parse().unwrap(),
            name if name.contains("INT") => text.parse().unwrap(),
            // To MariaDB, the JSON that a query builds is text.
            _ if is_mariadb && text.starts_with(['[', '{']) => text.parse().unwrap_or(text.into()),
            _ => text.into(),
        });
        (column.name().to_owned(), value)
    });
    Map::from_iter(fields).into()
}

/// A row whose key holds NULL has none.
fn id(key: &[String], document: &Value) -> Option<String> {
    let parts = Vec::from_iter(key.iter().map(|column| document[column].clone()));
    match parts.as_slice() {
        parts if parts.iter().any(Value::is_null) => None,
        [only] => field(only),
        _ => Some(Value::from(parts).to_string()),
    }
}

fn hash(document: &Value) -> Hash {
    let fields = document.as_object().unwrap().iter();
    fields.filter_map(|(name, value)| Some((name.clone(), field(value)?))).collect()
}

fn field(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// Makes equal JSON look the same: 2.0 is 2, members are sorted, and so are arrays if their order is free.
fn normalize(value: &mut Value, keeps_order: bool) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| normalize(item, keeps_order));
            if !keeps_order {
                items.sort_by_cached_key(Value::to_string);
            }
        }
        Value::Object(members) => {
            members.sort_keys();
            members.values_mut().for_each(|member| normalize(member, keeps_order));
        }
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|real| real.fract() == 0.0 && real.abs() < 1e15);
            if let Some(whole) = whole {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
