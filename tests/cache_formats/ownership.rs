//! Under a `key`, too, only what Rowrelay wrote is deleted or replaced, except in a take-over.

use super::JSON_BY_NAME;
use super::members::Source::{KeysOnly, Payloads};
use super::members::{Entries, Entry, Members, delete, insert, rename};
use crate::support::wait::until_eq;

async fn write_theirs(members: &Members, names: &[&str]) -> Entries {
    for name in names {
        members.redis_call::<()>(&["SET", &format!("{{name}}-{name}"), "theirs"]).await;
    }
    names.iter().map(|name| (name.to_string(), Entry::Text("theirs".into()))).collect()
}

/// Waits until Redis holds the application's keys, and each row that is not in the way of one.
async fn agrees_but_for(members: &Members, theirs: &Entries) {
    members.outbox_drains().await;
    let mut wanted = members.wanted().await;
    wanted.extend(theirs.clone());
    members.holds(&wanted).await;
}

#[tokio::test]
async fn the_applications_key_is_left_alone_and_the_row_that_wants_it_is_parked() {
    let members = Members::new(Payloads, JSON_BY_NAME).await;
    let _rowrelay = members.start().await;
    let mut theirs = write_theirs(&members, &["member:amy", "member:eve", "member:bob:cart"]).await;

    members.commit(&(rename(1, "amy") + &insert(5, "eve"))).await;
    agrees_but_for(&members, &theirs).await;
    members.counts_agree().await;
    let mut parked = members.parked_keys().await;
    parked.sort();
    assert_eq!(parked, [Some("1".into()), Some("5".into())]);
    let letters = members.rowrelay(&["dead-letters", "list"]).finish().await.expect_code(1);
    assert!(letters.contains("Rowrelay did not write"), "{letters}");

    // A name that a row has given up is the application's to use.
    members.commit(&(delete(5) + &rename(3, "cy") + &delete(4))).await;
    agrees_but_for(&members, &theirs).await;
    theirs.extend(write_theirs(&members, &["member:cat", "member:dan"]).await);
    members.commit(&(insert(4, "dan") + &rename(3, "cat"))).await;
    agrees_but_for(&members, &theirs).await;
    members.commit(&(delete(4) + &rename(3, "cy"))).await;
    members.rowrelay(&["backfill", "members"]).finish().await;
    members.rowrelay(&["verify", "members", "--repair"]).finish().await;
    agrees_but_for(&members, &theirs).await;

    members.redis_call::<()>(&["DEL", "{name}-member:amy"]).await;
    theirs.remove("member:amy");
    members.rowrelay(&["dead-letters", "retry", "--all"]).finish().await.expect_code(0);
    agrees_but_for(&members, &theirs).await;
    until_eq("nothing is parked", vec![], async || members.parked_keys().await).await;
    members.verify(0).await;
}

#[tokio::test]
async fn keys_that_fit_the_template_refuse_the_cache_until_it_is_taken_over() {
    let cache = "format = 'json'\nkey = '{name}-member:{username}:profile'";
    let members = Members::new(KeysOnly, cache).await;
    let mut theirs = write_theirs(&members, &["member:ann:cart", "members:ann:profile"]).await;
    members.redis_call::<()>(&["RPUSH", "{name}-member:list:profile", "theirs"]).await;
    theirs.insert("member:list:profile".into(), Entry::Other("list".into()));
    write_theirs(&members, &["member:ann:profile", "member:gone:profile"]).await;

    let before = members.entries().await;
    members.doctor_faults("--take-over").await;
    members.rowrelay(&["backfill", "members"]).finish().await.expect_error("--take-over");
    assert_eq!(members.entries().await, before);

    let take_over = members.rowrelay(&["backfill", "members", "--sink", "cache", "--take-over"]);
    let taker = take_over.freeze_at("cache.before_entries", 0).spawn();
    taker.struck().await;
    taker.kill();
    members.set_automatic(true);
    let _rowrelay = members.resume(members.rowrelay(&["run"])).await;
    agrees_but_for(&members, &theirs).await;
    members.counts_agree().await;

    // The take-over has ended.
    theirs.extend(write_theirs(&members, &["member:later:profile"]).await);
    members.repair().await;
    members.commit(&delete(1)).await;
    agrees_but_for(&members, &theirs).await;
}
