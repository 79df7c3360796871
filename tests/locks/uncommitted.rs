//! A refresh meets a writer that has a lower version and has not committed.
//!
//! If the refresh took the committed row, the writer's change would lose to it for good. Nothing is
//! automatic here, so no reconcile can hide that.

use std::collections::BTreeMap;

use serde_json::Value;

use super::both_agree;
use crate::cache::{BY_LABEL, with_cache};
use crate::subscriptions::{EVERYTHING, events, finish, start, summary};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::items::Transaction;
use crate::support::process::Process;
use crate::support::search::same;
use crate::support::wait::{eventually, until};
use crate::support::world::World;

/// No writer holds this row. It is refreshed with the others, and shows when that has happened.
const MARKER: u64 = 20;

/// Items 1 to 5 and the marker, in an index, a cache and a subscriber's queue.
async fn running() -> (World, Process) {
    let world = with_cache(World::new().await, &format!("{BY_LABEL}\n{EVERYTHING}")).await;
    let rowrelay = start(&world).await;
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    world.commit(&(Payload.put_all(1..=5, "old") + &Payload.put(MARKER, "old"))).await;
    both_agree(&world).await;
    (world, rowrelay)
}

/// Leaves rows 1 and 2 looking untouched even to a dirty read, with their changes still to come.
async fn hide_changes(world: &World) -> Transaction {
    let changes = Payload.put(1, "new") + &Payload.delete(2) + &Payload.put(11, "new");
    let undo = Payload.put_all(1..=2, "old") + &Payload.delete(11);
    world.begin(&format!("{changes} SAVEPOINT changed; {undo}")).await
}

/// An update, a delete, an insert and a change of key.
async fn change_openly(world: &World) -> Transaction {
    let changes = Payload.put(1, "new") + &Payload.delete(2) + &Payload.put(11, "new");
    let moved = Payload.append("delete", 3..=3, "") + &Payload.append("insert", 13..=13, "old");
    world.begin(&format!("{changes} UPDATE items SET id = 13 WHERE id = 3; {moved}")).await
}

async fn marker_arrives(world: &World) {
    world.item_shows(MARKER, Some("refreshed")).await;
    world.cache_shows("row", MARKER, "refreshed").await;
}

/// Has the relay refresh every key, and checks that nothing uncommitted has reached a store.
async fn refresh_by_relay(world: &World) {
    world.commit(&(KeyOnly.append("", 1..=13, "") + &KeyOnly.put(MARKER, "refreshed"))).await;
    marker_arrives(world).await;
    same(&world.item_rows().await, &world.documents("{name}").await.unwrap()).unwrap();
    same(&world.item_hashes().await, &world.cached_rows().await).unwrap();
}

/// Checks both stores, and a subscriber that keeps the highest version of each key. Returns its events.
async fn every_sink_agrees(world: &World, rowrelay: Process) -> Vec<Value> {
    both_agree(world).await;
    // The queue keeps its order, so all that came before has arrived once this has.
    world.commit(&Payload.put(MARKER, "last")).await;
    let mut received = Vec::new();
    eventually("the subscriber has every row", async || {
        received.extend(events(world, "all", 0).await.into_iter().map(|mut e| e["data"].take()));
        received.sort_by_key(|event| event["version"].as_u64().unwrap());
        let mut rows = BTreeMap::new();
        for event in &received {
            let key = event["key"].as_str().unwrap().to_owned();
            match event["op"].as_str().unwrap() {
                "delete" => rows.remove(&key),
                _ => rows.insert(key, event["row"].clone()),
            };
        }
        same(&world.item_rows().await, &rows)
    })
    .await;
    both_agree(world).await;
    finish(world, rowrelay).await;
    received
}

#[tokio::test]
async fn a_change_hidden_behind_a_savepoint_is_not_lost_to_the_relays_refresh() {
    let (world, rowrelay) = running().await;
    let mut writer = hide_changes(&world).await;
    refresh_by_relay(&world).await;
    writer.run("ROLLBACK TO changed; COMMIT").await;
    world.item_shows(1, Some("new")).await;
    every_sink_agrees(&world, rowrelay).await;
}

#[tokio::test]
async fn a_change_hidden_behind_a_savepoint_is_not_lost_to_a_backfill() {
    let (world, rowrelay) = running().await;
    let mut writer = hide_changes(&world).await;
    world.commit(&Nothing.put(MARKER, "refreshed")).await;
    let mut backfills = ["search", "cache"]
        .map(|sink| world.rowrelay(&["backfill", "items", "--sink", sink]).spawn());
    marker_arrives(&world).await;
    writer.run("ROLLBACK TO changed; COMMIT").await;
    for backfill in &mut backfills {
        assert!(backfill.exited().await.success());
    }
    world.item_shows(1, Some("new")).await;
    every_sink_agrees(&world, rowrelay).await;
}

#[tokio::test]
async fn an_insert_a_delete_and_a_key_change_that_commit_after_a_refresh_all_arrive() {
    let (world, rowrelay) = running().await;
    let writer = change_openly(&world).await;
    refresh_by_relay(&world).await;
    writer.commit().await;
    until("the moved row is indexed", async || world.document(13).await.is_some()).await;
    every_sink_agrees(&world, rowrelay).await;
}

#[tokio::test]
async fn changes_that_are_rolled_back_after_a_refresh_reach_no_sink() {
    let (world, rowrelay) = running().await;
    let mut writer = change_openly(&world).await;
    refresh_by_relay(&world).await;
    writer.run("ROLLBACK").await;
    for event in every_sink_agrees(&world, rowrelay).await {
        let existed = matches!(event["key"].as_str().unwrap(), "1" | "2" | "3" | "4" | "5" | "20");
        assert!((event["op"] != "delete") == existed && event["row"]["label"] != "new", "{event}");
    }
}

#[tokio::test]
async fn a_row_that_is_asked_for_under_another_spelling_waits_and_is_not_taken_for_deleted() {
    let world = World::new().await;
    world.configure_items(EVERYTHING).await;
    world.sql("ALTER TABLE items MODIFY id VARCHAR(9) COLLATE utf8mb4_general_ci").await;
    world.migrate().await;
    let rowrelay = start(&world).await;
    world.commit("INSERT INTO items VALUES ('abc', 'committed'), ('marker', 'committed')").await;
    let mut writer = world.begin("UPDATE items SET label = 'open' WHERE id = 'abc'").await;
    world.commit("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('items', 'ABC'), ('items', 'marker')").await;
    assert_eq!(
        Vec::from_iter(events(&world, "all", 1).await.iter().map(summary)),
        ["update marker"]
    );

    writer.run("ROLLBACK").await;
    assert_eq!(
        Vec::from_iter(events(&world, "all", 2).await.iter().map(summary)),
        ["delete ABC", "update abc"]
    );
    finish(&world, rowrelay).await;
}
