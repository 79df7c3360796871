//! Documents and their mappings, as searches see them.

mod earlier;
mod exact;
mod mapped;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::process::Process;
use crate::support::world::World;
use crate::tables::{loaded, section};

/// Runs `sql`, which fills the table `t`, and loads that into the index `{name}-row`.
pub async fn indexed(world: &World, sql: &str, search: &str) -> Process {
    world.sql(sql).await;
    world.write_config(&format!("name = '{{name}}'\n{}", section("t", "row", search)));
    world.migrate().await;
    let rowrelay = world.run();
    loaded(world, 1).await;
    assert_eq!(world.parked_keys().await, []);
    rowrelay
}

/// The ids that a search finds, in its order.
async fn search(world: &World, mut body: Value) -> Vec<i64> {
    body["size"] = json!(1000);
    world.search_call(Method::POST, "{name}-row/_refresh", None).await;
    let (status, found) = world.search_call(Method::POST, "{name}-row/_search", Some(body)).await;
    assert_eq!(status, 200, "{found}");
    let hits = found["hits"]["hits"].as_array().unwrap();
    hits.iter().map(|hit| hit["_id"].as_str().unwrap().parse().unwrap()).collect()
}

/// The ids that a query finds, from the lowest.
pub async fn hits(world: &World, query: Value) -> Vec<i64> {
    let mut ids = search(world, json!({ "query": query })).await;
    ids.sort();
    ids
}

/// The query must find the rows that MySQL finds for the condition, and there must be some.
async fn assert_finds(world: &World, query: Value, condition: &str) {
    let wanted = ids(world, &format!("WHERE {condition} ORDER BY id")).await;
    assert!(!wanted.is_empty(), "{condition}");
    assert_eq!(hits(world, query).await, wanted, "{condition}");
}

async fn ids(world: &World, clauses: &str) -> Vec<i64> {
    let rows = world.rows(&format!("SELECT id FROM t {clauses}")).await;
    rows.iter().map(|row| sqlx::Row::get_unchecked(row, 0)).collect()
}

#[tokio::test]
async fn a_computed_field_is_mapped_by_its_type() {
    let world = World::new().await;
    let table = "CREATE TABLE t (id INT PRIMARY KEY, qty INT, price DECIMAL(8,2), paid DATETIME, made DATETIME);
        INSERT INTO t VALUES (1, 8, 2.50, NULL, '2026-01-31 08:30'), (2, 99, 19.90, '2026-03-01', '2026-01-01')";
    let fields = "search.fields = { next = 'qty + 1', total = 'price * qty', half = 'qty / 2', \
        many = 'qty > 10', latest = 'paid or made' }";
    let _rowrelay = indexed(&world, table, fields).await;
    for (query, condition) in [
        (json!({ "range": { "next": { "gte": 9, "lt": 20 } } }), "qty + 1 BETWEEN 9 AND 19"),
        (json!({ "range": { "total": { "gt": 100 } } }), "price * qty > 100"),
        (json!({ "range": { "half": { "gt": 5 } } }), "qty / 2 > 5"),
        (
            json!({ "range": { "latest": { "lt": "2026-01-01||+1M" } } }),
            "COALESCE(paid, made) < '2026-02-01'",
        ),
    ] {
        assert_finds(&world, query, condition).await;
    }
    assert_eq!(search(&world, json!({ "sort": { "many": "desc" } })).await, [2, 1]);
}

#[tokio::test]
async fn extra_fields_stand_beside_the_columns_and_fromjson_reads_text() {
    let world = World::new().await;
    let table = r#"CREATE TABLE t (id INT PRIMARY KEY, city TEXT, specs TEXT);
        INSERT INTO t VALUES (1, 'Oslo', '{"colour": "red"}'), (2, NULL, '')"#;
    let extra = r#"search.extra = { label = "id ~ '@' ~ city", specs = "specs | fromjson" }
        search.mapping.properties.specs.type = "object""#;
    let _rowrelay = indexed(&world, table, extra).await;
    assert_eq!(
        json!(world.documents("{name}-row").await.unwrap()),
        json!({
            "1": { "id": 1, "city": "Oslo", "label": "1@Oslo", "specs": { "colour": "red" } },
            "2": { "id": 2, "city": null, "label": null, "specs": null },
        })
    );
    assert_eq!(hits(&world, json!({ "match": { "specs.colour": "red" } })).await, [1]);

    let config = std::fs::read_to_string(world.config_path()).unwrap();
    assert!(!world.findings().await.contains(&"reindex_due".to_owned()));
    world.write_config(&config.replace("'@'", "'/'"));
    assert!(world.findings().await.contains(&"reindex_due".to_owned()));
}
