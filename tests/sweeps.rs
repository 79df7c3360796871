//! A quick comparison finds what a full one does, and reads next to none of the documents.

mod keys;
mod tap;

use reqwest::Method;
use serde_json::{Value, json};

use self::tap::Tap;
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::item;
use crate::support::process::Process;
use crate::support::servers::Server;
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

/// Digests are kept in sheets of 2,000, and the documents past the last sheet are read each time.
const ROWS: u64 = 4010;
const LABEL_BYTES: usize = 1000;
const FIRST_SHEET: &str = "{name}-{name}-ledger/_doc/sha256:digests:v1:0:0";

/// The index holds the items and has no digests. Nothing is automatic.
async fn loaded(label: &str) -> (World, Process) {
    let world = World::new().await.with_items().await;
    let fill = format!("UPDATE items SET label = '{label}'");
    world.commit(&format!("{}{fill};", Nothing.put_all(1..=ROWS, ""))).await;
    let rowrelay = world.run();
    rowrelay.logged("relaying the outbox").await;
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    (world, rowrelay)
}

/// The report of a quick comparison, and how many bytes the search server sent for it.
async fn quick(world: &World, name: &str, options: &[&str]) -> (Value, usize) {
    let tap = Tap::new(world.url(Server::Search)).await;
    let verify = world.rowrelay(&[&["verify", name, "--quick", "--json"], options].concat());
    let report = verify.env("ELASTICSEARCH_URL", &tap.url).finish().await.json()["sinks"][0].take();
    assert_eq!(report["quick"], true, "{report}");
    (report, tap.bytes())
}

/// Each as `FAULT KEY`, in order.
fn faults(report: &Value) -> Vec<String> {
    let text = |found: &Value, part: &str| found[part].as_str().unwrap().to_owned();
    let found = report["differences"].as_array().unwrap().iter();
    let mut faults = Vec::from_iter(found.map(|it| text(it, "fault") + " " + &text(it, "key")));
    faults.sort();
    faults
}

async fn documents_looked_up(world: &World) -> u64 {
    let stats = world.search_ok(Method::GET, "{name}/_stats/get", json!(null)).await;
    stats["_all"]["total"]["get"]["total"].as_u64().unwrap()
}

#[tokio::test]
async fn each_kind_of_drift_is_found_and_repaired_without_reading_the_index() {
    let (world, _rowrelay) = loaded(&"x".repeat(LABEL_BYTES)).await;
    let whole = ROWS as usize * LABEL_BYTES;
    let (first, bytes) = quick(&world, "items", &[]).await;
    assert_eq!((&first["state"], &first["rows"]), (&json!("clean"), &json!(ROWS)));
    assert!(bytes > whole, "an index with no digests was not read: {bytes}");

    // Nothing is wrong with the rows that come by the outbox, though their digests are out of date.
    world.commit(&(Payload.put(20, "live") + &Payload.delete(21))).await;
    let unseen = Nothing.put(1, "unseen") + &Nothing.delete(2) + &Nothing.put(9001, "unseen");
    world.commit(&(unseen + &Nothing.put(3, "both"))).await;
    for id in [3, 4, 9002] {
        world.search_ok(Method::PUT, &format!("{{name}}/_doc/{id}"), item(id, "by hand")).await;
    }
    world.search_ok(Method::DELETE, "{name}/_doc/5", json!(null)).await;

    let before = documents_looked_up(&world).await;
    let (found, bytes) = quick(&world, "items", &[]).await;
    let wanted =
        ["extra 2", "extra 9002", "missing 5", "missing 9001", "stale 1", "stale 3", "stale 4"];
    assert_eq!(faults(&found), wanted);
    assert_eq!((&found["state"], &found["stale"]), (&json!("drift"), &json!(3)));
    assert!(bytes < whole / 10, "{bytes} bytes were read");
    assert!(documents_looked_up(&world).await - before < ROWS / 4);

    assert_eq!(quick(&world, "items", &["--repair"]).await.0["state"], "repaired");
    world.items_agree().await;

    // The digests of rows that were written again are replaced, and so stop costing look-ups.
    world.commit(&Payload.put_all(100..=2600, "again")).await;
    world.items_agree().await;
    assert_eq!(quick(&world, "items", &[]).await.0["state"], "clean");
    let before = documents_looked_up(&world).await;
    assert_eq!(quick(&world, "items", &[]).await.0["state"], "clean");
    assert!(documents_looked_up(&world).await - before < 200);
}

