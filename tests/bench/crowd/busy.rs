//! The drain rate and the latency of one outbox table.

use std::time::{Duration, Instant};

use crate::figures::{ROUNDS, Rounds};
use crate::support::world::World;
use crate::{fixture, narrow, probe, shrunk};

pub const TABLE: &str = "busy";
const BACKLOG: u64 = 150_000;

#[derive(Default)]
pub struct Figures {
    rate: Rounds,
    p50: Rounds,
    p99: Rounds,
}

/// With one idle binlog table, so that both sides run the same roles.
pub async fn alone() -> Figures {
    let world = narrow::world(&[TABLE], narrow::LOGGED_TABLES).await;
    world.sql(&format!("CREATE TABLE logged_0 {}", narrow::DEFINITION)).await;
    let process = narrow::start(&world, 2).await;
    let figures = measure(&world).await;
    drop(process);
    narrow::remove(world).await;
    figures
}

/// Rowrelay is running, and the table is empty.
pub async fn measure(world: &World) -> Figures {
    let (mut figures, mut rows, backlog) = (Figures::default(), 0, shrunk(BACKLOG));
    narrow::settle().await;
    // These come first, so that they do not pay for purging the backlogs.
    for _ in 0..ROUNDS {
        let end = tokio::time::sleep(Duration::from_secs(shrunk(4)));
        let latencies = probe::until(world, TABLE, rows + 1, end).await;
        rows += latencies.writes;
        figures.p50.push(latencies.p50);
        figures.p99.push(latencies.p99);
    }
    for _ in 0..ROUNDS {
        narrow::settle().await;
        narrow::commit_backlog(world, TABLE, rows + 1..=rows + backlog).await;
        let committed = Instant::now();
        rows += backlog;
        narrow::counted(world, TABLE, rows).await;
        figures.rate.push(backlog as f64 / committed.elapsed().as_secs_f64());
        fixture::soon(async || world.outbox_rows().await == 0).await;
    }
    narrow::assert_delivered(world, TABLE).await;
    figures
}

impl Figures {
    /// The sides cannot take turns, so the better of each two rounds alone counts.
    pub fn report_beside(&self, before: &Figures, after: &Figures) {
        let alone = before.rate.best_of(&after.rate);
        alone.report("drain, alone", "changes/s");
        self.rate.report("drain, among the others", "changes/s");
        self.rate.percent_of(&alone).report("  beside alone", "%; target: 90 or more");
        for (name, among, alone) in [
            ("p50", &self.p50, before.p50.least_of(&after.p50)),
            ("p99", &self.p99, before.p99.least_of(&after.p99)),
        ] {
            alone.report(&format!("{name}, alone"), "ms");
            among.report(&format!("{name}, among the others"), "ms");
            among.percent_of(&alone).report("  beside alone", "%; target: 110 or less");
        }
    }
}
