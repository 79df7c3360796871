//! Changes that never reach a subscriber are reported as a gap.

use lapin::options::QueueDeclareOptions;

use super::*;
use crate::support::dump::load;
use crate::support::faults::Policy;
use crate::support::servers::{Server, servers};

fn update(id: u64) -> String {
    payload("update", order(id, "1.00", "a"), Some(json!({ "note": "b" })))
}

#[tokio::test]
async fn a_message_that_runs_out_of_deliveries_is_a_gap() {
    let world = orders(EVERYTHING).await;
    let _relay = world.start_relay().await;
    let _policy = Policy::on(world.fill("{name}."), r#"{"delivery-limit":1}"#).await;
    world.commit(&update(1)).await;
    for _ in 0..2 {
        let sinks = world.role("sinks").freeze_at("subscription.before_publish", 0).spawn();
        sinks.struck().await;
        sinks.kill();
    }
    let (sinks, standby) = (world.role("sinks").spawn(), world.role("sinks").spawn());
    world.reports("history_gap", "RabbitMQ dropped messages").await;
    assert!(take(&world, "all", 0).await.is_empty());

    let dismiss = ["backfill", "orders", "--subscription", "all", "--dismiss"];
    world.rowrelay(&dismiss).finish().await.expect_code(0);
    world.commit(&update(2)).await;
    assert_eq!(summary(&events(&world, "all", 1).await[0]), "update 2");
    world.is_well().await;
    standby.kill();
    finish(&world, sinks).await;
}

#[tokio::test]
async fn a_subscribers_queue_that_is_deleted_is_declared_again_and_is_a_gap() {
    let world = orders(EVERYTHING).await;
    let mut rowrelay = start(&world).await;
    world.is_well().await;
    let ((_connection, channel), queue) = (world.amqp().await, world.fill("{name}-all"));
    for is_running in [true, false] {
        if !is_running {
            rowrelay.terminate().await;
        }
        channel.queue_delete(queue.as_str().into(), Default::default()).await.unwrap();
        if !is_running {
            // A listener declares it again, so Rowrelay never sees it missing.
            let durable = QueueDeclareOptions { durable: true, ..Default::default() };
            channel
                .queue_declare(queue.as_str().into(), durable, Default::default())
                .await
                .unwrap();
            rowrelay = start(&world).await;
        }
        world.reports("history_gap", "its queue `{name}-all` was deleted").await;
        let bindings = ["rabbitmqctl", "list_bindings", "source_name", "destination_name"];
        let ours = world.fill("{name}-all\t{name}-all");
        until("it is bound again", async || servers(&bindings).await.contains(&ours)).await;
        world.commit(&update(1)).await;
        assert_eq!(summary(&events(&world, "all", 1).await[0]), "update 1");
        let dismiss = ["backfill", "orders", "--subscription", "all", "--dismiss"];
        world.rowrelay(&dismiss).finish().await.expect_code(0);
    }
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn dead_letters_that_are_dropped_to_make_room_are_a_gap() {
    let world = orders(&format!("{EVERYTHING}routing_key = '{{{{ row.note }}}}'")).await;
    let rowrelay = start(&world).await;
    let letters = "INSERT INTO rowrelay_parked (sink, digest, cause, table_name, row_key, version, reason)
        WITH RECURSIVE digits (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digits WHERE n < 999)
        SELECT 'subscription.all.orders', UNHEX(SHA2(a.n * 1000 + b.n, 256)), 'refused', 'orders', a.n * 1000 + b.n, 1, ''
        FROM digits a, digits b WHERE a.n < 100";
    world.sql(letters).await;
    assert!(!history::has_gap(&world).await);

    world.commit(&payload("update", order(1, "1.00", &"too long".repeat(40)), None)).await;
    world.reports("history_gap", "oldest dead letters were dropped").await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_restored_backup_is_a_gap_even_with_no_store_and_versions_go_on_rising() {
    let world = orders(EVERYTHING).await;
    let rowrelay = start(&world).await;
    let backup = world.dump(&["--loose-set-gtid-purged=OFF"]).await;
    world.commit(&(1..=20).map(update).collect::<String>()).await;
    let before = events(&world, "all", 20).await[19]["data"]["version"].as_i64().unwrap();
    // The first mark past them has reached the broker by the time that the next is written.
    for _ in 0..2 {
        world.commit(&update(1)).await;
        let version = events(&world, "all", 1).await[0]["data"]["version"].as_i64().unwrap();
        until("the mark has moved", async || {
            world.number("SELECT MAX(mark) FROM rowrelay_sinks").await > version
        })
        .await;
    }
    rowrelay.kill();

    load(&world.url(Server::Mysql), &backup).await;
    let rowrelay = start(&world).await;
    world.reports("history_gap", "MySQL has gone back in time").await;
    world.commit(&update(1)).await;
    assert!(events(&world, "all", 1).await[0]["data"]["version"].as_i64().unwrap() > before);
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_restored_table_with_no_store_is_a_gap_and_an_altered_one_is_not() {
    let world = orders(EVERYTHING).await;
    let rowrelay = start(&world).await;
    let created = "(SELECT UNIX_TIMESTAMP(CREATE_TIME) FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'orders')";
    // MySQL keeps that time in whole seconds.
    let seen = format!(
        "SELECT COUNT(*) FROM rowrelay_memos WHERE value = {created} AND value < UNIX_TIMESTAMP()"
    );
    let is_seen = || until("the table's age is on record", async || world.number(&seen).await == 1);
    is_seen().await;
    world.sql("ALTER TABLE orders ADD INDEX (price)").await;
    is_seen().await;
    assert!(!history::has_gap(&world).await);

    load(&world.url(Server::Mysql), &world.dump(&["--loose-set-gtid-purged=OFF", "orders"]).await)
        .await;
    world.reports("history_gap", "the table was restored").await;
    finish(&world, rowrelay).await;
}
