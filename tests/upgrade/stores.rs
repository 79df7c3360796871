//! Which of the released build's stores stay as they are, and which are due a reindex.

use serde_json::{Value, json};
use sqlx::Row;

use crate::support::cache::CACHE_CONFIG;
use crate::support::wait::until_eq;
use crate::support::world::World;
use crate::witness::Witness;

const ORDERS: &str = "
    CREATE TABLE orders (
        id BIGINT PRIMARY KEY, price DECIMAL(8, 2), first VARCHAR(20) NOT NULL, last VARCHAR(20),
        status ENUM('new', 'paid'), tags SET('a', 'b'), paid TINYINT(1), weight DOUBLE, details JSON,
        day DATE, placed DATETIME, seen TIMESTAMP NULL
    );
    INSERT INTO orders VALUES
        (1, 19.90, 'Al', NULL, 'paid', 'a,b', 1, 0.5, '{\"a\": [1]}', '2026-01-31', '2026-01-31 08:30', '2026-01-31 08:30'),
        (2, NULL, 'Bo', 'Li', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)";

/// `orders` in an index and a cache that the released build has filled.
async fn loaded(fields: &str) -> World {
    let world = World::new().await;
    world.sql(ORDERS).await;
    let table = "name = '{name}'\n[[table]]\nname = 'orders'\n[table.search]\nindex = '{name}'";
    world.write_config(&format!("{table}\n{fields}\n{CACHE_CONFIG}count_by = ['status']"));
    world.load_released(2).await;
    world
}

#[tokio::test]
async fn stores_whose_documents_were_right_stay_and_equal_what_today_would_write() {
    for fields in ["", "fields = { id = 'id', price = 'price', shout = 'first | upper' }"] {
        let world = loaded(fields).await;
        let witness = Witness::of(&world, |_| true).await;
        assert_eq!(witness.rows(), 4);
        let stored = async || (world.documents("{name}").await.unwrap(), world.cached_rows().await);
        let before = stored().await;

        world.set_automatic(true);
        let _rowrelay = world.upgrade().await;
        world.is_well().await;
        world.rowrelay(&["verify", "orders"]).finish().await.expect_code(0);
        witness.still_holds(&world).await;

        // Today's build writes both rows again, and must spell them as the released one did.
        let older = Witness::of(&world, |_| true).await;
        let both =
            "INSERT INTO rowrelay_outbox (table_name, row_key) SELECT 'orders', id FROM orders";
        world.commit(both).await;
        until_eq("every row is written again", 4, async || older.rows_changed(&world).await).await;
        assert_eq!(stored().await, before);
    }
}

#[tokio::test]
async fn an_index_whose_documents_were_wrong_is_due_a_reindex_and_right_after_it() {
    for (expression, sql) in
        [("price * 3", "price * 3"), ("first ~ ' ' ~ last", "CONCAT(first, ' ', last)")]
    {
        let guarded = format!("({expression}) if price else none");
        let world = loaded(&format!("fields = {{ id = 'id', computed = \"{guarded}\" }}")).await;
        let right =
            world.rows(&format!("SELECT CAST({sql} AS CHAR) FROM orders WHERE id = 1")).await;
        let right = json!({ "id": 1, "computed": right[0].get_unchecked::<Option<String>, _>(0) });
        let wrong: Value = world.document(1).await.unwrap();
        assert_ne!(wrong, right);
        let cached = async || world.hashes("{name}:*:versions:*").await;
        let versions = cached().await;

        world.migrate().await;
        let _rowrelay = world.run();
        let due = world.reports("reindex_due", "a reindex is due").await;
        assert!(due["next_step"].to_string().contains("rowrelay reindex orders"), "{due}");
        world.rowrelay(&["reindex", "orders"]).finish().await.expect_code(0);
        assert_eq!(world.document(1).await, Some(right));
        world.is_well().await;
        assert_eq!(cached().await, versions, "the cache was right, and was rebuilt");
    }
}
