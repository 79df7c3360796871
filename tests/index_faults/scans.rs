//! A comparison accounts for every document, or fails.

use reqwest::Method;
use serde_json::{Value, json};

use super::{loaded, succeeds, verified, verify};
use crate::search::gateway::{Fault, Gateway};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::{SEARCH, item};
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

/// Pages of 10 documents.
const SLOWLY: [&str; 2] = ["--rate", "40"];

#[tokio::test]
async fn a_page_that_one_address_loses_is_read_from_the_next() {
    let world = loaded(30, "").await;
    let _rowrelay = world.run();
    world.commit(&Nothing.put_all(1..=30, "unannounced")).await;
    let gateway = Gateway::new(&world).await;
    gateway.inject(Fault::LostPage);

    let both = format!("{},{}", gateway.url, world.url(Server::Search));
    let report = verified(verify(&world, &SLOWLY).env("ELASTICSEARCH_URL", both), 1).await;
    assert_eq!((gateway.take_strikes(), &report["stale"]), (1, &json!(30)));
}

#[tokio::test]
async fn a_page_that_timed_out_is_an_error() {
    let world = loaded(30, "").await;
    world.sql("DELETE FROM items WHERE id BETWEEN 11 AND 20").await;
    let gateway = Gateway::new(&world).await;
    gateway.inject(Fault::TimedOutPage);

    let launch = verify(&world, &SLOWLY).env("ELASTICSEARCH_URL", &gateway.url);
    launch.finish().await.expect_error("timed out");
}

#[tokio::test]
async fn a_verify_that_is_killed_leaves_nothing_open_on_the_server() {
    let world = loaded(100, "").await;
    let searches = async |figure: &str| {
        let stats = world.search_ok(Method::GET, "{name}/_stats/search", Value::Null).await;
        stats["_all"]["total"]["search"][figure].as_u64().unwrap()
    };
    let before = searches("query_total").await;
    let verifying = verify(&world, &["--rate", "4"]).spawn();
    until("the scan is under way", async || searches("query_total").await > before + 1).await;
    verifying.kill();
    assert_eq!(searches("scroll_current").await, 0);
}

#[tokio::test]
async fn a_small_result_window_over_uneven_shards_hides_no_document() {
    let world = loaded(200, "settings = { number_of_shards = 5, max_result_window = 7 }").await;
    let _rowrelay = world.run();
    // Rewrites leave gaps in the shards' sequence numbers.
    for round in 0..5 {
        world.commit(&Payload.put_all(round * 10 + 1..=60, &round.to_string())).await;
        world.item_shows(60, Some(&round.to_string())).await;
    }
    // Only the scan can find a document that has no row.
    world.sql("DELETE FROM items").await;
    assert_eq!(verified(verify(&world, &["--rate", "1000"]), 1).await["extra"], 200);
    succeeds(&world, &["backfill", "items"]).await;
    world.search_ok(Method::POST, "{name}/_refresh", Value::Null).await;
    assert_eq!(world.search_ok(Method::GET, "{name}/_count", Value::Null).await["count"], 0);
}

#[tokio::test]
async fn a_second_copy_of_a_row_under_another_routing_is_not_called_clean() {
    let world = loaded(1, "settings = { number_of_shards = 2 }").await;
    let _rowrelay = world.run();
    // One of these routings leads to the other shard.
    for routing in 1..=12 {
        let path = format!("{{name}}/_create/1?routing={routing}");
        world.search_call(Method::PUT, &path, Some(item(1, "old"))).await;
    }
    world.search_ok(Method::POST, "{name}/_refresh", Value::Null).await;
    assert_eq!(world.search_ok(Method::GET, "{name}/_count", Value::Null).await["count"], 2);
    verify(&world, &[]).finish().await.expect_error("routing");
}

async fn with_label_left_out_of_source() -> World {
    loaded(3, "mapping._source.excludes = ['lab*']").await
}

#[tokio::test]
async fn a_field_that_the_source_leaves_out_is_named_and_is_no_drift() {
    let world = with_label_left_out_of_source().await;
    let _rowrelay = world.run();
    let report = verified(verify(&world, &[]), 0).await;
    assert_eq!((&report["state"], &report["uncompared"]), (&json!("clean"), &json!(["label"])));
    assert!(succeeds(&world, &["verify", "items"]).await.contains("give them back: label"));

    world.search_ok(Method::PUT, "{name}/_doc/2", item(7, "old")).await;
    let differences = verified(verify(&world, &[]), 1).await["differences"].take();
    assert_eq!(differences, json!([{ "key": "2", "fault": "stale", "fields": ["id"] }]));
}

#[tokio::test]
async fn a_pass_writes_a_lost_change_to_a_field_that_it_cannot_compare() {
    let world = with_label_left_out_of_source().await;
    world.commit(&Nothing.put(2, "lost")).await;
    world.set_automatic(true);
    let _rowrelay = world.run();
    // Nobody knows which rows this was about, so it calls for a pass.
    world.publish_body(SEARCH, b"unreadable").await;
    until("a search finds the change", async || {
        world.search_ok(Method::GET, "{name}/_count?q=label:lost", Value::Null).await["count"] == 1
    })
    .await;
}
