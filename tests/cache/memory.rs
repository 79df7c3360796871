//! Redis's `maxmemory`, and expiries.

use super::{BY_LABEL, load, start_loaded, with_cache};
use crate::support::cache::{CACHE, COUNT};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::change;
use crate::support::wait::until_eq;
use crate::support::world::World;

async fn used_memory(world: &World) -> u64 {
    world.redis_call::<redis::InfoDict>(&["INFO", "memory"]).await.get("used_memory").unwrap()
}

async fn limit_memory(world: &World, bytes: u64) {
    world.redis_call::<()>(&["CONFIG", "SET", "maxmemory", &bytes.to_string()]).await;
}

#[tokio::test]
async fn a_backlog_of_updates_stops_at_maxmemory_and_arrives_once_there_is_room() {
    let mut world = with_cache(World::new().await, "").await;
    world.use_private_redis(&[]).await;
    world.commit(&Nothing.put_all(1..=3000, "small")).await;
    let _relay = world.start_relay().await;
    load(&world).await;
    let limit = used_memory(&world).await + (1 << 20);
    limit_memory(&world, limit).await;

    world.commit(&Payload.put_all(1..=3000, &"x".repeat(3000))).await;
    world.outbox_drains().await;
    let sinks = world.role("sinks").spawn();
    sinks.logged("maxmemory").await;
    world.items_agree().await;
    let used = used_memory(&world).await;
    assert!(used < limit + (1 << 20), "{used} bytes, for a limit of {limit}");

    limit_memory(&world, 0).await;
    world.cache_agrees(&[]).await;
    assert_eq!(world.parked_keys().await, []);
}

#[tokio::test]
async fn a_full_redis_takes_deletes_and_no_update_and_a_late_change_brings_no_row_back() {
    let mut world = with_cache(World::new().await, BY_LABEL).await;
    world.use_private_redis(&[]).await;
    world.commit(&Nothing.put_all(1..=5, "old")).await;
    let _relay = world.start_relay().await;
    load(&world).await;
    limit_memory(&world, 1).await;

    let changes =
        [Payload.put(1, "new"), Payload.put(2, "doomed"), Payload.delete(2), Payload.delete(3)];
    world.commit(&changes.concat()).await;
    let late = world.number("SELECT MAX(mark) FROM rowrelay_sinks").await as u64;
    let _sinks = world.role("sinks").spawn();
    until_eq("the deletes are counted", Some(3), async || world.cached_count().await).await;
    assert_eq!(Vec::from_iter(world.cached_rows().await.into_keys()), ["1", "4", "5"]);
    assert_eq!(world.hash("{name}-row:1").await["label"], "old");
    world.reports("failing", "only deletes are applied").await;
    world.doctor_advises("maxmemory").await;

    limit_memory(&world, 0).await;
    let stale = change(3, late + 1, Some("stale"));
    world.publish(CACHE, &[stale]).await;
    world.commit(&Payload.put(6, "last")).await;
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn an_expiry_on_a_row_is_drift_and_a_repair_removes_every_expiry() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.commit(&Nothing.put_all(1..=3, "old")).await;
    let _rowrelay = start_loaded(&world).await;
    let mut keys = world.redis_keys("{name}:{name}-row:*").await;
    assert!(keys.contains(&world.fill(COUNT)));
    keys.push(world.fill("{name}-row:2"));
    for key in &keys {
        world.redis_call::<()>(&["EXPIRE", key, "3600"]).await;
    }
    let verify = ["verify", "items", "--sink", "cache"];
    let report = world.rowrelay(&verify).finish().await.expect_code(1);
    assert!(report.contains("stale   2  (expiry)"), "{report}");

    world.rowrelay(&[&verify[..], &["--repair"]].concat()).finish().await.expect_code(0);
    for key in &keys {
        assert_eq!(world.redis_call::<i64>(&["TTL", key]).await, -1, "{key}");
    }
}

#[tokio::test]
async fn rows_that_may_have_been_evicted_are_reconciled_once_the_policy_is_put_right() {
    let mut world = with_cache(World::new().await, "").await;
    world.use_private_redis(&[]).await;
    world.commit(&Nothing.put_all(1..=3, "old")).await;
    world.set_automatic(true);
    let rowrelay = world.run();
    world.cache_agrees(&[]).await;

    world.redis_call::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]).await;
    rowrelay.logged("may evict rows").await;
    world.redis_call::<()>(&["DEL", "{name}-row:2"]).await;
    world.redis_call::<()>(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]).await;
    world.cache_agrees(&[]).await;
}
