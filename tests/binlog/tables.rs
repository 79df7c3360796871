//! Which tables the binlog feeds.

use serde_json::json;

use super::{READING, configured, set_capture, settled, under_writes};
use crate::support::items::Outbox::{KeyOnly, Nothing};
use crate::support::wait::until_eq;
use crate::support::world::World;

#[tokio::test]
async fn a_table_moves_to_the_binlog_and_back_while_it_is_written() {
    let world = configured(&[]).await;
    let mut rowrelay = None;
    for (capture, outbox) in [("outbox", KeyOnly), ("binlog", Nothing), ("outbox", KeyOnly)] {
        set_capture(&world, capture);
        under_writes(&world, KeyOnly, 200, async {
            // The new process starts while the old one still runs.
            let new = world.run();
            new.logged("running").await;
            rowrelay = Some(new);
            let moved = format!(
                "SELECT COUNT(*) FROM rowrelay_sinks WHERE feed = '{capture} items' AND served = requested"
            );
            until_eq("both sinks have moved", 2, async || world.number(&moved).await).await;
        })
        .await;
        settled(&world).await;
        world.commit(&(outbox.put(300, capture) + &outbox.delete(1))).await;
        settled(&world).await;
    }
}

#[tokio::test]
async fn a_pattern_picks_up_later_tables_but_not_denied_or_keyless_ones() {
    let world = World::on_private_mysql(&[]).await;
    world.write_config(
        r#"
        name = "{name}"
        [[table]]
        match = '{name}\..*'
        deny = '.*\.secret_.*'
        capture = "binlog"
        search.index = "{name}-{table}"
        "#,
    );
    let create = async |table: &str, key: &str| {
        let create = format!("CREATE TABLE {table} (id INT {key}); INSERT INTO {table} VALUES (1)");
        world.sql(&create).await;
    };
    let holds = async |table: &str, id: u64| {
        let wanted = Ok([(id.to_string(), json!({ "id": id }))].into());
        let index = format!("{{name}}-{table}");
        until_eq("the index holds the row", wanted, async || world.documents(&index).await).await;
    };
    create("early", "PRIMARY KEY").await;
    create("secret_early", "PRIMARY KEY").await;
    world.migrate().await;
    let rowrelay = world.run();
    rowrelay.logged(READING).await;
    holds("early", 1).await;

    create("keyless", "").await;
    create("secret_late", "PRIMARY KEY").await;
    create("late", "PRIMARY KEY").await;
    holds("late", 1).await;
    for table in ["keyless", "early", "late"] {
        world.sql(&format!("UPDATE {table} SET id = 2")).await;
    }
    holds("early", 2).await;
    holds("late", 2).await;

    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_sinks").await, 2);
    assert!(world.findings().await.contains(&"table_skipped".to_owned()));
    let report = world.rowrelay(&["doctor"]).finish().await.expect_code(1);
    assert!(report.contains("keyless") && report.contains("no primary key"), "{report}");
}

#[tokio::test]
async fn a_matched_table_with_a_dot_in_its_name_is_followed() {
    let world = World::on_private_mysql(&[]).await;
    world.write_config(
        r#"
        name = "{name}"
        [[table]]
        match = '{name}\..*'
        capture = "binlog"
        search.index = "{name}-{table}"
        "#,
    );
    let holds = async |id: u64| {
        let wanted = Ok([(id.to_string(), json!({ "id": id }))].into());
        until_eq("the index holds the row", wanted, async || world.documents("{name}-a.b").await)
            .await;
    };
    world.sql("CREATE TABLE `a.b` (id INT PRIMARY KEY); INSERT INTO `a.b` VALUES (1)").await;
    world.migrate().await;
    let rowrelay = world.run();
    rowrelay.logged(READING).await;
    holds(1).await;
    world.sql("UPDATE `a.b` SET id = 2").await;
    holds(2).await;
}

#[tokio::test]
async fn doctor_passes_a_myisam_table_that_the_binlog_follows_and_notes_a_pattern_that_fits_nothing()
 {
    let world = configured(&[]).await;
    world.sql("ALTER TABLE items ENGINE = MyISAM").await;
    world.edit_config(|config| {
        let pattern = toml::toml! { match = "nowhere\\..*" capture = "binlog" };
        config["table"].as_array_mut().unwrap().push(pattern.into());
    });
    world.doctor_advises("[[table]] number 2 fits no table yet").await;
    let rowrelay = world.run();
    rowrelay.logged(READING).await;
    world.sql(&(Nothing.put(1, "followed") + &Nothing.delete(2))).await;
    settled(&world).await;
}
