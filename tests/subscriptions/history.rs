//! Order, crashes, backfills and gaps.

use super::*;
use crate::support::items::change;
use crate::support::proxy::Link;
use crate::support::servers::Server;

pub async fn has_gap(world: &World) -> bool {
    world.findings().await.iter().any(|kind| kind == "history_gap")
}

#[tokio::test]
async fn a_keys_changes_arrive_in_order_and_none_is_missed_when_the_sink_is_killed() {
    let world = orders(EVERYTHING).await;
    let _relay = world.start_relay().await;
    let update = |step: u64| payload("update", order(1, "1.00", &step.to_string()), None);
    for (first, failpoint) in [(0, "subscription.before_publish"), (20, "consumer.before_ack")] {
        world.commit(&(first..first + 20).map(update).collect::<String>()).await;
        let sinks = world.role("sinks").freeze_at(failpoint, 0).spawn();
        sinks.struck().await;
        sinks.kill();
    }
    let (sinks, standby) = (world.role("sinks").spawn(), world.role("sinks").spawn());
    world.commit(&(40..60).map(update).collect::<String>()).await;

    let mut got = Vec::new();
    while got.last().is_none_or(|event: &Value| event["data"]["row"]["note"] != "59") {
        got.extend(events(&world, "all", 1).await);
    }
    assert!(got.len() > 60, "the second kill repeats some");
    let (mut newest, mut kept) = (0, Vec::new());
    for data in got.iter().map(|event| &event["data"]) {
        let version = data["version"].as_u64().unwrap();
        if version > newest {
            newest = version;
            kept.push(data["row"]["note"].as_str().unwrap().parse::<u64>().unwrap());
        }
    }
    assert_eq!(kept, (0..60).collect::<Vec<_>>());
    standby.kill();
    finish(&world, sinks).await;
}

#[tokio::test]
async fn a_standby_does_not_overtake_the_messages_that_a_failed_sink_hands_back() {
    const SINK: &str = "subscription.all.items";
    let world = World::new().await.with_items_and(EVERYTHING).await;
    let _relay = world.start_relay().await;
    // A batch by itself, then one that needs MySQL, and more than one consumer can hold.
    world.publish(SINK, &[change(1, 1, Some(&"x".repeat(1 << 20)))]).await;
    world.publish_body(SINK, b"unreadable").await;
    for version in 2..=140 {
        world.publish(SINK, &[change(1, version, Some("later"))]).await;
    }
    let mysql = world.proxy(Server::Mysql).await;
    let failing =
        world.role("sinks").via(&mysql).freeze_at("subscription.before_publish", 0).spawn();
    failing.struck().await;
    let standby = world.role("sinks").spawn();
    standby.logged(&format!("consuming sink={SINK}")).await;
    mysql.set(Link::Cut);
    failing.wake();
    failing.logged(&format!("sink {SINK} failed")).await;

    let mut versions = Vec::new();
    while !versions.contains(&140) {
        let got = events(&world, "all", 1).await;
        versions.extend(got.iter().map(|event| event["data"]["version"].as_u64().unwrap()));
    }
    versions.dedup();
    assert_eq!(versions, Vec::from_iter(1..=140));
    failing.kill();
    finish(&world, standby).await;
}

#[tokio::test]
async fn rows_already_there_are_sent_only_when_asked_for() {
    let world = orders(&format!("search.index = '{{name}}'{EVERYTHING}")).await;
    world.sql("INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b')").await;
    let rowrelay = start(&world).await;
    until("the first load has run", async || world.document(2).await.is_some()).await;
    world.rowrelay(&["backfill", "orders"]).finish().await.expect_code(0);
    world.commit(&key_only(9)).await;
    let summaries =
        async |count| events(&world, "all", count).await.iter().map(summary).collect::<Vec<_>>();
    assert_eq!(summaries(1).await, ["delete 9"]);

    world.rowrelay(&["backfill", "orders", "--subscription", "all"]).finish().await.expect_code(0);
    assert_eq!(summaries(2).await, ["update 1", "update 2"]);
    assert!(!has_gap(&world).await);
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_deleted_queue_is_a_gap_until_it_is_backfilled_or_dismissed() {
    let world = orders(EVERYTHING).await;
    world.sql("INSERT INTO orders VALUES (1, 1, 'a')").await;
    let rowrelay = start(&world).await;
    assert!(!has_gap(&world).await, "a first start is no gap");

    let (_connection, channel) = world.amqp().await;
    let queue = world.queue_name("subscription.all.orders");
    for (round, (flags, sent)) in [(&["--dismiss"][..], 0), (&[], 1)].into_iter().enumerate() {
        channel.queue_delete(queue.as_str().into(), Default::default()).await.unwrap();
        let resumed = async || rowrelay.log().matches("consuming").count() > round + 1;
        until("the sink consumes again", resumed).await;
        assert!(has_gap(&world).await);

        let backfill = [&["backfill", "orders", "--subscription", "all"], flags].concat();
        world.rowrelay(&backfill).finish().await.expect_code(0);
        assert!(!has_gap(&world).await);
        assert_eq!(take(&world, "all", sent).await.len(), sent);
    }
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_truncated_outbox_is_a_gap_and_versions_go_on_rising() {
    let world = orders(EVERYTHING).await;
    let rowrelay = start(&world).await;
    let update = |note| payload("update", order(1, "1.00", note), None);
    world.commit(&(update("a") + &update("b"))).await;
    let before = events(&world, "all", 2).await[1]["data"]["version"].as_u64();
    until("the mark has moved", async || {
        world.number("SELECT MAX(mark) FROM rowrelay_sinks").await > 2
    })
    .await;

    world.sql("TRUNCATE rowrelay_outbox").await;
    until("the gap is reported", async || has_gap(&world).await).await;
    world.commit(&update("c")).await;
    assert!(events(&world, "all", 1).await[0]["data"]["version"].as_u64() > before);
    finish(&world, rowrelay).await;
}
