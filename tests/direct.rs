//! `transport = "direct"`. No process here is given `AMQP_URL`, unless its test says so.

mod choosing;
mod commands;
mod journal;
mod shortcuts;

use std::convert::Infallible;

use rustix::process::Signal;
use sqlx::Row;

use crate::cache::{BY_LABEL, with_cache};
use crate::installations::copy_elsewhere;
use crate::support::items::Outbox::{self, KeyOnly, Nothing, Payload};
use crate::support::items::{SEARCH, item};
use crate::support::process::{Launch, Process};
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

#[derive(Clone, Copy, PartialEq)]
enum Capture {
    Outbox,
    Binlog,
}

impl Capture {
    fn outbox(self) -> Outbox {
        if self == Capture::Binlog { Nothing } else { Payload }
    }

    async fn start(self, launch: Launch) -> Process {
        let rowrelay = launch.spawn();
        let binlog = self == Capture::Binlog;
        rowrelay.logged(if binlog { "reading the binlog" } else { "relaying the outbox" }).await;
        rowrelay
    }
}

/// Items in an index and a cache, after a first load. Nothing runs, and nothing is automatic, so no
/// reconcile can hide a lost change.
async fn loaded(capture: Capture, rows: u64) -> World {
    let world = match capture {
        Capture::Outbox => World::new().await,
        Capture::Binlog => World::on_private_mysql(&[]).await,
    };
    let world = with_cache(world, BY_LABEL).await;
    if capture == Capture::Binlog {
        world.edit_config(|config| {
            config["table"][0].as_table_mut().unwrap().insert("capture".into(), "binlog".into());
        });
    }
    world.set_transport("direct");
    world.set_automatic(true);
    world.commit(&Nothing.put_all(1..=rows, "loaded")).await;
    let mut rowrelay = capture.start(world.rowrelay(&["run"])).await;
    settled(&world).await;
    assert!(rowrelay.terminate().await.success());
    world.set_automatic(false);
    world
}

/// The index, the hashes and the counts equal the table, and no sink is owed a reconcile.
async fn settled(world: &World) {
    world.items_agree().await;
    world.cache_agrees(&["label"]).await;
    world.nothing_is_owed().await;
}

/// Updates row 1, deletes row `id`, and inserts another.
async fn change_rows(world: &World, outbox: Outbox, id: u64) {
    let label = format!("round {id}");
    world
        .commit(&(outbox.put(1, &label) + &outbox.delete(id) + &outbox.put(9000 + id, &label)))
        .await;
}

/// Updates, deletes and re-creates rows 11 to 60 until it is dropped.
async fn keep_writing(world: &World) -> Infallible {
    let mut session = world.begin("DO 0").await;
    loop {
        let outbox = fastrand::choice([Payload, KeyOnly]).unwrap();
        let put = outbox.put(fastrand::u64(11..=60), &format!("busy {}", fastrand::u8(..9)));
        let delete = outbox.delete(fastrand::u64(11..=60));
        session.run(&format!("BEGIN; {put} {delete} COMMIT; DO SLEEP(0.01)")).await;
    }
}

async fn under_writes(world: &World, work: impl Future<Output = ()>) {
    tokio::select! {
        never = keep_writing(world) => match never {},
        () = work => {}
    }
    assert!(world.number("SELECT COUNT(*) FROM items WHERE label LIKE 'busy %'").await > 0);
}

async fn a_kill_loses_nothing(capture: Capture, failpoints: &[&str]) {
    let world = loaded(capture, 10).await;
    for (id, failpoint) in (2..).zip(failpoints) {
        change_rows(&world, capture.outbox(), id).await;
        let doomed = world.rowrelay(&["run"]).freeze_at(failpoint, 0).spawn();
        doomed.struck().await;
        doomed.kill();
        let mut rowrelay = capture.start(world.rowrelay(&["run"])).await;
        settled(&world).await;
        assert!(rowrelay.terminate().await.success());
    }
}

#[tokio::test]
async fn outbox_changes_reach_both_stores_though_the_process_is_killed_mid_batch() {
    let failpoints = ["search.before_write", "cache.before_write", "relay.after_confirms"];
    a_kill_loses_nothing(Capture::Outbox, &failpoints).await;
}

