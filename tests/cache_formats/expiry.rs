//! `ttl`: entries expire, and the counts do not.

use std::ops::RangeInclusive;

use super::members::Source::{KeysOnly, Payloads, View};
use super::members::{Entries, Members, delete, insert, relocate, rename};
use super::{JSON, JSON_BY_NAME};
use crate::support::wait::until_eq;

/// What is left of a `ttl` of one day, however slow the test is.
const A_DAY: RangeInclusive<i64> = 80_000..=86_400;

async fn ttl(members: &Members, name: &str) -> i64 {
    members.redis_call(&["TTL", &format!("{{name}}-{name}")]).await
}

async fn assert_every_ttl(members: &Members, wanted: RangeInclusive<i64>) {
    members.agrees().await;
    for name in members.entry_names().await {
        let left = ttl(members, &name).await;
        assert!(wanted.contains(&left), "{name} has {left} s left");
    }
}

/// Brings the end of an entry's day forward.
async fn expire(members: &Members, name: &str) {
    assert!(members.redis_call::<bool>(&["PEXPIRE", &format!("{{name}}-{name}"), "1"]).await);
    until_eq("the entry has expired", -2, async || ttl(members, name).await).await;
}

#[tokio::test]
async fn entries_expire_and_the_counts_stay_exact_through_later_changes() {
    let members = Members::new(View, "ttl = '1s'").await;
    let _rowrelay = members.start().await;
    members.holds(&Entries::new()).await;
    members.counts_agree().await;
    members.verify(0).await;

    members.commit(&(relocate(1, "Rome") + &delete(3) + &insert(5, "eve"))).await;
    members.counts_agree().await;
    members.holds(&Entries::new()).await;
    members.verify(0).await;
    for key in members.redis_keys("{name}:*").await {
        assert_eq!(members.redis_call::<i64>(&["TTL", &key]).await, -1, "{key}");
    }
}

/// `names` are those of the entries of rows 1 to 4.
async fn only_a_change_or_a_backfill_brings_an_entry_back(members: Members, names: [&str; 4]) {
    let rowrelay = members.start().await;
    assert_every_ttl(&members, A_DAY).await;
    for name in &names[..3] {
        expire(&members, name).await;
    }
    let only_the_last = async || {
        members.counts_agree().await;
        let mut wanted = members.wanted().await;
        wanted.retain(|name, _| name == names[3]);
        assert_eq!(members.entries().await, wanted);
    };
    assert!(members.verify(0).await.contains("clean. 4 rows"));
    members.commit_unseen(&relocate(4, "repaired")).await;
    assert!(members.repair().await.contains("0 missing, 1 stale"));
    only_the_last().await;

    rowrelay.kill();
    members.commit_unseen(&relocate(4, "swept")).await;
    let rowrelay = members.run_and_sweep().await;
    only_the_last().await;

    rowrelay.kill();
    members.commit_unseen(&relocate(4, "reconciled")).await;
    members.set_transport("rabbitmq");
    let _rowrelay = members.run_and_reconcile().await;
    only_the_last().await;

    members.redis_call::<()>(&["EXPIRE", &format!("{{name}}-{}", names[3]), "1000"]).await;
    members.commit(&(relocate(1, "Rome") + &delete(2) + &rename(4, "dora"))).await;
    members.counts_agree().await;
    let mut wanted = members.wanted().await;
    wanted.remove(names[2]);
    members.holds(&wanted).await;

    // An expired entry's row is still compared, for the sake of the counts.
    members.commit_unseen(&relocate(3, "Bern")).await;
    members.verify(1).await;
    members.repair().await;
    members.counts_agree().await;
    for name in wanted.keys() {
        assert!(A_DAY.contains(&ttl(&members, name).await), "{name}");
    }
    expire(&members, names[0]).await;
    members.backfill().await;
    assert_every_ttl(&members, A_DAY).await;
}

#[tokio::test]
async fn nothing_automatic_brings_back_an_expired_hash() {
    let members = Members::new(KeysOnly, "ttl = '24h'").await;
    let names = ["row:1", "row:2", "row:3", "row:4"];
    only_a_change_or_a_backfill_brings_an_entry_back(members, names).await;
}

#[tokio::test]
async fn nothing_automatic_brings_back_expired_json_under_a_template() {
    let members = Members::new(Payloads, &format!("{JSON_BY_NAME}\nttl = '24h'")).await;
    let names = ["member:ann", "member:bob", "member:cat", "member:dan"];
    only_a_change_or_a_backfill_brings_an_entry_back(members, names).await;
}

#[tokio::test]
async fn an_expiry_that_is_removed_or_lengthened_is_drift_and_a_change_of_ttl_reaches_every_entry()
{
    let members = Members::new(Payloads, JSON).await;
    members.start().await.kill();
    members.set_cache(&format!("{JSON}\nttl = '24h'"));
    let rowrelay = members.run_and_reconcile().await;
    assert_every_ttl(&members, A_DAY).await;

    members.redis_call::<()>(&["PERSIST", "{name}-row:1"]).await;
    members.redis_call::<()>(&["EXPIRE", "{name}-row:2", "100000"]).await;
    members.redis_call::<()>(&["EXPIRE", "{name}-row:3", "85000"]).await;
    let report = members.verify(1).await;
    for line in ["0 missing, 2 stale", "stale   1  (expiry)", "stale   2  (expiry)"] {
        assert!(report.contains(line), "`{line}` is not in: {report}");
    }
    members.repair().await;
    assert_every_ttl(&members, A_DAY).await;
    assert!(ttl(&members, "row:3").await <= 85_000, "a repair prolonged an entry that was right");

    rowrelay.kill();
    members.set_cache(&format!("{JSON}\nttl = '1h'"));
    members.run_and_reconcile().await.kill();
    assert_every_ttl(&members, 1..=3600).await;

    expire(&members, "row:4").await;
    members.set_cache(JSON);
    let _rowrelay = members.run_and_reconcile().await;
    assert_every_ttl(&members, -1..=-1).await;
}

#[tokio::test]
async fn a_new_column_reaches_the_entries_that_are_left_and_brings_back_no_other() {
    let members = Members::new(Payloads, "ttl = '24h'").await;
    members.start().await.kill();
    expire(&members, "row:1").await;
    members.sql("ALTER TABLE members ADD rank_name CHAR(4) DEFAULT 'gold'").await;
    let _rowrelay = members.run_and_reconcile().await;
    assert_eq!(members.hash("{name}-row:2").await["rank_name"], "gold");
    assert_eq!(members.entry_names().await, ["row:2", "row:3", "row:4"]);
}
