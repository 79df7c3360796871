//! `rowrelay reindex`, while readers search and the application writes.

mod take_over;

use std::cell::Cell;

use reqwest::Method;
use serde_json::json;

use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::items::item;
use crate::support::process::{Launch, Process};
use crate::support::world::World;

const LOUD: &str = r#"fields = { id = "id", label = "label ~ '!'" }"#;
const KEYWORD: &str = "mapping.properties.label.type = 'keyword'";
/// No test writes to the ids up to this one.
const UNTOUCHED: u64 = 100;

/// Rowrelay running, with this many items in the index.
async fn loaded(rows: u64) -> (World, [Process; 2]) {
    let world = World::new().await.with_items().await;
    world.commit(&Nothing.put_all(1..=rows, "7")).await;
    let running = [world.start_relay().await, world.role("sinks").spawn()];
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    world.items_agree().await;
    (world, running)
}

/// Replaces all of `[table.search]` but the index.
fn configure(world: &World, search: &str) {
    let search: toml::Table = format!("index = '{{name}}'\n{search}").parse().unwrap();
    world.edit_config(|config| config["table"][0]["search"] = search.into());
}

fn reindex(world: &World) -> Launch {
    world.rowrelay(&["reindex", "items"])
}

pub async fn indices(world: &World, pattern: &str) -> Vec<String> {
    let (_, found) = world.search_call(Method::GET, &format!("{pattern}/_alias"), None).await;
    found.as_object().unwrap().keys().filter(|name| !name.contains("ledger")).cloned().collect()
}

async fn reindex_is_due(world: &World) -> bool {
    world.findings().await.iter().any(|kind| kind == "reindex_due")
}

async fn verify_is_clean(world: &World) {
    let report = world.rowrelay(&["verify", "items", "--json"]).finish().await.json();
    assert_eq!(report["sinks"][0]["state"], "clean", "{report}");
}

/// Repeats `step` for as long as `work` takes.
async fn repeat_during(work: impl Future<Output = ()>, mut step: impl AsyncFnMut()) {
    let done = Cell::new(false);
    let work = async {
        work.await;
        done.set(true);
    };
    let steps = async {
        while !done.get() {
            step().await;
        }
    };
    tokio::join!(work, steps);
}

/// Searches in a loop, and returns the answers that were errors. Panics if another lacks a row.
async fn failed_searches_during(world: &World, work: impl Future<Output = ()>) -> Vec<String> {
    let query = json!({ "size": UNTOUCHED, "query": { "range": { "id": { "lte": UNTOUCHED } } } });
    let mut failures = Vec::new();
    repeat_during(work, async || {
        let (status, found) =
            world.search_call(Method::POST, "{name}/_search", Some(query.clone())).await;
        if status == 200 && found["_shards"]["failed"] == 0 {
            assert_eq!(found["hits"]["hits"].as_array().unwrap().len() as u64, UNTOUCHED);
        } else {
            failures.push(found.to_string());
        }
    })
    .await;
    failures
}

#[tokio::test]
async fn a_reader_sees_no_error_and_misses_no_row_during_a_reindex_under_writes() {
    let (world, _running) = loaded(3000).await;
    let (old, mut writes) = (indices(&world, "{name}").await, 0);
    let write = async || {
        writes += 1;
        let id = UNTOUCHED + 1 + writes * 733 % 3000;
        let outbox = if writes % 2 == 0 { Payload } else { KeyOnly };
        world.commit(&(outbox.put(id, &writes.to_string()) + &outbox.delete(id + 1))).await;
    };
    let work = async { drop(reindex(&world).finish().await.expect_code(0)) };
    let failures = failed_searches_during(&world, repeat_during(work, write)).await;
    assert_eq!(failures, [""; 0]);

    assert_ne!(indices(&world, "{name}").await, old);
    world.items_agree().await;
    verify_is_clean(&world).await;
}

#[tokio::test]
async fn the_old_index_outlasts_the_swap_and_hands_on_its_aliases() {
    let (world, _running) = loaded(3).await;
    let old = indices(&world, "{name}").await.remove(0);
    let only_first = json!({ "filter": { "term": { "id": 1 } } });
    let alias = format!("{old}/_alias/{{name}}-first");
    assert_eq!(world.search_call(Method::PUT, &alias, Some(only_first)).await.0, 200);
    let mut swapping = reindex(&world).freeze_at("reindex.after_swap", 0).spawn();
    swapping.struck().await;
    assert_eq!(world.documents(&old).await.unwrap().len(), 3);
    assert_eq!(indices(&world, "{name}-first").await, indices(&world, "{name}").await);

    swapping.wake();
    assert!(swapping.exited().await.success());
    assert!(world.documents(&old).await.is_err());
    assert_eq!(Vec::from_iter(world.documents("{name}-first").await.unwrap().keys()), ["1"]);
}

