//! What is wrong with a destination or the listener, and the step that mends it.

use std::net::TcpListener;

use super::{end_of_log, with_items};
use crate::support::canal::destination;
use crate::support::wait::until;
use crate::support::world::World;

#[tokio::test]
async fn doctor_advises_on_a_destination_and_refuses_an_open_listener() {
    let world = with_items(World::new().await).await;
    world
        .sql(
            "CREATE TABLE parts (id INT PRIMARY KEY, item INT,
                FOREIGN KEY (item) REFERENCES items (id) ON DELETE CASCADE)",
        )
        .await;
    let _canal = world.add_canal(&(destination("all", ".*") + &destination("idle", "later")));
    world.migrate().await;
    world.doctor_advises("destination idle: its `match` fits no table yet").await;
    if !world.logs_cascades().await {
        world.doctor_advises(&world.fill("all: foreign keys cascade into `{name}.parts`. ")).await;
    }

    let open = |command| world.rowrelay(&[command]).env("ROWRELAY_CANAL_LISTEN", "0.0.0.0:11111");
    assert!(open("doctor").finish().await.expect_code(1).contains("which is not loopback"));
    world.edit_config(|config| {
        config["canal"].as_table_mut().unwrap().insert("user".into(), "reader".into());
    });
    world.rowrelay(&["run"]).exits_naming("ROWRELAY_CANAL_PASSWORD").await;
    let with_password = open("doctor").env("ROWRELAY_CANAL_PASSWORD", "hush-hush\r");
    let report = with_password.finish().await.expect_code(0);
    assert!(report.contains("sign in as `reader`") && !report.contains("hush"), "{report}");
}

#[tokio::test]
async fn a_taken_port_and_a_misspelt_exclude_are_findings_of_their_own_hops() {
    let world = with_items(World::new().await).await;
    let typo = destination("typo", "items") + "exclude = ['pasword']\n";
    let canal = world.add_canal(&(destination("fine", "items") + &typo));
    world.migrate().await;
    world.doctor_faults("destination typo: ").await;
    let rival = TcpListener::bind(&canal.address).unwrap();
    let rowrelay = world.run();
    assert_eq!(world.reports("failing", "pasword").await["hop"], "canal.typo");
    assert_eq!(world.reports("failing", &canal.address).await["hop"], "canal");

    drop(rival);
    rowrelay.reads_for(1).await;
    world.sql("INSERT INTO items VALUES (1)").await;
    canal.client("fine").await.expect(&["INSERT items id=1"]).await;
    until("only the typo is left", async || world.findings().await == ["failing"]).await;
}

#[tokio::test]
async fn a_gap_and_a_purged_cursor_each_end_with_the_step_that_their_finding_gives() {
    let world = with_items(World::on_private_mysql(&[]).await).await;
    let (canal, rowrelay) = world.serve_canal(&destination("shop", "items")).await;
    world.sql("SET binlog_format = 'STATEMENT'; INSERT INTO items VALUES (1)").await;
    let gap = world.reports("history_gap", "its client may have missed changes").await;
    world.sql("INSERT INTO items VALUES (2)").await;
    world.take_next_step(&gap).await;
    canal.client("shop").await.expect(&["INSERT items id=2"]).await;
    world.is_well().await;

    rowrelay.kill();
    world.sql("INSERT INTO items VALUES (3); FLUSH BINARY LOGS").await;
    until("one file is left", async || {
        let end = end_of_log(&world).await;
        world.sql(&format!("PURGE BINARY LOGS TO '{}'", end.split(':').next().unwrap())).await;
        world.rows("SHOW BINARY LOGS").await.len() == 1
    })
    .await;
    world.doctor_faults("purged").await;
    let _rowrelay = world.run();
    let purged = world.reports("cursor_purged", "was purged").await;
    assert_eq!(world.findings().await, ["cursor_purged"]);
    world.take_next_step(&purged).await;
    world.is_well().await;
    world.sql("INSERT INTO items VALUES (4)").await;
    canal.client("shop").await.expect(&["INSERT items id=4"]).await;
}
