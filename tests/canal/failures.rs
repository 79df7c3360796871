//! Nothing is lost when Rowrelay or MySQL is killed, frozen or replaced.

use super::{assert_empty, ids, inserts, saved_past, serve, tables};
use crate::support::canal::{Canal, Client, Entry, follow};
use crate::support::private_mysql::PrivateMysql;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

#[tokio::test]
async fn a_second_rowrelay_takes_over_for_its_client_after_a_kill_and_after_a_freeze() {
    let world = World::new().await;
    let (here, first) = serve(&world, &["items"]).await;
    let mut client = here.client("items").await;
    let there = Canal::reserve();
    let second = world.rowrelay(&["run"]).listening(&there).spawn();
    let write = async |id| world.sql(&inserts("items", [id], 1)).await;
    write(1).await;
    let entries = client.take(1).await;
    saved_past(&world, "items", entries.last().unwrap()).await;
    write(2).await;
    client.next_batch(100).await;
    let mut other = there.client("items").await;
    assert_empty(&mut other).await;

    // The leader has no client now, and the other process has one.
    drop(client);
    let entries = other.take(1).await;
    assert_eq!(ids(&entries), [2]);
    saved_past(&world, "items", entries.last().unwrap()).await;

    // It freezes with most of this transaction in its memory.
    world.commit(&inserts("items", 100..200, 1000)).await;
    other.get(20, 0).await.unwrap();
    second.freeze();
    write(4).await;
    let mut client = here.client("items").await;
    let entries = client.take(101).await;
    assert_eq!(ids(&entries), Vec::from_iter((100..200).chain([4])));
    saved_past(&world, "items", entries.last().unwrap()).await;

    // Those rows could undo later ones in a client's copy, and nothing would follow to mend it.
    other.ask(1, -1, 2).await.unwrap();
    second.wake();
    assert!(other.batch().await.ok().is_none_or(|batch| batch.entries.is_empty()));

    write(5).await;
    assert_eq!(ids(&client.next_batch(100).await.entries), [5]);
    first.kill();
    assert_eq!(ids(&there.client("items").await.take(1).await), [5]);
}

#[tokio::test]
async fn a_kill_before_the_cursor_is_saved_repeats_a_batch_and_a_standby_takes_the_port() {
    let world = World::new().await;
    let (canal, mut rowrelay) = serve(&world, &["items"]).await;
    rowrelay.terminate().await;
    world.sql(&inserts("items", [1], 1)).await;
    let doomed = world.rowrelay(&["run"]).freeze_at("canal.before_cursor", 0).spawn();
    doomed.logged("serving Canal clients").await;
    let _standby = world.run();
    let handle = async |_: &Entry| {};
    tokio::select! {
        () = doomed.struck() => doomed.kill(),
        () = follow(&canal.address, "items", handle) => panic!("the server hung up"),
    }
    world.sql(&inserts("items", [2], 1)).await;
    assert_eq!(ids(&canal.client("items").await.take(2).await), [1, 2]);
}

#[tokio::test]
async fn a_client_gets_empty_batches_while_mysql_is_away_and_the_rest_from_a_promoted_replica() {
    let (mut world, replica) = tokio::join!(World::on_private_mysql(&[]), PrivateMysql::start(&[]));
    // The replica's files then have other names and offsets.
    replica.sql("FLUSH BINARY LOGS; FLUSH BINARY LOGS").await;
    replica.follow(world.private_mysql()).await;
    let canal = world.add_canal(&tables(&world, &["items"]).await);
    world.migrate().await;
    let proxy = world.proxy(Server::Mysql).await;
    let rowrelay = world.rowrelay(&["run"]).via(&proxy).spawn();
    rowrelay.reads_for(1).await;
    let mut client = canal.client("items").await;
    let write = async |world: &World, id| world.sql(&inserts("items", [id], 1)).await;
    write(&world, 1).await;
    saved_past(&world, "items", client.take(1).await.last().unwrap()).await;

    proxy.set(Link::Cut);
    world.restart_private_mysql().await;
    write(&world, 2).await;
    assert_empty(&mut client).await;
    drop(client);
    let mut client = Client::open(&canal.address, "items", "").await.unwrap();
    assert_empty(&mut client).await;
    proxy.set(Link::Open);
    let entries = client.take(1).await;
    assert_eq!(ids(&entries), [2]);
    saved_past(&world, "items", entries.last().unwrap()).await;

    // This batch is in the client's hands all through the failover.
    write(&world, 3).await;
    let held = client.next_batch(100).await;
    proxy.set(Link::Cut);
    write(&world, 4).await;
    replica.catch_up_with(world.private_mysql()).await;
    world.promote(replica).await;
    write(&world, 5).await;
    assert_empty(&mut client).await;
    proxy.aim(&world.url(Server::Mysql));
    proxy.set(Link::Open);
    until("the replica is read", async || rowrelay.log().matches("reading the binlog").count() > 2)
        .await;
    client.ack(held.id).await.unwrap();
    let mut seen = Vec::new();
    while seen.last() != Some(&5) {
        seen.extend(ids(&client.take(1).await));
    }
    assert!(seen == [4, 5] || seen == [3, 4, 5], "{seen:?}");

    // The replica might have lacked a change that the client was sent, and no cursor would show it.
    let gap = world.reports("history_gap", "MySQL failed over").await;
    write(&world, 6).await;
    drop(client);
    world.take_next_step(&gap).await;
    let mut client = canal.client("items").await;
    while !ids(&client.take(1).await).contains(&6) {}
    world.is_well().await;
}

#[tokio::test]
async fn a_standby_that_waits_for_the_port_reports_no_fault() {
    let world = World::new().await;
    let (canal, first) = serve(&world, &["items"]).await;
    let standby = world.run();
    standby.logged("standing by for the port").await;
    world.is_well().await;
    assert!(!standby.log().contains("cannot listen"));
    first.kill();
    standby.logged("serving Canal clients").await;
    world.sql(&inserts("items", [1], 1)).await;
    assert_eq!(ids(&canal.client("items").await.take(1).await), [1]);
}
