//! What `verify` and `trace` say of each format.

use serde_json::{Value, json};

use super::{assert_says, command, members};
use crate::support::world::World;

/// The key, fault and fields of each row that the sink has wrong.
async fn differences(world: &World, sink: &str) -> Vec<Value> {
    let verified = command(world, &format!("verify member --sink {sink} --json")).await.json();
    let mut differences = verified["sinks"][0]["differences"].as_array().unwrap().clone();
    differences.sort_by_key(|difference| difference["key"].to_string());
    differences
}

#[tokio::test]
async fn verify_and_trace_tell_an_expired_or_invalidated_entry_from_a_wrong_one() {
    let world = members(
        "[[table]]
         name = 'member'
         [[table.cache]]
         prefix = '{name}-j'
         format = 'json'
         key = '{name}-j:{username}'
         ttl = '1h'
         count_by = ['city']
         [[table.cache]]
         prefix = '{name}-i'
         format = 'invalidate'
         key = '{name}-page:{username}'",
    )
    .await;
    world.migrate().await;
    let rowrelay = world.run();
    rowrelay.logged("running").await;
    command(&world, "backfill member").await.expect_code(0);

    let traced = command(&world, "trace member 1").await.stdout;
    let stores = traced.split_once("\ncache.").unwrap().1;
    assert_says(&world, stores, &["{name}-j:ann", r#""city":"Oslo""#, "{name}-page:ann"]);
    assert_says(&world, stores, &["only invalidates"]);
    assert!(!stores.contains(r#""("#) && !stores.contains("differs"), "{traced}");

    // To Redis, an entry that has expired is one that was deleted.
    world.redis_call::<()>(&["DEL", "{name}-j:ann"]).await;
    let traced = command(&world, "trace member 1").await.stdout;
    assert_says(&world, &traced, &["expired"]);
    assert!(!traced.contains("differs") && !traced.contains("(no row)"), "{traced}");
    assert_says(
        &world,
        &command(&world, "verify").await.expect_code(0),
        &["{name}-j: clean. 3 rows"],
    );

    world.redis_call::<()>(&["PERSIST", "{name}-j:cy"]).await;
    world.sql("UPDATE member SET id = id, city = 'Rome' WHERE id = 2").await;
    let stale = |key, fields| json!({ "key": key, "fault": "stale", "fields": fields });
    assert_eq!(
        differences(&world, "{name}-j").await,
        [stale("2", json!(["(counts)", "city"])), stale("3", json!(["(expiry)"]))]
    );
    assert_eq!(differences(&world, "{name}-i").await, [stale("2", json!(["(digest)"]))]);
    let verified = command(&world, "verify").await.expect_code(1);
    assert_says(
        &world,
        &verified,
        &["(digest): the row has changed since its key was last invalidated"],
    );
    let traced = command(&world, "trace member 2").await.expect_code(1);
    assert_eq!(traced.matches(", differs").count(), 2, "{traced}");
}
