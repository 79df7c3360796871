//! Rows that were there before Rowrelay reach the index, while the application goes on writing.

use tokio::task::JoinSet;

use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

/// The table as existing installations have it, without `is_ad`, and more than two chunks of rows.
const OLD_HOTELS: &str = "
    CREATE TABLE tb_hotel (
        id BIGINT NOT NULL PRIMARY KEY, name VARCHAR(255) NOT NULL, address VARCHAR(255) NOT NULL,
        price INT NOT NULL, score INT NOT NULL, brand VARCHAR(32) NOT NULL, city VARCHAR(32) NOT NULL,
        star_name VARCHAR(16), business VARCHAR(255), latitude VARCHAR(32) NOT NULL,
        longitude VARCHAR(32) NOT NULL, pic VARCHAR(255)
    ) CHARACTER SET = utf8mb4 COLLATE = utf8mb4_general_ci ROW_FORMAT = COMPACT;
    SET /*!80000 cte_max_recursion_depth */ /*M! max_recursive_iterations */ = 5000;
    INSERT INTO tb_hotel WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 5000)
    SELECT id, CONCAT('江畔酒店 ', id), '滨江路1号', 300, 45, '江畔', '上海', IF(id % 2, '四钻', NULL), NULL,
        '31.2', '121.5', NULL FROM ids";

/// Items that only a load can bring.
async fn with_existing_items(count: u64) -> World {
    let world = World::new().await.with_items().await;
    world.commit(&Nothing.put_all(1..=count, "existing")).await;
    world.set_automatic(true);
    world
}

#[tokio::test]
async fn an_existing_hotel_table_is_adopted_and_indexed_while_writes_go_on() {
    let world = World::new().await;
    world.sql(OLD_HOTELS).await;
    let world = world.with_hotels().await;
    let adopted = world.hotel_rows().await;
    world.migrate().await;
    assert!(adopted.len() == 5000 && world.hotel_rows().await == adopted);

    // Edits one hotel and deletes the next, at places spread over the table.
    let mut id = 1;
    let mut write = async || {
        id = (id + 1733) % 5000;
        let statements = format!(
            "UPDATE tb_hotel SET price = price + 1 WHERE id = {id}; DELETE FROM tb_hotel WHERE id = {id} + 1;
             INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('tb_hotel', {id}), ('tb_hotel', {id} + 1)"
        );
        world.commit(&statements).await;
    };
    // With the relay under way first, no second pass is owed that could cover for this one.
    let _relay = world.start_relay().await;
    let sinks = world.role("sinks").freeze_at("reconcile.after_chunk", 0).spawn();
    sinks.struck().await;
    for _ in 0..10 {
        write().await;
    }
    sinks.wake();
    until("the load ends", async || {
        write().await;
        sinks.log().contains("loaded the table")
    })
    .await;
    world.hotels_agree().await;
}

#[tokio::test]
async fn a_load_that_is_killed_resumes() {
    let world = with_existing_items(4500).await;
    let _relay = world.start_relay().await;
    let first = world.role("sinks").freeze_at("reconcile.after_chunk", 1).spawn();
    first.struck().await;
    first.kill();

    let second = world.role("sinks").spawn();
    second.logged("resumed=true").await;
    world.items_agree().await;
}

#[tokio::test]
async fn rows_with_uncommitted_changes_during_the_load_arrive_with_their_committed_values() {
    let world = with_existing_items(10).await;
    let _relay = world.start_relay().await;
    // The change to 3 has a lower version than the load, so it could not replace a stale copy.
    let committing =
        world.begin(&(Payload.put(3, "committed") + &Nothing.put(5, "committed"))).await;
    let mut rolling_back = world.begin(&Payload.put(7, "rolled back")).await;
    let sinks = world.role("sinks").spawn();
    sinks.logged("loaded the table").await;
    assert_eq!(world.documents("{name}").await.unwrap().len(), 7);
    assert_eq!(world.status().await["sinks"][0]["waiting_for_locks"], 3);

    committing.commit().await;
    rolling_back.run("ROLLBACK").await;
    world.items_agree().await;
    until_eq("no row waits for a lock", vec![], async || world.parked_keys().await).await;
}

#[tokio::test]
async fn the_load_includes_a_row_that_two_writers_never_leave_unlocked() {
    const TAKE_A_TURN: &str =
        "COMMIT; BEGIN; UPDATE items SET label = label WHERE id = 5; DO SLEEP(0.2)";
    let world = with_existing_items(10).await;
    let mut writers = JoinSet::new();
    for _ in 0..2 {
        let mut writer = world.begin("DO 0").await;
        writers.spawn(async move {
            loop {
                writer.run(TAKE_A_TURN).await;
            }
        });
    }
    until_eq("one writer queues behind the other", 1, async || {
        world.waiting_for_rows_of("items").await
    })
    .await;

    let rowrelay = world.run();
    let loaded = rowrelay.logged("loaded the table").await;
    assert!(loaded.ends_with("copied=10"), "the locked row was put off: {loaded}");
    world.items_agree().await;
    assert!(writers.try_join_next().is_none(), "a writer failed");
    writers.shutdown().await;
}

async fn a_frozen_load_loses_to_newer_writes(failpoint: &str) {
    let world = with_existing_items(3).await;
    let _relay = world.start_relay().await;
    // Cut off from the queue, so that it takes no message with it into the freeze.
    let broker = world.proxy(Server::Rabbitmq).await;
    broker.set(Link::Cut);
    let loader = world.role("sinks").via(&broker).freeze_at(failpoint, 0).spawn();
    loader.struck().await;

    world.set_automatic(false);
    let consumer = world.role("sinks").spawn();
    world.commit_unhindered(&(Payload.delete(2) + &Payload.put(1, "newer"))).await;
    world.item_shows(1, Some("newer")).await;
    consumer.kill();
    assert_eq!(world.document(3).await, None);

    loader.wake();
    loader.logged("loaded the table").await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_load_frozen_after_drawing_its_version_loses_to_newer_writes() {
    a_frozen_load_loses_to_newer_writes("refresh.after_draw").await;
}

#[tokio::test]
async fn a_load_frozen_after_its_dirty_read_loses_to_newer_writes() {
    a_frozen_load_loses_to_newer_writes("refresh.before_read").await;
}

#[tokio::test]
async fn a_load_frozen_after_reading_its_rows_loses_to_newer_writes() {
    a_frozen_load_loses_to_newer_writes("search.before_write").await;
}
