//! Leftovers, from the change that makes them to `rowrelay prune`.

use serde_json::json;

use super::{assert_says, command, configure, members};
use crate::support::world::World;

fn keyed(key: &str) -> String {
    format!(
        "[[table]]\nname = 'member'
         cache = [{{ prefix = '{{name}}-m', key = '{{name}}-{key}' }}, {{ prefix = '{{name}}-other' }}]"
    )
}

async fn keys(world: &World, start: &str) -> Vec<String> {
    let keys = world.redis_keys(&format!("{{name}}-{start}:*")).await;
    let mut ends = Vec::from_iter(keys.iter().map(|key| key.split_once(':').unwrap().1.to_owned()));
    ends.sort();
    ends
}

#[tokio::test]
async fn leftovers_are_reported_and_only_prune_removes_them() {
    let world = members(&keyed("old:{id}")).await;
    world.migrate().await;
    command(&world, "backfill member").await.expect_code(0);
    assert_eq!(command(&world, "prune").await.expect_code(0), "There is nothing to remove.\n");
    world.redis_call::<()>(&["HSET", "{name}-old:9", "owner", "the application"]).await;

    configure(&world, &keyed("new:{username}"));
    let early = command(&world, "prune --yes").await;
    let count: Option<u64> = world.redis_call(&["GET", "{name}:{name}-m:count"]).await;
    assert_eq!(count, Some(3), "the cache is left as the running config has it");
    assert_says(&world, &early.stdout, &["cache.{name}-m: not pruned: ", "reconcile"]);
    early.expect_error(&world.fill("could not be pruned: cache.{name}-m\n"));
    command(&world, "backfill member --sink {name}-m").await.expect_code(0);

    let verified = command(&world, "verify").await.expect_code(0);
    assert_says(
        &world,
        &verified,
        &["cache.{name}-m: clean. 3 rows", "3 leftovers", "rowrelay prune"],
    );
    let verified = &command(&world, "verify --repair --json").await.json()["sinks"];
    assert_eq!([&verified[0]["leftovers"], &verified[1]["leftovers"]], [3, 0]);
    let status = world.status().await;
    let mut findings = status["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["kind"] == "leftovers").unwrap().to_string();
    assert_says(&world, &finding, &["cache.{name}-m", "3 entries", "rowrelay prune --yes"]);
    let traced = command(&world, "trace member 1 --json").await.json();
    assert!(!traced["findings"].to_string().contains("leftovers"), "{traced}");

    let listed = command(&world, "prune").await.expect_code(0);
    assert_says(
        &world,
        &listed,
        &["cache.{name}-m: would remove 3 entries", "Nothing was removed"],
    );
    assert_eq!(keys(&world, "old").await, ["1", "2", "3", "9"]);

    world.redis_call::<()>(&["SET", "{name}-old:3", "the application's now"]).await;
    let pruned = command(&world, "prune --yes --json").await;
    let unused = json!({ "kind": "leftovers", "name": world.fill("cache.{name}-m"), "entries": 2 });
    assert_eq!(pruned.json(), json!({ "done": true, "unused": [unused], "failed": [] }));
    pruned.expect_code(0);
    assert_eq!(keys(&world, "old").await, ["3", "9"]);
    assert_eq!(keys(&world, "new").await, ["ann", "bob", "cy"]);
    assert_eq!(keys(&world, "other").await, ["1", "2", "3"]);
    assert!(!world.findings().await.contains(&"leftovers".to_owned()));
}

#[tokio::test]
async fn prune_leaves_the_keys_that_the_application_fills_after_a_change_to_invalidate() {
    let cache = |format: &str| {
        format!(
            "[[table]]\nname = 'member'\ncache = {{ prefix = '{{name}}-m', format = '{format}' }}"
        )
    };
    let world = members(&cache("json")).await;
    world.migrate().await;
    command(&world, "backfill member").await.expect_code(0);
    configure(&world, &cache("invalidate"));
    command(&world, "backfill member").await.expect_code(0);
    // The key of no row, since a row's may still be owed its second delete.
    world.redis_call::<()>(&["SET", "{name}-m:9", "{}"]).await;
    assert_eq!(
        command(&world, "prune --yes").await.expect_code(0),
        "There is nothing to remove.\n"
    );
    assert_eq!(keys(&world, "m").await, ["9"]);
}

#[tokio::test]
async fn prune_leaves_the_names_that_another_cache_has_taken() {
    let world = members(&keyed("old:{id}")).await;
    world.migrate().await;
    command(&world, "backfill member --sink {name}-m").await.expect_code(0);
    configure(&world, &keyed("new:{id}").replace("-other'", "-other', key = '{name}-old:{id}'"));
    command(&world, "backfill member --take-over").await.expect_code(0);
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(keys(&world, "old").await, ["1", "2", "3"]);
}
