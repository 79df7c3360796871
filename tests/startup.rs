//! What `run` refuses to start with.

use reqwest::Method;
use serde_json::json;

use crate::support::items::Outbox::Payload;
use crate::support::world::World;

/// With a load and a change both waiting to write, `refusal` must leave every index as it was.
async fn is_untouched(world: &World, refusal: impl Future<Output = ()>) {
    world.set_automatic(true);
    world.commit(&Payload.put(1, "intruder")).await;
    let indices = async || {
        (world.search_call(Method::GET, "{name}*", None).await, world.documents("{name}").await)
    };
    let before = indices().await;
    refusal.await;
    assert_eq!(indices().await, before);
}

async fn the_sink_waits(world: &World, reason: &str) {
    let rowrelay = world.run();
    world.reports("store_down", reason).await;
    rowrelay.logged(&world.fill("sink search.{name} failed")).await;
    rowrelay.logged(&world.fill("supervising search.{name} failed")).await;
}

async fn create_foreign_index(world: &World, index: &str) {
    // With a mapping, so that the server has nothing to add later.
    let definition = json!({ "mappings": { "properties": { "theirs": { "type": "boolean" } } } });
    assert_eq!(world.search_call(Method::PUT, index, Some(definition)).await.0, 200);
    let document = Some(json!({ "theirs": true }));
    assert_eq!(world.search_call(Method::PUT, &format!("{index}/_doc/1"), document).await.0, 201);
}

#[tokio::test]
async fn someone_elses_index_is_refused_and_left_untouched() {
    let world = World::new().await.with_items().await;
    create_foreign_index(&world, "{name}").await;
    is_untouched(&world, the_sink_waits(&world, "index `{name}` was not made by Rowrelay")).await;
}

#[tokio::test]
async fn an_alias_of_someone_elses_index_is_refused_and_left_untouched() {
    let world = World::new().await.with_items().await;
    create_foreign_index(&world, "{name}-theirs").await;
    assert_eq!(world.search_call(Method::PUT, "{name}-theirs/_alias/{name}", None).await.0, 200);
    is_untouched(&world, the_sink_waits(&world, "index `{name}-theirs` was not made by Rowrelay"))
        .await;
}

#[tokio::test]
async fn an_index_filled_from_another_database_is_refused_and_left_untouched() {
    let world = World::new().await.with_items().await;
    let rowrelay = world.run();
    world.commit(&Payload.put(1, "from the first database")).await;
    world.items_agree().await;
    rowrelay.kill();

    world.sql("UPDATE rowrelay_installation SET id = UUID()").await;
    // As on a broker of its own, where only the index can tell.
    let (_connection, channel) = world.amqp().await;
    channel.exchange_delete(world.fill("{name}.owner").into(), Default::default()).await.unwrap();
    is_untouched(
        &world,
        world.rowrelay(&["run"]).exits_naming("filled from another MySQL database"),
    )
    .await;
}

#[tokio::test]
async fn run_before_migrate_is_refused_and_creates_nothing() {
    let world = World::new().await;
    world.configure_items("").await;
    world.rowrelay(&["run"]).finish().await.expect_error("Run `rowrelay migrate`");
    assert_eq!(world.rows("SHOW TABLES LIKE 'rowrelay%'").await.len(), 0);
    assert_eq!(world.search_call(Method::GET, "{name}*", None).await.1, json!({}));
}

#[tokio::test]
async fn an_unknown_config_key_is_named_in_every_section() {
    let world = World::new().await;
    let table = "[[table]]\nname = 'items'";
    let search = format!("{table}\n[table.search]\nindex = '{{name}}'");
    for section in ["", "[reconcile]", "[hotel_api]", table, &search] {
        world.write_config(&format!("{section}\nmisspelt = true"));
        world.rowrelay(&["run"]).finish().await.expect_error("`misspelt`");
    }
}
