//! The released build's hashes stay valid, and can be converted to a format that it did not have.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::cache::CACHE_CONFIG;
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::search::same;
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;
use crate::witness::Witness;

const BY_LABEL: &str = "format = 'json'\nkey = '{name}-item:{label}'";

fn configure(world: &World, more: &str) {
    world.write_config(&format!(
        "name = '{{name}}'\n[[table]]\nname = 'items'{CACHE_CONFIG}count_by = ['label']\n{more}"
    ));
}

/// Four rows that the released build has cached, and a fifth that it has seen deleted.
async fn loaded() -> World {
    let world = World::new().await;
    world
        .sql("CREATE TABLE items (id BIGINT PRIMARY KEY, label VARCHAR(20) NOT NULL UNIQUE)")
        .await;
    world.commit(&String::from_iter((1..=5).map(|id| Nothing.put(id, &format!("old{id}"))))).await;
    configure(&world, "");
    let mut released = world.run_released(1).await;
    world.commit(&(Payload.put(1, "changed") + &Payload.delete(5))).await;
    world.cache_agrees(&["label"]).await;
    assert!(released.terminate().await.success());
    world
}

/// Waits until there is a JSON string under each row's label and no other, and the counts are exact.
async fn json_agrees(world: &World) {
    let rows = world.item_rows().await.into_values();
    let name = |row: &Value| format!("{}-item:{}", world.name, row["label"].as_str().unwrap());
    let wanted = BTreeMap::from_iter(rows.map(|row| (name(&row), Some(row))));
    eventually("the strings equal the table", async || {
        let mut seen = BTreeMap::new();
        for key in world.redis_keys("{name}-item:*").await {
            let text: Option<String> = world.redis_call(&["GET", &key]).await;
            seen.insert(key, text.map(|text| text.parse::<Value>().unwrap()));
        }
        same(&wanted, &seen)?;
        world.counts_match(&world.item_hashes().await, &["label"]).await
    })
    .await;
}

#[tokio::test]
async fn hashes_are_kept_up_with_no_reconcile_and_later_become_json_in_place() {
    let world = loaded().await;
    let witness = Witness::of(&world, |key| key == "1" || key == "4").await;
    assert_eq!(witness.rows(), 2);
    let rowrelay = world.upgrade().await;
    world.commit(&(Payload.put(2, "new") + &KeyOnly.delete(3) + &Payload.put(5, "back"))).await;
    world.cache_agrees(&["label"]).await;
    world.rowrelay(&["verify", "items"]).finish().await.expect_code(0);
    world.is_well().await;
    witness.still_holds(&world).await;

    rowrelay.kill();
    configure(&world, "format = 'json'");
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    for (id, row) in world.item_rows().await {
        let text: String = world.redis_call(&["GET", &format!("{{name}}-row:{id}")]).await;
        assert_eq!(text.parse::<Value>().unwrap(), row);
    }
    assert_eq!(world.redis_keys("{name}-row:*").await.len(), 4);
}

#[tokio::test]
async fn the_upgrade_itself_may_convert_to_json_under_a_template_and_the_hashes_are_leftovers() {
    let world = loaded().await;
    let hashes = world.cached_rows().await;
    configure(&world, BY_LABEL);
    let _rowrelay = world.upgrade().await;
    json_agrees(&world).await;
    world.nothing_is_owed().await;

    world.commit(&(KeyOnly.put(2, "new") + &Payload.delete(3) + &Payload.put(5, "old3"))).await;
    json_agrees(&world).await;
    assert_eq!(world.cached_rows().await, hashes);
    until_eq("the hashes are reported", Value::from(4), async || {
        let report = world.rowrelay(&["verify", "items", "--json"]).finish().await.json();
        report["sinks"][0]["leftovers"].clone()
    })
    .await;
}
