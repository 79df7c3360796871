//! `rowrelay backfill`, while the application goes on writing.

use std::cell::Cell;

use fastrand::Rng;
use futures::future::join_all;
use serde_json::json;

use crate::cache::{BY_LABEL, with_cache};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::wait::until;
use crate::support::world::World;

const ROWS: u64 = 9000;
const WRITERS: u64 = 3;
const BLOCK: u64 = 20;

async fn with_existing_items(count: u64) -> World {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.commit(&Nothing.put_all(1..=count, "existing")).await;
    world
}

/// The last key that the sink's reconcile has saved, or 0.
async fn position(world: &World, kind: &str) -> i64 {
    let select = "SELECT CAST(COALESCE(MAX(JSON_VALUE(progress, '$.after') + 0), 0) AS SIGNED) FROM rowrelay_progress";
    world.number(&format!("{select} WHERE sink LIKE '{kind}.%'")).await
}

/// Panics if a transaction fails. Writers share no rows and lock no gaps, so only Rowrelay could
/// make one fail. They leave half of the rows alone, for only the backfill to bring.
async fn write_until(world: &World, writer: u64, done: &Cell<bool>) {
    let mut random = Rng::with_seed(writer);
    let settings = "COMMIT; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";
    let mut session = world.begin(settings).await;
    while !done.get() {
        session.run("BEGIN").await;
        // In no order of keys, which is what would deadlock with a reader that waits for locks.
        for _ in 0..3 {
            let stripe = random.u64(..=ROWS / (2 * WRITERS * BLOCK));
            let first = (stripe * 2 * WRITERS + writer) * BLOCK + 1;
            let outbox = if random.bool() { KeyOnly } else { Payload };
            let put = outbox.put_all(first..=first + BLOCK - 1, &format!("l{}", random.u8(..5)));
            let delete = outbox.delete(first + random.u64(..BLOCK));
            session.run(&format!("{put} {delete} DO SLEEP(0.02)")).await;
        }
        session.run(if random.u8(..10) == 0 { "ROLLBACK" } else { "COMMIT" }).await;
    }
}

#[tokio::test]
async fn a_backfill_killed_twice_under_heavy_writes_resumes_and_fails_no_transaction() {
    let world = with_existing_items(ROWS).await;
    let _rowrelay = [world.start_relay().await, world.role("sinks").spawn()];
    let done = Cell::new(false);
    let backfill = async |kind| {
        let launch = || world.rowrelay(&["backfill", "items", "--sink", kind]);
        for _ in 0..2 {
            let before = position(&world, kind).await;
            let doomed = launch().freeze_at("reconcile.after_chunk", 1).spawn();
            doomed.struck().await;
            doomed.kill();
            assert!(position(&world, kind).await >= before + 2000, "{kind} started over");
        }
        assert!(kind != "cache" || world.cached_count().await.is_none());
        launch().finish().await.expect_code(0);
    };
    let backfills = async {
        tokio::join!(backfill("search"), backfill("cache"));
        done.set(true);
    };
    tokio::join!(backfills, join_all((0..WRITERS).map(|id| write_until(&world, id, &done))));
    world.items_agree().await;
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn a_backfill_fills_every_sink_and_another_brings_what_the_outbox_missed() {
    let world = with_existing_items(30).await;
    let report = world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    let lines = "search.{name}: 30 rows, 0 parked\ncache.{name}-row: 30 rows, 0 parked\n";
    assert_eq!(report, world.fill(lines));

    world.commit(&Nothing.put_all(21..=40, "unannounced")).await;
    let report = world.rowrelay(&["backfill", "items", "--json"]).finish().await.json();
    let cache = json!({ "sink": world.fill("cache.{name}-row"), "rows": 40, "parked": 0 });
    assert_eq!(report["sinks"][1], cache);
    world.items_agree().await;
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn live_changes_overtake_a_backfill_with_a_low_rate() {
    let world = with_existing_items(1000).await;
    let _rowrelay = [world.start_relay().await, world.role("sinks").spawn()];
    let slow = world.rowrelay(&["backfill", "items", "--sink", "cache", "--rate", "1"]).spawn();
    until("the backfill is under way", async || position(&world, "cache").await > 1).await;

    world.commit(&Payload.put(1000, "live")).await;
    until("the change is cached", async || !world.hash("{name}-row:1000").await.is_empty()).await;
    assert!(world.hash("{name}-row:999").await.is_empty());
    slow.kill();

    world.rowrelay(&["backfill", "items", "--sink", "cache"]).finish().await.expect_code(0);
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn a_backfill_names_the_argument_that_it_cannot_follow() {
    let world = World::new().await.with_items().await;
    for (arguments, naming) in [
        (&["backfill", "orders"][..], "no table `orders`"),
        (&["backfill", "items", "--sink", "cache"], "[table.cache]"),
        (&["backfill", "items", "--rate", "0"], "--rate"),
    ] {
        world.rowrelay(arguments).finish().await.expect_error(naming);
    }
}
