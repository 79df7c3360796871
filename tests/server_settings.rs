//! MySQL under other people's settings.

mod dates;
mod library;
mod zones;

use sqlx::Row;

use crate::cache::with_cache;
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::private_mysql::PrivateMysql;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;
use crate::tables::{loaded, section};

/// Each of these changes a result, or fails a statement, in a session that leaves it so.
const ODD_SESSION: &str = "SET NAMES latin1;
    SET completion_type = 'RELEASE', autocommit = 0, sql_auto_is_null = 1, sql_safe_updates = 1,
        sql_select_limit = 1, max_join_size = 1, max_sort_length = 64, sort_buffer_size = 32768,
        sql_mode = 'ANSI,TRADITIONAL,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES', timestamp = 1
        /*!80000 , max_execution_time = 1, range_optimizer_max_mem_size = 1 */
        /*!80030 , show_gipk_in_create_table_and_information_schema = OFF */
        /*M! , max_statement_time = 0.001 */;
    SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY";

async fn private_world(mysql: PrivateMysql) -> World {
    let mut world = World::new().await;
    world.use_private_mysql(mysql).await;
    world
}

/// Each table's index and key prefix are `{name}-TABLE`. `top` has keys for the whole config.
async fn configure(world: &World, top: &str, tables: &[&str], more: &str) {
    let sections: String = tables.iter().map(|table| section(table, table, more)).collect();
    world.write_config(&format!("name = '{{name}}'\n{top}\n{sections}"));
    world.migrate().await;
}

/// Waits until the hashes of `table` hold, in their field `v`, the second column of each row of
/// `select`, under the key that is its first.
async fn cached_as(world: &World, table: &str, select: &str) {
    let rows = world.rows(select).await;
    let mut wanted: Vec<(String, String)> =
        rows.iter().map(|row| (row.get_unchecked(0), row.get_unchecked(1))).collect();
    wanted.sort();
    until_eq(&format!("{table} is cached"), wanted, async || {
        let hashes = world.hashes(&format!("{{name}}-{table}:*")).await.into_iter();
        hashes.map(|(key, mut hash)| (key, hash.remove("v").unwrap_or_default())).collect()
    })
    .await;
}

#[tokio::test]
async fn a_limit_on_selected_rows_cuts_no_load_short() {
    let world = with_cache(private_world(PrivateMysql::start(&[]).await).await, "").await;
    world.commit(&Nothing.put_all(1..=12_000, "old")).await;
    world.sql("SET GLOBAL sql_select_limit = 1000").await;
    world.rowrelay(&["backfill", "items", "--sink", "cache"]).finish().await.expect_code(0);
    assert_eq!(world.cached_count().await, Some(12_000));
    assert_eq!(world.redis_keys("{name}-row:*").await.len(), 12_000);
}

#[tokio::test]
async fn safe_updates_hide_no_drift_and_stop_no_relay() {
    let world = with_cache(private_world(PrivateMysql::start(&[]).await).await, "").await;
    world.sql("SET GLOBAL sql_safe_updates = 1").await;
    world.set_automatic(true);
    let rowrelay = world.run();
    world.commit(&Payload.put_all(1..=3, "old")).await;
    world.cache_agrees(&[]).await;
    loaded(&world, 1).await;

    world.commit(&Nothing.put(2, "unannounced")).await;
    let verified = world.rowrelay(&["verify", "items", "--sink", "cache"]).finish().await;
    assert!(verified.expect_code(1).contains("0 missing, 1 stale, 0 extra"));
    assert!(!world.findings().await.contains(&"mysql_down".to_owned()));

    rowrelay.kill();
    world.sql("TRUNCATE rowrelay_outbox").await;
    world.commit(&Payload.put_all(1..=50, "after the truncation")).await;
    let _rowrelay = world.run();
    world.cache_agrees(&[]).await;
}

#[tokio::test]
async fn init_connect_changes_no_result_and_no_grant_is_needed_to_undo_it() {
    let world = private_world(PrivateMysql::start(&[]).await).await;
    // MySQL sorts `paths` itself, as its index has only a part of each key.
    world
        .sql(
            "CREATE TABLE paths (k VARCHAR(300), v CHAR(9), PRIMARY KEY (k(200)));
             INSERT INTO paths WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 60)
                 SELECT CONCAT(REPEAT('路', 100), LEFT(SHA2(a.n * 100 + b.n, 256), 32)), '如家' FROM n a, n b;
             SET autocommit = 1 /*!80030 , sql_generate_invisible_primary_key = ON */;
             CREATE TABLE unkeyed (v TEXT /*M! , my_row_id SERIAL PRIMARY KEY */);
             INSERT INTO unkeyed (v) VALUES ('a'), ('b');
             CREATE USER plain; GRANT SELECT, INSERT, UPDATE, DELETE ON {name}.* TO plain",
        )
        .await;
    configure(&world, "", &["paths", "unkeyed"], "").await;
    // It does not apply to root, as whom the test signs in.
    world.sql(&format!("SET GLOBAL init_connect = \"{ODD_SESSION}\"")).await;
    let mut url = world.url(Server::Mysql);
    url.set_username("plain").unwrap();
    let plain = |arguments: &[&str]| world.rowrelay(arguments).env("DATABASE_URL", &url);

    plain(&["doctor"]).finish().await.expect_code(0);
    let rowrelay = plain(&["run"]).spawn();
    loaded(&world, 2).await;
    world
        .commit(
            "UPDATE unkeyed SET v = '新';
             INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('unkeyed', 1), ('unkeyed', 2)",
        )
        .await;
    cached_as(&world, "unkeyed", "SELECT my_row_id, v FROM unkeyed").await;
    cached_as(&world, "paths", "SELECT k, v FROM paths").await;
    assert!(plain(&["verify", "paths"]).finish().await.expect_code(0).contains("3600 rows"));
    assert!(!rowrelay.log().contains("error returned from database"), "{}", rowrelay.log());
}

#[tokio::test]
async fn the_key_of_a_hand_written_payload_is_that_of_its_row() {
    let world = with_cache(World::new().await, "").await;
    world.sql("CREATE TABLE words (k VARCHAR(9) PRIMARY KEY, v TEXT)").await;
    let config = std::fs::read_to_string(world.config_path()).unwrap();
    world.write_config(&(config + &section("words", "words", "")));
    let _rowrelay = [world.start_relay().await, world.role("sinks").spawn()];
    world.rowrelay(&["backfill", "items", "--sink", "cache"]).finish().await.expect_code(0);
    world.rowrelay(&["backfill", "words", "--sink", "cache"]).finish().await.expect_code(0);
    world
        .commit(
            r#"INSERT INTO items VALUES (42, 'a'); INSERT INTO words VALUES ('Abc', 'b');
               INSERT INTO rowrelay_outbox (table_name, row_key, op, payload) VALUES
               ('items', ' 042', 'insert', '{"format":1,"row":{"id":42,"label":"a"}}'),
               ('items', 'x', 'insert', '{"format":1,"row":{"id":"x","label":"a"}}'),
               ('words', 'ABC', 'insert', '{"format":1,"row":{"k":"Abc","v":"b"}}')"#,
        )
        .await;
    world.commit(&KeyOnly.put(1, "last")).await;
    world.item_shows(1, Some("last")).await;
    world.cache_agrees(&[]).await;
    cached_as(&world, "words", "SELECT k, v FROM words").await;
    assert_eq!(world.parked_keys().await, [Some("x".to_owned())]);
}
