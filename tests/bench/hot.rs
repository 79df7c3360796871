//! Many updates to few keys, of which an index needs only the newest.

use std::time::Instant;

use reqwest::Method;
use serde_json::json;
use sqlx::{AssertSqlSafe, Executor};

use crate::direct::Direct;
use crate::figures::{Costs, ROUNDS, Rounds, peak_megabytes, quiet, single};
use crate::fixture;
use crate::support::world::World;

const KEYS: u64 = 10_000;
const ROWS_IN_TRANSACTION: u64 = 1000;
/// The limit is a rate, for which so many documents are enough.
const BULK_ROWS: u64 = 300_000;

pub async fn run(updates: u64) {
    println!("hot: {updates} updates to {KEYS} hotels, binlog to index on the direct transport");
    let world = fixture::hotels(KEYS).await;
    world.edit_config(|config| config["table"][0]["capture"] = "binlog".into());
    world.set_transport("direct");
    let mut process = world.run();
    fixture::logged(&process, "reading the binlog").await;
    fixture::logged(&process, "loaded the table").await;
    world.nothing_is_owed().await;
    assert!(process.terminate().await.success());
    let direct = Direct::tuned(&world, updates.min(BULK_ROWS)).await;

    let [mut ours, mut bulk, mut memory] = <[Rounds; 3]>::default();
    for _ in 0..ROUNDS {
        bulk.push(direct.rate(&world).await);
        let (rate, megabytes) = follow(&world, updates).await;
        ours.push(rate);
        memory.push(megabytes);
    }
    let (_, at_a_tenth) = follow(&world, updates / 10).await;
    ours.report("Rowrelay", "updates/s");
    bulk.report("bulk indexing alone", "documents/s");
    ours.percent_of_best(&bulk).report("beside the best of bulk indexing alone", "%");
    memory.report("peak memory", "MB");
    single("peak memory at a tenth of the backlog", at_a_tenth, "MB");
}

/// The rate from the start of the process until the index equals MySQL, and the peak memory.
async fn follow(world: &World, updates: u64) -> (f64, f64) {
    let transactions = updates.div_ceil(ROWS_IN_TRANSACTION).max(1);
    let updates = transactions * ROWS_IN_TRANSACTION;
    let last = raise_prices(world, transactions).await;
    let price = world.number(&format!("SELECT price FROM tb_hotel WHERE id = {last}")).await;
    let total = world.number("SELECT CAST(SUM(price) AS SIGNED) FROM tb_hotel").await;
    let before = fixture::writes(world, "{name}").await;
    quiet().await;

    let (costs, started, mut process) = (Costs::start(), Instant::now(), world.run());
    // Prices only rise, so the sums are equal only when every price is. A sum needs a refresh,
    // so it is not asked for until the last transaction has begun to show.
    fixture::soon(async || {
        world.document(last).await.is_some_and(|hotel| hotel["price"] == price)
            && sum_of_prices(world).await == total as f64
    })
    .await;
    let rate = updates as f64 / started.elapsed().as_secs_f64();
    let megabytes = peak_megabytes(&process).unwrap();
    costs.report(&process, updates);

    assert!(process.terminate().await.success());
    assert!(!process.log().contains("loading the table"), "a reconcile did the binlog's work");
    world.hotels_agree().await;
    println!("  {updates} updates took {} writes", fixture::writes(world, "{name}").await - before);
    (rate, megabytes)
}

/// Each transaction draws its hotels at random. Returns a hotel of the last.
async fn raise_prices(world: &World, transactions: u64) -> u64 {
    let (mut connection, mut random) = (world.connect().await, fastrand::Rng::with_seed(1));
    let mut ids = Vec::new();
    for _ in 0..transactions {
        ids = random.choose_multiple(1..=KEYS, ROWS_IN_TRANSACTION as usize);
        let list = Vec::from_iter(ids.iter().map(u64::to_string)).join(", ");
        let update = format!("UPDATE tb_hotel SET price = price + 1 WHERE id IN ({list})");
        connection.execute(AssertSqlSafe(update)).await.unwrap();
    }
    ids.into_iter().max().unwrap()
}

async fn sum_of_prices(world: &World) -> f64 {
    world.search_call(Method::POST, "{name}/_refresh", None).await;
    let sum = json!({ "size": 0, "aggs": { "prices": { "sum": { "field": "price" } } } });
    let reply = world.search_ok(Method::POST, "{name}/_search", sum).await;
    reply["aggregations"]["prices"]["value"].as_f64().unwrap()
}
