//! A hash whose version is gone can no longer be told from another's.

use super::{load, start_loaded, with_cache};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

const STEP: &str = "--sink cache --take-over";
const VERIFY: [&str; 4] = ["verify", "items", "--sink", "cache"];
const BACKFILL: [&str; 4] = ["backfill", "items", "--sink", "cache"];

async fn delete_versions(world: &World) {
    for key in world.redis_keys("{name}:*:versions:*").await {
        world.redis_call::<()>(&["DEL", &key]).await;
    }
}

async fn take_over(world: &World) {
    let taken = world.rowrelay(&[&BACKFILL[..], &["--take-over"]].concat()).finish().await;
    // It exits 1 while earlier dead letters remain, which the running process then clears.
    assert_ne!(taken.code, 2, "{}", taken.stderr);
    let letters = async || world.rowrelay(&["dead-letters", "list"]).finish().await.code;
    until_eq("no row is parked", 0, letters).await;
}

#[tokio::test]
async fn deleted_versions_are_reported_and_the_counts_withheld_until_a_take_over() {
    let world = with_cache(World::new().await, "").await;
    world.commit(&Nothing.put_all(1..=3, "old")).await;
    let _rowrelay = start_loaded(&world).await;
    delete_versions(&world).await;
    world.commit(&(Payload.delete(1) + &Payload.put(2, "new") + &Payload.put(4, "new"))).await;
    until("the changes are applied", async || !world.hash("{name}-row:4").await.is_empty()).await;

    world.rowrelay(&VERIFY).finish().await.expect_error(STEP);
    assert_eq!(world.cached_count().await, None);
    world.rowrelay(&BACKFILL).finish().await.expect_error(STEP);
    assert_eq!(world.cached_rows().await.len(), 4);

    take_over(&world).await;
    world.commit(&Payload.put(5, "later")).await;
    world.cache_agrees(&[]).await;
    world.rowrelay(&VERIFY).finish().await.expect_code(0);
}

#[tokio::test]
async fn without_rows_deleted_versions_are_simply_written_again() {
    let world = with_cache(World::new().await, "rows = false").await;
    world.commit(&Nothing.put_all(1..=3, "old")).await;
    load(&world).await;
    delete_versions(&world).await;
    world.commit(&Nothing.delete(1)).await;
    load(&world).await;
    assert_eq!(world.cached_count().await, Some(2));
}

#[tokio::test]
async fn after_an_eviction_under_an_allkeys_policy_the_cache_waits_for_a_take_over() {
    let mut world = with_cache(World::new().await, "").await;
    world.use_private_redis(&[]).await;
    world.commit(&Nothing.put_all(1..=3, "old")).await;
    world.set_automatic(true);
    let rowrelay = world.run();
    world.cache_agrees(&[]).await;
    let set = async |name, value| world.redis_call::<()>(&["CONFIG", "SET", name, value]).await;

    // Redis picks its victims at random. So it gets one to evict, and the test removes the others.
    world.redis_call::<()>(&["SET", "victim", "1", "EX", "1000"]).await;
    set("maxmemory-policy", "allkeys-lru").await;
    rowrelay.logged("may evict rows").await;
    delete_versions(&world).await;
    world.redis_call::<()>(&["DEL", "{name}:{name}-row:tally"]).await;
    world.commit(&Nothing.delete(1)).await;
    let evict = ["CONFIG", "SET", "maxmemory-policy", "volatile-lru", "maxmemory", "1"];
    let mut at_once = redis::pipe();
    at_once.cmd(evict[0]).arg(&evict[1..]).cmd("PING").cmd("CONFIG").arg(&[
        "SET",
        "maxmemory",
        "0",
    ]);
    at_once.exec_async(&mut world.redis().await).await.unwrap();
    assert!(world.redis_keys("victim").await.is_empty());

    world.rowrelay(&VERIFY).finish().await.expect_error(STEP);
    world.reports("store_down", STEP).await;
    until_eq("the counts are withheld", None, async || world.cached_count().await).await;
    assert_eq!(world.cached_rows().await.len(), 3);

    take_over(&world).await;
    world.cache_agrees(&[]).await;
}
