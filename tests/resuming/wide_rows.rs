//! A table whose first rows say nothing about the size of the rest.

use serde_json::Value;

use super::with_store;
use crate::support::servers::Server;
use crate::support::tables::numbers;

/// Loads and verifies a cache whose last rows are `width` bytes wide. Returns how many connections
/// to MySQL that took.
async fn connections_for(width: u64) -> usize {
    let world = with_store("cache").await;
    world
        .edit_config(|config| config["table"][0]["cache"]["count_by"] = toml::Value::Array(vec![]));
    let label = format!("REPEAT('x', IF(n > 2000, {width}, 1))");
    world.sql(&format!("INSERT INTO items SELECT n, {label} FROM {}", numbers(2600))).await;
    let mysql = world.proxy(Server::Mysql).await;
    world.rowrelay(&["backfill", "items"]).via(&mysql).finish().await.expect_code(0);
    world.cache_agrees(&[]).await;

    let _rowrelay = world.run();
    world.sql("UPDATE items SET label = REPLACE(label, 'x', 'y') WHERE id IN (1, 2600)").await;
    let verify = world.rowrelay(&["verify", "items", "--json"]).via(&mysql).finish().await;
    let report: Value = serde_json::from_str(&verify.expect_code(1)).unwrap();
    let found = ["rows", "missing", "stale", "extra"].map(|count| &report["sinks"][0][count]);
    assert_eq!(found, [2600, 0, 2, 0], "{report}");
    mysql.accepted()
}

#[tokio::test]
async fn wide_rows_after_small_ones_are_loaded_and_verified_on_pooled_connections() {
    let (narrow, wide) = (connections_for(1).await, connections_for(60_000).await);
    assert!(wide <= narrow + 5, "{wide} connections for wide rows, and {narrow} for narrow ones");
}
