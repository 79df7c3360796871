//! The config's mapping decides how a value is written.

use serde_json::json;

use super::{assert_finds, hits, indexed};
use crate::support::world::World;

#[tokio::test]
async fn values_are_fitted_to_the_mapping() {
    let world = World::new().await;
    let table = "CREATE TABLE t (id INT PRIMARY KEY, vip TINYINT(1), made DATETIME, seen TIMESTAMP(3) NULL, day DATE,
            fine DATETIME(6), epoch DATETIME, iso DATETIME, doc JSON);
        SET time_zone = '+00:00', @t = '2026-01-31 08:30:00.123456';
        INSERT INTO t VALUES (1, 2, @t, @t, '2026-01-31', @t, @t, @t, '{\"a\": 1}');
        INSERT INTO t (id, vip) VALUES (2, 0)";
    let mapping = r#"search.mapping.properties.vip = { type = "boolean" }
        search.mapping.properties.made = { type = "date", format = "yyyy-MM-dd HH:mm:ss" }
        search.mapping.properties.seen = { type = "date", format = "basic_date_time" }
        search.mapping.properties.day = { type = "date", format = "yyyy-MM-dd HH:mm:ss||yyyy-MM-dd||epoch_millis" }
        search.mapping.properties.fine = { type = "date_nanos", format = "yyyy/MM/dd[ HH:mm:ss[.SSSSSS]]" }
        search.mapping.properties.epoch = { type = "date", format = "yyyy-MM-dd||epoch_second" }
        search.mapping.properties.iso = { type = "date", format = "dd.MM.yyyy||strict_date_optional_time" }
        search.mapping.properties.doc = { type = "text" }"#;
    let _rowrelay = indexed(&world, table, mapping).await;
    assert_eq!(
        world.documents("{name}-row").await.unwrap()["1"],
        json!({
            "id": 1, "vip": true, "made": "2026-01-31 08:30:00", "seen": "20260131T083000.123Z", "day": "2026-01-31",
            "fine": "2026/01/31 08:30:00.123456", "epoch": 1769848200, "iso": "2026-01-31T08:30:00", "doc": r#"{"a":1}"#,
        })
    );
    assert_finds(&world, json!({ "term": { "vip": false } }), "NOT vip").await;
    assert_finds(
        &world,
        json!({ "term": { "made": "2026-01-31 08:30:00" } }),
        "made = '2026-01-31 08:30'",
    )
    .await;
    world.rowrelay(&["verify", "t"]).finish().await.expect_code(0);
}

#[tokio::test]
async fn a_date_with_a_zone_is_fitted_with_its_offset_or_as_the_clock_showed() {
    let world = World::new().await;
    world.sql("CREATE TABLE t (id INT PRIMARY KEY, made DATETIME); INSERT INTO t VALUES (1, '2026-01-31 08:30')").await;
    let search = r#"search.fields = { clock = "made", zoned = "made", epoch = "made" }
        search.mapping.properties.clock = { type = "date", format = "yyyy-MM-dd HH:mm:ss" }
        search.mapping.properties.zoned = { type = "date", format = "yyyy-MM-dd HH:mm:ssZ" }
        search.mapping.properties.epoch = { type = "date", format = "epoch_millis" }"#;
    let section = crate::tables::section("t", "row", search);
    world.write_config(&format!("name = '{{name}}'\ntime_zone = '+08:00'\n{section}"));
    world.migrate().await;
    let _rowrelay = world.run();
    crate::tables::loaded(&world, 1).await;
    assert_eq!(
        json!(world.documents("{name}-row").await.unwrap()),
        json!({ "1": { "clock": "2026-01-31 08:30:00", "zoned": "2026-01-31 08:30:00+0800", "epoch": 1769819400000_i64 } })
    );
}

#[tokio::test]
async fn json_that_is_mapped_as_an_object_is_searchable() {
    let world = World::new().await;
    let table = r#"CREATE TABLE t (id INT PRIMARY KEY, specs JSON, parts JSON, picked JSON, kept TEXT);
        INSERT INTO t VALUES
            (1, '{"colour": "red", "kg": 1, "note": "2026-01-31"}', '[{"sku": "a", "n": 1}, {"sku": "b", "n": 2}]', '{"size": "L"}', '{"k": "x"}'),
            (2, '{"colour": "blue", "kg": 1.5, "note": "soon"}', '[{"sku": "a", "n": 2}]', '{"size": "S"}', '{"k": "y"}')"#;
    let mapping = r#"search.mapping.properties = { specs = { type = "object" }, parts = { type = "nested" }, "picked.size" = { type = "keyword" }, kept = { type = "object" } }"#;
    let _rowrelay = indexed(&world, table, mapping).await;
    let both = json!({ "bool": { "filter": [{ "match": { "parts.sku": "a" } }, { "term": { "parts.n": 2 } }] } });
    for (query, id) in [
        (json!({ "match": { "specs.colour": "red" } }), 1),
        (json!({ "range": { "specs.kg": { "gt": 1.2 } } }), 2),
        (json!({ "nested": { "path": "parts", "query": both } }), 2),
        (json!({ "term": { "picked.size": "L" } }), 1),
        (json!({ "match": { "kept.k": "y" } }), 2),
    ] {
        assert_eq!(hits(&world, query.clone()).await, [id], "{query}");
    }
    assert!(!world.findings().await.contains(&"reindex_due".to_owned()));
}
