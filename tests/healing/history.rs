//! Versions run backwards, so that new changes look like duplicates.

use std::path::{Path, PathBuf};

use reqwest::Method;

use super::{change_rows, healed, start};
use crate::support::dump::load;
use crate::support::items::Outbox::Payload;
use crate::support::private_mysql::PrivateMysql;
use crate::support::process::Process;
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

async fn version_of(world: &World, id: u64) -> i64 {
    let (_, document) = world.search_call(Method::GET, &format!("{{name}}/_doc/{id}"), None).await;
    document["_version"].as_i64().unwrap()
}

/// Gives rows 1 to 10 high versions, and waits until both stores have been told how far they go.
async fn move_on(world: &World) {
    world.commit(&Payload.put_all(1..=30, "moved on")).await;
    world.commit(&(Payload.put_all(1..=10, "moved on again") + &Payload.delete(5))).await;
    healed(world).await;
    marks_pass(world, version_of(world, 10).await).await;
}

async fn marks_pass(world: &World, version: i64) {
    let marked = async || {
        let cache: i64 = world.redis_call(&["HGET", "{name}:{name}-row:meta", "mark"]).await;
        cache.min(world.number("SELECT MIN(mark) FROM rowrelay_sinks").await) > version
    };
    until("the marks have followed", marked).await;
}

/// With Rowrelay stopped, writes a change that the stores would take for a duplicate.
async fn write_a_seeming_duplicate(world: &World) {
    change_rows(world, "reissued").await;
    let issued = world.number("SELECT MAX(id) FROM rowrelay_outbox").await;
    assert!(issued < version_of(world, 1).await);
}

async fn recovers(world: &World, rowrelay: &Process, reason: &str) {
    // The stores come first, so that an unnoticed break fails by the rows that it leaves wrong.
    healed(world).await;
    rowrelay.logged(reason).await;
    healed(world).await;
    world.commit(&Payload.put_all(1..=10, "afterwards")).await;
    healed(world).await;
}

async fn dump(world: &World) -> PathBuf {
    world.dump(&["--loose-set-gtid-purged=OFF"]).await
}

async fn restore(world: &World, backup: &Path) {
    load(&world.url(Server::Mysql), backup).await;
}

#[tokio::test]
async fn an_outbox_truncated_under_a_running_rowrelay_is_noticed() {
    let (world, _relay, sinks) = start(World::new().await).await;
    move_on(&world).await;
    world.sql("TRUNCATE rowrelay_outbox").await;
    change_rows(&world, "reissued").await;
    recovers(&world, &sinks, "the outbox was truncated").await;
}

#[tokio::test]
async fn a_truncation_is_noticed_even_if_the_counter_caught_up_while_rowrelay_was_stopped() {
    let (world, relay, sinks) = start(World::new().await).await;
    move_on(&world).await;
    drop((relay, sinks));
    world.sql("TRUNCATE rowrelay_outbox").await;
    write_a_seeming_duplicate(&world).await;
    world.commit(&Payload.put_all(100..=300, "catching up")).await;
    let passed = "SELECT MAX(id) > (SELECT MAX(mark) FROM rowrelay_sinks) FROM rowrelay_outbox";
    assert_eq!(world.number(passed).await, 1);

    // The relay alone sees the evidence, and deletes it.
    let _relay = world.start_relay().await;
    world.outbox_drains().await;
    recovers(&world, &world.role("sinks").spawn(), "the outbox was truncated").await;
}

#[tokio::test]
async fn the_stores_follow_a_backup_restored_while_rowrelay_was_stopped() {
    let (world, relay, sinks) = start(World::new().await).await;
    let backup = dump(&world).await;
    move_on(&world).await;
    drop((relay, sinks));
    restore(&world, &backup).await;
    write_a_seeming_duplicate(&world).await;
    recovers(&world, &world.run(), "MySQL has gone back in time").await;
}

#[tokio::test]
async fn the_stores_follow_a_backup_restored_under_a_running_rowrelay() {
    let (world, _relay, sinks) = start(World::new().await).await;
    let backup = dump(&world).await;
    move_on(&world).await;
    restore(&world, &backup).await;
    change_rows(&world, "reissued").await;
    recovers(&world, &sinks, "moved the version counter forward").await;
}

#[tokio::test]
async fn the_stores_follow_a_lagging_replica_that_is_promoted() {
    let mut world = World::new().await;
    let (source, replica) = tokio::join!(PrivateMysql::start(&[]), PrivateMysql::start(&[]));
    replica.follow(&source).await;
    world.use_private_mysql(source).await;
    let (mut world, relay, sinks) = start(world).await;
    replica.catch_up_with(world.private_mysql()).await;
    replica.sql("STOP REPLICA").await;
    move_on(&world).await;

    drop((relay, sinks));
    world.promote(replica).await;
    write_a_seeming_duplicate(&world).await;
    let rowrelay = world.run();
    // The replica lacks most of the rows, which is too many to delete unasked.
    world.reports("failing", "lacks 20 of the 29 rows").await;
    world.rowrelay(&["take-over", "--yes"]).finish().await.expect_code(0);
    recovers(&world, &rowrelay, "moved the version counter forward").await;
}

#[tokio::test]
async fn one_table_that_is_restored_by_itself_is_noticed_and_healed() {
    let (world, _relay, _sinks) = start(World::new().await).await;
    let backup = world.dump(&["--loose-set-gtid-purged=OFF", "items"]).await;
    move_on(&world).await;
    restore(&world, &backup).await;
    assert_eq!(world.number("SELECT COUNT(*) FROM items").await, 10);
    healed(&world).await;
    world.reports("written_outside", "rows differed").await;
}

#[tokio::test]
async fn a_table_that_is_only_altered_is_compared_and_raises_nothing() {
    let (world, _relay, sinks) = start(World::new().await).await;
    let requested = async || world.number("SELECT SUM(requested) FROM rowrelay_sinks").await;
    let before = requested().await;
    world.sql("ALTER TABLE items ADD INDEX (label(5))").await;
    sinks.logged("swept").await;
    assert_eq!((requested().await, world.findings().await), (before, Vec::new()));
}

#[tokio::test]
async fn a_restart_that_gives_back_unused_ids_is_no_truncation() {
    // One server steps over ids, and on the other an `INSERT ... SELECT` reserves more than it uses.
    for options in [&["--auto-increment-increment=2"][..], &[]] {
        let mut world = World::new().await;
        world.use_private_mysql(PrivateMysql::start(options).await).await;
        let (mut world, relay, sinks) = start(world).await;
        let announce = "INSERT INTO rowrelay_outbox (table_name, row_key, op, payload)
            SELECT 'items', id, 'update', JSON_OBJECT('format', 1, 'row', JSON_OBJECT('id', id, 'label', label))
            FROM items WHERE id <= 8";
        world.commit(announce).await;
        healed(&world).await;
        marks_pass(&world, version_of(&world, 8).await).await;
        drop((relay, sinks));
        let requested = "SELECT SUM(requested) FROM rowrelay_sinks";
        let before = world.number(requested).await;

        world.restart_private_mysql().await;
        // This looks at the history before any new id is issued.
        world.rowrelay(&["verify", "items"]).finish().await.expect_code(0);
        assert_eq!(world.number(requested).await, before, "{options:?}");
    }
}
