//! Deleted stays deleted, even after the search server has forgotten the delete.

use reqwest::Method;
use serde_json::json;
use sqlx::{Executor, MySqlConnection};

use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::{SEARCH, change, item};
use crate::support::process::Process;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

const FORGETFUL: &str = "settings = { gc_deletes = '1s' }";

/// Holds the lease of the background work, which would otherwise mend what a consumer got wrong.
async fn suspend_supervisor(world: &World) -> MySqlConnection {
    let mut session = world.connect().await;
    let lock =
        "DO GET_LOCK(CONCAT('rowrelay:', LEFT(SHA2(CONCAT(DATABASE(), ':upkeep'), 256), 48)), 60)";
    session.execute(lock).await.unwrap();
    session
}

async fn consumer_without_supervisor(world: &World) -> Process {
    let sinks = world.role("sinks").spawn();
    sinks.logged("standing by").await;
    sinks.logged("consuming").await;
    sinks
}

/// Deletes a probe, and waits until an older version of it is accepted. Earlier deletes are then forgotten too.
async fn deletes_are_forgotten(world: &World) {
    let probe = async |method, version: u32, body| {
        let path = format!("{{name}}/_doc/probe?version_type=external&version={version}");
        world.search_call(method, &path, body).await.0
    };
    assert_eq!(probe(Method::DELETE, 2, None).await, 404);
    until_eq("the probe comes back", 201, async || probe(Method::PUT, 1, Some(json!({}))).await)
        .await;
    assert_eq!(probe(Method::DELETE, 3, None).await, 200);
}

/// Indexes and deletes item 1, and delivers the first change again after `meanwhile`.
async fn deliver_a_late_duplicate(world: World, meanwhile: impl AsyncFnOnce()) {
    let world = world.with_items_and(FORGETFUL).await;
    let _suspended = suspend_supervisor(&world).await;
    let sinks = consumer_without_supervisor(&world).await;
    let upsert = change(1, 1, Some("stale"));
    world.publish(SEARCH, std::slice::from_ref(&upsert)).await;
    world.item_shows(1, Some("stale")).await;
    world.publish(SEARCH, &[change(1, 2, None)]).await;
    world.item_shows(1, None).await;
    world.stop_drained(SEARCH, sinks).await;
    deletes_are_forgotten(&world).await;
    meanwhile().await;

    // Item 2 shows that the message was applied.
    world.commit(&Nothing.put(2, "witness")).await;
    world.publish(SEARCH, &[upsert, change(2, 3, Some("witness"))]).await;
    let _sinks = consumer_without_supervisor(&world).await;
    world.item_shows(2, Some("witness")).await;
    assert_eq!(world.document(1).await, None);
    world.items_agree().await;
}

#[tokio::test]
async fn a_late_duplicate_does_not_bring_a_document_back() {
    deliver_a_late_duplicate(World::new().await, async || ()).await;
}

#[tokio::test]
async fn a_late_duplicate_does_not_bring_a_document_back_after_a_restart() {
    let restart = async || {
        Server::Search.kill().await;
        Server::Search.start().await;
    };
    deliver_a_late_duplicate(World::alone().await, restart).await;
}

/// Returns a consumer that is frozen just after it has written a deleted document back.
async fn revive_a_deleted_document(world: &World) -> Process {
    let _relay = world.start_relay().await;
    world.commit(&Payload.put(1, "stale")).await;
    let broker = world.proxy(Server::Rabbitmq).await;
    let sleeper = world.role("sinks").via(&broker);
    let sleeper =
        sleeper.freeze_at("search.before_write", 0).freeze_at("search.after_write", 0).spawn();
    sleeper.struck().await;
    // As missed heartbeats would, this hands its message to the next consumer.
    broker.set(Link::Cut);

    let other = consumer_without_supervisor(world).await;
    world.item_shows(1, Some("stale")).await;
    world.commit(&Payload.delete(1)).await;
    world.items_agree().await;
    world.stop_drained(SEARCH, other).await;
    deletes_are_forgotten(world).await;

    sleeper.wake();
    sleeper.logged("search.after_write").await;
    sleeper.struck().await;
    assert_eq!(world.document(1).await, Some(item(1, "stale")));
    sleeper
}

#[tokio::test]
async fn a_consumer_that_wakes_and_writes_a_deleted_document_deletes_it_again() {
    let world = World::new().await.with_items_and(FORGETFUL).await;
    let _suspended = suspend_supervisor(&world).await;
    let sleeper = revive_a_deleted_document(&world).await;

    sleeper.wake();
    world.items_agree().await;
}

#[tokio::test]
async fn a_document_ends_deleted_though_the_consumer_that_wrote_it_back_died() {
    let world = World::new().await.with_items_and(FORGETFUL).await;
    let suspended = suspend_supervisor(&world).await;
    revive_a_deleted_document(&world).await.kill();

    drop(suspended);
    let _sinks = world.role("sinks").spawn();
    world.items_agree().await;
}

#[tokio::test]
async fn a_batch_of_deletes_does_not_create_a_deleted_index_with_guessed_types() {
    let world = World::new().await.with_items().await;
    let _suspended = suspend_supervisor(&world).await;
    let sinks = consumer_without_supervisor(&world).await;
    let mappings = async |pattern| world.search_call(Method::GET, pattern, None).await.1;
    let (before, behind_alias) =
        (mappings("{name}*/_mapping").await, mappings("{name}/_mapping").await);
    let index = behind_alias.as_object().unwrap().keys().next().unwrap();
    assert_eq!(world.search_call(Method::DELETE, index, None).await.0, 200);

    world.publish(SEARCH, &[change(1, 1, None)]).await;
    sinks.logged("index_not_found_exception").await;
    until_eq("the same indices exist as before", before, async || {
        mappings("{name}*/_mapping").await
    })
    .await;
    let _relay = world.start_relay().await;
    world.commit(&Payload.put(2, "afterwards")).await;
    world.items_agree().await;
}
