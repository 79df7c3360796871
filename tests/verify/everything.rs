//! `rowrelay verify` with no name.

use serde_json::{Value, json};

use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::world::World;

const TABLES: usize = 12;

/// Each table has one row and a cache, and the last has an index too. Nothing runs.
async fn loaded() -> World {
    let (world, mut config) =
        (World::new().await, "name = '{name}'\nreconcile.automatic = false\n".to_owned());
    for number in 1..=TABLES {
        let table = format!("t{number}");
        world.sql(&format!("CREATE TABLE {table} (id INT PRIMARY KEY, n INT); INSERT INTO {table} VALUES (1, 1)")).await;
        config += &format!("[[table]]\nname = '{table}'\ncache.prefix = '{{name}}-{table}'\n");
    }
    world.write_config(&(config + "search.index = '{name}'"));
    world.migrate().await;
    world
}

fn summary(report: &Value) -> [u64; 6] {
    ["tables", "sinks", "clean", "repaired", "drift", "failed"]
        .map(|count| report["summary"][count].as_u64().unwrap())
}

#[tokio::test]
async fn every_table_is_compared_and_summed_up_whatever_fails() {
    let world = loaded().await;
    let rowrelay = world.role("relay,sinks").spawn();
    rowrelay.logged("relaying the outbox").await;
    let verify = |options: &[&str]| world.rowrelay(&[&["verify"], options].concat());
    let repaired = verify(&["--repair", "--json"]).finish().await;
    assert_eq!(
        (repaired.code, summary(&repaired.json())),
        (0, [12, 13, 0, 13, 0, 0]),
        "{}",
        repaired.stdout
    );

    let clean = verify(&[]).finish().await;
    assert!(clean.stderr.contains("comparing sink 13 of 13"), "{}", clean.stderr);
    assert!(clean.expect_code(0).ends_with("\n12 tables, 13 sinks: 13 clean\n"));

    world.sql("UPDATE t5 SET n = 2").await;
    let text = verify(&[]).finish().await.expect_code(1);
    assert!(text.ends_with(&world.fill("12 clean\n  1 with drift: cache.{name}-t5\n")), "{text}");

    world.sql("DROP TABLE t2").await;
    let failed = verify(&["--json"]).finish().await;
    let report = failed.json();
    assert_eq!(
        (summary(&report), &report["failed"][0]["table"]),
        ([12, 13, 11, 0, 1, 1], &json!("t2"))
    );
    failed.expect_error("1 of 13 sinks could not be compared");
    rowrelay.kill();

    // A server that is gone is one cause, and the other server's sinks are still compared.
    let redis = world.proxy(Server::Redis).await;
    redis.set(Link::HalfOpen);
    let text = verify(&[]).via(&redis).finish().await.expect_code(2);
    assert!(text.contains(&world.fill("search.{name}: clean")), "{text}");
    assert_eq!(text.matches("Redis").count(), 1, "{text}");
    assert!(redis.accepted() < TABLES / 2, "each sink waited for it in turn");
}
