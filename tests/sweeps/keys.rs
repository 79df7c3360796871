//! Digests need no order of the keys, so they suit every kind of key and projection.

use reqwest::Method;
use serde_json::json;

use super::{faults, quick};
use crate::support::world::World;

const CONFIG: &str = r#"
name = "{name}"
reconcile.automatic = false

[[table]]
name = "notes"
search.index = "{name}-notes"
search.where = "shown"
search.settings.number_of_shards = 2
search.mapping.properties.body.type = "long"

[[view]]
name = "visible"
key = ["author", "n"]
query = "SELECT author, n, body FROM notes WHERE shown"
search.index = "{name}-visible"

[[table]]
name = "parts"
match = '{name}\.parts_\d+'
capture = "binlog"
search.index = "{name}-parts"
"#;

/// MySQL orders these authors otherwise than their bytes do. One note in ten is hidden.
const TABLES: &str = "SET /*!80000 cte_max_recursion_depth */ /*M! max_recursive_iterations */ = 5000;
    CREATE TABLE notes (author VARCHAR(9) COLLATE utf8mb4_general_ci, n INT, shown BOOL NOT NULL,
        body VARCHAR(9) NOT NULL, PRIMARY KEY (author, n));
    INSERT INTO notes WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 4800)
        SELECT ELT(n % 3 + 1, 'ann', 'Bob', 'Émile'), n, n % 10 > 0, '1' FROM s;
    CREATE TABLE parts_0 (id INT PRIMARY KEY, body VARCHAR(9) NOT NULL);
    CREATE TABLE parts_1 LIKE parts_0;
    INSERT INTO parts_0 SELECT n, body FROM notes WHERE n <= 1000;
    INSERT INTO parts_1 SELECT n, body FROM notes WHERE n BETWEEN 1001 AND 2010";

const UNSEEN: &str = "SET sql_log_bin = 0;
    UPDATE notes SET body = '2' WHERE n = 1;
    UPDATE notes SET shown = NOT shown WHERE n IN (2, 30);
    UPDATE notes SET body = '2' WHERE n = 40;
    UPDATE notes SET author = 'ANN' WHERE n = 3;
    UPDATE parts_0 SET body = '2' WHERE id = 1;
    UPDATE parts_1 SET id = 9000 WHERE id = 1001";

#[tokio::test]
async fn text_and_composite_keys_a_filter_a_view_and_shards_of_both_kinds() {
    let world = World::new().await;
    world.sql(TABLES).await;
    world.write_config(CONFIG);
    world.migrate().await;
    let rowrelay = world.run();
    rowrelay.logged("relaying the outbox").await;
    rowrelay.logged("reading the binlog").await;
    for (name, rows) in [("notes", 4320), ("visible", 4320), ("parts", 2010)] {
        world.rowrelay(&["backfill", name]).finish().await.expect_code(0);
        let (report, _) = quick(&world, name, &[]).await;
        assert_eq!((&report["state"], &report["rows"]), (&json!("clean"), &json!(rows)), "{name}");
    }
    let sheet_of_second_shard = "{name}-{name}-notes-ledger/_doc/sha256:digests:v1:1:0";
    world.search_ok(Method::GET, sheet_of_second_shard, json!(null)).await;
    world.sql(UNSEEN).await;

    let notes = [
        r#"extra ["ann",3]"#,
        r#"extra ["Émile",2]"#,
        r#"missing ["ANN",3]"#,
        r#"missing ["ann",30]"#,
        r#"stale ["Bob",1]"#,
    ]
    .as_slice();
    let parts = ["extra 1001", "missing 9000", "stale 1"].as_slice();
    for (name, wanted) in [("notes", notes), ("visible", notes), ("parts", parts)] {
        assert_eq!(faults(&quick(&world, name, &[]).await.0), wanted, "{name}");
        assert_eq!(quick(&world, name, &["--repair"]).await.0["state"], "repaired", "{name}");
    }
    let full = world.rowrelay(&["verify", "--json"]).finish().await.json();
    assert_eq!(full["summary"]["clean"], 3, "{full}");

    // A row that the index refuses is drift for as long as it is parked.
    world.sql("UPDATE notes SET body = 'no number' WHERE n = 4").await;
    for _ in 0..2 {
        let (report, _) = quick(&world, "notes", &["--repair"]).await;
        assert_eq!(faults(&report), [r#"stale ["Bob",4]"#]);
        assert_eq!(report["unrepaired"], 1);
    }
}
