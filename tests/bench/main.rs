//! `make bench`. Each figure is a ratio between two sides measured in the same run.
//!
//! `make bench ONLY=drain` runs the benchmarks with that name; `ONLY="drain 50000"` sets their size
//! too, in rows, seconds, tables or MB. `ROWRELAY_BENCH_SHRINK=100` divides every size, for a smoke run.

#![allow(clippy::unwrap_used)]

mod api;
mod backfill;
mod backlog;
mod binlog;
#[path = "../interop/canal.rs"]
mod canal;
mod commands;
mod compressed;
mod crowd;
mod direct;
mod drain;
mod draining;
mod figures;
mod fixture;
mod hot;
mod idle;
mod latency;
mod narrow;
#[path = "../interop/peer.rs"]
mod peer;
mod pgsync;
mod probe;
mod race;
mod reconcile;
mod redis_sink;
mod routes;
mod snapshot;
#[allow(dead_code, reason = "the harness is shared with the tests, which use all of it")]
#[path = "../support/mod.rs"]
mod support;
mod survey;
mod sweep;
mod takeover;
mod usual;
mod verify;
mod view;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::race::Work;

/// A name, a default size, and what to run.
type Benchmark = (&'static str, u64, fn(u64) -> LocalBoxFuture<'static, ()>);

const BENCHMARKS: &[Benchmark] = &[
    ("drain", 300_000, |rows| drain::run(rows).boxed_local()),
    ("usual", 200_000, |rows| drain::beside_the_usual_design(rows).boxed_local()),
    ("hot", 1_000_000, |updates| hot::run(updates).boxed_local()),
    ("backfill", 1_000_000, |rows| backfill::run(rows).boxed_local()),
    ("binlog", 100_000, |rows| binlog::catch_up(rows).boxed_local()),
    ("redis", 1_000_000, |rows| redis_sink::run(rows).boxed_local()),
    ("canal", 500_000, |rows| draining::run(rows).boxed_local()),
    ("race-subscription", 100_000, |rows| race::backlog(Work::Subscription, rows).boxed_local()),
    ("race-index", 300_000, |rows| race::backlog(Work::Index, rows).boxed_local()),
    ("race-load", 300_000, |rows| race::backlog(Work::Load, rows).boxed_local()),
    ("race-latency", 8, |seconds| race::latency(seconds).boxed_local()),
    ("compressed", 400, |megabytes| compressed::run(megabytes).boxed_local()),
    ("latency", 20, |seconds| latency::run(seconds).boxed_local()),
    ("api", 30_000, |rows| api::run(rows).boxed_local()),
    ("batch", 100_000, |rows| api::batch::run(rows).boxed_local()),
    ("routes", 100_000, |rows| routes::run(rows).boxed_local()),
    ("snapshot", 300, |seconds| snapshot::run(seconds).boxed_local()),
    ("idle", 20, |seconds| idle::run(seconds).boxed_local()),
    ("trace", 200_000, |rows| drain::cost_of_tracing(rows).boxed_local()),
    ("count", 1_000_000, |rows| backfill::count(rows).boxed_local()),
    ("verify", 1_000_000, |rows| verify::run(rows).boxed_local()),
    ("sweep", 300_000, |rows| sweep::run(rows).boxed_local()),
    ("transaction", 1_000_000, |rows| binlog::one_transaction(rows).boxed_local()),
    ("takeover", 0, |_| takeover::run().boxed_local()),
    ("transport", 200_000, |rows| drain::transports(rows).boxed_local()),
    ("backlog", 1_000_000, |rows| backlog::run(rows).boxed_local()),
    ("wide", 2000, |rows| reconcile::wide(rows).boxed_local()),
    ("reconcile", 10_000_000, |rows| reconcile::run(rows).boxed_local()),
    ("survey", 50_000, |rows| survey::run(rows).boxed_local()),
    ("commands", 100, |tables| commands::run(tables).boxed_local()),
];

/// What the name `scale` stands for.
const SCALE: [&str; 5] = ["tables", "busy", "appear", "backlog", "reconcile"];

/// What the name `peers` stands for.
const PEERS: [&str; 5] = ["race-subscription", "race-index", "race-load", "race-latency", "canal"];

#[tokio::main]
async fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (sizes, names): (Vec<_>, Vec<_>) =
        arguments.partition(|argument| argument.parse::<u64>().is_ok());
    let groups = [&crowd::NAMES[..], &view::NAMES, &["peers", "scale", "views"]].concat();
    let known = Vec::from_iter(BENCHMARKS.iter().map(|(name, ..)| *name).chain(groups));
    for name in &names {
        assert!(known.contains(&name.as_str()), "`{name}` is not one of {known:?}");
    }
    let is_named = |name: &str| names.iter().any(|named| named == name);
    let wanted = |name: &str| {
        names.is_empty()
            || is_named(name)
            || (is_named("peers") && PEERS.contains(&name))
            || (is_named("scale") && SCALE.contains(&name))
            || (is_named("views") && view::NAMES.contains(&name))
    };
    let size_or = |usual| sizes.first().map_or(shrunk(usual), |size| size.parse().unwrap());
    for &(name, size, run) in BENCHMARKS {
        if wanted(name) {
            run(size_or(size)).await;
        }
    }
    if view::NAMES.into_iter().any(wanted) {
        view::run(size_or(view::PRODUCTS), wanted).await;
    }
    if crowd::NAMES.into_iter().any(wanted) {
        crowd::run(size_or(crowd::TABLES), wanted).await;
    }
}

/// The size itself, except in a smoke run.
fn shrunk(size: u64) -> u64 {
    size.div_ceil(std::env::var("ROWRELAY_BENCH_SHRINK").map_or(1, |by| by.parse().unwrap()))
}
