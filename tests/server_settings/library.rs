//! The outbox library, in a session that the application has set up in its own way.

use rowrelay_outbox::{Key, Outbox};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, Row};

use crate::support::world::World;

const OWN_SETTINGS: &str = "SET NAMES latin1;
    SET time_zone = '-11:00', lc_time_names = 'de_DE', sql_select_limit = 0, max_join_size = 1,
        sql_safe_updates = 1, sql_mode = 'ANSI,TRADITIONAL,PAD_CHAR_TO_FULL_LENGTH'";

async fn settings(session: &mut MySqlConnection) -> String {
    let select =
        "SELECT CONCAT_WS(' ', @@character_set_client, @@character_set_results, @@time_zone,
        @@lc_time_names, @@sql_select_limit, @@sql_big_selects, @@sql_mode) LIMIT 1";
    session.fetch_one(select).await.unwrap().get_unchecked(0)
}

#[tokio::test]
async fn the_library_records_the_same_change_in_any_session_and_leaves_the_session_as_it_was() {
    // Names that are not ASCII take another path.
    for note in ["note", "备注"] {
        let world = World::new().await.with_items().await;
        world
            .sql(&format!(
                "SET sql_mode = ''; CREATE TABLE t (k VARCHAR(9), day DATE, {note} CHAR(9), n INT,
                     ts TIMESTAMP NULL, PRIMARY KEY (k, day)
                     /*!80000 , shown TEXT AS (DATE_FORMAT(ts, '%e %M')) VIRTUAL */) CHARSET utf8mb4;
                 INSERT INTO t (k, day, {note}, n, ts) VALUES ('如家', '2026-03-00', 'é😀', 1, FROM_UNIXTIME(1767225600))"
            ))
            .await;
        let mut row =
            json!({ "k": "如家", "day": null, note: "é😀", "n": 2, "ts": "2026-01-01T00:00:00Z" });
        if !world.is_mariadb().await {
            let plain = world.rows("SET time_zone = DEFAULT; SELECT shown FROM t").await;
            row["shown"] = plain[0].get_unchecked::<String, _>(0).into();
        }

        let mut session = world.connect().await;
        session.execute(AssertSqlSafe(OWN_SETTINGS)).await.unwrap();
        let before = settings(&mut session).await;
        let (outbox, key) =
            (Outbox::new("t".parse().unwrap()), Key::new(r#"["如家","2026-03-00"]"#));
        let mut transaction = session.begin().await.unwrap();
        let locked = outbox.lock(&mut transaction, &key).await.unwrap().unwrap();
        transaction
            .execute("UPDATE /*+ SET_VAR(sql_big_selects = 1) */ t SET n = 2 LIMIT 1")
            .await
            .unwrap();
        let returned = locked.record(&mut transaction).await.unwrap().unwrap();
        transaction.commit().await.unwrap();
        assert_eq!(json!(returned), row);
        assert_eq!(settings(&mut session).await, before);

        let written = world.rows("SELECT row_key, payload FROM rowrelay_outbox").await.remove(0);
        assert_eq!(written.get_unchecked::<&str, _>(0), key.as_str());
        row[""] = json!({ "day": "2026-03-00" });
        let payload: Value = serde_json::from_str(written.get_unchecked(1)).unwrap();
        assert_eq!(payload, json!({ "format": 2, "row": row, "old": { "n": 1 } }));

        // A read that fails must put the settings back too.
        let _holder = world.begin("UPDATE t SET n = 3").await;
        session.execute("SET innodb_lock_wait_timeout = 1").await.unwrap();
        assert!(outbox.lock(&mut session, &key).await.is_err());
        assert_eq!(settings(&mut session).await, before);
    }
}
