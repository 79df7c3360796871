//! The binlog to JSON strings, on one node and on a cluster, beside a client that only writes them.

use std::time::Instant;

use futures::{StreamExt, stream};
use redis::{Cmd, Pipeline};
use serde_json::Value;

use crate::figures::{Costs, ROUNDS, Rounds, peak_megabytes, quiet};
use crate::fixture;
use crate::support::deployment::{Deployment, Kind, Options};
use crate::support::world::World;

const CONFIG: &str = r#"
name = "{name}"
transport = "direct"
[[table]]
name = "tb_hotel"
capture = "binlog"
[table.cache]
prefix = "{name}-row"
format = "json"
"#;

const ROWS_IN_TRANSACTION: u64 = 1000;
/// Commands in a pipeline, and pipelines in flight.
const SHAPES: [(usize, usize); 3] = [(250, 4), (1000, 2), (5000, 2)];

#[derive(Default)]
struct Side {
    inserts: Rounds,
    updates: Rounds,
    memory: Rounds,
    bookkeeping: Rounds,
}

pub async fn run(rows: u64) {
    println!("redis: {rows} hotels, binlog to JSON strings on the direct transport");
    let (node, mut cluster) = (fixture::hotels(rows).await, fixture::hotels(rows).await);
    let options = Options { without_replicas: true, patient: true, ..Options::default() };
    cluster.use_deployment(Deployment::start(Kind::Cluster, options).await);
    for world in [&node, &cluster] {
        world.write_config(CONFIG);
        world.sql("RENAME TABLE tb_hotel TO aside; CREATE TABLE tb_hotel LIKE aside").await;
    }
    let ([mut one, mut three], [mut created, mut replaced]) =
        (<[Side; 2]>::default(), <[Rounds; 2]>::default());
    for _ in 0..ROUNDS {
        round(&node, rows, &mut one).await;
        let [creating, replacing] = plain_client(&node, rows).await;
        created.push(creating);
        replaced.push(replacing);
        round(&cluster, rows, &mut three).await;
    }
    created.report("a plain client, new keys", "rows/s");
    replaced.report("a plain client, existing keys", "rows/s");
    for (name, side) in [("one node", &one), ("three primaries", &three)] {
        side.inserts.report(&format!("{name}, inserts"), "rows/s");
        side.updates.report(&format!("{name}, updates"), "rows/s");
        side.memory.report(&format!("{name}, Rowrelay's memory"), "MB");
        side.bookkeeping.report_beside_limit(&format!("{name}, bookkeeping"), "bytes a row", 60.0);
    }
    one.inserts.percent_of(&created).report("inserts beside the plain client", "%");
    one.updates.percent_of(&replaced).report("updates beside the plain client", "%");
    three.inserts.percent_of(&one.inserts).report("inserts, the cluster beside one node", "%");
    three.updates.percent_of(&one.updates).report("updates, the cluster beside one node", "%");
}

/// Inserts every hotel into an empty table, and then updates each.
async fn round(world: &World, rows: u64, side: &mut Side) {
    world.sql("TRUNCATE tb_hotel; DELETE FROM rowrelay_checkpoint").await;
    fixture::forget_stores(world).await;
    let mut process = world.run();
    fixture::soon(async || world.cached_count().await == Some(0)).await;
    world.nothing_is_owed().await;
    assert!(process.terminate().await.success());
    side.inserts.push(follow(world, rows, "INSERT INTO tb_hotel SELECT * FROM aside", 0).await.0);
    let (rate, megabytes) = follow(world, rows, "UPDATE tb_hotel SET price = price + 1", 1).await;
    side.updates.push(rate);
    side.memory.push(megabytes);
    let mut sizes = redis::pipe();
    for key in world.redis_keys("{name}:*").await {
        sizes.cmd("MEMORY").arg("USAGE").arg(key).arg("SAMPLES").arg(0);
    }
    let sizes: Vec<u64> = sizes.query_async(&mut world.redis_client().await).await.unwrap();
    side.bookkeeping.push(sizes.iter().sum::<u64>() as f64 / rows as f64);
}

/// Runs the statement on every hotel while Rowrelay is stopped, and times it from its start.
async fn follow(world: &World, rows: u64, statement: &str, raise: i64) -> (f64, f64) {
    for first in (1..=rows).step_by(ROWS_IN_TRANSACTION as usize) {
        let last = first + ROWS_IN_TRANSACTION - 1;
        world.sql(&format!("{statement} WHERE id BETWEEN {first} AND {last}")).await;
    }
    let are_there = async |ids: Vec<u64>| {
        let price =
            |json: Option<String>| serde_json::from_str::<Value>(&json?).ok()?["price"].as_i64();
        let wanted =
            ids.iter().map(|&id| Some(i64::from(rowrelay_hotel::sample(id).price) + raise));
        strings(world, &ids).await.into_iter().map(price).eq(wanted)
    };
    quiet().await;
    let (costs, started, mut process) = (Costs::start(), Instant::now(), world.run());
    // Batches overlap, so the last row may be there before the last but one.
    let last = Vec::from_iter((1..=rows).rev().step_by(200).take(100));
    fixture::soon(async || are_there(vec![rows]).await && are_there(last.clone()).await).await;
    let rate = rows as f64 / started.elapsed().as_secs_f64();
    costs.report(&process, rows);
    let megabytes = peak_megabytes(&process).unwrap();
    assert!(process.terminate().await.success());
    assert!(!process.log().contains("loading the table"), "a reconcile did the binlog's work");
    assert_eq!(world.cached_count().await, Some(rows));
    for ids in Vec::from_iter(1..=rows).chunks(10_000) {
        assert!(are_there(ids.to_vec()).await);
    }
    (rate, megabytes)
}

/// Its rates for new keys and for existing ones, at the best shape for each. It writes what Rowrelay has written.
async fn plain_client(world: &World, rows: u64) -> [f64; 2] {
    let mut writes = Vec::new();
    for ids in Vec::from_iter(1..=rows).chunks(10_000) {
        let values = strings(world, ids).await.into_iter().map(Option::unwrap);
        writes.extend(ids.iter().zip(values).map(|(&id, json)| Cmd::set(key(world, id), json)));
    }
    let (redis, mut best) = (world.redis().await, [0.0_f64; 2]);
    for (batch, parallel) in SHAPES {
        let pipeline = |writes: &[Cmd]| {
            let mut pipeline = redis::pipe();
            writes.iter().for_each(|write| _ = pipeline.add_command(write.clone()));
            pipeline
        };
        let pipelines = Vec::from_iter(writes.chunks(batch).map(pipeline));
        let send =
            async |pipeline: &Pipeline| pipeline.exec_async(&mut redis.clone()).await.unwrap();
        world.redis_call::<()>(&["FLUSHALL"]).await;
        for best in &mut best {
            quiet().await;
            let started = Instant::now();
            stream::iter(&pipelines).for_each_concurrent(parallel, send).await;
            *best = best.max(rows as f64 / started.elapsed().as_secs_f64());
        }
    }
    best
}

async fn strings(world: &World, ids: &[u64]) -> Vec<Option<String>> {
    let mut reads = redis::pipe();
    ids.iter().for_each(|&id| _ = reads.get(key(world, id)));
    reads.query_async(&mut world.redis_client().await).await.unwrap()
}

fn key(world: &World, id: u64) -> String {
    format!("{}-row:{id}", world.name)
}
