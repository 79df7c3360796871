//! One sink's queue loses changes, or refuses them.

use super::{change_rows, healed, start};
use crate::support::cache::CACHE;
use crate::support::faults::Policy;
use crate::support::items::Outbox::Payload;
use crate::support::items::{SEARCH, item};
use crate::support::proxy::Link;
use crate::support::servers::{Server, servers};
use crate::support::wait::until;
use crate::support::world::World;

#[tokio::test]
async fn changes_that_are_deleted_with_their_queue_still_arrive() {
    let (world, _relay, sinks) = start(World::new().await).await;
    sinks.kill();
    change_rows(&world, "lost").await;
    world.outbox_drains().await;
    let (_connection, channel) = world.amqp().await;
    for sink in [SEARCH, CACHE] {
        channel.queue_delete(world.queue_name(sink).into(), Default::default()).await.unwrap();
    }

    let sinks = world.role("sinks").spawn();
    sinks.logged("its queue was missing").await;
    healed(&world).await;
}

#[tokio::test]
async fn a_sink_whose_binding_is_deleted_ends_up_right() {
    let (world, relay, _sinks) = start(World::new().await).await;
    let (_connection, channel) = world.amqp().await;
    let (queue, exchange, key) = (world.queue_name(CACHE), world.name.clone(), world.fill(CACHE));
    channel
        .queue_unbind(queue.into(), exchange.into(), key.into(), Default::default())
        .await
        .unwrap();
    change_rows(&world, "unrouted").await;

    relay.logged("no queue is bound").await;
    healed(&world).await;
}

#[tokio::test]
async fn a_sink_whose_queue_overflows_holds_up_no_other_and_ends_up_right() {
    let (world, relay, sinks) = start(World::new().await).await;
    sinks.kill();
    let _cap = Policy::on(world.queue_name(SEARCH), r#"{"max-length":1}"#).await;
    let search = world.proxy(Server::Search).await;
    search.set(Link::Cut);
    let sinks = world.role("sinks").via(&search).spawn();
    let mut id = 100;
    until("the queue overflows", async || {
        id += 1;
        world.commit(&Payload.put(id, "filler")).await;
        relay.log().contains("the queue is full")
    })
    .await;
    // Its insert waits in the queue, and its delete is refused.
    world.commit(&Payload.delete(101)).await;
    change_rows(&world, "refused").await;
    world.cache_agrees(&["label"]).await;
    assert_eq!(world.document(1).await, Some(item(1, "first")));

    sinks.kill();
    let sinks = world.role("sinks").spawn();
    sinks.logged("its queue overflowed").await;
    healed(&world).await;
}

#[tokio::test]
async fn the_oldest_messages_that_a_policy_drops_are_missed_and_the_stores_heal() {
    let (world, _relay, sinks) = start(World::new().await).await;
    sinks.kill();
    let _policy =
        Policy::on(world.fill("{name}."), r#"{"max-length":2,"overflow":"drop-head"}"#).await;
    for id in 11..=18 {
        world.commit(&Payload.put(id, "one message each")).await;
        world.outbox_drains().await;
    }
    assert_eq!(world.queue(SEARCH).await.message_count(), 2);
    let sinks = world.role("sinks").spawn();
    healed(&world).await;
    sinks.logged("RabbitMQ dropped messages").await;
}

#[tokio::test]
async fn a_last_message_that_expires_is_missed_though_its_relay_is_gone() {
    let (world, relay, sinks) = start(World::new().await).await;
    sinks.kill();
    let _policy = Policy::on(world.fill("{name}."), r#"{"message-ttl":1000}"#).await;
    change_rows(&world, "expired").await;
    world.outbox_drains().await;
    relay.kill();
    for sink in [SEARCH, CACHE] {
        until("the message expires", async || world.queue(sink).await.message_count() == 0).await;
    }
    let _sinks = world.role("sinks").spawn();
    healed(&world).await;
}

#[tokio::test]
async fn messages_that_competing_and_killed_consumers_apply_are_not_missed() {
    let (world, _relay, first) = start(World::new().await).await;
    let requested = async || world.number("SELECT SUM(requested) FROM rowrelay_sinks").await;
    let before = requested().await;
    let second = world.role("sinks").freeze_at("consumer.before_ack", 4).spawn();
    let mut id = 10;
    until("the second consumer holds a message", async || {
        id += 1;
        world.commit(&Payload.put(id, "shared out")).await;
        second.log().contains("failpoint struck")
    })
    .await;
    // The first goes on past the message that the second holds, which is late but not lost.
    world.commit(&Payload.put_all(1..=10, "later")).await;
    world.outbox_drains().await;
    let audits = ["rabbitmqctl", "eval", "rabbit_amqqueue:list_names()."];
    let audit = world.fill("{name}.answers.");
    until("the message is asked after", async || servers(&audits).await.contains(&audit)).await;
    second.kill();
    healed(&world).await;
    let open = "SELECT COUNT(*) FROM rowrelay_deliveries WHERE sent <> settled";
    until("every message is accounted for", async || world.number(open).await == 0).await;
    assert_eq!(requested().await, before, "{}", first.log());
}