async fn a_killed_reindex_is_finished_by_the_next(rows: u64, failpoint: &str, passes: u32) {
    let (world, _running) = loaded(rows).await;
    let old = indices(&world, "{name}").await;
    let doomed = reindex(&world).freeze_at(failpoint, passes).spawn();
    doomed.struck().await;
    let new = indices(&world, "{name}-{name}-next").await;
    world.commit(&(Payload.put(1, "while frozen") + &Payload.delete(2))).await;
    world.items_agree().await;
    doomed.kill();
    let serving = if failpoint == "reindex.after_swap" { &new } else { &old };
    assert_eq!(&indices(&world, "{name}").await, serving);
    world.commit(&(KeyOnly.put(3, "while dead") + &KeyOnly.delete(4))).await;
    world.items_agree().await;

    reindex(&world).finish().await.expect_code(0);
    assert_eq!(indices(&world, "{name}").await, new);
    assert_eq!(indices(&world, "{name}*").await, new, "an index was left behind");
    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_sinks").await, 1);
    world.commit(&Payload.put(5, "afterwards")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_reindex_killed_during_the_copy_is_finished_by_the_next() {
    a_killed_reindex_is_finished_by_the_next(4100, "reconcile.after_chunk", 1).await;
}

#[tokio::test]
async fn a_reindex_killed_before_the_swap_is_finished_by_the_next() {
    a_killed_reindex_is_finished_by_the_next(10, "reindex.before_swap", 0).await;
}

#[tokio::test]
async fn a_reindex_killed_after_the_swap_is_finished_by_the_next() {
    a_killed_reindex_is_finished_by_the_next(10, "reindex.after_swap", 0).await;
}

#[tokio::test]
async fn status_says_that_a_reindex_is_due_after_fields_mapping_or_a_column_type_change() {
    let (world, _running) = loaded(3).await;
    for (search, due) in [(LOUD, true), (KEYWORD, true), ("", false)] {
        configure(&world, search);
        assert_eq!(reindex_is_due(&world).await, due, "{search}");
    }
    world.sql("ALTER TABLE items MODIFY label INT NOT NULL").await;
    assert!(reindex_is_due(&world).await);

    reindex(&world).finish().await.expect_code(0);
    assert!(!reindex_is_due(&world).await);
    assert_eq!(world.document(1).await, Some(json!({ "id": 1, "label": 7 })));
}

#[tokio::test]
async fn a_sink_with_the_old_config_never_writes_into_the_new_index() {
    let (world, [_relay, old_sinks]) = loaded(3).await;
    configure(&world, LOUD);
    reindex(&world).finish().await.expect_code(0);
    assert!(!reindex_is_due(&world).await);

    world.commit(&Payload.put(1, "later")).await;
    let refusal = "index `{name}` was rebuilt";
    old_sinks.logged("WARN sink ").await;
    old_sinks.logged(&world.fill(refusal)).await;
    configure(&world, "");
    world.role("sinks").spawn().logged(&world.fill(refusal)).await;
    assert_eq!(world.document(1).await, Some(item(1, "7!")));

    configure(&world, LOUD);
    let _new_sinks = world.role("sinks").spawn();
    world.item_shows(1, Some("later!")).await;
    verify_is_clean(&world).await;
}

#[tokio::test]
async fn a_mapping_that_would_lose_a_document_is_not_swapped_in() {
    let (world, _running) = loaded(3).await;
    world.commit(&Payload.put(2, "seven")).await;
    world.items_agree().await;
    let old = indices(&world, "{name}").await;
    configure(&world, "mapping.properties.label.type = 'integer'");
    reindex(&world).finish().await.expect_error("nothing was swapped");
    assert_eq!(indices(&world, "{name}").await, old);
    assert_eq!(world.parked_keys().await, [Some("2".to_owned())]);

    configure(&world, KEYWORD);
    reindex(&world).finish().await.expect_code(0);
    assert_eq!(indices(&world, "{name}*").await.len(), 1, "an index was left behind");
    assert_eq!(world.parked_keys().await, []);
    world.items_agree().await;
}
