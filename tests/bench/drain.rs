//! A backlog in the outbox, drained into the stores.

use std::time::Instant;

use crate::direct::Direct;
use crate::figures::{Costs, ROUNDS, Rounds, peak_megabytes, quiet};
use crate::support::world::World;
use crate::{fixture, usual};

/// The usual design would take twenty minutes over a million.
const USUAL_ROWS: u64 = 10_000;

pub struct Drained {
    pub rate: f64,
    megabytes: f64,
}

pub async fn run(rows: u64) {
    println!("drain: {rows} distinct hotels, outbox to index");
    let world = fixture::hotels(rows).await;
    drain(&world, rows.min(200_000), &["search"]).await;
    let direct = Direct::tuned(&world, rows).await;

    let [mut alone, mut cached, mut bulk, mut one, mut eight] = <[Rounds; 5]>::default();
    let [mut memory, mut cached_memory, mut small_memory] = <[Rounds; 3]>::default();
    for _ in 0..ROUNDS {
        small_memory.push(drain(&world, rows / 10, &["search"]).await.megabytes);
        one.push(usual::drain(&world, USUAL_ROWS.min(rows), 1).await);
        eight.push(usual::drain(&world, USUAL_ROWS.min(rows), 8).await);

        // The better of two runs counts, so that what a drain leaves behind cannot slow the yardstick.
        let before = direct.rate(&world).await;
        let drained = drain(&world, rows, &["search"]).await;
        alone.push(drained.rate);
        memory.push(drained.megabytes);
        bulk.push(direct.rate(&world).await.max(before));
        let drained = drain(&world, rows, &["search", "cache"]).await;
        cached.push(drained.rate);
        cached_memory.push(drained.megabytes);
    }
    world.hotels_agree().await;
    fixture::cache_agrees(&world).await;

    alone.report("Rowrelay", "changes/s");
    cached.report("Rowrelay, with the cache sink", "changes/s");
    bulk.report("direct bulk indexing", "documents/s");
    one.report("the usual design", "changes/s");
    eight.report("the usual design, with 8 consumers", "changes/s");
    alone.percent_of(&bulk).report("Rowrelay beside direct", "%");
    cached.percent_of(&bulk).report("with the cache sink, beside direct", "%");
    alone.times(&one).report("faster than the usual design by", "times");
    alone.times(&eight).report("and than its 8 consumers by", "times");
    small_memory.report("peak memory at a tenth of the backlog", "MB");
    memory.report("peak memory", "MB");
    cached_memory.report("peak memory, with the cache sink", "MB");
}

pub async fn cost_of_tracing(rows: u64) {
    println!("trace: a drain of {rows} hotels, with and without trace records");
    let world = fixture::hotels(rows).await;
    drain(&world, rows, &["search"]).await;
    let mut rates = <[Rounds; 2]>::default();
    for round in 0..ROUNDS {
        // Each side goes first in turn, as the search server keeps warming up.
        for traced in [round % 2 == 0, round % 2 == 1] {
            world.edit_config(|config| drop(config.insert("trace".into(), traced.into())));
            fixture::start_empty(&world).await;
            rates[usize::from(traced)].push(drain_into_empty(&world, rows).await.rate);
        }
    }
    world.hotels_agree().await;
    rates[1].percent_of(&rates[0]).report("with, beside without", "%");
}

pub async fn transports(rows: u64) {
    println!("transport: a drain of {rows} hotels, on the direct transport beside RabbitMQ");
    // Each has its own database, as a change of transport would have the index reconciled.
    let worlds = [fixture::hotels(rows).await, fixture::hotels(rows).await];
    worlds[1].set_transport("direct");
    drain(&worlds[0], rows, &["search"]).await;
    let (mut rates, mut memory) = <([Rounds; 2], [Rounds; 2])>::default();
    for round in 0..ROUNDS {
        // Each side goes first in turn, as the search server keeps warming up.
        for side in [round % 2, 1 - round % 2] {
            fixture::start_empty(&worlds[side]).await;
            let drained = drain_into_empty(&worlds[side], rows).await;
            rates[side].push(drained.rate);
            memory[side].push(drained.megabytes);
        }
    }
    for (side, name) in ["through RabbitMQ", "on the direct transport"].into_iter().enumerate() {
        rates[side].report(name, "changes/s");
        memory[side].report("  peak memory", "MB");
    }
    rates[1].percent_of(&rates[0]).report("the direct transport beside RabbitMQ", "%");
    for world in &worlds {
        world.hotels_agree().await;
    }
}

pub async fn drain(world: &World, rows: u64, sinks: &[&str]) -> Drained {
    fixture::keep_sinks(world, sinks);
    fixture::start_empty(world).await;
    drain_into_empty(world, rows).await
}

/// From starting the process until each store has every change and the outbox has none.
async fn drain_into_empty(world: &World, rows: u64) -> Drained {
    let last = fixture::fill_outbox(world, rows).await;
    let last_waits = format!("SELECT COUNT(*) FROM rowrelay_outbox WHERE id = {last}");
    quiet().await;

    let (costs, started) = (Costs::start(), Instant::now());
    let mut process = world.role("relay,sinks").spawn();
    fixture::indexed(world, "{name}", rows).await;
    fixture::soon(async || world.cached_count().await.is_none_or(|count| count == rows)).await;
    fixture::soon(async || world.number(&last_waits).await == 0).await;
    let rate = rows as f64 / started.elapsed().as_secs_f64();
    let megabytes = peak_megabytes(&process).unwrap();
    costs.report(&process, rows);

    assert!(process.terminate().await.success());
    assert!(!process.log().contains("loading the table"), "a pass did the outbox's work");
    assert_eq!(world.outbox_rows().await, 0);
    Drained { rate, megabytes }
}
