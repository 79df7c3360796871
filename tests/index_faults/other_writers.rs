//! Writes that reach the index from elsewhere, or at the wrong time.

use reqwest::Method;
use serde_json::{Value, json};

use super::{loaded, succeeds, verified, verify};
use crate::hotel_api::client::{Client, form, with, world_that_waits};
use crate::search::behind_gateway;
use crate::search::gateway::{Fault, Gateway};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::wait::until;
use crate::support::world::World;

/// Writes a document again, or deletes it, with a version that is `by` higher.
async fn raise_version(world: &World, method: Method, id: u64, by: u64) {
    let mut held = world.search_ok(Method::GET, &format!("{{name}}/_doc/{id}"), Value::Null).await;
    let version = held["_version"].as_u64().unwrap() + by;
    let path = format!("{{name}}/_doc/{id}?version_type=external&version={version}");
    let body = if method == Method::PUT { held["_source"].take() } else { Value::Null };
    world.search_ok(method, &path, body).await;
}

#[tokio::test]
async fn a_request_that_lands_after_a_pass_brings_back_no_row_and_no_value() {
    let world = loaded(1, "").await;
    let (gateway, _sinks) = behind_gateway(&world).await;
    let _relay = world.start_relay().await;
    gateway.inject(Fault::HeldUp);
    world.commit(&Payload.put_all(1..=2, "held up")).await;
    until("the request is held up", async || gateway.take_strikes() == 1).await;

    world.commit(&(Nothing.put(1, "old") + &Nothing.delete(2))).await;
    world.sql("UPDATE rowrelay_sinks SET requested = requested + 1").await;
    succeeds(&world, &["verify", "items", "--repair"]).await;
    gateway.release();
    until("the request has landed", async || gateway.relayed("index", 201)).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_change_that_loses_to_another_writers_version_still_arrives() {
    let world = loaded(4, "").await;
    for id in 1..=3 {
        raise_version(&world, Method::PUT, id, 50).await;
    }
    raise_version(&world, Method::DELETE, 4, 5000).await;
    world.commit(&(Payload.put(1, "new") + &Payload.delete(2) + &KeyOnly.put(3, "new"))).await;
    // By the time that those changes arrive, the counter has passed the other writer's versions.
    world.commit(&Payload.put_all(101..=200, "others")).await;

    let rowrelay = world.run();
    world.item_shows(1, Some("new")).await;
    world.commit(&Payload.put(4, "after their delete")).await;
    world.items_agree().await;
    assert_eq!(world.parked_keys().await, []);
    rowrelay.logged("another writer").await;
}

#[tokio::test]
async fn a_write_that_waits_does_not_take_another_writers_version_for_its_own() {
    let world = world_that_waits(30).await;
    let rowrelay = world.run();
    let api = Client::new(&world, &rowrelay).await;
    api.call(Method::POST, "/hotel?wait=true", with(form(), "id", 1)).await.expect(201);

    raise_version(&world, Method::PUT, 1, 50).await;
    api.call(Method::PATCH, "/hotel/1?wait=true", json!({ "price": 7 })).await.expect(200);
    assert_eq!(world.document(1).await.unwrap()["price"], 7);
    raise_version(&world, Method::PUT, 1, 50).await;
    api.call(Method::DELETE, "/hotel/1?wait=true", Value::Null).await.expect(204);
    assert_eq!(world.document(1).await, None);
}

#[tokio::test]
async fn a_document_that_is_altered_on_its_way_is_not_called_repaired() {
    let world = loaded(3, "").await;
    let _rowrelay = world.run();
    world.commit(&Nothing.put(2, "unannounced")).await;
    let gateway = Gateway::new(&world).await;
    gateway.inject(Fault::Rewritten("unannounced", "altered"));

    let repair = verify(&world, &["--repair"]).env("ELASTICSEARCH_URL", &gateway.url);
    let report = verified(repair, 1).await;
    assert_eq!(world.document(2).await.unwrap()["label"], "altered");
    assert_eq!((&report["state"], &report["unrepaired"]), (&json!("drift"), &json!(1)));
}
