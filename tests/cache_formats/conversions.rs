//! A change of `format` or `key` converts the cache while it is read.

use std::cell::Cell;

use super::members::Source::{KeysOnly, Payloads};
use super::members::{Entries, Members, Source, delete, insert, relocate, rename};
use super::{HASH_BY_NAME, JSON, JSON_BY_NAME};
use crate::support::process::Process;
use crate::support::tables::numbers;

/// Ten pages of a reconcile that reads 400 rows a second.
const MANY: u64 = 1000;

/// A loaded cache with further rows, whose names are this SQL of their ids `n`.
async fn loaded(source: Source, cache: &str, rows: u64, username: &str) -> Members {
    let members = Members::new(source, cache).await;
    let insert = format!(
        "INSERT INTO members (id, username, city) SELECT n, {username}, n % 3 FROM {} WHERE n > 4",
        numbers(rows)
    );
    members.commit_unseen(&insert).await;
    members.start().await.kill();
    members.agrees().await;
    members
}

/// Reads without pause for as long as `work` takes, and fails if one of `names` is ever absent.
async fn while_read<T>(members: &Members, names: &[&String], work: impl Future<Output = T>) -> T {
    let (mut redis, done) = (members.redis().await, Cell::new(false));
    let keys = Vec::from_iter(names.iter().map(|name| format!("{}-{name}", members.name)));
    let exists = redis::Cmd::exists(&keys);
    let read = async {
        while !done.get() {
            let present: usize = exists.query_async(&mut redis).await.unwrap();
            assert_eq!(present, keys.len(), "a reader missed an entry");
        }
    };
    let work = async {
        let result = work.await;
        done.set(true);
        result
    };
    tokio::join!(read, work).1
}

async fn leftovers(members: &Members) -> u64 {
    let report = members.rowrelay(&["verify", "members", "--json"]).finish().await.json();
    assert_eq!(report["sinks"][0]["state"], "clean", "{report}");
    report["sinks"][0]["leftovers"].as_u64().unwrap()
}

/// Checks that Redis has each row's entry, and beside them exactly these leftovers.
async fn agrees_beside(members: &Members, old: &Entries) {
    members.outbox_drains().await;
    let mut wanted = members.wanted().await;
    wanted.extend(old.clone());
    members.holds(&wanted).await;
    members.counts_agree().await;
    assert_eq!(leftovers(members).await, old.len() as u64);
    assert_eq!(members.parked_keys().await, []);
}

async fn convert(members: &Members, cache: &str) -> Process {
    members.set_cache(cache);
    members.run_and_reconcile().await
}

/// Kills the conversion when only some rows are converted, and lets another finish it.
async fn convert_with_a_kill(members: &Members, cache: &str) -> Process {
    let (before, reconciles) = (members.entries().await, members.reconciles().await);
    members.set_cache(cache);
    members.edit_config(|config| config["reconcile"] = toml::toml! { rate = 400 }.into());
    let doomed = members.rowrelay(&["run"]).freeze_at("cache.before_follow_up", 0).spawn();
    doomed.struck().await;
    doomed.kill();
    let (now, wanted) = (members.entries().await, members.wanted().await);
    assert_ne!(now, before, "no row was converted");
    assert!(wanted.iter().any(|(name, entry)| now.get(name) != Some(entry)), "every row was");
    members.set_automatic(true);
    let rowrelay = members.run();
    members.reconciled_after(reconciles).await;
    rowrelay
}

