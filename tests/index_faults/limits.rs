//! Limits that the search server puts on an index or on a request.

use reqwest::Method;
use serde_json::{Value, json};

use super::own_server::OwnServer;
use super::{doctor_says, load, loaded, succeeds};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

async fn hits(world: &World, query: &str) -> Value {
    let path = format!("{{name}}/_count?q={query}");
    world.search_call(Method::GET, &path, None).await.1["count"].take()
}

#[tokio::test]
async fn a_table_with_more_fields_than_the_default_limit_is_indexed() {
    let world = World::new().await.with_items().await;
    let columns: Vec<_> = (1..=520).map(|n| format!("ADD c{n} VARCHAR(1) DEFAULT 'x'")).collect();
    world.commit(&Nothing.put(1, "wide")).await;
    world.sql(&format!("ALTER TABLE items {}", columns.join(", "))).await;
    doctor_says(&world, 0, &[]).await;
    succeeds(&world, &["backfill", "items"]).await;
    until_eq("the last column is searchable", json!(1), async || hits(&world, "c520:x").await)
        .await;
}

#[tokio::test]
async fn a_new_column_that_passes_the_limit_on_fields_is_indexed() {
    let world = loaded(1, "").await;
    let limit = json!({ "index.mapping.total_fields.limit": 4 });
    world.search_ok(Method::PUT, "{name}/_settings", limit).await;
    world.sql("ALTER TABLE items ADD city VARCHAR(9) DEFAULT 'York'").await;
    succeeds(&world, &["backfill", "items"]).await;
    until_eq("it is searchable", json!(1), async || hits(&world, "city:York").await).await;
}

#[tokio::test]
async fn a_load_and_a_sweep_need_no_scroll() {
    let own = OwnServer::with(json!({ "search.max_open_scroll_context": 0 })).await;
    let world = own.world().await.with_items().await;
    load(&world, 30).await;
    world.commit(&Nothing.delete(7)).await;
    succeeds(&world, &["verify", "items", "--repair", "--rate", "40"]).await;
    assert_eq!((world.document(7).await, world.document(8).await.is_some()), (None, true));
}

#[tokio::test]
async fn a_cluster_with_no_shard_left_is_a_fault() {
    let own = OwnServer::with(json!({ "cluster.max_shards_per_node": 1 })).await;
    doctor_says(&own.world().await.with_items().await, 1, &["shards open"]).await;
}

#[tokio::test]
async fn the_ledger_follows_the_copies_that_forced_zone_awareness_demands() {
    let own = OwnServer::with(json!({
        "cluster.routing.allocation.awareness.attributes": "zone",
        "cluster.routing.allocation.awareness.force.zone.values": "a,b,c",
        "cluster.routing.allocation.awareness.balance": true,
    }))
    .await;
    let world = own.world().await.with_items_and("settings.number_of_replicas = 2").await;
    load(&world, 3).await;
    let _rowrelay = world.run();
    world.commit(&Payload.delete(2)).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_row_beyond_the_servers_memory_limit_is_parked_and_the_others_arrive() {
    let own = OwnServer::with(json!({})).await;
    let world = own.world().await.with_items().await;
    world.sql("ALTER TABLE items MODIFY label MEDIUMTEXT NOT NULL").await;
    world
        .commit(&(KeyOnly.put(1, &"x".repeat(2 << 20)) + &Payload.put_all(2..=301, "small")))
        .await;
    let rowrelay = world.run();
    rowrelay.logged("parked changes").await;
    assert_eq!(world.parked_keys().await, [Some("1".to_owned())]);
    until_eq("the others arrive", json!(300), async || hits(&world, "label:small").await).await;
}

#[tokio::test]
async fn only_the_items_that_a_full_write_queue_rejects_are_sent_again() {
    let own = OwnServer::with(json!({})).await;
    // Each shard's part of a request takes a place in the queue.
    let world = own.world().await.with_items_and("settings.number_of_shards = 12").await;
    let rejections = async || {
        let path = "_cat/thread_pool/write?format=json&h=rejected";
        world.search_ok(Method::GET, path, Value::Null).await[0]["rejected"].take()
    };
    let before = rejections().await;
    load(&world, 2000).await;
    assert_ne!(rejections().await, before);
    succeeds(&world, &["reindex", "items"]).await;

    let rowrelay = world.run();
    world.commit(&Payload.put_all(1..=2000, "new")).await;
    until("all arrive", async || hits(&world, "label:new").await == 2000).await;
    assert!(!rowrelay.log().contains("429"), "{}", rowrelay.log());
}
