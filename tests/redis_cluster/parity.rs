//! One tour of everything that a cache does. A cluster and a single node must both give the same
//! names and values, from scripts that declare their keys.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sqlx::Row;

use super::monitor::Monitor;
use super::shop::{BOTH, Cache, Shop};
use super::{steady_cluster, world_on};
use crate::support::cache::Hash;
use crate::support::search::same;
use crate::support::servers::Server;
use crate::support::wait::{eventually, until, until_eq};
use crate::support::world::World;

const NOTES: &str = "
    CREATE TABLE notes (code VARCHAR(20) PRIMARY KEY, item BIGINT NOT NULL,
        FOREIGN KEY (item) REFERENCES items (id) ON DELETE CASCADE);
    INSERT INTO notes SELECT CONCAT('Note', id), id FROM items WHERE id <= 30";
const VIEW: &str =
    "SELECT notes.code, items.nick, items.label FROM notes JOIN items ON items.id = notes.item";

#[tokio::test]
async fn a_cluster_holds_what_one_node_does_and_every_script_declares_its_keys() {
    let cluster = steady_cluster().await;
    let ports = Vec::from_iter(cluster.nodes().iter().map(|node| node.port()));
    let shop = tour(world_on(&cluster).await, &ports).await;

    for key in shop.redis_keys("{name}:*").await {
        let name = key.splitn(3, ':').nth(2).unwrap();
        assert!(["count", "count:label"].contains(&name) || name.starts_with('{'), "{key}");
    }
    let report = shop.rowrelay(&["doctor"]).finish().await.expect_code(0);
    assert!(report.contains("a cluster of 3 primaries"), "{report}");
}

#[tokio::test]
async fn on_one_node_too_every_script_declares_its_keys() {
    let mut world = World::new().await;
    world.use_private_redis(&[]).await;
    let port = world.url(Server::Redis).port().unwrap();
    tour(world, &[port]).await;
}

async fn tour(world: World, ports: &[u16]) -> Shop {
    let mut monitors = Vec::new();
    for &port in ports {
        monitors.push(Monitor::start(port).await);
    }
    let shop = Shop::new(world, BOTH, "direct", 2).await;
    add_view_and_invalidation(&shop).await;
    take_over(&shop).await;
    let rowrelay = shop.start().await;
    follow_changes(&shop).await;
    count_and_verify(&shop).await;
    rowrelay.kill();
    convert(&shop).await;
    for monitor in monitors {
        monitor.assert_every_key_was_declared().await;
    }
    shop
}

async fn add_view_and_invalidation(shop: &Shop) {
    shop.sql(NOTES).await;
    let config = std::fs::read_to_string(shop.config_path()).unwrap();
    shop.write_config(&format!(
        "{config}
         [[table.cache]]
         prefix = '{{name}}-aside'
         format = 'invalidate'
         key = '{{name}}-page:{{nick}}'

         [[view]]
         name = 'noted'
         key = ['code']
         query = '{VIEW}'
         cache = {{ prefix = '{{name}}-noted', count_by = ['label'] }}"
    ));
}

/// Another program has filled both caches, with rows that exist and rows that do not.
async fn take_over(shop: &Shop) {
    for id in (1..=12).chain(901..=912) {
        shop.redis_call::<()>(&["HSET", &format!("{{name}}-row:{id}"), "owner", "them"]).await;
        shop.redis_call::<()>(&["SET", &format!("{{name}}-user:n{id}"), "{}"]).await;
    }
    shop.redis_call::<()>(&["RPUSH", "{name}-row:999", "of another type"]).await;
    for cache in BOTH {
        let prefix = shop.fill(cache.prefix());
        let backfill = ["backfill", "items", "--sink", &prefix];
        shop.rowrelay(&backfill).finish().await.expect_error("--take-over");
        let mut taker = backfill.to_vec();
        taker.push("--take-over");
        shop.rowrelay(&taker).finish().await.expect_code(0);
    }
    assert_eq!(shop.redis_call::<u64>(&["DEL", "{name}-row:999"]).await, 1);
    shop.matches().await.unwrap();
}

async fn view_agrees(shop: &Shop, after: &str) {
    let hash = |row: &sqlx::mysql::MySqlRow| {
        let field = |name: &str| Some((name.to_owned(), row.get_unchecked::<Option<_>, _>(name)?));
        let hash = Hash::from_iter(["code", "nick", "label"].into_iter().filter_map(field));
        (hash["code"].clone(), hash)
    };
    let rows = BTreeMap::from_iter(shop.rows(VIEW).await.iter().map(hash));
    eventually(&format!("the view equals its query after {after}"), async || {
        shop.counts_at_match("{name}:{name}-noted:count", &rows, &["label"]).await?;
        same(&rows, &shop.hashes("{name}-noted:*").await)
    })
    .await;
}

