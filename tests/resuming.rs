//! Work on a whole table resumes after a kill, and reads it in pages of a bounded size.

mod wide_rows;

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{Executor, Row};

use crate::cache::{BY_LABEL, with_cache};
use crate::support::items::Outbox::Nothing;
use crate::support::process::Process;
use crate::support::wait::eventually;
use crate::support::world::World;

const ROWS: u64 = 2400;
/// A place is saved about every second, so this leaves time for several in each direction.
const RATE: u64 = 400;
/// Work that started over would save a place well short of this one.
const KILLED_AFTER: u64 = 2 * RATE;
const OWE: &str = "UPDATE rowrelay_sinks SET requested = requested + 1, reason = 'a test asked'";

/// `items` with only this store. Nothing has run.
async fn with_store(store: &str) -> World {
    let world = with_cache(World::new().await, BY_LABEL).await;
    let other = if store == "cache" { "search" } else { "cache" };
    world.edit_config(|config| drop(config["table"][0].as_table_mut().unwrap().remove(other)));
    world.start_relay().await.kill();
    world
}

async fn backfill(world: &World) {
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
}

/// In each hundred rows one is stale, one extra and one missing, so a kill has faults on either side.
async fn with_faults(store: &str) -> World {
    let world = with_store(store).await;
    world
        .commit(&(Nothing.put_all(1..=ROWS, "old") + "DELETE FROM items WHERE id % 100 = 3"))
        .await;
    backfill(&world).await;
    world
        .commit(
            "UPDATE items SET label = 'unannounced' WHERE id % 100 = 1;
             UPDATE items SET id = id + 1 WHERE id % 100 = 2",
        )
        .await;
    let rate = RATE as i64;
    world.edit_config(|config| {
        config["reconcile"] = toml::toml! { rate = rate sweep_rate = rate }.into();
    });
    world
}

async fn saved_place(world: &World, mode: &str) -> Option<Value> {
    let select = "SELECT mode, CAST(progress AS CHAR) FROM rowrelay_progress";
    let rows = world.connect().await.fetch_all(select).await.ok()?;
    let row = rows.iter().find(|row| row.get_unchecked::<&str, _>(0) == mode)?;
    Some(serde_json::from_str(row.get_unchecked(1)).unwrap())
}

fn rows_done(place: &Value) -> u64 {
    place["rows"].as_u64().unwrap()
}

fn is_in_scan(place: &Value) -> bool {
    rows_done(place) >= KILLED_AFTER && place["after"].is_null()
}

fn is_in_walk(place: &Value) -> bool {
    !place["after"].is_null()
}

/// Kills the process at such a place, and returns how many rows it had done. It must not have
/// printed `end` by then.
async fn kill_at(
    world: &World,
    process: Process,
    (mode, end): (&str, &str),
    is_there: fn(&Value) -> bool,
) -> u64 {
    eventually("a place is saved", async || {
        assert!(!process.log().contains(end), "it ended without having saved such a place");
        let place = saved_place(world, mode).await;
        if place.as_ref().is_some_and(is_there) { Ok(()) } else { Err(place) }
    })
    .await;
    process.kill();
    rows_done(&saved_place(world, mode).await.unwrap())
}

/// Waits until the process prints `end`, and checks that it never falls behind the saved place.
async fn goes_on_from(world: &World, process: &Process, (mode, end): (&str, &str), rows: u64) {
    eventually("the work ends", async || {
        let place = saved_place(world, mode).await;
        assert!(place.iter().all(|place| rows_done(place) >= rows), "it started over: {place:?}");
        if place.is_none() && process.log().contains(end) { Ok(()) } else { Err(place) }
    })
    .await;
}

async fn run_resumes(store: &str, cause: &str, work: (&str, &str)) {
    let world = with_faults(store).await;
    world.sql(cause).await;
    let rows = kill_at(&world, world.run(), work, is_in_scan).await;

    let second = world.run();
    goes_on_from(&world, &second, work, rows).await;
    second.logged("resumed=true").await;
    match store {
        "cache" => world.cache_agrees(&["label"]).await,
        _ => world.items_agree().await,
    }
}

#[tokio::test]
async fn a_reconcile_killed_in_its_scan_of_an_index_resumes_and_mends_every_fault() {
    run_resumes("search", OWE, ("owed", "loaded the table")).await;
}

