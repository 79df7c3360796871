//! Columns that come, go, turn NULL or must stay in MySQL.

use reqwest::Method;
use rowrelay_outbox::{Key, Outbox};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Executor};

use super::{announce, both_hold, loaded, section, start};
use crate::support::wait::until_eq;
use crate::support::world::World;

#[tokio::test]
async fn columns_are_added_emptied_and_dropped_without_a_restart() {
    let world = World::new().await;
    world.sql("CREATE TABLE t (id INT PRIMARY KEY, old TEXT); INSERT INTO t VALUES (1, 'a')").await;
    let _rowrelay = start(&world, &[section("t", "row", "")]).await;
    both_hold(&world, "row", json!({ "1": { "id": 1, "old": "a" } })).await;

    world.sql("ALTER TABLE t ADD added INT DEFAULT 7 FIRST").await;
    both_hold(&world, "row", json!({ "1": { "id": 1, "old": "a", "added": 7 } })).await;
    let (_, found) = world.search_call(Method::GET, "{name}-row/_count?q=added:7", None).await;
    assert_eq!(found["count"], 1, "the new column is searchable");

    world.commit(&format!("UPDATE t SET added = NULL; {}", announce("t", &["1"]))).await;
    both_hold(&world, "row", json!({ "1": { "id": 1, "old": "a", "added": null } })).await;
    assert!(!world.hash("{name}-row:1").await.contains_key("added"));

    world.sql("ALTER TABLE t DROP old").await;
    both_hold(&world, "row", json!({ "1": { "id": 1, "added": null } })).await;
}

#[tokio::test]
async fn an_excluded_column_reaches_no_sink_even_when_it_is_renamed() {
    let world = World::new().await;
    world
        .sql("CREATE TABLE t (id INT PRIMARY KEY, Card TEXT); INSERT INTO t VALUES (1, 'x')")
        .await;
    let rowrelay = start(&world, &[section("t", "row", "exclude = ['card']")]).await;
    loaded(&world, 1).await;
    let bare_rows = |last: u8| (1..=last).map(|id| (id.to_string(), json!({ "id": id }))).collect();

    world.commit(&format!("INSERT INTO t VALUES (2, 'x'); {}", announce("t", &["2"]))).await;
    insert_with_payload(&world, 3).await;
    both_hold(&world, "row", bare_rows(3)).await;

    world.sql("ALTER TABLE t RENAME COLUMN Card TO pan").await;
    insert_with_payload(&world, 4).await;
    world.commit(&format!("INSERT INTO t VALUES (5, 'x'); {}", announce("t", &["5"]))).await;
    rowrelay.logged("its outbox rows wait").await;
    until_eq("both changes wait", 2, async || world.outbox_rows().await).await;
    both_hold(&world, "row", bare_rows(3)).await;

    world.sql("ALTER TABLE t RENAME COLUMN pan TO card").await;
    both_hold(&world, "row", bare_rows(5)).await;
}

async fn insert_with_payload(world: &World, id: i64) {
    let (outbox, mut connection) = (Outbox::new("t".parse().unwrap()), world.connect().await);
    let mut transaction = connection.begin().await.unwrap();
    transaction.execute(AssertSqlSafe(format!("INSERT INTO t VALUES ({id}, 'x')"))).await.unwrap();
    outbox.record_insert(&mut transaction, &Key::from(id)).await.unwrap();
    transaction.commit().await.unwrap();
}

#[tokio::test]
async fn only_the_listed_columns_leave_mysql_whatever_is_added() {
    let world = World::new().await;
    world
        .sql("CREATE TABLE t (id INT PRIMARY KEY, card TEXT); INSERT INTO t VALUES (1, 'x')")
        .await;
    let _rowrelay = start(&world, &[section("t", "row", "columns = ['ID']")]).await;
    loaded(&world, 1).await;
    insert_with_payload(&world, 2).await;
    world.sql("ALTER TABLE t ADD reset_token TEXT").await;
    world.commit(&format!("INSERT INTO t VALUES (3, 'x', 'y'); {}", announce("t", &["3"]))).await;
    both_hold(&world, "row", (1..=3).map(|id| (id.to_string(), json!({ "id": id }))).collect())
        .await;

    for (columns, fault) in
        [(["id", "crad"], "lists `crad`"), (["card", "reset_token"], "must list `id`")]
    {
        world.edit_config(|config| config["table"][0]["columns"] = columns.to_vec().into());
        world.doctor_faults(fault).await;
    }
}
