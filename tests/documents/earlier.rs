//! Indices that were made before a column came, or by release 0.1.

use reqwest::Method;
use serde_json::{Value, json};

use super::{hits, indexed};
use crate::support::wait::until_eq;
use crate::support::world::World;

/// Why `status` calls for a reindex, or nothing.
async fn reindex_due(world: &World) -> String {
    let status = world.status().await;
    let findings = status["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["kind"] == "reindex_due").map(Value::to_string).collect()
}

/// Takes the number of the documents' format out of the stamp, which release 0.1 did not write.
async fn backdate(world: &World) {
    let (_, found) = world.search_call(Method::GET, "{name}-row/_mapping", None).await;
    let mut meta = found.as_object().unwrap().values().next().unwrap()["mappings"]["_meta"].clone();
    meta["rowrelay"].as_object_mut().unwrap().remove("documents");
    let body = Some(json!({ "_meta": meta }));
    assert_eq!(world.search_call(Method::PUT, "{name}-row/_mapping", body).await.0, 200);
}

#[tokio::test]
async fn an_index_of_the_first_release_is_due_a_reindex_only_if_it_could_be_wrong() {
    let world = World::new().await;
    let table =
        "CREATE TABLE t (id INT PRIMARY KEY, name TEXT NOT NULL); INSERT INTO t VALUES (1, 'a')";
    let _rowrelay = indexed(&world, table, "search.fields.loud = 'name | upper'").await;
    backdate(&world).await;
    assert_eq!(reindex_due(&world).await, "");

    world.sql("ALTER TABLE t MODIFY name TEXT NULL").await;
    let why = reindex_due(&world).await;
    assert!(why.contains("an earlier release computed `loud`"), "{why}");
    world.rowrelay(&["reindex", "t"]).finish().await.expect_code(0);
    assert_eq!(reindex_due(&world).await, "");
}

#[tokio::test]
async fn a_new_time_column_is_searchable_at_once_and_sorts_after_a_reindex() {
    let world = World::new().await;
    let table = "CREATE TABLE t (id INT PRIMARY KEY, `a.x` INT); INSERT INTO t VALUES (1, 1)";
    let _rowrelay = indexed(&world, table, "").await;
    world.sql("ALTER TABLE t ADD opens TIME DEFAULT '09:00:00', ADD `a.y` INT DEFAULT 7").await;
    let found = async || hits(&world, json!({ "term": { "opens": "09:00:00" } })).await;
    until_eq("the new column is searchable", vec![1], found).await;
    assert_eq!(hits(&world, json!({ "term": { "a.y": 7 } })).await, [1]);
    assert!(reindex_due(&world).await.contains("`opens`"));
}
