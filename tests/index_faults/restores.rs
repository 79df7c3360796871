//! Indices that come back from a snapshot.

use reqwest::Method;
use serde_json::{Value, json};

use super::own_server::OwnServer;
use super::{live_index, load, succeeds, verify};
use crate::support::items::Outbox::Payload;
use crate::support::world::World;

/// A world with three items, and a snapshot of its indices.
async fn with_snapshot(own: &OwnServer) -> World {
    let world = own.world().await.with_items().await;
    load(&world, 3).await;
    let repository = json!({ "type": "fs", "settings": { "location": "{name}" } });
    world.search_ok(Method::PUT, "_snapshot/{name}", repository).await;
    let snapshot = json!({ "indices": "{name}-*", "include_global_state": false });
    world.search_ok(Method::PUT, "_snapshot/{name}/one?wait_for_completion=true", snapshot).await;
    world
}

async fn restore(world: &World, options: Value) {
    let path = "_snapshot/{name}/one/_restore?wait_for_completion=true";
    world.search_ok(Method::POST, path, options).await;
}

/// Restores the live index and its aliases under another name, and returns that.
async fn restore_a_copy(world: &World) -> String {
    let live = live_index(world).await;
    let renamed = json!({ "indices": live, "rename_pattern": "-1$", "rename_replacement": "-2" });
    restore(world, renamed).await;
    world.fill("{name}-{name}-2")
}

#[tokio::test]
async fn an_index_and_its_ledger_restored_in_place_are_healed_at_once() {
    let own = OwnServer::with(json!({})).await;
    let world = with_snapshot(&own).await;
    world.set_automatic(true);
    let _rowrelay = world.run();
    world.commit(&(Payload.put(1, "new") + &Payload.delete(2))).await;
    world.items_agree().await;

    let both = "{name}-{name}-1,{name}-{name}-ledger-1";
    world.search_ok(Method::POST, &format!("{both}/_close"), Value::Null).await;
    restore(&world, json!({})).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_copy_that_brings_the_aliases_is_a_finding_and_outlives_a_reindex() {
    let own = OwnServer::with(json!({})).await;
    let world = with_snapshot(&own).await;
    let (live, copy) = (live_index(&world).await, restore_a_copy(&world).await);
    verify(&world, &[]).finish().await.expect_error(&format!("DELETE /{copy}/_alias/*"));
    world.reports("store_down", &format!("both `{live}` and `{copy}`")).await;
    world.rowrelay(&["reindex", "items"]).finish().await.expect_error(&copy);

    world.search_ok(Method::DELETE, &format!("{copy}/_alias/*"), Value::Null).await;
    succeeds(&world, &["reindex", "items"]).await;
    assert_eq!(world.documents(&copy).await, Ok(world.item_rows().await));
    world.items_agree().await;
}

#[tokio::test]
async fn a_copy_that_has_replaced_the_index_is_followed_but_never_deleted() {
    let own = OwnServer::with(json!({})).await;
    let world = with_snapshot(&own).await;
    let (live, copy) = (live_index(&world).await, restore_a_copy(&world).await);
    world.search_ok(Method::DELETE, &live, Value::Null).await;
    let _rowrelay = world.run();
    world.commit(&Payload.put(1, "new")).await;
    world.items_agree().await;

    let said = succeeds(&world, &["reindex", "items"]).await;
    assert_eq!(world.documents(&copy).await, Ok(world.item_rows().await));
    assert!(live_index(&world).await != copy && said.contains(&copy), "{said}");
}
