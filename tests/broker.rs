//! The ways in which RabbitMQ loses, withholds or stops delivering messages.

mod whole_server;

use crate::support::items::Outbox::Payload;
use crate::support::items::SEARCH;
use crate::support::proxy::Link;
use crate::support::servers::{Server, script, servers};
use crate::support::wait::until_eq;
use crate::support::world::World;

/// A change to the whole broker, made with `rabbitmqctl eval` and undone when dropped.
pub struct Tweak {
    undo: &'static str,
}

impl Tweak {
    pub async fn apply(expression: &str, undo: &'static str) -> Tweak {
        servers(&["rabbitmqctl", "eval", expression]).await;
        Tweak { undo }
    }
}

impl Drop for Tweak {
    fn drop(&mut self) {
        script(&["rabbitmqctl", "eval", self.undo]);
    }
}

#[tokio::test]
async fn rows_stay_in_the_outbox_when_their_message_is_confirmed_but_not_routed() {
    let world = World::new().await.with_items().await;
    world.commit(&Payload.put_all(1..=100, &"x".repeat(10_000))).await;
    let relay = world.role("relay").freeze_at("publisher.before_send", 0).spawn();
    relay.struck().await;
    let (_connection, channel) = world.amqp().await;
    let (queue, exchange, key) = (world.queue_name(SEARCH), world.name.clone(), world.fill(SEARCH));
    channel
        .queue_unbind(queue.into(), exchange.into(), key.into(), Default::default())
        .await
        .unwrap();

    relay.wake();
    relay.logged("no queue is bound").await;
    // A consumer would mend the binding, so it starts only after the relay has coped alone.
    world.outbox_drains().await;
    let _sinks = world.role("sinks").spawn();
    world.items_agree().await;
}

#[tokio::test]
async fn a_message_outlives_thirty_consumer_crashes() {
    let world = World::new().await.with_items().await;
    let _relay = world.start_relay().await;
    world.commit(&Payload.put(1, "survivor")).await;
    for _ in 0..30 {
        let sinks = world.role("sinks").freeze_at("search.before_write", 0).spawn();
        sinks.struck().await;
        sinks.kill();
    }
    assert_eq!(world.document(1).await, None);

    let _sinks = world.role("sinks").spawn();
    world.items_agree().await;
}

#[tokio::test]
async fn a_consumer_subscribes_again_when_its_queue_is_deleted() {
    let world = World::new().await.with_items().await;
    let sinks = world.role("sinks").spawn();
    sinks.logged("consuming").await;
    let (_connection, channel) = world.amqp().await;
    channel.queue_delete(world.queue_name(SEARCH).into(), Default::default()).await.unwrap();
    sinks.logged("RabbitMQ ended the subscription").await;

    let _relay = world.start_relay().await;
    world.commit(&Payload.put(1, "afterwards")).await;
    world.items_agree().await;
}

/// `chaos::outages` kills the broker itself.
#[tokio::test]
async fn processes_outlast_a_broker_that_goes_away_or_is_away_when_they_start() {
    let world = World::new().await.with_items().await;
    let broker = world.proxy(Server::Rabbitmq).await;
    let run = || world.rowrelay(&["run"]).via(&broker).spawn();
    let early = run();
    world.commit(&Payload.put(1, "before")).await;
    world.items_agree().await;

    broker.set(Link::Cut);
    let late = run();
    world.commit(&Payload.put(2, "during")).await;
    early.logged("cannot connect to RabbitMQ").await;
    late.logged("cannot connect to RabbitMQ").await;
    broker.set(Link::Open);
    world.items_agree().await;

    let queue = world.queue_name(SEARCH);
    let with_prefetch = async || {
        let consumers =
            servers(&["rabbitmqctl", "list_consumers", "queue_name", "prefetch_count"]).await;
        consumers
            .lines()
            .filter_map(|line| line.strip_prefix(&queue))
            .filter(|limit| limit.trim() != "0")
            .count()
    };
    until_eq("both consume with a prefetch limit", 2, with_prefetch).await;
}

#[tokio::test]
async fn an_unreadable_message_is_parked_and_the_next_one_applied() {
    let world = World::new().await.with_items().await;
    let _relay = world.start_relay().await;
    let bodies: [&[u8]; 3] =
        [b"\xff\x00 not JSON", br#"{"format":99,"table":"items","changes":[]}"#, b""];
    for body in bodies {
        world.publish_body(SEARCH, body).await;
    }
    world.commit(&Payload.put(1, "next")).await;
    let sinks = world.role("sinks").spawn();
    world.items_agree().await;

    assert_eq!(world.parked_keys().await, [None, None, None]);
    assert!(world.findings().await.contains(&"parked".to_owned()));
    world.stop_drained(SEARCH, sinks).await;
}

#[tokio::test]
async fn a_queue_that_does_not_answer_is_named_by_the_relay_and_the_consumer() {
    let world = World::new().await.with_items().await;
    let (relay, queue) = (world.start_relay().await, world.queue_name(SEARCH));
    // To its clients, a queue whose process is suspended is like one with no leader.
    let tell = async |verb| {
        servers(&["rabbitmqctl", "eval", &format!("sys:{verb}('%2F_{queue}').")]).await
    };
    tell("suspend").await;
    let sinks = world.role("sinks").spawn();
    world.commit(&Payload.put(1, "waiting")).await;
    for process in [&relay, &sinks] {
        process.logged(&format!("queue `{queue}` may have no leader")).await;
    }
    world.reports("pass_due", "took no changes").await;

    tell("resume").await;
    world.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
    world.items_agree().await;
}
