//! The race from a commit until its document can be read by id, under a steady load.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::join_all;
use reqwest::Method;
use serde_json::json;
use sqlx::MySqlConnection;
use tokio::time::MissedTickBehavior;

use super::course::{Course, Work};
use super::results::Meter;
use super::side::Side;
use crate::figures::{ROUNDS, Rounds, percentiles, quiet};
use crate::fixture;
use crate::latency::{WRITES_A_SECOND, report_saturation};
use crate::support::world::World;

/// A JVM compiles only code that has run often, so the laps that warm it have a faster pace.
const WARMING_WRITES_A_SECOND: u64 = 2000;
/// With this many, one slow commit does not hold up the next.
const WRITERS: u64 = 8;
/// One request asks for all that is awaited, so a side that lags causes no more requests.
const LOOK_EVERY: Duration = Duration::from_millis(2);
const MOST_IDS_IN_A_LOOK: usize = 100;

/// When each hotel that has not yet been seen was committed.
type Awaited = RefCell<BTreeMap<u64, Instant>>;

pub async fn run(seconds: u64) {
    println!("race-latency: commit to readable, at {WRITES_A_SECOND} writes/s for {seconds} s");
    let mut course = Course::new(Work::Latency).await;
    let mut sides = Side::all(&course).await;
    println!(" warming up");
    // Each lap of Rowrelay's is a new process, so one of them is enough to warm the servers.
    for side in &mut sides[1..] {
        for _ in 0..side.warming_laps() {
            lap(side, &mut course, WARMING_WRITES_A_SECOND, seconds).await;
        }
        side.results.clear();
    }
    for round in 0..ROUNDS {
        println!(" round {}", round + 1);
        for side in Side::in_turn(&mut sides, round) {
            lap(side, &mut course, WRITES_A_SECOND, seconds).await;
        }
    }
    for results in sides.iter().map(|side| &side.results) {
        println!(" {}", results.name);
        results.p50.report("p50", "ms");
        results.p99.report("p99", "ms");
        if let Some(best) = results.rival(&sides, |peer| &peer.p99, Rounds::least_of) {
            results.p99.times(&best).report("p99 beside the best peer's", "times");
        }
        results.report_costs(&sides);
    }
    course.close().await;
}

async fn lap(side: &mut Side, course: &mut Course, pace: u64, seconds: u64) {
    course.world.sql("TRUNCATE tb_hotel").await;
    Side::prepare(std::slice::from_mut(side), course, 1).await;
    let mut lap = side.start(course).await;
    let mut writers = join_all((0..WRITERS).map(|_| course.world.connect())).await;
    // These writes do not count. Once they have arrived, the side's start-up is over.
    load(&course.world, &lap.index, &mut writers, 1, pace / 5, pace).await;
    quiet().await;

    let (writes, meter, started) = (pace * seconds, Meter::start(&lap), Instant::now());
    let latencies = load(&course.world, &lap.index, &mut writers, pace, writes, pace).await;
    side.results.push_costs(meter, writes);
    if pace == WRITES_A_SECOND {
        report_saturation(started.elapsed(), Duration::from_secs(seconds));
    }
    let [p50, p99] = percentiles(latencies);
    side.results.p50.push(p50);
    side.results.p99.push(p99);

    side.stop(course, &mut lap).await;
    course.expect_the_table().await;
    course.collect(&lap.index).await;
}

/// Commits one hotel at a time, from the id `first` up, and returns how long each took to arrive.
async fn load(
    world: &World,
    index: &str,
    writers: &mut [MySqlConnection],
    first: u64,
    writes: u64,
    pace: u64,
) -> Vec<Duration> {
    let (awaited, started) = (&Awaited::default(), tokio::time::Instant::now());
    let writers = writers.iter_mut().zip(0..).map(|(connection, own)| async move {
        for nth in (own..writes).step_by(WRITERS as usize) {
            tokio::time::sleep_until(started + Duration::from_micros(nth * 1_000_000 / pace)).await;
            let id = first + nth;
            fixture::insert_hotels(connection, id..=id).await;
            awaited.borrow_mut().insert(id, Instant::now());
        }
    });
    tokio::join!(join_all(writers), watch(world, index, awaited, writes)).1
}

async fn watch(world: &World, index: &str, awaited: &Awaited, writes: u64) -> Vec<Duration> {
    let path = format!("{index}/_mget?_source=false&filter_path=docs._id,docs.found");
    let (mut latencies, mut looks) = (Vec::new(), tokio::time::interval(LOOK_EVERY));
    looks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while (latencies.len() as u64) < writes {
        looks.tick().await;
        let Some(oldest) = awaited.borrow().values().next().copied() else { continue };
        assert!(oldest.elapsed() < Duration::from_secs(60), "a hotel never arrived");
        let ids =
            Vec::from_iter(awaited.borrow().keys().take(MOST_IDS_IN_A_LOOK).map(u64::to_string));
        let (_, reply) = world.search_call(Method::POST, &path, Some(json!({ "ids": ids }))).await;
        for document in reply["docs"].as_array().unwrap().iter().filter(|it| it["found"] == true) {
            let id: u64 = document["_id"].as_str().unwrap().parse().unwrap();
            latencies.push(awaited.borrow_mut().remove(&id).unwrap().elapsed());
        }
    }
    latencies
}
