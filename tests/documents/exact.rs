//! Searches on a derived mapping find and sort as MySQL does.

use serde_json::json;

use super::{assert_finds, ids, indexed, search};
use crate::support::world::World;

/// The table `t`, with these values in its column `v`.
fn table(declared: &str, values: &str) -> String {
    let rows = Vec::from_iter(values.split("; ").map(|value| format!("({value})")));
    format!(
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v {declared}); INSERT INTO t (v) VALUES {}",
        rows.join(", ")
    )
}

async fn assert_sorts(world: &World) {
    assert_eq!(search(world, json!({ "sort": "v" })).await, ids(world, "ORDER BY v").await);
}

#[tokio::test]
async fn a_wide_decimal_id_is_found_alone_and_still_sorts_as_a_number() {
    let world = World::new().await;
    let values = "99999999999999999998; 99999999999999999999; 99999999999999999997; 100; 9; 0; -9; -100; -12";
    let _rowrelay = indexed(&world, &table("DECIMAL(20,0)", values), "").await;
    assert_finds(
        &world,
        json!({ "term": { "v": "99999999999999999998" } }),
        "v = 99999999999999999998",
    )
    .await;
    assert_finds(&world, json!({ "term": { "v": -12 } }), "v = -12").await;
    assert_finds(
        &world,
        json!({ "range": { "v": { "gt": -50, "lte": 100 } } }),
        "v > -50 AND v <= 100",
    )
    .await;
    assert_finds(&world, json!({ "range": { "v.number": { "lt": 9.5 } } }), "v < 9.5").await;
    assert_sorts(&world).await;
}

#[tokio::test]
async fn decimals_too_fine_for_a_double_can_be_told_apart() {
    let world = World::new().await;
    let table = "CREATE TABLE t (id INT PRIMARY KEY, serial DECIMAL(18,0), amount DECIMAL(30,18));
        INSERT INTO t VALUES (1, 999999999999999998, 1.000000000000000001), (2, 999999999999999999, 1.000000000000000002)";
    let _rowrelay = indexed(&world, table, "").await;
    assert_finds(
        &world,
        json!({ "term": { "serial": "999999999999999998" } }),
        "serial = 999999999999999998",
    )
    .await;
    let amount = json!({ "term": { "amount.keyword": "1.000000000000000002" } });
    assert_finds(&world, amount, "amount = 1.000000000000000002").await;
}

#[tokio::test]
async fn a_time_sorts_by_its_length() {
    let world = World::new().await;
    let values = "'100:00:00'; '23:00:00'; '-01:00:00'; '-100:00:00'; '838:59:59'; '00:00:00'; '-23:00:00.5'; \
        '-23:00:00.1'; '09:30:00.5'; '-838:00:00'";
    let _rowrelay = indexed(&world, &table("TIME(1)", values), "").await;
    assert_sorts(&world).await;
    assert_finds(&world, json!({ "term": { "v": "100:00:00.0" } }), "v = '100:00:00'").await;
    let range = json!({ "range": { "v": { "gte": "-02:00:00.0", "lt": "200:00:00.0" } } });
    assert_finds(&world, range, "v >= '-02:00:00' AND v < '200:00:00'").await;
}

#[tokio::test]
async fn a_binary_id_is_found_by_the_value_in_its_document() {
    let world = World::new().await;
    let values = "x'00112233445566778899aabbccddeeff'; x'00112233445566778899aabbccddeefe'";
    let _rowrelay = indexed(&world, &table("BINARY(16)", values), "").await;
    let id = "ABEiM0RVZneImaq7zN3u/w==";
    assert_finds(&world, json!({ "term": { "v": id } }), &format!("v = FROM_BASE64('{id}')")).await;
}

#[tokio::test]
async fn microseconds_are_told_apart_and_dates_of_any_year_are_in_range() {
    let world = World::new().await;
    let values = "'2026-01-31 08:30:00.000002'; '2026-01-31 08:30:00.000001'; '9999-12-31 23:59:59.999999'; '1960-05-01'";
    let _rowrelay = indexed(&world, &table("DATETIME(6)", values), "").await;
    let moment = "2026-01-31T08:30:00.000001";
    assert_finds(&world, json!({ "term": { "v": moment } }), &format!("v = '{moment}'")).await;
    assert_finds(&world, json!({ "range": { "v": { "gt": moment } } }), &format!("v > '{moment}'"))
        .await;
    assert_finds(&world, json!({ "range": { "v": { "lt": "1980-01-01" } } }), "v < '1980-01-01'")
        .await;
    assert_sorts(&world).await;
    assert_eq!(
        world.documents("{name}-row").await.unwrap()["3"]["v"],
        "9999-12-31T23:59:59.999999"
    );
    world.rowrelay(&["verify", "t"]).finish().await.expect_code(0);
}
