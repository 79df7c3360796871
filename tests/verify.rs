//! `rowrelay verify` finds drift exactly, mends it, and does not take lag for it.

mod behind;
mod everything;
mod under_load;

use reqwest::Method;
use serde_json::{Value, json};

use crate::cache::{BY_LABEL, with_cache};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::item;
use crate::support::world::World;

/// Both stores hold `rows` items. Nothing runs, and nothing is automatic.
async fn loaded(rows: u64) -> World {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.commit(&Nothing.put_all(1..=rows, "old")).await;
    world.start_relay().await.kill();
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    world
}

/// The reports on the index and on the cache.
async fn verify(world: &World, options: &[&str], code: i32) -> [Value; 2] {
    let finished =
        world.rowrelay(&[&["verify", "items", "--json"], options].concat()).finish().await;
    let report: Value = serde_json::from_str(&finished.expect_code(code)).unwrap();
    ["search.", "cache."].map(|kind| {
        let mut sinks = report["sinks"].as_array().unwrap().iter();
        sinks.find(|sink| sink["sink"].as_str().unwrap().starts_with(kind)).unwrap().clone()
    })
}

#[track_caller]
fn expect_state(reports: &[Value; 2], state: &str) {
    for report in reports {
        assert_eq!(report["state"], state, "{report}");
    }
}

/// `path` is a document's id, with any parameters.
async fn write_by_hand(world: &World, path: &str, document: Value) {
    let path = format!("{{name}}/_doc/{path}");
    let (status, reply) = world.search_call(Method::PUT, &path, Some(document)).await;
    assert!(status < 300, "{reply}");
}

#[tokio::test]
async fn the_exit_status_tells_clean_from_drift_from_an_error() {
    let world = loaded(3).await;
    let run = async |arguments: &[&str]| world.rowrelay(arguments).finish().await;
    expect_state(&verify(&world, &[], 0).await, "clean");

    world.redis_call::<()>(&["HSET", "{name}-row:2", "label", "edited"]).await;
    let text = run(&["verify", "items"]).await.expect_code(1);
    assert!(text.contains("0 missing, 1 stale, 0 extra\n  stale   2  label\n"), "{text}");
    run(&["verify", "items", "--sink", "search"]).await.expect_code(0);
    assert_eq!(world.hash("{name}-row:2").await["label"], "edited");

    run(&["verify", "orders"]).await.expect_error("orders");
    assert!(run(&["verify", "items", "--repair"]).await.expect_code(0).contains("repaired"));
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn repair_mends_a_document_whose_edit_gave_it_a_version_beyond_the_counter() {
    let world = loaded(3).await;
    let _rowrelay = world.run();
    write_by_hand(&world, "2?version=1000000&version_type=external", item(2, "edited")).await;

    let [search, _] = verify(&world, &["--repair"], 0).await;
    assert_eq!(
        search["differences"],
        json!([{ "key": "2", "fault": "stale", "fields": ["label"] }])
    );
    assert_eq!(world.document(2).await, Some(item(2, "old")));
    world.commit(&Payload.put(2, "later")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_version_too_high_to_pass_is_left_for_a_reindex() {
    let world = loaded(3).await;
    let path = format!("2?version={}&version_type=external", 1_u64 << 60);
    write_by_hand(&world, &path, item(2, "edited")).await;

    let [search, _] = verify(&world, &["--repair"], 1).await;
    assert_eq!(search["unrepaired"], 1);
    let letters = world.rowrelay(&["dead-letters", "list"]).finish().await.stdout;
    assert!(letters.contains("rowrelay reindex"), "{letters}");
}
