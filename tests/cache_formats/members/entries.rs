//! What Redis holds and what it should hold, sharing no code with the product.

use std::collections::BTreeMap;

use serde_json::Value;
use sqlx::Row;

use super::Members;
use crate::support::cache::Hash;
use crate::support::search::same;
use crate::support::wait::eventually;
use crate::support::world::World;

/// One script reads them all, so that no key changes its type or goes between two reads.
const READ_ALL: &str = "
    local found = {}
    for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
        local kind, parts = redis.call('TYPE', key).ok, {}
        if kind == 'string' then parts = { redis.call('GET', key) } end
        if kind == 'hash' then parts = redis.call('HGETALL', key) end
        found[#found + 1] = { key, kind, parts }
    end
    return found";

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Json(Value),
    /// A string that is not JSON.
    Text(String),
    Hash(Hash),
    /// A key of this other type.
    Other(String),
}

/// By name, less the `{name}-` that every name starts with.
pub type Entries = BTreeMap<String, Entry>;

impl Entry {
    pub fn hash_of(row: &Value) -> Entry {
        Entry::Hash(fields(row))
    }
}

impl World {
    /// Every key of this world that is not bookkeeping, whoever wrote it.
    pub async fn entries(&self) -> Entries {
        let found: Vec<(String, String, Vec<String>)> =
            self.redis_call(&["EVAL", READ_ALL, "0", "{name}-*"]).await;
        let entry = |(key, kind, parts): (String, String, Vec<String>)| {
            let entry = match kind.as_str() {
                "string" => parts[0].parse().map_or(Entry::Text(parts[0].clone()), Entry::Json),
                "hash" => {
                    Entry::Hash(parts.chunks(2).map(|it| (it[0].clone(), it[1].clone())).collect())
                }
                _ => Entry::Other(kind),
            };
            (key[self.name.len() + 1..].to_owned(), entry)
        };
        found.into_iter().map(entry).collect()
    }

    pub async fn entry_names(&self) -> Vec<String> {
        self.entries().await.into_keys().collect()
    }

    /// Waits until Redis holds these entries and no others.
    #[track_caller]
    pub fn holds(&self, wanted: &Entries) -> impl Future<Output = ()> {
        let what = format!("Redis holds the entries, at {}", std::panic::Location::caller());
        async move { eventually(&what, async || same(wanted, &self.entries().await)).await }
    }
}

impl Members {
    /// Each row of the table, as MySQL puts it into JSON.
    pub async fn member_rows(&self) -> Vec<Value> {
        let select = "SELECT CAST(JSON_OBJECT('id', id, 'username', username, 'city', city,
            'visits', visits) AS CHAR) FROM members ORDER BY id";
        let rows = self.rows(select).await;
        rows.iter().map(|row| row.get_unchecked::<&str, _>(0).parse().unwrap()).collect()
    }

    /// The entries that the table and the config's `format`, `key` and `rows` call for.
    pub async fn wanted(&self) -> Entries {
        let config: toml::Table =
            std::fs::read_to_string(self.config_path()).unwrap().parse().unwrap();
        let cache = &config[self.source.kind()][0]["cache"];
        let setting = |key| cache.get(key).and_then(toml::Value::as_str);
        if setting("format") == Some("invalidate") || cache.get("rows") == Some(&false.into()) {
            return Entries::new();
        }
        let template = setting("key").map_or("row:{id}", |key| &key[self.name.len() + 1..]);
        let entry = |row: Value| {
            let name = template.replace("{id}", &row["id"].to_string());
            let name = name.replace("{username}", row["username"].as_str().unwrap());
            let is_json = setting("format") == Some("json");
            (name, if is_json { Entry::Json(row) } else { Entry::hash_of(&row) })
        };
        self.member_rows().await.into_iter().map(entry).collect()
    }

    /// Waits until the total and the groups are those of the table.
    pub async fn counts_agree(&self) {
        self.counts_are_of(&self.member_rows().await).await;
    }

    pub async fn counts_are_of(&self, rows: &[Value]) {
        let rows = rows.iter().map(|row| (row["id"].to_string(), fields(row))).collect();
        eventually("the counts are exact", async || self.counts_match(&rows, &["city"]).await)
            .await;
    }

    /// Waits until the outbox is empty, and the entries and the counts are those of the table.
    #[track_caller]
    pub fn agrees(&self) -> impl Future<Output = ()> {
        let (source, place) = (self.source, std::panic::Location::caller());
        async move {
            self.outbox_drains().await;
            let what = format!("the cache equals the table with {source:?}, at {place}");
            let wanted = self.wanted().await;
            eventually(&what, async || same(&wanted, &self.entries().await)).await;
            self.counts_agree().await;
        }
    }
}

fn fields(row: &Value) -> Hash {
    let present = row.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    present.map(|(name, value)| (name.clone(), text(value))).collect()
}