#[tokio::test]
async fn it_resumes_after_a_kill_and_takes_no_live_write_for_drift() {
    let (world, _rowrelay) = loaded("old").await;
    quick(&world, "items", &[]).await;
    world.commit("UPDATE items SET label = 'unseen' WHERE id % 1000 = 1;").await;
    let slow = world.rowrelay(&["verify", "items", "--quick", "--rate", "1500"]);
    let slow = slow.freeze_at("reconcile.after_scan_page", 1).spawn();
    slow.struck().await;
    slow.kill();

    let write = async {
        for round in 0.. {
            let id = 2 + round * 37 % 900;
            let label = format!("round {round}");
            let changes = Payload.put(id, &label) + &Payload.delete(id + 1000);
            world.commit(&(changes + &Payload.put(10_000 + round, &label))).await;
        }
    };
    let (found, _) = tokio::select! {
        found = quick(&world, "items", &[]) => found,
        () = write => unreachable!(),
    };
    assert!(found["resumed_after"].as_u64() >= Some(2000), "{found}");
    assert_eq!(faults(&found), ["stale 1", "stale 1001", "stale 2001", "stale 3001", "stale 4001"]);
}

#[tokio::test]
async fn sweeps_are_quick_until_a_full_one_is_due_which_trusts_no_digest() {
    let (world, rowrelay) = loaded("old").await;
    quick(&world, "items", &[]).await;
    rowrelay.kill();
    // Whoever edits the ledger can hide a document from the quick sweeps.
    let mut sheet = world.search_ok(Method::GET, FIRST_SHEET, json!(null)).await["_source"].take();
    let hidden: u64 = sheet["digests"][0][0].as_str().unwrap().parse().unwrap();
    sheet["digests"][0] = sheet["digests"][1].clone();
    world.search_ok(Method::PUT, FIRST_SHEET, sheet).await;
    let other = hidden % ROWS + 1;
    world.commit(&(Nothing.put(hidden, "unseen") + &Nothing.put(other, "unseen"))).await;

    world
        .edit_config(|config| config["reconcile"] = toml::toml! { sweep_every_seconds = 1 }.into());
    let rowrelay = world.run();
    assert!(rowrelay.logged("swept").await.contains("quick=true"));
    assert_eq!(world.document(other).await, Some(item(other, "unseen")));
    assert_eq!(world.document(hidden).await, Some(item(hidden, "old")));
    let state = world.status().await["sinks"][0]["pass"].take();
    let [due, checked] =
        [&state["quick_sweep"]["full_due_in_seconds"], &state["checked_seconds_ago"]]
            .map(|seconds| seconds.as_u64().unwrap());
    assert_eq!(due + checked, 7 * 24 * 3600);
    let text = world.rowrelay(&["status"]).finish().await.stdout;
    assert!(text.contains("s ago by digests, and ") && text.contains("due again in"), "{text}");

    world.sql("UPDATE rowrelay_sinks SET checked_at = checked_at - INTERVAL 7 DAY").await;
    rowrelay.logged("quick=false").await;
    until_eq("it is repaired", Some(item(hidden, "unseen")), async || world.document(hidden).await)
        .await;
    let is_quick = |log: String| log.rsplit("quick=").next().unwrap().starts_with("true");
    until("the sweeps are quick again", async || is_quick(rowrelay.log())).await;
}
