//! Cascades that meet other changes, other work, or a kill.

use reqwest::Method;
use serde_json::json;

use super::{Family, linked};
use crate::support::tables::numbers;
use crate::support::views::View;
use crate::support::wait::{eventually, until};

async fn family(is_cached: bool, children: u64) -> Family {
    let mut family = Family::new(&format!(
        "CREATE TABLE parent (id INT PRIMARY KEY);
         CREATE TABLE child (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE);
         CREATE TABLE grandchild (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES child (id) ON DELETE CASCADE);
         INSERT INTO parent SELECT n FROM {};
         INSERT INTO child SELECT n, n % 20 + 1 FROM {};
         INSERT INTO grandchild SELECT id, id FROM child WHERE id <= 40",
        numbers(20),
        numbers(children)
    ))
    .await;
    family.follow("child", &["id"], is_cached, None);
    family.follow("grandchild", &["id"], is_cached, None);
    family
}

async fn is_on_record(family: &Family) {
    let recorded = async || family.world.number("SELECT COUNT(*) FROM rowrelay_cascades").await > 0;
    until("the cascade is on record", recorded).await;
}

#[tokio::test]
async fn neither_changes_that_are_still_queued_nor_a_kill_make_a_cascade_miss_a_row() {
    let family = family(true, 40).await;
    let ((mut rowrelay, loaded), world) = (family.start().await, &family.world);
    assert!(rowrelay.terminate().await.success());

    let sources = world.role("binlog,relay").spawn();
    world
        .sql(
            "INSERT INTO child VALUES (100, 1); INSERT INTO grandchild VALUES (100, 100);
             UPDATE child SET up = 1 WHERE id = 1; UPDATE child SET up = 20 WHERE id = 20;
             DELETE FROM parent WHERE id = 1;
             -- These come back without their children, and one of them under another parent.
             DELETE FROM parent WHERE id IN (3, 4); INSERT INTO parent VALUES (3), (4);
             INSERT INTO child VALUES (2, 3), (22, 20);
             SET binlog_row_image = MINIMAL; INSERT INTO child (id) VALUES (3);
             XA START 'x'; DELETE FROM parent WHERE id = 5; XA END 'x'; XA PREPARE 'x'",
        )
        .await;
    let prepared = "SELECT COUNT(*) FROM rowrelay_cascades WHERE xid IS NOT NULL";
    until("the prepared cascade is on record", async || world.number(prepared).await > 0).await;
    sources.kill();
    let rowrelay = world.run();
    family.agrees("the queued changes").await;
    family.play(&["XA COMMIT 'x'"]).await;
    family.settles().await;
    rowrelay.kill();

    let steps = ["binlog.before_cascade", "cascade.before_refresh", "cascade.before_forget"];
    for (parent, step) in (6..).zip(steps) {
        world.sql(&format!("DELETE FROM parent WHERE id = {parent}")).await;
        let rowrelay = world.rowrelay(&["run"]).freeze_at(step, 0).spawn();
        rowrelay.struck().await;
        rowrelay.kill();
        let mut rowrelay = world.run();
        family.agrees(step).await;
        family.settles().await;
        assert!(rowrelay.terminate().await.success());
    }
    world.assert_no_repair_since(&loaded).await;
}

#[tokio::test]
async fn verify_takes_a_cascade_that_is_on_its_way_for_lag() {
    let family = family(false, 40).await;
    let ((_rowrelay, _), world) = (family.start().await, &family.world);
    // A child's refresh waits for its row, and the cascade for that refresh.
    let mut writer = world.connect().await;
    sqlx::raw_sql("BEGIN; UPDATE child SET up = NULL WHERE id = 5")
        .execute(&mut writer)
        .await
        .unwrap();
    world
        .sql("INSERT INTO rowrelay_outbox (table_name, row_key, op) VALUES ('child', 5, 'refresh')")
        .await;
    world.sql("DELETE FROM parent WHERE id = 1").await;
    is_on_record(&family).await;

    let verify = async |wait| {
        world.rowrelay(&["verify", "grandchild", "--json", "--wait", wait]).finish().await
    };
    let report = verify("1").await.json()["sinks"][0].take();
    assert!(
        report["behind"].is_string() && report["extra"] == 0 && report["unjudged"] == 2,
        "{report}"
    );
    sqlx::raw_sql("ROLLBACK").execute(&mut writer).await.unwrap();
    verify("60").await.expect_code(0);
    family.agrees("the cascade").await;
}

