//! What the search sink makes of each answer to a bulk request.

mod deletes;
pub mod gateway;

use reqwest::Method;
use serde_json::json;
use sqlx::Row;

use self::gateway::{Fault, Gateway};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::{SEARCH, change};
use crate::support::process::Process;
use crate::support::wait::until;
use crate::support::world::World;

/// The sinks, subscribed, reaching the search server through a gateway.
pub async fn behind_gateway(world: &World) -> (Gateway, Process) {
    let gateway = Gateway::new(world).await;
    let sinks = world.role("sinks").env("ELASTICSEARCH_URL", &gateway.url).spawn();
    sinks.logged("consuming").await;
    (gateway, sinks)
}

async fn all_arrives_and_nothing_is_parked(world: &World) {
    world.items_agree().await;
    assert_eq!(world.parked_keys().await, []);
}

#[tokio::test]
async fn a_version_conflict_and_a_delete_of_nothing_count_as_done() {
    let world = World::new().await.with_items().await;
    let (gateway, sinks) = behind_gateway(&world).await;
    world.commit(&Nothing.put(1, "newer")).await;
    world.publish(SEARCH, &[change(1, 5, Some("newer"))]).await;
    world.items_agree().await;

    world.publish(SEARCH, &[change(1, 4, Some("older")), change(2, 3, None)]).await;
    until("both are answered", async || {
        gateway.relayed("index", 409) && gateway.relayed("delete", 404)
    })
    .await;
    world.stop_drained(SEARCH, sinks).await;
    all_arrives_and_nothing_is_parked(&world).await;
}

#[tokio::test]
async fn overload_and_server_errors_are_retried() {
    let world = World::new().await.with_items().await;
    let (gateway, _sinks) = behind_gateway(&world).await;
    let _relay = world.start_relay().await;
    for fault in
        [Fault::FirstItem(429), Fault::FirstItem(503), Fault::Request(429), Fault::Request(502)]
    {
        gateway.inject(fault);
        world.commit(&Payload.put_all(1..=3, &format!("{fault:?}"))).await;
        all_arrives_and_nothing_is_parked(&world).await;
        assert_eq!(gateway.take_strikes(), 1, "{fault:?}");
    }
}

#[tokio::test]
async fn a_read_only_or_closed_index_is_waited_out() {
    let world = World::new().await.with_items().await;
    let rowrelay = world.run();
    rowrelay.logged("consuming").await;
    let block =
        |on: bool| (Method::PUT, "{name}/_settings", Some(json!({ "index.blocks.write": on })));
    let post = |path| (Method::POST, path, None);
    let call =
        async |(method, path, body)| assert_eq!(world.search_call(method, path, body).await.0, 200);
    for (shut, error, reopen) in [
        (block(true), "cluster_block_exception", block(false)),
        (post("{name}/_close"), "index_closed_exception", post("{name}/_open")),
    ] {
        call(shut).await;
        world.commit(&Payload.put_all(1..=3, error)).await;
        rowrelay.logged(error).await;
        call(reopen).await;
        all_arrives_and_nothing_is_parked(&world).await;
    }
}

#[tokio::test]
async fn a_row_that_the_mapping_refuses_is_parked_alone() {
    let world =
        World::new().await.with_items_and("mapping.properties.label.type = 'integer'").await;
    world.commit(&(Payload.put_all(1..=3, "7") + &Payload.put(2, "seven"))).await;
    let rowrelay = world.run();
    rowrelay.logged("parked changes").await;
    assert_eq!(world.parked_keys().await, [Some("2".to_owned())]);
    assert_eq!(Vec::from_iter(world.documents("{name}").await.unwrap().keys()), ["1", "3"]);
    assert!(!rowrelay.log().contains("seven"), "a row's value reached the log");

    world.commit(&Payload.put(2, "8")).await;
    world.items_agree().await;
    world.stop_drained(SEARCH, rowrelay).await;
}

#[tokio::test]
async fn a_batch_that_is_too_large_is_split_and_only_an_oversized_row_is_parked() {
    let world = World::new().await.with_items().await;
    let (gateway, sinks) = behind_gateway(&world).await;
    let _relay = world.start_relay().await;
    gateway.inject(Fault::LargerThan(2000));
    world.commit(&(Payload.put_all(1..=50, "small") + &Payload.put(20, &"x".repeat(2000)))).await;
    sinks.logged("parked changes").await;
    assert!(gateway.take_strikes() > 1);
    assert_eq!(world.parked_keys().await, [Some("20".to_owned())]);

    world.commit(&Payload.put(20, "shortened")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_times_out_and_its_retry_changes_nothing() {
    let world = World::new().await.with_items().await;
    let (gateway, sinks) = behind_gateway(&world).await;
    let _relay = world.start_relay().await;
    gateway.inject(Fault::LostReply);
    world.commit(&Payload.put(1, "applied once")).await;

    until("the retry meets the first write", async || gateway.relayed("index", 409)).await;
    assert_eq!(gateway.take_strikes(), 1);
    world.stop_drained(SEARCH, sinks).await;
    all_arrives_and_nothing_is_parked(&world).await;
}

#[tokio::test]
async fn a_dead_letter_starts_with_the_cause_however_long_the_value_is() {
    for (kind, cause) in [("ip", "is not an IP"), ("keyword", "32766")] {
        let mapping = format!("mapping.properties.label.type = '{kind}'");
        let world = World::new().await.with_items_and(&mapping).await;
        world.commit(&Payload.put(1, &"x".repeat(40_000))).await;
        let rowrelay = world.run();
        rowrelay.logged("parked changes").await;
        let reason = world.rows("SELECT reason FROM rowrelay_parked").await.remove(0);
        let reason: &str = reason.get_unchecked(0);
        assert!(
            reason.find(cause).is_some_and(|at| at < 320) && reason.contains("label"),
            "{reason}"
        );
    }
}
