//! A store loses what it held.

use reqwest::Method;

use super::{change_rows, healed, start};
use crate::support::cache::CACHE;
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::change;
use crate::support::process::Process;
use crate::support::wait::eventually;
use crate::support::world::World;

async fn start_with_private_redis() -> (World, Process, Process) {
    let mut world = World::new().await;
    world.use_private_redis(&[]).await;
    start(world).await
}

/// Deletes row 2, lets Redis forget that, and delivers an upsert from before the delete.
async fn a_forgotten_delete_stays_deleted(forget: impl AsyncFnOnce(&mut World)) {
    let (mut world, _relay, sinks) = start_with_private_redis().await;
    world.redis_call::<()>(&["SAVE"]).await;
    let (_, document) = world.search_call(Method::GET, "{name}/_doc/2", None).await;
    let old_upsert = [change(2, document["_version"].as_u64().unwrap() + 1, Some("old"))];
    change_rows(&world, "second").await;
    healed(&world).await;

    sinks.freeze();
    forget(&mut world).await;
    assert!(world.hash("{name}-row:11").await.is_empty());
    world.publish(CACHE, &old_upsert).await;
    sinks.wake();
    healed(&world).await;

    world.publish(CACHE, &old_upsert).await;
    world.commit(&Payload.put(3, "after it")).await;
    healed(&world).await;
}

#[tokio::test]
async fn a_flushed_redis_is_rebuilt_and_an_old_upsert_revives_nothing() {
    a_forgotten_delete_stays_deleted(async |world| world.redis_call(&["FLUSHALL"]).await).await;
}

#[tokio::test]
async fn a_redis_restarted_from_an_old_snapshot_is_rebuilt_and_an_old_upsert_revives_nothing() {
    a_forgotten_delete_stays_deleted(async |world| {
        world.private_redis().start().await;
        assert_eq!(world.hash("{name}-row:2").await["label"], "first");
    })
    .await;
}

#[tokio::test]
async fn a_redis_flushed_during_its_rebuild_has_no_count_until_it_is_whole() {
    let (world, _relay, sinks) = start_with_private_redis().await;
    sinks.kill();
    world.commit(&Nothing.put_all(11..=2500, "many")).await;
    world.redis_call::<()>(&["FLUSHALL"]).await;
    let sinks = world.role("sinks").freeze_at("reconcile.after_chunk", 0).spawn();
    sinks.struck().await;
    assert!(!world.cached_rows().await.is_empty());
    assert_eq!(world.cached_count().await, None);

    world.redis_call::<()>(&["FLUSHALL"]).await;
    sinks.wake();
    let published = async || world.cached_count().await.ok_or("withheld");
    assert_eq!(eventually("the count is back", published).await, 2500);
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn a_deleted_index_is_rebuilt_with_its_mapping_and_all_rows() {
    let (world, _relay, sinks) = start(World::new().await).await;
    let mappings = async || world.search_call(Method::GET, "{name}/_mapping", None).await.1;
    let before = mappings().await;
    let index = before.as_object().unwrap().keys().next().unwrap();
    assert_eq!(world.search_call(Method::DELETE, index, None).await.0, 200);
    change_rows(&world, "second").await;

    sinks.logged("the store was replaced").await;
    healed(&world).await;
    assert_eq!(mappings().await, before);
}
