//! `status`, `trace`, core monitoring, and what the console serves.

mod core_changes;
mod endpoints;
mod faults;
mod history;
mod progress;
mod sinks;

use serde_json::Value;

use crate::support::process::Launch;
use crate::support::world::World;

/// `rowrelay trace` of one item, as JSON.
pub fn trace(world: &World, key: &str) -> Launch {
    world.rowrelay(&["trace", "items", key, "--json"])
}

/// Each finding of a report, as `KIND at HOP`.
pub fn findings(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    findings.map(|found| format!("{} at {}", text(&found["kind"]), text(&found["hop"]))).collect()
}

/// Loads every store, so that no pass is due.
async fn loaded(world: World) -> World {
    world.start_relay().await.kill();
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    world
}
