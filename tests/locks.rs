//! Rowrelay takes no lock on an application's row, and waits for none.

mod uncommitted;

use sqlx::{Executor, Row};
use tokio::task::JoinSet;

use crate::cache::{BY_LABEL, with_cache};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::meter::LOGGING;
use crate::support::wait::{eventually, until, until_eq};
use crate::support::world::World;

/// Items that only a load can bring into the index and the cache.
async fn with_existing_items(world: World, rows: u64) -> World {
    let world = with_cache(world, BY_LABEL).await;
    world.commit(&Nothing.put_all(1..=rows, "0")).await;
    world.set_automatic(true);
    world
}

async fn both_agree(world: &World) {
    world.items_agree().await;
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn a_sole_writer_of_key_only_rows_never_fails_on_nowait() {
    let world = with_existing_items(World::new().await, 1000).await;
    let _rowrelay = world.run();
    both_agree(&world).await;

    let (mut writer, mut failures) = (world.connect().await, Vec::new());
    for round in 0..10 {
        let label = format!("round {round}");
        world.commit(&KeyOnly.put_all(1..=1000, &label)).await;
        until("the rows have been refreshed", async || {
            for _ in 0..200 {
                let take = "SELECT id FROM items WHERE id = 1 FOR UPDATE NOWAIT";
                failures.extend(writer.execute(take).await.err());
            }
            world.hash("{name}-row:1").await["label"] == label
        })
        .await;
    }
    assert!(failures.is_empty(), "{} transactions failed: {}", failures.len(), failures[0]);
    both_agree(&world).await;
}

#[tokio::test]
async fn skip_locked_skips_no_row_during_a_load() {
    const ROWS: i64 = 4500;
    let world = with_existing_items(World::new().await, ROWS as u64).await;
    let (rowrelay, mut worker) = (world.run(), world.connect().await);
    until("both stores are loaded", async || {
        for _ in 0..20 {
            let take = "SELECT COUNT(label) FROM items FOR UPDATE SKIP LOCKED";
            let taken: i64 = worker.fetch_one(take).await.unwrap().get_unchecked(0);
            assert_eq!(taken, ROWS, "free rows were skipped");
        }
        rowrelay.log().matches("loaded the table").count() >= 2
    })
    .await;
    both_agree(&world).await;
}

#[tokio::test]
async fn no_load_refresh_or_repair_makes_a_locking_read() {
    let world = with_existing_items(World::on_private_mysql(LOGGING).await, 10).await;
    let _rowrelay = world.run();
    both_agree(&world).await;
    let writer = world.begin(&Payload.put(1, "uncommitted")).await;
    world.commit(&(KeyOnly.append("", 1..=1, "") + &KeyOnly.put(2, "refreshed"))).await;
    world.item_shows(2, Some("refreshed")).await;
    writer.commit().await;
    world.commit(&Nothing.put(3, "repaired")).await;
    world.rowrelay(&["verify", "items", "--repair"]).finish().await.expect_code(0);
    both_agree(&world).await;

    let reads = world.reads_of("items").await;
    assert!(!reads.is_empty(), "the log shows no read of the table");
    for clause in ["FOR SHARE", "FOR UPDATE", "LOCK IN SHARE MODE"] {
        assert_eq!(reads.iter().find(|read| read.contains(clause)), None);
    }
}

#[tokio::test]
async fn a_hot_row_is_followed_while_its_writers_never_pause() {
    const WRITERS: usize = 16;
    let world = with_existing_items(World::new().await, 1).await;
    let _rowrelay = world.run();
    both_agree(&world).await;
    let mut writers = JoinSet::new();
    for _ in 0..WRITERS {
        let mut writer = world.begin("DO 0").await;
        let append = KeyOnly.append("", 1..=1, "");
        let turn = format!(
            "BEGIN; UPDATE items SET label = label + 1 WHERE id = 1; {append} DO SLEEP(0.1); COMMIT"
        );
        writers.spawn(async move {
            loop {
                writer.run(&turn).await;
            }
        });
    }
    let queued = async || world.waiting_for_rows_of("items").await >= WRITERS - 2;
    until("the writers queue for the row", queued).await;

    for _ in 0..3 {
        let next = world.number("SELECT CAST(label AS SIGNED) + 1 FROM items").await;
        eventually(&format!("both stores have reached {next}"), async || {
            let (document, hash) = (world.document(1).await, world.hash("{name}-row:1").await);
            let labels = [document.as_ref().unwrap()["label"].as_str().unwrap(), &hash["label"]];
            let reached = labels.map(|label| label.parse::<i64>().unwrap());
            if reached.iter().all(|&label| label >= next) { Ok(()) } else { Err(reached) }
        })
        .await;
    }
    assert!(writers.try_join_next().is_none(), "a writer failed");
    writers.shutdown().await;
    // This write queues behind the turns that MySQL has already been sent.
    world.commit(&KeyOnly.put(1, "0")).await;
    both_agree(&world).await;
}

#[tokio::test]
async fn rows_that_are_locked_but_unchanged_are_loaded_and_refreshed_at_once() {
    let world = with_existing_items(World::new().await, 100).await;
    let _holder = world.begin("SELECT id FROM items FOR UPDATE").await;
    let _rowrelay = world.run();
    both_agree(&world).await;
    world.commit(&KeyOnly.append("", 1..=100, "")).await;
    both_agree(&world).await;
}

#[tokio::test]
async fn uncommitted_rows_cost_a_first_load_few_reads_and_only_withhold_its_counts() {
    const UNCOMMITTED: u64 = 1500;
    let world =
        with_existing_items(World::on_private_mysql(LOGGING).await, UNCOMMITTED + 100).await;
    let writer = world.begin(&Nothing.put_all(51..=50 + UNCOMMITTED, "changed")).await;
    let rowrelay = world.run();
    let loads = async || rowrelay.log().matches("loaded the table").count() >= 2;
    until("both loads have ended", loads).await;
    until_eq("the other rows are cached", 100, async || world.cached_rows().await.len()).await;
    // The rows that were put off are tried again while these changes pass.
    for round in 0..20 {
        world.commit(&Payload.put(1, &format!("live {round}"))).await;
        world.cache_shows("row", 1, &format!("live {round}")).await;
    }
    let reads = world.reads_of("items").await.len() as u64;
    assert!((1..UNCOMMITTED / 5).contains(&reads), "the table was read {reads} times");
    assert_eq!(world.documents("{name}").await.unwrap().len(), 100);
    assert_eq!((world.cached_rows().await.len(), world.cached_count().await), (100, None));

    writer.commit().await;
    both_agree(&world).await;
}
