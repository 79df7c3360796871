//! The relay beside an application that commits late, rolls back and holds locks.

use rowrelay_outbox::Outbox;
use sqlx::{AssertSqlSafe, Executor};

use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::wait::until;
use crate::support::world::World;

#[tokio::test]
async fn a_lower_id_that_commits_after_a_higher_one_was_relayed_still_arrives() {
    let world = World::new().await.with_items().await;
    let _rowrelay = world.run();
    let late = world.begin(&Payload.put(1, "late")).await;
    world.commit(&Payload.put(2, "prompt")).await;
    world.items_agree().await;
    assert_eq!(world.document(1).await, None);

    late.commit().await;
    world.item_shows(1, Some("late")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn the_application_writes_while_the_relay_is_frozen_mid_batch() {
    let world = World::new().await.with_items().await;
    let _sinks = world.role("sinks").spawn();
    for failpoint in
        ["relay.after_read", "refresh.after_draw", "refresh.before_read", "relay.after_confirms"]
    {
        world.commit(&KeyOnly.put(1, "in the batch")).await;
        let relay = world.role("relay").freeze_at(failpoint, 0).spawn();
        relay.struck().await;

        world.commit_unhindered(&Payload.put_all(1..=2, failpoint)).await;
        relay.wake();
        world.items_agree().await;
    }
}

#[tokio::test]
async fn an_open_transaction_holds_up_no_other_row_and_its_rollback_shows_nowhere() {
    let world = World::new().await.with_items().await;
    // Nearly all of a small table is to be deleted, which tempts MySQL to scan it.
    world.commit(&Payload.put_all(1..=20, "before")).await;
    let mut open = world.begin(&Payload.put(21, "never committed")).await;
    world.commit(&Payload.put_all(22..=40, "after")).await;
    let _rowrelay = world.run();
    world.items_agree().await;

    open.run("ROLLBACK").await;
    world.commit(&Payload.put(41, "last")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn long_runs_of_ids_are_deleted_right_up_to_the_uncommitted_rows_around_them() {
    let world = World::new().await.with_items().await;
    let before = world.begin(&Payload.put(1, "before")).await;
    world.commit(&Payload.put_all(2..=500, "between")).await;
    let after = world.begin(&Payload.put(501, "after")).await;
    let rowrelay = world.run();
    world.items_agree().await;
    assert!(!rowrelay.log().contains("relay failed"), "{}", rowrelay.log());

    before.commit().await;
    after.commit().await;
    world.item_shows(501, Some("after")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn an_uncommitted_change_holds_up_no_other_key_only_row() {
    let world = World::new().await.with_items().await;
    world.commit(&KeyOnly.put_all(1..=3, "first")).await;
    let lock = world.begin(&Nothing.put(2, "second")).await;
    let _rowrelay = world.run();
    world.item_shows(3, Some("first")).await;
    until("only the locked row waits", async || world.outbox_rows().await == 1).await;
    assert_eq!(world.document(2).await, None);

    lock.commit().await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_row_that_is_deleted_and_created_again_comes_back() {
    let world = World::new().await.with_items().await;
    let _rowrelay = world.run();
    for (id, outbox) in [(1, Payload), (2, KeyOnly)] {
        world.commit(&outbox.put(id, "first")).await;
        world.item_shows(id, Some("first")).await;
        world.commit(&outbox.delete(id)).await;
        world.item_shows(id, None).await;
        world.commit(&outbox.put(id, "second")).await;
        world.item_shows(id, Some("second")).await;

        world.commit(&(outbox.delete(id) + &outbox.put(id, "third, in the same batch"))).await;
        world.items_agree().await;
    }
}

#[tokio::test]
async fn the_library_writes_to_an_outbox_in_another_schema() {
    let world = World::new().await.with_items().await;
    let _rowrelay = world.run();
    let outbox = Outbox::new(world.fill("{name}.items").parse().unwrap()).in_schema(&world.name);
    let mut connection = world.connect().await;
    let insert = format!("BEGIN; {} USE information_schema", Nothing.put(1, "from afar"));
    connection.execute(AssertSqlSafe(insert)).await.unwrap();
    outbox.record_insert(&mut connection, &1.into()).await.unwrap();
    connection.execute("COMMIT").await.unwrap();
    world.item_shows(1, Some("from afar")).await;
    world.items_agree().await;
}
