//! The search server under other people's settings, templates and restores.

mod aliases;
mod doctor;
mod limits;
mod other_writers;
mod own_server;
mod restores;
mod scans;
mod templates;

use serde_json::Value;

use crate::reindex::indices;
use crate::support::items::Outbox::Nothing;
use crate::support::process::Launch;
use crate::support::world::World;

/// A world whose index holds `rows` items. `more` continues `[table.search]`.
async fn loaded(rows: u64, more: &str) -> World {
    let world = World::new().await.with_items_and(more).await;
    load(&world, rows).await;
    world
}

/// Adds items with the label `old`, and copies them. Leaves nothing running.
async fn load(world: &World, rows: u64) {
    world.commit(&Nothing.put_all(1..=rows, "old")).await;
    world.start_relay().await.kill();
    succeeds(world, &["backfill", "items"]).await;
}

/// Returns what the command printed.
async fn succeeds(world: &World, arguments: &[&str]) -> String {
    world.rowrelay(arguments).finish().await.expect_code(0)
}

async fn live_index(world: &World) -> String {
    indices(world, "{name}").await.remove(0)
}

/// The report on the index, by a `verify --json` that must exit with `code`.
async fn verified(launch: Launch, code: i32) -> Value {
    let report: Value = serde_json::from_str(&launch.finish().await.expect_code(code)).unwrap();
    report["sinks"][0].clone()
}

fn verify(world: &World, options: &[&str]) -> Launch {
    world.rowrelay(&[&["verify", "items", "--json"], options].concat())
}

/// Runs `doctor`, which must exit with `code` and say all of `words`.
async fn doctor_says(world: &World, code: i32, words: &[&str]) {
    let said = world.rowrelay(&["doctor"]).finish().await.expect_code(code);
    for word in words {
        assert!(said.contains(&world.fill(word)), "`{word}` is not in: {said}");
    }
}