#[tokio::test]
async fn a_reconcile_killed_in_its_scan_of_a_cache_resumes_and_mends_every_fault() {
    run_resumes("cache", OWE, ("owed", "loaded the table")).await;
}

#[tokio::test]
async fn a_killed_sweep_resumes_and_mends_every_fault() {
    let overdue = "UPDATE rowrelay_sinks SET checked_at = checked_at - INTERVAL 2 HOUR";
    run_resumes("cache", overdue, ("repair", "swept")).await;
}

#[track_caller]
fn expect_every_fault(report: &Value) {
    let found = ["missing", "stale", "extra"].map(|fault| &report["sinks"][0][fault]);
    assert_eq!(found, [&json!(ROWS / 100); 3], "{report}");
}

/// Wherever in the report it stands.
fn resumed_after(report: &Value) -> Option<u64> {
    report["sinks"][0]["resumed_after"].as_u64().or(report["resumed_after"].as_u64())
}

/// It freezes early in its walk of the table, which would otherwise be over in a moment.
fn slow_verify(world: &World) -> Process {
    let verify = world.rowrelay(&["verify", "items", "--json", "--rate", &RATE.to_string()]);
    verify.freeze_at("reconcile.after_chunk", 2).spawn()
}

/// Returns the report of the `verify` that follows a killed one, and the rows that one had done.
async fn verify_again(store: &str, at: fn(&Value) -> bool, options: &[&str]) -> (Value, u64) {
    let world = with_faults(store).await;
    world.set_automatic(false);
    let _rowrelay = world.run();
    let slow = slow_verify(&world);
    let rows = kill_at(&world, slow, ("verify", "\"sinks\""), at).await;

    let again = world.rowrelay(&[&["verify", "items", "--json"], options].concat()).finish().await;
    let report = serde_json::from_str(&again.expect_code(1)).unwrap();
    expect_every_fault(&report);
    assert_eq!(saved_place(&world, "verify").await, None);
    (report, rows)
}

#[tokio::test]
async fn a_verify_killed_in_its_scan_resumes_and_reports_the_faults_on_both_sides() {
    let (report, rows) = verify_again("search", is_in_scan, &[]).await;
    assert_eq!(resumed_after(&report), Some(rows), "{report}");
}

#[tokio::test]
async fn a_verify_killed_in_its_walk_of_the_table_resumes_and_counts_no_fault_twice() {
    let (report, rows) = verify_again("cache", is_in_walk, &[]).await;
    assert_eq!(resumed_after(&report), Some(rows), "{report}");
}

#[tokio::test]
async fn a_verify_from_the_start_ignores_the_place_of_a_killed_one() {
    let (report, _) = verify_again("cache", is_in_scan, &["--from-start"]).await;
    assert_eq!(resumed_after(&report).unwrap_or(0), 0, "{report}");
}

#[tokio::test]
async fn a_reconcile_over_correct_rows_repairs_none_even_when_it_is_killed() {
    const LAST: u64 = 6500;
    let world = with_store("search").await;
    world.commit(&Nothing.put_all(1..=LAST, "right")).await;
    backfill(&world).await;
    let path = format!("{{name}}/_doc/{LAST}");
    let version =
        async || world.search_ok(Method::GET, &path, Value::Null).await["_version"].take();
    let before = version().await;
    world.set_automatic(true);
    world.sql(OWE).await;
    let first = world.rowrelay(&["run"]).freeze_at("reconcile.after_chunk", 1).spawn();
    first.struck().await;
    first.kill();

    world.run().logged("loaded the table").await;
    let repaired = world.number("SELECT repaired FROM rowrelay_sinks").await;
    assert_eq!((repaired, version().await), (0, before));
}

#[tokio::test]
async fn a_killed_verify_is_not_resumed_once_its_findings_have_been_repaired() {
    let world = with_faults("cache").await;
    world.set_automatic(false);
    let _rowrelay = world.run();
    let slow = slow_verify(&world);
    kill_at(&world, slow, ("verify", "\"sinks\""), is_in_walk).await;
    world.rowrelay(&["verify", "items", "--repair"]).finish().await.expect_code(0);
    world.cache_agrees(&["label"]).await;
    assert!(world.rowrelay(&["verify", "items"]).finish().await.expect_code(0).contains("clean"));
}
