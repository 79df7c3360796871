//! One table for each kind of cache, so that every script runs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::wait::until_eq;
use crate::support::world::World;

/// The tables whose caches need only the basic rights.
pub const BASIC: [&str; 2] = ["plain", "json"];
pub const ALL: [&str; 4] = ["plain", "json", "named", "stale"];
const ROWS: u64 = 12;

const BASIC_CONFIG: &str = r#"
name = "{name}"

[[table]]
name = "plain"
cache = { prefix = "{name}-plain", count_by = ["label"] }

[[table]]
name = "json"
cache = { prefix = "{name}-json", format = "json" }
"#;
const OTHER_CONFIG: &str = r#"
[[table]]
name = "named"
cache = { prefix = "{name}-named", key = "{name}-named:{label}", ttl = "1h" }

[[table]]
name = "stale"
cache = { prefix = "{name}-stale", key = "{name}-stale:{label}", format = "invalidate" }
"#;

/// Creates all tables, and follows the basic ones.
pub async fn create(world: &World) {
    for table in ALL {
        let columns = "id BIGINT PRIMARY KEY, label VARCHAR(40) NOT NULL UNIQUE";
        world.sql(&format!("CREATE TABLE `{table}` ({columns})")).await;
    }
    world.write_config(BASIC_CONFIG);
    world.set_transport("direct");
    world.migrate().await;
}

pub fn follow_all(world: &World) {
    world.write_config(&format!("{BASIC_CONFIG}{OTHER_CONFIG}"));
    world.set_transport("direct");
}

pub fn configure_ca(world: &World, file: &str) {
    world.edit_config(|config| drop(config.insert("redis_ca_file".into(), file.into())));
}

/// Gives every row a new label, leaves out the row `round`, and waits until the caches follow.
pub async fn change_all(world: &World, tables: &[&str], round: u64) {
    let rows: Vec<(u64, String)> =
        (1..=ROWS).filter(|id| *id != round).map(|id| (id, format!("r{round}-{id}"))).collect();
    for (_, label) in rows.iter().filter(|_| tables.contains(&"stale")) {
        world.redis_call::<()>(&["SET", &format!("{{name}}-stale:{label}"), "old"]).await;
    }
    let values =
        Vec::from_iter(rows.iter().map(|(id, label)| format!("({id}, '{label}')"))).join(",");
    for table in tables {
        let keys = Vec::from_iter((1..=ROWS).map(|id| format!("('{table}', {id})"))).join(",");
        let change = format!(
            "DELETE FROM `{table}`; INSERT INTO `{table}` VALUES {values};
             INSERT INTO rowrelay_outbox (table_name, row_key) VALUES {keys};"
        );
        world.commit(&change).await;
    }
    for &table in tables {
        let entry = |(id, label): &(u64, String)| match table {
            "named" => Some(format!("{label}={label}")),
            "stale" => None,
            _ => Some(format!("{id}={label}")),
        };
        let wanted = (rows.iter().filter_map(entry).collect(), Some(ROWS - 1));
        until_eq(&format!("the cache of {table} follows"), wanted, async || {
            let count = format!("{{name}}:{{name}}-{table}:count");
            (entries(world, table).await, world.redis_call::<Option<u64>>(&["GET", &count]).await)
        })
        .await;
    }
}

/// The end of each entry's name, with the label in it.
async fn entries(world: &World, table: &str) -> BTreeSet<String> {
    let mut entries = BTreeSet::new();
    for key in world.redis_keys(&format!("{{name}}-{table}:*")).await {
        let row: Value = match table {
            "plain" | "named" => json!(world.hash(&key).await),
            _ => {
                let text: Option<String> = world.redis_call(&["GET", &key]).await;
                serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default()
            }
        };
        let label = row["label"].as_str().unwrap_or_default();
        entries.insert(format!("{}={label}", key.split_once(':').unwrap().1));
    }
    entries
}
