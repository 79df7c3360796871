//! Under a `key`, a write has several steps. It ends right wherever it is stopped.

use super::JSON_BY_NAME;
use super::members::Source::{KeysOnly, Payloads};
use super::members::{Members, delete, insert, relocate, rename};
use crate::support::wait::until_eq;

const STEPS: [&str; 3] = ["cache.before_write", "cache.before_entries", "cache.before_follow_up"];

/// Renames row 1, swaps the names of rows 2 and 3, and hands that of one row to a new one.
async fn shuffle(members: &Members, round: u64) {
    let rows = members.member_rows().await;
    let name = |place: usize| rows[place]["username"].as_str().unwrap();
    let last = rows[3]["id"].as_u64().unwrap();
    let changes = [
        rename(1, &format!("ann{round}")),
        rename(2, "spare"),
        rename(3, name(1)),
        rename(2, name(2)),
        delete(last),
        insert(last + 1, name(3)),
        relocate(2, &format!("city {round}")),
    ];
    members.commit(&changes.concat()).await;
}

#[tokio::test]
async fn a_kill_at_any_step_leaves_no_old_name_even_if_the_rows_change_again() {
    for source in [Payloads, KeysOnly] {
        let members = Members::new(source, JSON_BY_NAME).await;
        let mut rowrelay = members.start().await;
        let reconciles = members.reconciles().await;
        for (round, step) in (0..).zip(STEPS) {
            rowrelay.kill();
            shuffle(&members, round).await;
            let doomed = members.rowrelay(&["run"]).freeze_at(step, 0).spawn();
            doomed.struck().await;
            doomed.kill();
            // With payloads the same changes come again. With keys only, newer ones take their place.
            if source == KeysOnly {
                shuffle(&members, round + 10).await;
            }
            rowrelay = members.run();
            members.agrees().await;
        }
        members.verify(0).await;
        assert_eq!((members.parked_keys().await, members.reconciles().await), (vec![], reconciles));
    }
}

#[tokio::test]
async fn a_writer_that_wakes_between_two_steps_undoes_nothing_newer() {
    let members = Members::new(Payloads, JSON_BY_NAME).await;
    let _rowrelay = members.start().await;
    for (round, step) in (0..).zip(STEPS) {
        members.commit_unseen(&rename(1, &format!("unseen{round}"))).await;
        let late = members.rowrelay(&["backfill", "members"]).freeze_at(step, 0);
        let mut late = late.spawn();
        late.struck().await;
        shuffle(&members, round).await;
        members.outbox_drains().await;
        late.wake();
        assert!(late.exited().await.success(), "{}", late.log());
        members.agrees().await;
    }
}

#[tokio::test]
async fn a_full_redis_takes_deletes_and_the_renames_follow_once_there_is_room() {
    let mut members = Members::new(Payloads, JSON_BY_NAME).await;
    members.use_private_redis(&[]).await;
    members.set_transport("rabbitmq");
    let rowrelay = members.start().await;
    let reconciles = members.reconciles().await;
    members.limit_memory(1).await;

    let changes = [rename(1, "amy"), delete(2), rename(3, "cy"), delete(3), insert(5, "bob")];
    members.commit(&changes.concat()).await;
    rowrelay.logged("maxmemory").await;
    let left = ["member:ann", "member:dan"].map(String::from).to_vec();
    until_eq("only the deletes are applied", left, async || members.entry_names().await).await;

    members.limit_memory(0).await;
    members.agrees().await;
    assert_eq!((members.parked_keys().await, members.reconciles().await), (vec![], reconciles));
}