async fn follow_changes(shop: &Shop) {
    view_agrees(shop, "its load").await;
    let is_loaded = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > 0 AND served >= requested";
    until_eq("every cache is loaded", 4, async || shop.number(is_loaded).await).await;
    let sealed = "SELECT COUNT(*) FROM rowrelay_links WHERE sealed IS NOT NULL";
    until_eq("the view has its links", 1, async || shop.number(sealed).await).await;
    let repairs = shop.repairs().await;

    // The row that is renamed has an odd id, so its outbox row does not tell its old nick.
    for page in ["{name}-page:n3", "{name}-page:r3", "{name}-page:nobody"] {
        shop.redis_call::<()>(&["SET", page, "the application's"]).await;
    }
    // Its deletes cascade into the notes, which only the view's links can then name.
    shop.change_rows().await;
    shop.agrees("the changes").await;
    view_agrees(shop, "the cascade").await;
    let pages = async || shop.redis_keys("{name}-page:*").await;
    until_eq("the row's pages are gone", vec![shop.fill("{name}-page:nobody")], pages).await;

    shop.commit(
        "DELETE FROM notes WHERE code = 'NOTE1';
         INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('notes', 'NOTE1')",
    )
    .await;
    view_agrees(shop, "a delete under another spelling").await;
    shop.assert_no_repair_since(&repairs).await;
}

async fn count_and_verify(shop: &Shop) {
    let count = async |condition| {
        shop.number(&format!("SELECT COUNT(*) FROM items WHERE {condition}")).await
    };
    let mut groups = json!({});
    for label in ["red", "green", "blue", "new"] {
        groups[label] = count(format!("label = '{label}'")).await.into();
    }
    let (total, nulls) = (count("TRUE".into()).await, count("label IS NULL".into()).await);
    for cache in BOTH {
        let prefix = shop.fill(cache.prefix());
        let count = ["count", "items", "--by", "label", "--json", "--sink", &prefix];
        let printed = shop.rowrelay(&count).finish().await.json();
        assert_eq!(printed, json!({ "count": total, "groups": groups, "null": nulls }));
    }
    shop.rowrelay(&["verify"]).finish().await.expect_code(0);

    shop.redis_call::<()>(&["HSET", "{name}-row:100", "label", "edited"]).await;
    shop.redis_call::<()>(&["DEL", "{name}-user:n101"]).await;
    shop.redis_call::<()>(&["HSET", &(Cache::Json.count() + ":label"), "green", "999"]).await;
    let report = shop.rowrelay(&["verify", "items", "--json"]).finish().await;
    let report: Value = report.expect_code(1).parse().unwrap();
    let [hashes, strings] = [Cache::Hashes, Cache::Json].map(|cache| {
        let mut sinks = report["sinks"].as_array().unwrap().iter();
        sinks.find(|sink| sink["sink"] == shop.fill(&cache.sink())).unwrap()
    });
    let stale = json!([{ "key": "100", "fault": "stale", "fields": ["label"] }]);
    assert_eq!(hashes["differences"], stale, "{report}");
    assert_eq!(strings["differences"][0]["key"], "101", "{report}");
    assert!(strings["wrong_counts"].to_string().contains("999"), "{report}");

    shop.rowrelay(&["verify", "items", "--repair"]).finish().await.expect_code(0);
    shop.agrees("the repair").await;
}

/// The hashes become JSON that expires, under new names.
async fn convert(shop: &Shop) {
    shop.edit_config(|config| {
        let cache = config["table"][0]["cache"][0].as_table_mut().unwrap();
        cache.extend(toml::toml! { format = "json" key = "{name}-by-id:{id}" ttl = "1h" });
    });
    let (_rowrelay, rows) = (shop.run(), shop.item_hashes().await);
    let converted = async || shop.redis_keys("{name}-by-id:*").await.len();
    until_eq("each row has its new name", rows.len(), converted).await;
    shop.nothing_is_owed().await;
    until("the counts are back", async || shop.counts_match(&rows, &["label"]).await.is_ok()).await;
    let entry: String = shop.redis_call(&["GET", "{name}-by-id:100"]).await;
    let wanted = json!({ "id": 100, "nick": "n100", "label": "red" });
    assert_eq!(entry.parse::<Value>().unwrap(), wanted);
    assert!((1..=3600).contains(&shop.redis_call::<i64>(&["TTL", "{name}-by-id:100"]).await));

    assert_eq!(shop.cached_rows().await, rows);
    shop.rowrelay(&["prune", "--yes"]).finish().await.expect_code(0);
    assert_eq!((shop.cached_rows().await.len(), converted().await), (0, rows.len()));
}
