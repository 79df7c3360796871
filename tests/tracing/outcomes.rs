//! What a trace says became of each change.

use serde_json::json;

use super::{announce, as_text, each, loaded, outcomes_become, trace};
use crate::diagnosis::findings;
use crate::support::cache::CACHE;
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::SEARCH;
use crate::support::world::World;

const ITEMS: &str = "CREATE TABLE items (id INT PRIMARY KEY, label TEXT)";

#[tokio::test]
async fn a_change_that_a_where_drops_is_filtered_out_in_a_table_a_view_and_a_subscription() {
    let world = World::new().await;
    world.sql(ITEMS).await;
    world.write_config(
        r##"name = '{name}'
        [[table]]
        name = 'items'
        search = { index = '{name}', where = "label != 'draft'" }
        cache.prefix = '{name}-row'
        [[view]]
        name = 'labels'
        key = ['id']
        query = 'SELECT id, label FROM items'
        cache = { prefix = '{name}-label', where = "label != 'draft'" }
        [[subscription]]
        name = 'feed'
        tables = ['items']
        exchange = '{name}-feed'
        where = "row.label == 'draft' and key == 'none'""##,
    );
    world.migrate().await;
    let rowrelay = world.run();
    rowrelay.logged("relaying the outbox").await;
    let mut wanted = Vec::new();
    for (label, outcome) in [("draft", "filtered"), ("shown", "applied"), ("draft", "filtered")] {
        world.commit(&Payload.put(1, label)).await;
        wanted.push(outcome);
        outcomes_become(&world, ["items", "1"], SEARCH, &wanted).await;
        outcomes_become(&world, ["labels", "1"], "cache.{name}-label", &wanted).await;
    }
    outcomes_become(&world, ["items", "1"], CACHE, &["applied"; 3]).await;
    outcomes_become(&world, ["items", "1"], "subscription.feed.items", &["filtered"; 3]).await;
    assert_eq!(world.document(1).await, None);
    let text = as_text(&world, "items", "1").await.stdout;
    assert!(text.contains(&world.fill("filtered out  search.{name}")), "{text}");

    let (_connection, channel) = world.amqp().await;
    rowrelay.kill();
    channel.exchange_delete(world.fill("{name}-feed").into(), Default::default()).await.unwrap();
}

#[tokio::test]
async fn a_parked_change_is_followed_to_its_retry_its_successor_or_its_drop() {
    let world = World::new().await;
    world.sql(ITEMS).await;
    loaded(&world, "items", "mapping.properties.label.type = 'integer'", "").await;
    let _rowrelay = world.run();
    world.commit(&Payload.put_all(1..=3, "seven")).await;
    for key in ["1", "2", "3"] {
        outcomes_become(&world, ["items", key], SEARCH, &["parked"]).await;
    }
    let letter = async |command: &str, key: u64| {
        let id =
            world.number(&format!("SELECT id FROM rowrelay_parked WHERE row_key = '{key}'")).await;
        world.rowrelay(&["dead-letters", command, &id.to_string()]).finish().await.expect_code(0);
    };

    world.commit(&Nothing.put(1, "7")).await;
    letter("retry", 1).await;
    world.item_shows(1, Some("7")).await;
    outcomes_become(&world, ["items", "1"], SEARCH, &["applied"]).await;

    world
        .commit(&format!("UPDATE items SET label = '7' WHERE id = 2{}", announce("items", "2")))
        .await;
    outcomes_become(&world, ["items", "2"], SEARCH, &["superseded", "applied"]).await;
    as_text(&world, "items", "2").await.expect_code(0);

    letter("drop", 3).await;
    outcomes_become(&world, ["items", "3"], SEARCH, &["dropped"]).await;
    let traced = trace(&world, "items", "3").await;
    assert_eq!(each(&traced["stores"], "state"), json!(["differs", "same"]));
    assert_eq!(findings(&traced), [world.fill("letter_dropped at search.{name}")]);
}
