//! From a commit until its document can be read by id, under a steady load.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use reqwest::Method;
use url::Url;

use crate::figures::{Costs, ROUNDS, Rounds, percentiles, quiet};
use crate::fixture;
use crate::support::process::Process;
use crate::support::world::World;
use crate::usual::{self, Usual};

pub const WRITES_A_SECOND: u64 = 500;
/// Looking for every write would be a heavier load than the writes.
const WATCH_ONE_IN: u64 = 10;
const SATURATED: Duration = Duration::from_millis(250);

/// The p50 and p99 of each round, in milliseconds.
#[derive(Default)]
struct Side([Rounds; 2]);

/// Who carries a committed hotel to the index.
#[derive(Clone, Copy)]
enum Carrier<'a> {
    Rowrelay,
    Writer(&'a Usual),
}

pub async fn run(seconds: u64) {
    println!("latency: commit to readable by id, at {WRITES_A_SECOND} writes/s for {seconds} s");
    let (world, writes) = (fixture::hotels(0).await, seconds * WRITES_A_SECOND);
    fixture::serve_api(&world);
    let [mut together, mut apart, mut yardstick, mut warm_up] = <[Side; 4]>::default();
    warm_up.push(through_rowrelay(&world, &["api,relay,sinks"], writes).await);
    warm_up.push(by_hand(&world, writes).await);
    for _ in 0..ROUNDS {
        together.push(through_rowrelay(&world, &["api,relay,sinks"], writes).await);
        yardstick.push(by_hand(&world, writes).await);
        apart.push(through_rowrelay(&world, &["api", "relay", "sinks"], writes).await);
    }
    for (index, percentile) in ["p50", "p99"].into_iter().enumerate() {
        let yardstick = &yardstick.0[index];
        yardstick.report(&format!("{percentile}, one publish and one index call"), "ms");
        for (name, side) in [("one process", &together), ("separate roles", &apart)] {
            side.0[index].report(&format!("{percentile}, {name}"), "ms");
            side.0[index].times(yardstick).report("  beside the yardstick", "times");
        }
    }
}

async fn through_rowrelay(world: &World, roles: &[&str], writes: u64) -> Vec<Duration> {
    world.sql("TRUNCATE tb_hotel").await;
    fixture::start_empty(world).await;
    let processes: Vec<Process> = roles.iter().map(|roles| world.role(roles).spawn()).collect();
    let (api, last) = (processes[0].api().await, processes.last().unwrap());
    last.logged("consuming").await;
    quiet().await;
    let costs = Costs::start();
    let latencies = load(world, &api, writes, Carrier::Rowrelay).await;
    costs.report_all(&processes, writes);
    world.hotels_agree().await;
    latencies
}

/// The same API takes the same writes, and whoever made each one publishes and indexes it.
async fn by_hand(world: &World, writes: u64) -> Vec<Duration> {
    world.sql("TRUNCATE tb_hotel").await;
    let (usual, process) = (Usual::open(world).await, world.role("api").spawn());
    let api = process.api().await;
    quiet().await;
    let costs = Costs::start();
    let latencies = load(world, &api, writes, Carrier::Writer(&usual)).await;
    costs.report(&process, writes);
    usual.close(world, writes).await;
    world.sql("DELETE FROM rowrelay_outbox").await;
    latencies
}

/// Each write starts at its own time, however long the others take.
async fn load(world: &World, api: &Url, writes: u64, carrier: Carrier<'_>) -> Vec<Duration> {
    let started = tokio::time::Instant::now();
    let scheduled = Duration::from_secs(writes / WRITES_A_SECOND);
    let due = |id| async move {
        tokio::time::sleep_until(started + Duration::from_micros(id * 1_000_000 / WRITES_A_SECOND))
            .await;
        id
    };
    let write = async |id| {
        fixture::post_hotel(world, api, id).await;
        let committed = Instant::now();
        let (carry, index) = match carrier {
            Carrier::Rowrelay => (None, "{name}"),
            Carrier::Writer(usual) => (Some(usual), usual::INDEX),
        };
        let carry = async {
            if let Some(usual) = carry {
                usual.publish(id).await;
                usual.index(id, &fixture::document(id)).await;
            }
        };
        let watch = async {
            (id % WATCH_ONE_IN == 0).then_some(())?;
            readable(world, index, id).await;
            Some(committed.elapsed())
        };
        tokio::join!(carry, watch).1
    };
    let writes = stream::iter(1..=writes).then(due).map(write).buffer_unordered(usize::MAX);
    let latencies = writes.filter_map(async |latency| latency).collect().await;
    report_saturation(started.elapsed(), scheduled);
    latencies
}

pub fn report_saturation(taken: Duration, scheduled: Duration) {
    if let Some(late) = taken.checked_sub(scheduled).filter(|late| *late > SATURATED) {
        println!("  the machine is saturated: this round ended {late:.1?} behind its schedule");
    }
}

async fn readable(world: &World, index: &str, id: u64) {
    let (path, started) = (format!("{index}/_doc/{id}?_source=false"), Instant::now());
    while world.search_call(Method::GET, &path, None).await.0 != 200 {
        assert!(started.elapsed() < Duration::from_secs(60), "hotel {id} never arrived");
        // To the next tick of the timer at first, and never by more than a tenth of the result.
        tokio::time::sleep(started.elapsed() / 10).await;
    }
}

impl Side {
    fn push(&mut self, latencies: Vec<Duration>) {
        for (rounds, milliseconds) in self.0.iter_mut().zip(percentiles(latencies)) {
            rounds.push(milliseconds);
        }
    }
}
