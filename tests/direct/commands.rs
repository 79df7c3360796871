//! The commands, and the hotel API, with no broker to ask.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Capture, change_rows, loaded, settled, under_writes};
use crate::diagnosis::trace;
use crate::hotel_api::client::{Client, form, with, world_that_waits};
use crate::reindex::indices;
use crate::support::cache::CACHE;
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::SEARCH;
use crate::support::process::Process;
use crate::support::search::same;
use crate::support::wait::{eventually, until, until_eq};
use crate::support::world::World;

async fn running(rows: u64) -> (World, Process) {
    let world = loaded(Capture::Outbox, rows).await;
    let rowrelay = Capture::Outbox.start(world.rowrelay(&["run"])).await;
    (world, rowrelay)
}

#[tokio::test]
async fn a_reindex_is_current_at_its_swap_and_loses_nothing_under_writes() {
    let (world, _rowrelay) = running(2100).await;
    let (old, reindex) =
        (indices(&world, "{name}").await, || world.rowrelay(&["reindex", "items"]));
    let stops = reindex().freeze_at("reconcile.after_chunk", 0).freeze_at("reindex.after_swap", 0);
    let mut stopping = stops.spawn();
    stopping.struck().await;
    // The copy has passed these rows, so only their changes can bring them into the new index.
    change_rows(&world, Payload, 2).await;
    stopping.wake();
    let strikes = async || stopping.log().matches("failpoint struck").count();
    until_eq("the alias is swapped", 2, strikes).await;
    stopping.struck().await;
    assert_ne!(indices(&world, "{name}").await, old);
    same(&world.item_rows().await, &world.documents("{name}").await.unwrap()).unwrap();
    stopping.wake();
    assert!(stopping.exited().await.success());

    under_writes(&world, async { drop(reindex().finish().await.expect_code(0)) }).await;
    settled(&world).await;
    change_rows(&world, Payload, 3).await;
    settled(&world).await;
}

#[tokio::test]
async fn verify_under_writes_finds_the_planted_drift_and_nothing_else() {
    let (world, _rowrelay) = running(200).await;
    let expect = async |options: &[&str], code, stale: &[&str]| {
        let verify = world.rowrelay(&[&["verify", "items", "--json"], options].concat());
        let report: Value = serde_json::from_str(&verify.finish().await.expect_code(code)).unwrap();
        for sink in 0..2 {
            let differences = report["sinks"][sink]["differences"].as_array().unwrap();
            assert_eq!(
                Vec::from_iter(differences.iter().map(|row| &row["key"])),
                stale,
                "{report}"
            );
            assert_eq!(report["sinks"][sink]["behind"], Value::Null, "{report}");
        }
    };
    under_writes(&world, async {
        for _ in 0..3 {
            expect(&[], 0, &[]).await;
        }
        world.commit(&Nothing.put(100, "unannounced")).await;
        expect(&[], 1, &["100"]).await;
        expect(&["--repair"], 0, &["100"]).await;
    })
    .await;
    settled(&world).await;
}

#[tokio::test]
async fn status_and_doctor_miss_no_broker_but_status_misses_a_stopped_process() {
    let (world, rowrelay) = running(3).await;
    world.is_well().await;
    let status = world.status().await;
    assert_eq!(
        (&status["transport"], status.get("broker")),
        (&json!("direct"), Some(&Value::Null))
    );
    let sinks = status["sinks"].as_array().unwrap();
    assert!(sinks.len() == 2 && sinks.iter().all(|sink| sink["queue"].is_null()), "{status}");
    world.rowrelay(&["status"]).finish().await.expect_code(0);
    world.rowrelay(&["doctor"]).finish().await.expect_code(0);

    rowrelay.kill();
    let missed = async || world.findings().await.contains(&"no_relay".to_owned());
    until("status misses the relay", missed).await;
    assert!(!world.findings().await.contains(&"broker_down".to_owned()));
}

#[tokio::test]
async fn a_trace_shows_a_change_applied_by_each_store() {
    let (world, _rowrelay) = running(3).await;
    world.commit(&Payload.put(2, "traced")).await;
    settled(&world).await;
    let traced = eventually("both hops are on record", async || {
        let traced = trace(&world, "2").finish().await.json();
        let hops = traced["history"]["changes"][0]["hops"].as_array().cloned().unwrap_or_default();
        let applied = |sink: &str| {
            hops.iter().any(|hop| hop["outcome"] == "applied" && hop["hop"] == world.fill(sink))
        };
        if applied(SEARCH) && applied(CACHE) { Ok(traced) } else { Err(traced) }
    })
    .await;
    let version = &traced["history"]["changes"][0]["version"];
    for store in [&traced["stores"][0], &traced["stores"][1]] {
        assert_eq!((&store["state"], &store["version"]), (&json!("same"), version), "{traced}");
    }
    assert_eq!(traced["findings"], json!([]));
}

#[tokio::test]
async fn a_hotel_write_that_waits_is_in_both_stores_when_it_is_answered() {
    let world = world_that_waits(30).await;
    world.set_transport("direct");
    let (engine, apart) = (world.run(), world.role("api").spawn());
    let stored = async |api: &Client| {
        let cached = world.hash("{name}-row:1").await.get("price").map(|p| p.parse().unwrap());
        [cached, api.search(json!({})).await["hotels"][0]["price"].as_i64()]
    };
    for process in [&engine, &apart] {
        let api = Client::new(&world, process).await;
        api.call(Method::POST, "/hotel?wait=true", with(form(), "id", 1)).await.expect(201);
        for price in 1..=10 {
            api.call(Method::PATCH, "/hotel/1?wait=true", json!({ "price": price }))
                .await
                .expect(200);
            assert_eq!(stored(&api).await, [Some(price); 2]);
        }
        api.delete("/hotel/1?wait=true").await.expect(204);
        assert_eq!(stored(&api).await, [None; 2]);
    }
}
