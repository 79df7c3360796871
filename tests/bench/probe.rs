//! A steady trickle of writes to a narrow table, each timed from its commit until Redis has it.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use redis::AsyncCommands;
use sqlx::{AssertSqlSafe, Executor};
use tokio::sync::Mutex;

use crate::narrow;
use crate::support::world::World;

pub const WRITES_A_SECOND: u64 = 100;

/// In milliseconds.
pub struct Latencies {
    pub p50: f64,
    pub p99: f64,
    pub writes: u64,
}

/// Writes new rows from the id `first` up, until `end` comes.
pub async fn until(world: &World, table: &str, first: u64, end: impl Future) -> Latencies {
    let (mysql, redis) = (Mutex::new(world.connect().await), world.redis().await);
    let started = tokio::time::Instant::now();
    let due = async |id: u64| {
        let after = Duration::from_micros((id - first) * 1_000_000 / WRITES_A_SECOND);
        tokio::time::sleep_until(started + after).await;
        id
    };
    let write = async |id: u64| {
        let record = narrow::record(table, &(id..=id));
        let write = format!("BEGIN; INSERT INTO {table} VALUES ({id}, {id}); {record}; COMMIT");
        mysql.lock().await.execute(AssertSqlSafe(write)).await.unwrap();
        (id, Instant::now())
    };
    let watch = async |(id, committed): (u64, Instant)| {
        let (mut redis, key) = (redis.clone(), narrow::row_key(world, table, id));
        while !redis.exists::<_, bool>(&key).await.unwrap() {
            assert!(committed.elapsed() < Duration::from_secs(300), "row {id} never arrived");
            // To the next tick of the timer at first, and never by more than a twentieth of the result.
            tokio::time::sleep(committed.elapsed() / 20).await;
        }
        committed.elapsed().as_secs_f64() * 1e3
    };
    let commits = stream::iter(first..).then(due).take_until(end).then(write);
    let mut latencies: Vec<f64> = commits.map(watch).buffer_unordered(usize::MAX).collect().await;
    assert!(!latencies.is_empty(), "the work ended before the first write; make it larger");
    latencies.sort_by(f64::total_cmp);
    let [p50, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
    Latencies { p50, p99, writes: latencies.len() as u64 }
}
