//! A backlog in the outbox, drained into the stores.

use std::time::Instant;

use crate::direct::Direct;
use crate::figures::{Costs, ROUNDS, Rounds, peak_megabytes, quiet, single};
use crate::support::world::World;
use crate::{fixture, usual};

/// The usual design would take twenty minutes over a million.
const USUAL_ROWS: u64 = 10_000;

/// A name, what the outbox rows hold, and the sinks.
const KINDS: [(&str, Outbox, &[&str]); 3] = [
    ("with payloads", Outbox::Payloads, &["search"]),
    ("with keys only", Outbox::Keys, &["search"]),
    ("with payloads and the cache", Outbox::Payloads, &["search", "cache"]),
];

#[derive(Clone, Copy)]
enum Outbox {
    Payloads,
    Keys,
}

pub struct Drained {
    pub rate: f64,
    megabytes: f64,
}

pub async fn run(rows: u64) {
    println!("drain: {rows} distinct hotels, outbox to index");
    let world = fixture::hotels(rows).await;
    drain(&world, rows.min(200_000), &["search"]).await;
    let direct = Direct::tuned(&world, rows).await;

    let (mut bulk, mut figures) = (Rounds::default(), KINDS.map(|_| <[Rounds; 2]>::default()));
    for round in 1..=ROUNDS {
        println!(" bulk indexing alone");
        bulk.push(direct.rate(&world).await);
        for ((name, outbox, sinks), [rates, memory]) in KINDS.into_iter().zip(&mut figures) {
            println!(" {name}");
            let drained = drain_of(&world, outbox, rows, sinks).await;
            rates.push(drained.rate);
            memory.push(drained.megabytes);
            if round == ROUNDS {
                world.hotels_agree().await;
            }
        }
    }
    fixture::cache_agrees(&world).await;

    bulk.report("bulk indexing alone", "documents/s");
    for ((name, outbox, sinks), [rates, memory]) in KINDS.into_iter().zip(&figures) {
        println!(" {name}");
        let tenth = drain_of(&world, outbox, rows.div_ceil(10), sinks).await;
        rates.report("Rowrelay", "changes/s");
        rates.percent_of_best(&bulk).report("beside the best of bulk indexing alone", "%");
        memory.report("peak memory", "MB");
        single("peak memory at a tenth of the backlog", tenth.megabytes, "MB");
    }
}

pub async fn beside_the_usual_design(rows: u64) {
    println!("usual: a drain of {rows} hotels, beside a message, a read and a write for each");
    let world = fixture::hotels(rows).await;
    drain(&world, rows, &["search"]).await;
    let [mut ours, mut one, mut eight] = <[Rounds; 3]>::default();
    for _ in 0..ROUNDS {
        one.push(usual::drain(&world, USUAL_ROWS.min(rows), 1).await);
        eight.push(usual::drain(&world, USUAL_ROWS.min(rows), 8).await);
        ours.push(drain(&world, rows, &["search"]).await.rate);
    }
    world.hotels_agree().await;
    ours.report("Rowrelay", "changes/s");
    one.report("the usual design", "changes/s");
    eight.report("the usual design, with 8 consumers", "changes/s");
    ours.times(&one).report("faster than the usual design by", "times");
    ours.times(&eight).report("and than its 8 consumers by", "times");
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
            rates[usize::from(traced)]
                .push(drain_into_empty(&world, Outbox::Payloads, rows).await.rate);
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
            let drained = drain_into_empty(&worlds[side], Outbox::Payloads, rows).await;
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
    drain_of(world, Outbox::Payloads, rows, sinks).await
}

async fn drain_of(world: &World, outbox: Outbox, rows: u64, sinks: &[&str]) -> Drained {
    fixture::keep_sinks(world, sinks);
    fixture::start_empty(world).await;
    drain_into_empty(world, outbox, rows).await
}

/// From starting the process until each store has every change and the outbox has none.
async fn drain_into_empty(world: &World, outbox: Outbox, rows: u64) -> Drained {
    let last = match outbox {
        Outbox::Payloads => fixture::fill_outbox(world, rows).await,
        Outbox::Keys => fill_with_keys(world, rows).await,
    };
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

/// Names each of the first hotels, as the manual's one INSERT does. Returns the id of the last row.
async fn fill_with_keys(world: &World, rows: u64) -> i64 {
    let insert = "INSERT INTO rowrelay_outbox (table_name, row_key) SELECT 'tb_hotel', id";
    world.sql(&format!("{insert} FROM tb_hotel WHERE id <= {rows} ORDER BY id")).await;
    world.number("SELECT CAST(MAX(id) AS SIGNED) FROM rowrelay_outbox").await
}
