//! Tables of two columns, each with a cache, which are quick to fill and to load.

use std::ops::RangeInclusive;
use std::time::Duration;

use redis::AsyncCommands;
use sqlx::{AssertSqlSafe, Executor, MySqlConnection};

use crate::figures::quiet;
use crate::fixture::soon;
use crate::support::process::Process;
use crate::support::world::World;

pub const DEFINITION: &str = "(id BIGINT PRIMARY KEY, label MEDIUMTEXT NOT NULL)";
/// For rows that stand for earlier work, which a binlog reader would have passed long ago.
pub const UNLOGGED: &str = "SET SESSION sql_log_bin = 0";
/// Follows every table whose name is `logged_` and a number.
pub const LOGGED_TABLES: &str = r#"
[[table]]
match = '{name}\.logged_\d+'
capture = "binlog"
cache.prefix = "{name}-{table}"
"#;

/// A migrated world with these empty outbox tables. `more` continues its config.
pub async fn world(tables: &[&str], more: &str) -> World {
    let (world, mut config) = (World::new().await, "name = \"{name}\"\n".to_owned());
    for table in tables {
        world.sql(&format!("CREATE TABLE {table} {DEFINITION}")).await;
        config += &format!("[[table]]\nname = \"{table}\"\ncache.prefix = \"{{name}}-{table}\"\n");
    }
    world.write_config(&(config + more));
    world.migrate().await;
    world
}

/// Runs every role, and waits until that many caches are loaded.
pub async fn start(world: &World, caches: usize) -> Process {
    let mut process = world.run();
    let served = "SELECT COUNT(*) FROM rowrelay_sinks
        WHERE feed IS NOT NULL AND served > 0 AND served >= requested";
    soon(async || {
        assert_eq!(process.ended(), None, "Rowrelay has ended");
        tokio::time::sleep(Duration::from_millis(200)).await;
        world.number(served).await == caches as i64
            && world.redis_keys("{name}:*:count").await.len() == caches
    })
    .await;
    process
}

/// Inserts rows whose label is their id.
pub async fn fill(connection: &mut MySqlConnection, table: &str, ids: RangeInclusive<u64>) {
    const AT_ONCE: u64 = 250_000;
    for first in ids.clone().step_by(AT_ONCE as usize) {
        let last = (first + AT_ONCE - 1).min(*ids.end());
        let insert = format!(
            "SET SESSION cte_max_recursion_depth = {AT_ONCE};
             INSERT INTO {table} WITH RECURSIVE ids (id) AS (
                 SELECT CAST({first} AS SIGNED) UNION ALL SELECT id + 1 FROM ids WHERE id < {last}
             ) SELECT id, id FROM ids"
        );
        connection.execute(AssertSqlSafe(insert)).await.unwrap();
    }
}

/// SQL that appends an outbox row with a payload for each of these rows.
pub fn record(table: &str, ids: &RangeInclusive<u64>) -> String {
    format!(
        r#"INSERT INTO rowrelay_outbox (table_name, row_key, op, payload)
           SELECT '{table}', id, 'insert', CONCAT('{{"format":1,"row":{{"id":', id, ',"label":"', label, '"}}}}')
           FROM {table} WHERE id BETWEEN {} AND {}"#,
        ids.start(),
        ids.end()
    )
}

/// Returns as these new rows and their outbox rows are committed, all at once.
pub async fn commit_backlog(world: &World, table: &str, ids: RangeInclusive<u64>) {
    let mut connection = world.connect().await;
    connection.execute(UNLOGGED).await.unwrap();
    connection
        .execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN")
        .await
        .unwrap();
    fill(&mut connection, table, ids.clone()).await;
    connection.execute(AssertSqlSafe(record(table, &ids))).await.unwrap();
    connection.execute("COMMIT").await.unwrap();
}

pub fn row_key(world: &World, table: &str, id: u64) -> String {
    format!("{}-{table}:{id}", world.name)
}

/// Waits until the table's published count is `rows`, and notices that within a few milliseconds.
pub async fn counted(world: &World, table: &str, rows: u64) {
    let (mut redis, key) = (world.redis().await, format!("{0}:{0}-{table}:count", world.name));
    let wait = async {
        while redis.get::<_, Option<u64>>(&key).await.unwrap() != Some(rows) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let in_time = tokio::time::timeout(Duration::from_secs(300), wait).await;
    assert!(in_time.is_ok(), "the count of `{table}` never came to {rows}");
}

/// The table's ids run from 1. Each must have a hash, whose label is checked in one of 10,000.
pub async fn assert_delivered(world: &World, table: &str) {
    let last = format!("SELECT COALESCE(MAX(id), 0) FROM {table}");
    let (rows, mut redis) = (world.number(&last).await.cast_unsigned(), world.redis().await);
    counted(world, table, rows).await;
    for first in (1..=rows).step_by(10_000) {
        let keys =
            Vec::from_iter((first..=rows.min(first + 9999)).map(|id| row_key(world, table, id)));
        assert_eq!(redis.exists::<_, usize>(&keys).await.unwrap(), keys.len(), "rows from {first}");
        let label: String = redis.hget(&keys[0], "label").await.unwrap();
        assert_eq!(label.trim_end_matches('x'), first.to_string());
    }
}

/// Like `quiet`, but it gives up: a thousand idle queues may keep RabbitMQ busy for good.
pub async fn settle() {
    tokio::time::timeout(Duration::from_secs(6), quiet()).await.ok();
}

/// The world would list its keys to remove them, which takes long for millions.
pub async fn remove(world: World) {
    world.redis_call::<()>(&["FLUSHALL"]).await;
}
