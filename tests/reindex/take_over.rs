//! Replacing what another tool filled, while its readers go on.

use reqwest::Method;
use serde_json::json;

use super::{UNTOUCHED, failed_searches_during, indices, reindex, repeat_during};
use crate::cache::with_cache;
use crate::search::gateway::{Fault, Gateway};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::item;
use crate::support::world::World;

/// An outdated copy of the table in `index`, with one row too many.
async fn with_foreign_index(index: &str, alias: &str) -> World {
    let world = World::new().await.with_items().await;
    world.commit(&Nothing.put_all(1..=UNTOUCHED, "ours")).await;
    let definition = json!({ "aliases": { world.fill(alias): {} } });
    assert_eq!(world.search_call(Method::PUT, index, Some(definition)).await.0, 200);
    for id in 1..=UNTOUCHED + 1 {
        let path = format!("{index}/_doc/{id}");
        world.search_call(Method::PUT, &path, Some(item(id, "theirs"))).await;
    }
    assert_eq!(world.documents(index).await.unwrap().len() as u64, UNTOUCHED + 1);
    world
}

/// Returns the searches that failed meanwhile.
async fn take_over(world: &World) -> Vec<String> {
    reindex(world).finish().await.expect_error("--take-over");
    assert_eq!(indices(world, "{name}*").await.len(), 1);

    let launch = world.rowrelay(&["reindex", "items", "--take-over"]);
    let work = async { drop(launch.finish().await.expect_code(0)) };
    let failures = failed_searches_during(world, work).await;
    let _rowrelay = world.run();
    world.commit(&Payload.put(1, "followed")).await;
    world.items_agree().await;
    failures
}

#[tokio::test]
async fn a_foreign_index_is_replaced_by_an_alias_and_its_own_aliases_go_on_working() {
    let world = with_foreign_index("{name}", "{name}-other").await;
    // The index must be deleted to free its name, and the server fails searches while it does so.
    take_over(&world).await;
    assert_eq!(world.documents("{name}-other").await, world.documents("{name}").await);
}

#[tokio::test]
async fn an_index_that_must_be_deleted_is_kept_as_a_clone_that_no_reindex_removes() {
    let world = with_foreign_index("{name}", "{name}-other").await;
    world.search_ok(Method::PUT, "{name}/_doc/1", json!({ "id": 1, "isAD": true })).await;
    let theirs = world.documents("{name}").await;

    let said = world.rowrelay(&["reindex", "items", "--take-over"]).finish().await.expect_code(0);
    assert_eq!(world.document(1).await, Some(item(1, "ours")));
    reindex(&world).finish().await.expect_code(0);
    let clones = indices(&world, "{name}*kept*").await;
    assert!(clones.len() == 1 && said.contains(&clones[0]), "{clones:?}: {said}");
    assert_eq!(world.documents(&clones[0]).await, theirs);
}

#[tokio::test]
async fn an_index_whose_take_over_fails_at_the_swap_takes_writes_again() {
    let world = with_foreign_index("{name}", "{name}-other").await;
    let gateway = Gateway::new(&world).await;
    gateway.inject(Fault::Mentioning("remove_index"));
    let launch = world.rowrelay(&["reindex", "items", "--take-over"]);
    launch.env("ELASTICSEARCH_URL", &gateway.url).finish().await.expect_error("takes writes again");
    world.search_ok(Method::PUT, "{name}/_doc/1", item(1, "still theirs")).await;
    assert_eq!(indices(&world, "{name}").await, [world.name.as_str()]);
}

#[tokio::test]
async fn a_foreign_alias_is_moved_and_its_index_is_left_as_it_was() {
    let world = with_foreign_index("{name}-theirs", "{name}").await;
    let theirs = world.documents("{name}-theirs").await;
    assert_eq!(take_over(&world).await, [""; 0]);
    assert_eq!(world.documents("{name}-theirs").await, theirs);
}

#[tokio::test]
async fn a_foreign_prefix_is_replaced_without_a_row_going_missing() {
    let world = with_cache(World::new().await, "").await;
    world.commit(&Nothing.put_all(1..=UNTOUCHED, "ours")).await;
    for id in 1..=UNTOUCHED + 1 {
        let key = format!("{{name}}-row:{id}");
        world.redis_call::<()>(&["HSET", &key, "label", "theirs", "stray", "1"]).await;
    }
    let (theirs, backfill) = (world.cached_rows().await, ["backfill", "items", "--sink", "cache"]);
    world.rowrelay(&backfill).finish().await.expect_error("--take-over");
    assert_eq!(world.cached_rows().await, theirs);

    let launch = world.rowrelay(&[&backfill[..], &["--take-over"]].concat());
    let keys: Vec<_> =
        (1..=UNTOUCHED).map(|id| world.fill(&format!("{{name}}-row:{id}"))).collect();
    let mut redis = world.redis().await;
    repeat_during(async { drop(launch.finish().await.expect_code(0)) }, async || {
        let present: u64 = redis::Cmd::exists(&keys).query_async(&mut redis).await.unwrap();
        assert_eq!(present, UNTOUCHED);
    })
    .await;
    world.cache_agrees(&[]).await;
}
