//! `rowrelay trace` tells the truth about one row, and says when it cannot know.

mod outcomes;
mod states;

use serde_json::{Value, json};

use crate::support::process::Finished;
use crate::support::wait::until_eq;
use crate::support::world::World;

async fn trace(world: &World, table: &str, key: &str) -> Value {
    world.rowrelay(&["trace", table, key, "--json"]).finish().await.json()
}

async fn as_text(world: &World, table: &str, key: &str) -> Finished {
    world.rowrelay(&["trace", table, key]).finish().await
}

/// One member of each element.
fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[member].clone()).collect()
}

/// Waits until this sink has done these things with the row's changes, oldest first.
async fn outcomes_become(world: &World, [table, key]: [&str; 2], sink: &str, wanted: &[&str]) {
    until_eq(&format!("the history at {sink} is right"), json!(wanted), async || {
        let traced = trace(world, table, key).await;
        let changes = traced["history"]["changes"].as_array().unwrap().iter();
        let hops = changes.flat_map(|change| change["hops"].as_array().unwrap());
        hops.filter(|hop| hop["hop"] == world.fill(sink))
            .map(|hop| hop["outcome"].clone())
            .collect()
    })
    .await;
}

/// The config's one table has an index and a cache, which hold its rows. Nothing is automatic.
async fn loaded(world: &World, table: &str, search: &str, cache: &str) {
    world.write_config(&format!(
        "name = '{{name}}'\nreconcile.automatic = false\n[[table]]\nname = '{table}'
         [table.search]\nindex = '{{name}}'\n{search}\n[table.cache]\nprefix = '{{name}}-row'\n{cache}"
    ));
    world.migrate().await;
    world.start_relay().await.kill();
    world.rowrelay(&["backfill", table]).finish().await.expect_code(0);
}

fn announce(table: &str, key: &str) -> String {
    format!("; INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('{table}', '{key}')")
}
