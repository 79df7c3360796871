//! A quiet table, while another's backlog drains from the same outbox.

use std::time::{Duration, Instant};

use crate::figures::{beside_limit, peak_megabytes, single};
use crate::{fixture, narrow, probe};

pub async fn run(rows: u64) {
    let rate = probe::WRITES_A_SECOND;
    println!(
        "backlog: {rate} writes/s to one table, beside {rows} outbox rows of another; one round"
    );
    let world = narrow::world(&["quiet", "flooded"], "").await;
    let process = narrow::start(&world, 2).await;
    narrow::settle().await;
    let alone = probe::until(&world, "quiet", 1, tokio::time::sleep(Duration::from_secs(5))).await;

    narrow::commit_backlog(&world, "flooded", 1..=rows).await;
    let (started, drained) = (Instant::now(), narrow::counted(&world, "flooded", rows));
    let beside = probe::until(&world, "quiet", alone.writes + 1, drained).await;

    single("the backlog drained in", started.elapsed().as_secs_f64(), "s");
    single("quiet writes meanwhile", beside.writes as f64, "");
    single("p50 with no backlog", alone.p50, "ms");
    single("p50 beside the backlog", beside.p50, "ms");
    single("p99 with no backlog", alone.p99, "ms");
    beside_limit("p99 beside the backlog", beside.p99, "ms", 1000.0);
    single("  beside that with no backlog", beside.p99 / alone.p99, "times");
    single("peak memory", peak_megabytes(&process).unwrap(), "MB");

    fixture::soon(async || world.outbox_rows().await == 0).await;
    narrow::assert_delivered(&world, "quiet").await;
    narrow::assert_delivered(&world, "flooded").await;
    drop(process);
    narrow::remove(world).await;
}