#[tokio::test]
async fn binlog_changes_reach_both_stores_though_the_process_is_killed_mid_batch() {
    let failpoints = ["search.before_write", "cache.before_write", "binlog.before_checkpoint"];
    a_kill_loses_nothing(Capture::Binlog, &failpoints).await;
}

async fn a_standby_takes_over(capture: Capture) {
    let world = loaded(capture, 10).await;
    let leader = capture.start(world.rowrelay(&["run"])).await;
    let standby = world.run();
    standby.logged("standing by").await;
    change_rows(&world, capture.outbox(), 2).await;
    settled(&world).await;

    leader.freeze();
    change_rows(&world, capture.outbox(), 3).await;
    leader.kill();
    settled(&world).await;
    change_rows(&world, if capture == Capture::Outbox { KeyOnly } else { Nothing }, 4).await;
    settled(&world).await;
}

#[tokio::test]
async fn a_standby_takes_over_the_outbox() {
    a_standby_takes_over(Capture::Outbox).await;
}

#[tokio::test]
async fn a_standby_takes_over_the_binlog() {
    a_standby_takes_over(Capture::Binlog).await;
}

async fn a_store_that_stays_down_is_left_behind_and_healed(capture: Capture) {
    let world = loaded(capture, 10).await;
    world.set_automatic(true);
    let search = world.proxy(Server::Search).await;
    let _rowrelay = capture.start(world.rowrelay(&["run"]).via(&search)).await;
    search.set(Link::Cut);
    for id in 2..=4 {
        change_rows(&world, capture.outbox(), id).await;
        world.cache_agrees(&["label"]).await;
    }
    assert_eq!(world.document(1).await, Some(item(1, "loaded")));
    let owed = async || {
        let owed = world.rows("SELECT sink FROM rowrelay_sinks WHERE requested > served").await;
        Vec::from_iter(owed.iter().map(|row| row.get_unchecked::<String, _>(0)))
    };
    until_eq("that store alone is owed a reconcile", vec![world.fill(SEARCH)], owed).await;

    search.set(Link::Open);
    settled(&world).await;
    change_rows(&world, capture.outbox(), 5).await;
    settled(&world).await;
}

#[tokio::test]
async fn a_store_that_stays_down_does_not_stop_the_outbox_and_is_healed() {
    a_store_that_stays_down_is_left_behind_and_healed(Capture::Outbox).await;
}

#[tokio::test]
async fn a_store_that_stays_down_does_not_stop_the_binlog_and_is_healed() {
    a_store_that_stays_down_is_left_behind_and_healed(Capture::Binlog).await;
}

#[tokio::test]
async fn a_process_that_is_stopped_under_load_finishes_what_it_has_sent() {
    let world = loaded(Capture::Outbox, 10).await;
    world.commit(&Payload.put_all(1..=9000, "backlog")).await;
    let mut rowrelay = world.rowrelay(&["run"]).freeze_at("search.before_write", 0).spawn();
    rowrelay.struck().await;
    rowrelay.signal(Signal::TERM);
    rowrelay.wake();
    assert!(rowrelay.exited().await.success());
    assert!(!rowrelay.log().contains("not answering"), "{}", rowrelay.log());
}

#[tokio::test]
async fn a_copy_that_follows_one_of_many_tables_is_refused_while_its_original_runs() {
    let world = World::new().await;
    let tables = Vec::from_iter((0..30).map(|number| format!("t{number:02}")));
    world.add_cached_tables(&Vec::from_iter(tables.iter().map(String::as_str))).await;
    world.set_transport("direct");
    let _original = world.run();
    world.cache_counts("t29", 1).await;
    world.nothing_is_owed().await;
    let (_mysql, url) = copy_elsewhere(&world).await;
    // These two are half a rotation apart, so a wait that is too short misses at least one.
    let config = std::fs::read_to_string(world.config_path()).unwrap();
    for index in [0, 15] {
        world.write_config(&config);
        world.edit_config(|config| config["table"] = vec![config["table"][index].clone()].into());
        let copy = world.rowrelay(&["run"]).env("DATABASE_URL", &url);
        copy.exits_naming("this database is a copy").await;
    }
}
