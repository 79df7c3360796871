//! Faults that strike every client of the broker. Side by side, they stop the other tests only once.

use super::Tweak;
use crate::diagnosis::{findings, trace};
use crate::support::items::Outbox::Payload;
use crate::support::items::SEARCH;
use crate::support::servers::{Server, servers};
use crate::support::wait::until;
use crate::support::world::World;

#[tokio::test]
async fn during_an_alarm_rows_wait_while_consumers_drain_and_shutdown_works() {
    let world = World::alone().await.with_items().await;
    let relay = world.start_relay().await;
    world.commit(&Payload.put(1, "queued")).await;
    world.outbox_drains().await;
    relay.kill();
    let alarm = Tweak::apply(
        "rabbit_alarm:set_alarm({{resource_limit, memory, node()}, []}).",
        "rabbit_alarm:clear_alarm({resource_limit, memory, node()}).",
    )
    .await;
    let blocked = async || world.findings().await.iter().any(|kind| kind == "broker_blocked");
    until("status reports the alarm", blocked).await;

    world.commit(&Payload.put(2, "waiting")).await;
    let traced = trace(&world, "2").finish().await.json();
    assert!(findings(&traced).contains(&"broker_blocked at broker".to_owned()), "{traced}");
    let rowrelay = world.run();
    world.item_shows(1, Some("queued")).await;
    let list = ["rabbitmqctl", "list_connections", "state", "client_properties"];
    let ours =
        |line: &str| line.starts_with("blocked") && line.contains(&world.fill("{name} publish"));
    until("the relay is blocked", async || servers(&list).await.lines().any(ours)).await;
    world.stop_drained(SEARCH, rowrelay).await;
    assert_eq!((world.outbox_rows().await, world.document(2).await), (1, None));

    let _rowrelay = world.run();
    drop(alarm);
    world.items_agree().await;
}

#[tokio::test]
async fn a_consumer_subscribes_again_after_the_consumer_time_out() {
    let world = World::alone().await.with_items().await;
    let impatience = Tweak::apply(
        "application:set_env([{rabbit, [{consumer_timeout, 500}, {channel_tick_interval, 200}]}]).",
        "application:set_env([{rabbit, [{consumer_timeout, 1800000}, {channel_tick_interval, 60000}]}]).",
    )
    .await;
    let _relay = world.start_relay().await;
    world.commit(&Payload.put(1, "held too long")).await;
    // Missed heartbeats must not be what ends the subscription.
    let url = format!("{}?heartbeat=600", world.url(Server::Rabbitmq));
    let sinks =
        world.role("sinks").env("AMQP_URL", url).freeze_at("consumer.before_ack", 0).spawn();
    sinks.struck().await;
    let channels =
        async || servers(&["rabbitmqctl", "eval", "rabbit_channel:info_all([state])."]).await;
    until("the broker closes the channel", async || channels().await.contains("closing")).await;
    drop(impatience);

    sinks.wake();
    sinks.logged("WARN sink ").await;
    world.commit(&Payload.put(2, "afterwards")).await;
    world.items_agree().await;
}
