//! One table changes by the ten thousand.

use super::{backlog, start};
use crate::subscriptions::{self, EVERYTHING, events, finish};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::tables::{numbers, on};
use crate::support::wait::until;
use crate::support::world::World;

#[tokio::test]
async fn a_change_overtakes_another_tables_flood_in_the_outbox() {
    const FLOOD: u64 = 60_000;
    let world = World::new().await;
    let rowrelay = start(&world).await;
    world.commit(&(backlog(FLOOD) + &on("quiet", &Payload.put(1, "behind the flood")))).await;
    world.cache_shows("quiet", 1, "behind the flood").await;
    rowrelay.kill();
    let left = world.outbox_rows().await as u64;
    assert!(left > FLOOD / 2, "it came when only {left} of {FLOOD} rows were left");
}

#[tokio::test]
async fn a_change_in_the_binlog_does_not_wait_until_another_tables_flood_is_applied() {
    const FLOOD: u64 = 10_000;
    let world = World::on_private_mysql(&[]).await.with_items().await;
    world.add_cached_tables(&["quiet"]).await;
    world.set_automatic(true);
    world.edit_config(|config| {
        for table in config["table"].as_array_mut().unwrap() {
            table.as_table_mut().unwrap().insert("capture".into(), "binlog".into());
        }
    });
    let search = world.proxy(Server::Search).await;
    let rowrelay = world.rowrelay(&["run"]).via(&search).spawn();
    rowrelay.logged("reading the binlog").await;
    world.sql(&Nothing.put(1, "first")).await;
    world.items_agree().await;
    world.cache_counts("quiet", 1).await;
    world.nothing_is_owed().await;

    search.set(Link::Cut);
    let flood = format!("INSERT INTO items SELECT n + 1, 'flood' FROM {};", numbers(FLOOD));
    let delete = "DELETE FROM items WHERE id % 100 <> 0;";
    world.commit(&(flood + delete + &on("quiet", &Nothing.put(1, "behind the flood")))).await;
    world.cache_shows("quiet", 1, "behind the flood").await;
    assert!(world.document(1).await.is_some(), "the flood was applied first");

    search.set(Link::Open);
    world.items_agree().await;
}

#[tokio::test]
async fn a_subscriber_gets_one_keys_changes_in_order_before_during_and_after_a_flood() {
    const FLOOD: u64 = 20_000;
    const EVERY: u64 = 250;
    let world = World::new().await;
    world.create_table("items").await;
    let table = "name = '{name}'\n[[table]]\nname = 'items'";
    world.write_config(&format!("{table}{EVERYTHING}where = 'row.id == 1'"));
    world.migrate().await;
    let rowrelay = subscriptions::start(&world).await;
    let mut written = Vec::new();
    let write = async |written: &mut Vec<String>| {
        let label = format!("single {}", written.len());
        world.commit(&Payload.put(1, &label)).await;
        written.push(label);
    };

    write(&mut written).await;
    world
        .commit(&format!(
            "INSERT INTO rowrelay_outbox (table_name, row_key, op, payload)
             SELECT 'items', id, 'update', JSON_OBJECT('format', 1,
                 'row', JSON_OBJECT('id', id, 'label', CONCAT('flood ', n)))
             FROM (SELECT n, IF(n % {EVERY} = 0, 1, n + 1) AS id FROM {}) AS changes ORDER BY n",
            numbers(FLOOD)
        ))
        .await;
    written.extend((1..=FLOOD / EVERY).map(|step| format!("flood {}", step * EVERY)));
    // These keep coming as the backlog shrinks to nothing, which is when one could slip past it.
    until("the flood has left the outbox", async || {
        write(&mut written).await;
        world.number("SELECT COUNT(*) FROM rowrelay_outbox WHERE row_key <> '1'").await == 0
    })
    .await;
    for _ in 0..20 {
        write(&mut written).await;
    }

    let received = events(&world, "all", written.len()).await;
    let labels = received.iter().map(|event| event["data"]["row"]["label"].as_str().unwrap());
    assert_eq!(Vec::from_iter(labels), written);
    finish(&world, rowrelay).await;
}
