//! Only what Rowrelay wrote is deleted or replaced, except in a take-over.

use super::{hash, load, start_loaded, with_cache};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::wait::until_eq;
use crate::support::world::World;

const REPAIR: [&str; 5] = ["verify", "items", "--sink", "cache", "--repair"];

async fn write_theirs(world: &World, key: &str) {
    world.redis_call::<()>(&["HSET", &format!("{{name}}-row:{key}"), "owner", "them"]).await;
}

async fn is_theirs(world: &World, key: &str) -> bool {
    world.hash(&format!("{{name}}-row:{key}")).await == hash(&[("owner", "them")])
}

#[tokio::test]
async fn the_applications_hash_under_the_prefix_outlives_sweeps_and_loads() {
    let world = with_cache(World::new().await, "").await;
    world
        .sql("ALTER TABLE items MODIFY id VARCHAR(20); INSERT INTO items VALUES ('alice', 'a')")
        .await;
    let _rowrelay = start_loaded(&world).await;
    write_theirs(&world, "alice:cart").await;

    let report = world.rowrelay(&REPAIR).finish().await.expect_code(0);
    assert!(is_theirs(&world, "alice:cart").await, "{report}");
    load(&world).await;
    assert!(is_theirs(&world, "alice:cart").await);
    assert_eq!(world.cached_count().await, Some(1));
}

#[tokio::test]
async fn a_row_whose_key_holds_anothers_hash_is_parked_and_counted_and_its_delete_leaves_the_hash()
{
    let world = with_cache(World::new().await, "").await;
    let _rowrelay = start_loaded(&world).await;
    let counts = async |rows| {
        until_eq("the count is right", Some(rows), async || world.cached_count().await).await
    };
    for key in ["1", "2", "3"] {
        write_theirs(&world, key).await;
    }
    for (label, last) in [("first", 4), ("second", 5)] {
        world.commit(&(Payload.put_all(1..=2, label) + &Payload.put(last, label))).await;
        counts(last - 1).await;
    }
    world.commit(&(Payload.delete(3) + &Payload.delete(2))).await;
    counts(3).await;
    for key in ["1", "2", "3"] {
        assert!(is_theirs(&world, key).await, "{key}");
    }
    let letters = world.rowrelay(&["dead-letters", "list"]).finish().await.stdout;
    assert!(letters.contains("something that Rowrelay did not write"), "{letters}");

    world.redis_call::<()>(&["DEL", "{name}-row:1", "{name}-row:2", "{name}-row:3"]).await;
    world.rowrelay(&REPAIR).finish().await.expect_code(0);
    world.cache_agrees(&[]).await;
}

#[tokio::test]
async fn a_killed_take_over_is_finished_by_the_next_run_and_then_ends() {
    let world = with_cache(World::new().await, "").await;
    world.commit(&Nothing.put_all(1..=3, "ours")).await;
    for key in ["2", "3", "4", "5"] {
        write_theirs(&world, key).await;
    }
    let taker = world.rowrelay(&["backfill", "items", "--sink", "cache", "--take-over"]);
    let taker = taker.freeze_at("cache.before_write", 0).spawn();
    taker.struck().await;
    taker.kill();

    world.set_automatic(true);
    let _rowrelay = world.run();
    world.cache_agrees(&[]).await;
    write_theirs(&world, "9").await;
    world.rowrelay(&REPAIR).finish().await.expect_code(0);
    assert!(is_theirs(&world, "9").await);
}