#[tokio::test]
async fn hashes_become_json_in_place_and_then_get_names_of_their_own_and_lose_them() {
    let members = loaded(Payloads, "", MANY, "CONCAT('user', n)").await;
    let hashes = members.entries().await;
    let by_id = Vec::from_iter(hashes.keys());
    let to_json = convert_with_a_kill(&members, JSON);
    while_read(&members, &by_id, to_json).await.kill();
    agrees_beside(&members, &Entries::new()).await;

    let old = members.entries().await;
    let to_names = convert_with_a_kill(&members, JSON_BY_NAME);
    let rowrelay = while_read(&members, &by_id, to_names).await;
    // The leftovers are no longer kept up.
    members.commit(&(rename(1, "amy") + &delete(2) + &insert(MANY + 1, "bob"))).await;
    agrees_beside(&members, &old).await;

    // The leftovers are Rowrelay's own, so it takes them up again. That of the deleted row goes.
    rowrelay.kill();
    let by_name = members.wanted().await;
    let staying = by_id.into_iter().filter(|name| *name != "row:2").chain(by_name.keys());
    let _rowrelay = while_read(&members, &Vec::from_iter(staying), convert(&members, "")).await;
    members.commit(&(rename(1, "ann") + &delete(3))).await;
    agrees_beside(&members, &by_name).await;
}

#[tokio::test]
async fn one_template_gives_way_to_another_also_where_their_names_overlap() {
    // Row 5 is called 5, and from there on each row is called by the id of the next.
    let members = loaded(KeysOnly, HASH_BY_NAME, 200, "IF(n = 5, 5, n + 1)").await;
    let hashes = members.entries().await;
    let to_json = convert(&members, JSON_BY_NAME);
    while_read(&members, &Vec::from_iter(hashes.keys()), to_json).await.kill();
    agrees_beside(&members, &Entries::new()).await;

    let (same_row, by_id) = ("member:5".to_owned(), "format = 'json'\nkey = '{name}-member:{id}'");
    let mut old = members.entries().await;
    while_read(&members, &[&same_row], convert(&members, by_id)).await.kill();
    old.retain(|name, _| name["member:".len()..].parse::<u64>().is_err());
    assert_eq!(old.len(), 4, "the names that could be no id are the leftovers");
    agrees_beside(&members, &old).await;

    old.extend(members.wanted().await);
    let elsewhere = convert(&members, "key = '{name}-person:{username}'");
    let _rowrelay = while_read(&members, &Vec::from_iter(old.keys()), elsewhere).await;
    members.commit(&(rename(1, "amy") + &delete(5))).await;
    agrees_beside(&members, &old).await;
}

#[tokio::test]
async fn a_cache_goes_to_counts_only_and_to_invalidation_and_back() {
    let members = Members::new(Payloads, JSON_BY_NAME).await;
    members.start().await.kill();
    let old = members.entries().await;
    let rowrelay = convert(&members, "rows = false").await;
    members.commit(&(rename(1, "amy") + &relocate(2, "Bern"))).await;
    agrees_beside(&members, &old).await;
    rowrelay.kill();

    // The leftovers are Rowrelay's own, and so need no take-over.
    let invalidate = "format = 'invalidate'\nkey = '{name}-member:{username}'";
    for (round, cache) in (0..).zip([JSON_BY_NAME, invalidate, HASH_BY_NAME]) {
        let _rowrelay = convert(&members, cache).await;
        members.commit(&rename(1, &format!("ann{round}"))).await;
        agrees_beside(&members, &Entries::new()).await;
    }
}

#[tokio::test]
async fn what_the_application_filled_under_invalidation_is_not_replaced_without_a_take_over() {
    let members = Members::new(Payloads, "").await;
    members.backfill().await;
    members.set_cache("format = 'invalidate'");
    members.backfill().await;
    agrees_beside(&members, &Entries::new()).await;

    members.redis_call::<()>(&["HSET", "{name}-row:1", "filled by", "the application"]).await;
    let theirs = members.entries().await;
    members.set_cache("");
    members.rowrelay(&["backfill", "members"]).finish().await.expect_error("--take-over");
    assert_eq!(members.entries().await, theirs);
    members.rowrelay(&["backfill", "members", "--take-over"]).finish().await.expect_code(0);
    agrees_beside(&members, &Entries::new()).await;
}
