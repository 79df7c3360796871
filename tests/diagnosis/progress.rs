//! What `status` says while a backfill or a reindex runs, and when it has ended.

use serde_json::{Value, json};

use super::{findings, loaded};
use crate::support::items::Outbox::Nothing;
use crate::support::wait::eventually;
use crate::support::world::World;

const ROWS: u64 = 3000;

/// Runs the command slowly, and waits until `status` shows it part of the way through this step.
async fn shows(world: &World, command: &str, work: &str, step: &str) {
    let mut process = world.rowrelay(&[command, "items", "--rate", "500"]).spawn();
    let status = eventually(&format!("the {work} is {step}"), async || {
        let status = world.status().await;
        let progress = &status["sinks"][0]["progress"];
        let is_under_way =
            progress["rows_done"].as_u64().is_some_and(|rows| (1..ROWS).contains(&rows));
        let is_it = progress["work"] == work && progress["step"] == step && is_under_way;
        if is_it { Ok(status) } else { Err(progress.clone()) }
    })
    .await;
    assert_eq!(findings(&status), [""; 0]);
    let sink = &status["sinks"][0];
    assert_eq!(sink["doing"], format!("{work}ing"));
    assert!(sink["progress"]["estimated_rows"].is_u64(), "{sink}");
    assert!(process.exited().await.success(), "{}", process.log());

    assert_eq!(world.status().await["sinks"][0]["progress"], Value::Null);
    let text = world.rowrelay(&["status"]).finish().await.expect_code(0);
    assert!(text.contains("last compared with MySQL "), "{text}");
}

#[tokio::test]
async fn a_backfill_and_a_reindex_show_their_progress_and_are_not_asked_for_meanwhile() {
    let world = World::new().await.with_items().await;
    world.commit(&Nothing.put_all(1..=ROWS, "7")).await;
    let world = loaded(world).await;
    let rowrelay = world.run();
    world.is_well().await;
    // It writes no row until it has read the whole index.
    shows(&world, "backfill", "load", "scanning").await;

    rowrelay.kill();
    let mapping = json!({ "properties": { "label": { "type": "keyword" } } });
    world.edit_config(|config| {
        let search = config["table"][0]["search"].as_table_mut().unwrap();
        search.insert("mapping".into(), toml::Value::try_from(mapping).unwrap());
    });
    let _rowrelay = world.run();
    world.reports("reindex_due", "`mapping`").await;
    shows(&world, "reindex", "reindex", "copying").await;
}
