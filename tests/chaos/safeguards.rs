//! Each of these is certain to fail if one safeguard is taken out. `scripts/check-safeguards` pairs
//! every safeguard with such a test, here or elsewhere, and shows that it does.

use sqlx::Row;

use super::stage::{Part, Stage};
use super::traffic::WRITTEN_ONCE;
use crate::cache::{BY_LABEL, with_cache};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

#[tokio::test]
async fn rows_stay_in_the_outbox_until_the_broker_confirms_them() {
    let mut stage = Stage::without(Part::Relay).await;
    let broker = stage.world.proxy(Server::Rabbitmq).await;
    let relay =
        stage.start_with(|launch| launch.via(&broker).freeze_at("relay.after_read", 20)).await;
    relay.struck().await;

    // It wakes to publish its batch into a link that swallows everything.
    broker.set(Link::HalfOpen);
    relay.wake();
    let id = stage.traffic.next_hotel().await;
    // It takes missed heartbeats to give up, and until then every publish seems to succeed.
    relay.logged("relay failed").await;
    relay.kill();
    assert!(broker.swallowed() > 500, "no change was published into the dead link");
    let kept = stage
        .world
        .number(&format!("SELECT COUNT(*) FROM rowrelay_outbox WHERE row_key = '{id}'"))
        .await;
    assert_eq!(kept, 1, "the row was deleted though the broker never had it");

    stage.recover().await;
}

#[tokio::test]
async fn a_consumer_that_wakes_with_old_changes_cannot_overwrite_newer_ones() {
    let mut stage = Stage::without(Part::Consumer).await;
    let broker = stage.world.proxy(Server::Rabbitmq).await;
    // It freezes holding the first message. Every writer begins with a hotel that it writes once.
    let stale = stage
        .start_with(|launch| {
            launch
                .via(&broker)
                .freeze_at("search.before_write", 0)
                .freeze_at("search.after_write", 0)
        })
        .await;
    stale.struck().await;
    // RabbitMQ takes its messages back, so nothing will be redelivered to mend what it writes.
    broker.set(Link::Cut);

    let reprice = format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN;
         UPDATE tb_hotel SET price = price + 1 WHERE id >= {WRITTEN_ONCE};
         INSERT INTO rowrelay_outbox (table_name, row_key) SELECT 'tb_hotel', id FROM tb_hotel WHERE id >= {WRITTEN_ONCE};
         COMMIT"
    );
    stage.world.sql(&reprice).await;
    let _current = stage.start().await;
    stage.settle().await;

    stale.wake();
    stale.logged("search.after_write").await;
    stale.kill();
    stage.world.hotels_agree().await;
}

#[tokio::test]
async fn a_refresh_waits_for_a_writer_whose_outbox_id_is_issued_and_not_yet_inserted() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    let _rowrelay = (world.start_relay().await, world.role("sinks").spawn());
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    world.commit(&Payload.put(1, "old")).await;
    let mut writer = world.begin(&Nothing.put(1, "new")).await;
    // That moment is too short to aim at, so the id is drawn here and inserted later.
    let draw = "BEGIN; INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('', '');
        SELECT CONCAT('id = ', id, ', created_at = ', QUOTE(created_at)) FROM rowrelay_outbox
        WHERE id = LAST_INSERT_ID(); ROLLBACK";
    let issued: String = world.rows(draw).await[0].get_unchecked(0);
    world.commit(&(KeyOnly.append("", 1..=1, "") + &KeyOnly.put(2, "refreshed"))).await;
    world.cache_shows("row", 2, "refreshed").await;

    let append = format!(
        "INSERT INTO rowrelay_outbox SET {issued}, table_name = 'items', row_key = 1, op = 'update',
            payload = JSON_OBJECT('format', 1, 'row', JSON_OBJECT('id', 1, 'label', 'new'))"
    );
    writer.run(&append).await;
    writer.commit().await;
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn a_reader_that_wakes_without_its_lease_or_its_stream_publishes_nothing() {
    let world = World::on_private_mysql(&[]).await.with_items().await;
    world.edit_config(|config| {
        config["table"][0].as_table_mut().unwrap().insert("capture".into(), "binlog".into());
    });
    let (_sinks, mysql) = (world.role("sinks").spawn(), world.proxy(Server::Mysql).await);
    let stale = world.role("binlog").via(&mysql).freeze_at("binlog.after_read", 0).spawn();
    stale.logged("reading the binlog").await;
    world.commit(&Nothing.put(1, "stale")).await;
    stale.struck().await;
    // With its stream it would read on, and so mend what it had overwritten.
    mysql.set(Link::Cut);
    until_eq("its connections are closed", 0, async || mysql.open()).await;
    mysql.set(Link::Open);

    let _successor = world.role("binlog").spawn();
    world.commit(&Nothing.put(1, "newer")).await;
    world.item_shows(1, Some("newer")).await;
    stale.wake();
    stale.logged("standing by").await;
    // This queues behind whatever the old leader has sent.
    world.commit(&Nothing.put(2, "last")).await;
    world.item_shows(2, Some("last")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_cache_that_is_owed_a_reconcile_shows_no_count() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    let _rowrelay = (world.start_relay().await, world.role("sinks").spawn());
    world.commit(&Payload.put(1, "counted")).await;
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    world.cache_agrees(&["label"]).await;
    world.sql("UPDATE rowrelay_sinks SET requested = requested + 1").await;
    until_eq("the count is withheld", None, async || world.cached_count().await).await;
}
