//! The reader or the server dies or freezes. No pass may hide a lost change.

use super::{READING, change_rows, loaded, settled, start_reader};
use crate::support::items::Outbox::Nothing;
use crate::support::wait::{until, until_eq};

#[tokio::test]
async fn every_row_of_a_large_transaction_arrives_after_a_kill_in_the_middle() {
    const ROWS: u64 = 50_000;
    let world = loaded(&[]).await;
    let _others = world.role("relay,sinks").spawn();
    let writes = [Nothing.put_all(1..=ROWS, "large"), Nothing.put(1, "twice"), Nothing.delete(2)];
    world.commit(&writes.concat()).await;

    let reader = world.role("binlog").freeze_at("binlog.after_draw", 8).spawn();
    reader.struck().await;
    until("a part has arrived", async || world.cached_count().await > Some(20)).await;
    reader.kill();
    assert!(world.cached_count().await < Some(ROWS - 1));

    let _reader = start_reader(&world).await;
    world.item_shows(1, Some("twice")).await;
    until_eq("every row is counted", Some(ROWS - 1), async || world.cached_count().await).await;
    settled(&world).await;
}

async fn wakes_after_a_takeover(failpoint: &str) {
    let world = loaded(&[]).await;
    let _others = world.role("relay,sinks").spawn();
    let leader = world.role("binlog").freeze_at(failpoint, 0).spawn();
    leader.logged(READING).await;
    let standby = world.role("binlog").spawn();
    standby.logged("standing by").await;
    change_rows(&world, "stale", 10).await;
    leader.struck().await;

    world.commit(&(Nothing.put(1, "newer") + &Nothing.delete(2) + &Nothing.put(10, "back"))).await;
    standby.logged(READING).await;
    settled(&world).await;
    leader.wake();
    leader.logged("standing by").await;

    // This queues behind whatever the old leader has sent.
    world.commit(&Nothing.put(30, "last")).await;
    settled(&world).await;
}

#[tokio::test]
async fn a_reader_frozen_before_it_draws_versions_overwrites_nothing() {
    wakes_after_a_takeover("binlog.after_read").await;
}

#[tokio::test]
async fn a_reader_frozen_with_versions_in_hand_overwrites_nothing() {
    wakes_after_a_takeover("binlog.after_draw").await;
}

#[tokio::test]
async fn an_xa_transaction_rolled_back_after_a_restart_reaches_no_sink() {
    let mut world = loaded(&[]).await;
    let rowrelay = world.run();
    let writes = Nothing.put(10, "prepared") + &Nothing.put(30, "prepared") + &Nothing.delete(11);
    world.sql(&format!("XA START 'x'; {writes} XA END 'x'; XA PREPARE 'x'")).await;
    rowrelay.logged("does not spell out").await;

    world.restart_private_mysql().await;
    assert_eq!(world.rows("XA RECOVER").await.len(), 1);
    world.commit(&Nothing.put(1, "restarted")).await;
    world.item_shows(1, Some("restarted")).await;
    // The relay has tried the three rows once it has refreshed one that was asked for after them.
    world
        .sql("INSERT INTO rowrelay_outbox (table_name, row_key, op) VALUES ('items', 2, 'refresh')")
        .await;
    let waits = "SELECT COUNT(DISTINCT row_key) FROM rowrelay_outbox";
    until_eq("only the three rows wait", 3, async || world.number(waits).await).await;
    for (id, label) in [(10, Some("loaded")), (11, Some("loaded")), (30, None)] {
        world.item_shows(id, label).await;
    }

    world.sql("XA ROLLBACK 'x'").await;
    change_rows(&world, "rolled back", 12).await;
    settled(&world).await;
}
