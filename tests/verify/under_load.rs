//! Verifying a large table while it is written. `ROWRELAY_TEST_VERIFY_ROWS` sets its size.

use std::collections::BTreeSet;
use std::convert::Infallible;

use reqwest::Method;
use serde_json::{Value, json};

use super::{expect_state, loaded, verify, write_by_hand};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::items::item;
use crate::support::world::World;

/// Keys, each with its fault.
type Faults = BTreeSet<(u64, String)>;

fn rows() -> u64 {
    std::env::var("ROWRELAY_TEST_VERIFY_ROWS").map_or(5000, |rows| rows.parse().unwrap())
}

/// Updates, deletes and re-creates rows with odd ids. Half of the writes go to a few hot rows.
async fn write_for_ever(world: &World) -> Infallible {
    let mut session = world.begin("DO 0").await;
    loop {
        let id = fastrand::u64(..if fastrand::bool() { 5 } else { rows() / 2 }) * 2 + 1;
        let outbox = if fastrand::bool() { Payload } else { KeyOnly };
        let write = match fastrand::u8(..20) {
            0..5 => outbox.delete(id),
            label => outbox.put(id, &format!("label {label}")),
        };
        session.run(&format!("BEGIN; {write} COMMIT; DO SLEEP(0.005)")).await;
    }
}

async fn under_load(world: &World, work: impl Future<Output = ()>) {
    let rowrelay = world.run();
    // Until every hop runs, `verify` rightly calls a sink behind.
    for ready in ["relaying the outbox", "consuming sink=search", "consuming sink=cache"] {
        rowrelay.logged(ready).await;
    }
    tokio::select! {
        never = write_for_ever(world) => match never {},
        () = work => {}
    }
    assert!(world.number("SELECT COUNT(*) FROM items WHERE label LIKE 'label %'").await > 0);
    world.items_agree().await;
    world.cache_agrees(&["label"]).await;
}

/// Spoils 99 rows with even ids, and the count. Returns the faults of the index and of the cache.
async fn plant(world: &World) -> [Faults; 2] {
    let (mut search, mut cache) = (Faults::new(), Faults::new());
    for n in 0..99 {
        let id = (n + 1) * (rows() / 200) * 2;
        let unused = rows() + id;
        let hash = format!("{{name}}-row:{id}");
        let (in_search, in_cache) = match n % 10 {
            0 => {
                world.search_call(Method::DELETE, &format!("{{name}}/_doc/{id}"), None).await;
                (Some((id, "missing")), None)
            }
            1 => {
                write_by_hand(world, &id.to_string(), item(id, "edited")).await;
                (Some((id, "stale")), None)
            }
            2 => {
                let path = format!("{id}?version={}&version_type=external", 10_000_000 + n);
                write_by_hand(world, &path, item(id, "edited")).await;
                (Some((id, "stale")), None)
            }
            3 => {
                write_by_hand(world, &unused.to_string(), item(unused, "stray")).await;
                (Some((unused, "extra")), None)
            }
            4 => {
                world.redis_call::<()>(&["DEL", &hash]).await;
                (None, Some((id, "missing")))
            }
            5 => {
                world.redis_call::<()>(&["HSET", &hash, "label", "edited"]).await;
                (None, Some((id, "stale")))
            }
            kind => {
                let (write, fault) = match kind {
                    6 | 7 => (Nothing.put(unused, "unannounced"), (unused, "missing")),
                    8 => (Nothing.put(id, "unannounced"), (id, "stale")),
                    _ => (Nothing.delete(id), (id, "extra")),
                };
                world.commit(&write).await;
                (Some(fault), Some(fault))
            }
        };
        search.extend(in_search.map(|(id, fault)| (id, fault.to_owned())));
        cache.extend(in_cache.map(|(id, fault)| (id, fault.to_owned())));
    }
    // The next insert would overwrite the published total, so spoil what it is published from.
    world.redis_call::<()>(&["HINCRBY", "{name}:{name}-row:tally", "", "7"]).await;
    [search, cache]
}

fn expect_exactly(reports: &[Value; 2], planted: &[Faults; 2]) {
    for (report, planted) in reports.iter().zip(planted) {
        let mut found = Vec::new();
        for difference in report["differences"].as_array().unwrap() {
            let text = |field: &str| difference[field].as_str().unwrap().to_owned();
            let names_label = difference["fields"].as_array().unwrap().contains(&json!("label"));
            assert_eq!(names_label, text("fault") == "stale", "{difference}");
            found.push((text("key").parse().unwrap(), text("fault")));
        }
        found.sort();
        assert_eq!(found, Vec::from_iter(planted.clone()), "in {}", report["sink"]);
    }
    let counts = reports[1]["wrong_counts"].as_array().unwrap();
    assert!(counts.len() == 1 && counts[0]["group"].is_null(), "{counts:?}");
}

#[tokio::test]
async fn a_hundred_planted_faults_are_found_exactly_and_repaired_while_writes_go_on() {
    let world = loaded(rows()).await;
    let planted = plant(&world).await;
    under_load(&world, async {
        for (options, code, state) in [(&[][..], 1, "drift"), (&["--repair"], 0, "repaired")] {
            let reports = verify(&world, options, code).await;
            expect_exactly(&reports, &planted);
            expect_state(&reports, state);
        }
        expect_state(&verify(&world, &[], 0).await, "clean");
    })
    .await;
}

#[tokio::test]
async fn ten_runs_under_load_report_nothing() {
    let world = loaded(rows()).await;
    under_load(&world, async {
        for _ in 0..10 {
            expect_state(&verify(&world, &[], 0).await, "clean");
        }
    })
    .await;
}