#[tokio::test]
async fn a_cascade_during_a_load_or_a_reindex_reaches_every_store() {
    let family = family(false, 2500).await;
    let world = &family.world;
    world.migrate().await;
    let sources = world.role("binlog,relay").spawn();
    sources.logged("reading the binlog").await;
    // Some children have their links by then, and the others never get any.
    let sinks = world.role("sinks").freeze_at("links.after_chunk", 0).spawn();
    sinks.struck().await;
    world.sql("DELETE FROM parent WHERE id = 1").await;
    is_on_record(&family).await;
    sinks.wake();
    family.agrees("a cascade during the load").await;
    family.settles().await;
    let loaded = linked(world, 2).await;

    // The new index already has the rows that go.
    let mut reindex =
        world.rowrelay(&["reindex", "child"]).freeze_at("reindex.before_swap", 0).spawn();
    reindex.struck().await;
    family.play(&["DELETE FROM parent WHERE id = 2"]).await;
    reindex.wake();
    assert!(reindex.exited().await.success(), "{}", reindex.log());
    family.agrees("a cascade during the reindex").await;
    family.play(&["DELETE FROM parent WHERE id = 3"]).await;
    let reconciled = world.reconciled_since(&loaded).await;
    assert!(reconciled.values().eq(["the store was replaced or restarted"]), "{reconciled:?}");
}

#[tokio::test]
async fn a_store_is_asked_for_a_parents_rows_only_when_it_has_every_earlier_change() {
    let mut family = Family::new(
        "CREATE TABLE parent (id INT PRIMARY KEY);
         CREATE TABLE child (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE);
         CREATE TABLE sibling (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE);
         INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 2); INSERT INTO sibling VALUES (1, 1)",
    )
    .await;
    family.follow("child", &["id"], false, None);
    family.follow("sibling", &["id"], false, None);
    let ((_rowrelay, loaded), world) = (family.start().await, &family.world);
    let block = async |is_on: bool| {
        let setting = Some(json!({ "index.blocks.write": is_on }));
        assert_eq!(world.search_call(Method::PUT, "{name}-child/_settings", setting).await.0, 200);
    };

    block(true).await;
    world.sql("INSERT INTO child VALUES (7, 1), (8, 2); DELETE FROM parent WHERE id = 1").await;
    let followed = async || world.view_matches(&family.tables[1]).await;
    eventually("the cascade has reached the other table", followed).await;
    block(false).await;
    family.agrees("the block").await;
    world.assert_no_repair_since(&loaded).await;
}

#[tokio::test]
async fn an_update_right_after_a_cascade_is_not_skipped_by_a_store_that_does_not_use_its_column() {
    let mut family = Family::new(
        "CREATE TABLE parent (id INT PRIMARY KEY);
         CREATE TABLE child (id INT PRIMARY KEY, up INT, note INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE SET NULL);
         INSERT INTO parent VALUES (1); INSERT INTO child VALUES (7, 1, 0)",
    )
    .await;
    family.follow("child", &["id"], false, None);
    super::configure(&family.world, "exclude = ['note']\n");
    family.tables = vec![View::new("child", &["id"], "SELECT id, up FROM child")];
    let (_rowrelay, loaded) = family.start().await;
    family.play(&["BEGIN; DELETE FROM parent; UPDATE child SET note = 1; COMMIT"]).await;
    family.world.assert_no_repair_since(&loaded).await;
}
