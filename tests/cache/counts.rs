//! When counts are published, and how `rowrelay count` shows them.

use serde_json::json;

use super::{BY_LABEL, load, set_cache, with_cache};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

#[tokio::test]
async fn counts_are_absent_until_the_first_load_ends_and_include_the_writes_that_raced_it() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.commit(&Nothing.put_all(1..=7000, "old")).await;
    let _rowrelay = [world.start_relay().await, world.role("sinks").spawn()];
    let loader = world.rowrelay(&["backfill", "items", "--sink", "cache"]);
    let mut loader = loader.freeze_at("reconcile.after_chunk", 0).spawn();
    loader.struck().await;

    // Behind the load, in the chunks that it holds, and ahead of it.
    for id in [1, 2500, 4500, 6900] {
        world.commit(&(Payload.put(id, "moved") + &KeyOnly.delete(id + 1))).await;
    }
    world.commit(&Payload.put(9000, "new")).await;
    until("the writes are cached", async || !world.hash("{name}-row:9000").await.is_empty()).await;
    assert!(world.redis_keys("{name}:{name}-row:count*").await.is_empty());

    loader.wake();
    assert!(loader.exited().await.success());
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn counts_are_absent_while_the_load_still_lacks_a_locked_row() {
    let world = with_cache(World::new().await, "").await;
    world.commit(&Nothing.put_all(1..=5, "old")).await;
    let writer = world.begin(&Nothing.put(3, "locked")).await;
    let mut loader = world.rowrelay(&["backfill", "items", "--sink", "cache"]).spawn();
    let ended = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > 0";
    until("the pass ends", async || world.number(ended).await == 1).await;
    assert_eq!((world.cached_rows().await.len(), world.cached_count().await), (4, None));

    writer.commit().await;
    assert!(loader.exited().await.success());
    world.cache_agrees(&[]).await;
}

#[tokio::test]
async fn changing_count_by_replaces_the_groups() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.commit(&Nothing.put_all(1..=9, "old")).await;
    world.sql("ALTER TABLE items ADD shelf INT; UPDATE items SET shelf = NULLIF(id % 3, 0)").await;
    load(&world).await;
    world.cache_agrees(&["label"]).await;

    set_cache(&world, "count_by", vec!["shelf"]);
    // The old total with no groups would read as nine rows whose shelf is NULL.
    world.rowrelay(&["count", "items", "--by", "shelf"]).finish().await.expect_code(1);
    world.set_automatic(true);
    let _rowrelay = world.run();
    world.cache_agrees(&["shelf"]).await;
}

#[tokio::test]
async fn count_exits_1_until_the_table_is_loaded_and_then_prints_the_total_or_the_groups() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.sql("ALTER TABLE items MODIFY label TEXT NULL").await;
    world.sql("INSERT INTO items VALUES (1, 'a'), (2, 'a'), (3, 'b\\tc'), (4, NULL)").await;
    let count =
        async |more: &[&str]| world.rowrelay(&[&["count", "items"], more].concat()).finish().await;
    assert!(count(&[]).await.expect_code(1).contains("withheld"));
    let withheld = count(&["--by", "label", "--json"]).await;
    assert_eq!((withheld.code, withheld.json()), (1, json!({ "count": null })));

    load(&world).await;
    assert_eq!(count(&[]).await.expect_code(0), "4\n");
    assert_eq!(count(&["--json"]).await.json(), json!({ "count": 4 }));
    assert_eq!(count(&["--by", "label"]).await.expect_code(0), "2\ta\n1\tb\\tc\n1\t(NULL)\n");
    let groups = json!({ "count": 4, "groups": { "a": 2, "b\tc": 1 }, "null": 1 });
    assert_eq!(count(&["--by", "label", "--json"]).await.json(), groups);
}

#[tokio::test]
async fn count_exits_2_and_names_what_it_cannot_count() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.rowrelay(&["count", "orders"]).finish().await.expect_error("no table `orders`");
    world.rowrelay(&["count", "items", "--by", "id"]).finish().await.expect_error("count_by");

    let redis = world.proxy(Server::Redis).await;
    redis.set(Link::Cut);
    world.rowrelay(&["count", "items"]).via(&redis).finish().await.expect_error("Redis");

    world.edit_config(|config| drop(config["table"][0].as_table_mut().unwrap().remove("cache")));
    world.rowrelay(&["count", "items"]).finish().await.expect_error("[table.cache]");
}
