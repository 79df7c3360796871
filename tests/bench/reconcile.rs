//! What a reconcile and a `verify` need in memory as the table grows, and what a kill costs them.

use std::time::{Duration, Instant};

use sqlx::{Executor, MySqlConnection, Row};

use crate::figures::{beside_limit, peak_megabytes, single};
use crate::narrow;
use crate::support::process::Process;
use crate::support::world::World;

const WIDE_BYTES: u64 = 100_000;
const SMALL_ROWS_TO_A_WIDE_ONE: u64 = 25;

/// A command that was run to its end.
struct Run {
    seconds: f64,
    megabytes: f64,
    /// `None` if it was not killed.
    seconds_lost: Option<f64>,
}

/// Watches a command's memory and the place that it has saved.
struct Watcher {
    mysql: MySqlConnection,
    megabytes: f64,
    /// The record, its number of rows, and when it was first seen. It goes when the work ends.
    saved: Option<(String, u64, Instant)>,
}

pub async fn run(rows: u64) {
    let fewer = rows.div_ceil(10);
    println!(
        "reconcile: {rows} narrow rows into Redis beside {fewer}, each killed once; one round"
    );
    let (small, large) = (at_size(fewer).await, at_size(rows).await);
    for ((name, small), large) in ["reconcile", "verify"].into_iter().zip(small).zip(large) {
        let memory = large.megabytes / small.megabytes;
        println!("  {name}: {memory:.2} times the memory, at ten times the rows; target: the same");
    }
}

async fn at_size(rows: u64) -> [Run; 2] {
    let world = unfollowed_rows(rows).await;
    let runs = [
        to_the_end(&world, "backfill", Some(rows * 3 / 4)).await,
        to_the_end(&world, "verify", Some(rows * 3 / 4)).await,
    ];
    for (name, run) in ["reconcile", "verify"].into_iter().zip(&runs) {
        single(&format!("{name} of {rows} rows"), rows as f64 / run.seconds, "rows/s");
        single("  peak memory", run.megabytes, "MB");
        match run.seconds_lost {
            Some(seconds) => beside_limit("  the kill cost", seconds, "s", 60.0),
            None => println!("    it ended before it had saved a place late enough for the kill"),
        }
    }
    narrow::assert_delivered(&world, "items").await;
    narrow::remove(world).await;
    runs
}

pub async fn wide(wide_rows: u64) {
    let small_rows = wide_rows * SMALL_ROWS_TO_A_WIDE_ONE;
    println!("wide: verify of {small_rows} small rows, then {wide_rows} of 100 kB too; one round");
    let world = unfollowed_rows(small_rows).await;
    to_the_end(&world, "backfill", None).await;
    let small = to_the_end(&world, "verify", None).await.megabytes;

    let unlogged = narrow::UNLOGGED;
    world
        .sql(&format!(
            "{unlogged}; INSERT INTO items
             SELECT id + {small_rows}, RPAD(id + {small_rows}, {WIDE_BYTES}, 'x')
             FROM items WHERE id <= {wide_rows}"
        ))
        .await;
    let loading = to_the_end(&world, "backfill", None).await.megabytes;
    let mixed = to_the_end(&world, "verify", None).await.megabytes;
    single("peak memory, on the small rows", small, "MB");
    single("with the wide rows after them", mixed, "MB");
    single("  beside the small rows", mixed / small, "times");
    single("  beside the wide rows' size", mixed * 1e8 / (wide_rows * WIDE_BYTES) as f64, "%");
    single("peak memory of their backfill", loading, "MB");
    narrow::assert_delivered(&world, "items").await;
    narrow::remove(world).await;
}

/// A cache that was loaded while `items` was empty, and rows that were written behind its back.
async fn unfollowed_rows(rows: u64) -> World {
    let world = narrow::world(&["items"], "").await;
    assert!(narrow::start(&world, 1).await.terminate().await.success());
    let mut connection = world.connect().await;
    connection.execute(narrow::UNLOGGED).await.unwrap();
    narrow::fill(&mut connection, "items", 1..=rows).await;
    narrow::settle().await;
    world
}

/// Once the command has saved a place at `kill_after` rows or more, it is killed and run again.
async fn to_the_end(world: &World, command: &str, kill_after: Option<u64>) -> Run {
    let mut watcher = Watcher { mysql: world.connect().await, megabytes: 0.0, saved: None };
    let (started, spawn) = (Instant::now(), || world.rowrelay(&[command, "items"]).spawn());
    let (mut process, mut seconds_lost) = (spawn(), None);
    let is_late = |_: &str, rows| kill_after.is_some_and(|late| rows >= late);
    if watcher.until(&process, is_late).await {
        // Places are saved about every second, so this has it lose work that it has not saved.
        tokio::time::sleep(Duration::from_millis(500)).await;
        let is_running = watcher.look(&process).await;
        if let Some((place, rows, saved_at)) = watcher.saved.clone().filter(|_| is_running) {
            drop(process);
            process = spawn();
            watcher.until(&process, |now, now_rows| now != place && now_rows >= rows).await;
            seconds_lost = Some(saved_at.elapsed().as_secs_f64());
        }
        watcher.until(&process, |_, _| false).await;
    }
    let seconds = started.elapsed().as_secs_f64();
    assert!(process.exited().await.success(), "{command} failed");
    assert!(command != "verify" || process.log().contains(": clean."), "the cache is not clean");
    Run { seconds, megabytes: watcher.megabytes, seconds_lost }
}

impl Watcher {
    /// Returns false if the process ends before it has saved such a place.
    async fn until(&mut self, process: &Process, wanted: impl Fn(&str, u64) -> bool) -> bool {
        let started = Instant::now();
        while self.look(process).await {
            if self.saved.as_ref().is_some_and(|(place, rows, _)| wanted(place, *rows)) {
                return true;
            }
            assert!(started.elapsed() < Duration::from_secs(900), "the work has stalled");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        false
    }

    /// Returns false once the process has ended, when it has no memory figures.
    async fn look(&mut self, process: &Process) -> bool {
        let Some(peak) = peak_megabytes(process) else { return false };
        self.megabytes = self.megabytes.max(peak);
        let records = self.mysql.fetch_all("SELECT CAST(progress AS CHAR) FROM rowrelay_progress");
        if let Some(record) = records.await.unwrap().first() {
            let place: String = record.get_unchecked(0);
            if self.saved.as_ref().is_none_or(|(last, ..)| *last != place) {
                let rows =
                    serde_json::from_str::<serde_json::Value>(&place).unwrap()["rows"].as_u64();
                self.saved = Some((place, rows.unwrap(), Instant::now()));
            }
        } else {
            self.saved = None;
        }
        true
    }
}
