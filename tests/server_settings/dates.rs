//! Dates that name no day, which some SQL modes let in.

use super::{cached_as, configure};
use crate::support::world::World;
use crate::tables::loaded;

const LENIENT: &str = "SET sql_mode = 'ALLOW_INVALID_DATES';";
/// The zero date alone has the key `null`.
const KEYS: &str = "SELECT IF(CAST(k AS CHAR) = '0000-00-00', 'null', CAST(k AS CHAR)), v FROM t";

async fn odd_dates_stay_apart(capture: &str) {
    let world = World::new().await;
    world
        .sql(&format!(
            "{LENIENT} CREATE TABLE t (k DATE PRIMARY KEY, v TEXT);
             INSERT INTO t VALUES ('0000-00-00', 'a'), ('2026-00-00', 'b'), ('2026-03-00', 'c'),
                 ('2026-04-00', 'd'), ('2026-00-05', 'e'), ('2026-02-30', 'f')"
        ))
        .await;
    configure(&world, "", &["t"], &format!("capture = '{capture}'")).await;
    let _rowrelay = world.run();
    loaded(&world, 1).await;
    cached_as(&world, "t", KEYS).await;

    world
        .commit(&format!(
            "{LENIENT} INSERT INTO rowrelay_outbox (table_name, row_key) SELECT 't', k FROM t;
             DELETE FROM t WHERE v = 'c'; UPDATE t SET v = UPPER(v)"
        ))
        .await;
    cached_as(&world, "t", KEYS).await;
    assert_eq!(world.redis_call::<u64>(&["GET", "{name}:{name}-t:count"]).await, 5);
    assert_eq!(world.hash("{name}-t:2026-04-00").await.get("k"), None);
    world.rowrelay(&["verify", "t"]).finish().await.expect_code(0);
    let document = world.documents("{name}-t").await.unwrap().remove("2026-04-00");
    assert_eq!(document, Some(serde_json::json!({ "k": null, "v": "D" })));
}

#[tokio::test]
async fn keys_that_differ_in_a_zero_month_or_day_are_different_rows() {
    odd_dates_stay_apart("outbox").await;
}

#[tokio::test]
async fn keys_that_differ_in_a_zero_month_or_day_are_different_rows_in_the_binlog() {
    odd_dates_stay_apart("binlog").await;
}
