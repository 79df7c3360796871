//! What the direct transport refuses, and changing from one transport to the other.

use super::{change_rows, settled};
use crate::cache::{BY_LABEL, with_cache};
use crate::subscriptions::EVERYTHING;
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::items::SEARCH;
use crate::support::process::Launch;
use crate::support::servers::Server;
use crate::support::world::World;

async fn is_refused(launch: Launch, reason: &str) {
    let mut process = launch.spawn();
    let (code, log) = (process.exited().await.code(), process.log());
    let error = log.split_once("error: ").map_or("", |(_, error)| error);
    let explains = error.contains(r#"transport = "direct""#) && error.contains(reason);
    assert!(code == Some(2) && explains, "no refusal that names `{reason}`: {log}");
}

#[tokio::test]
async fn a_subscription_is_refused_even_with_a_broker_at_hand() {
    let world = World::new().await.with_items_and(EVERYTHING).await;
    world.set_transport("direct");
    is_refused(world.rowrelay(&["run"]), "subscription").await;
    let with_broker = world.rowrelay(&["run"]).env("AMQP_URL", world.url(Server::Rabbitmq));
    is_refused(with_broker, "subscription").await;
    let doctor = world.rowrelay(&["doctor"]).finish().await;
    assert!(doctor.code != 0 && (doctor.stdout + &doctor.stderr).contains("subscription"));
    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_sinks").await, 0);
}

#[tokio::test]
async fn tail_and_roles_that_part_the_sources_from_the_sinks_are_refused() {
    let world = World::new().await.with_items().await;
    world.set_transport("direct");
    is_refused(world.rowrelay(&["tail"]), "tail").await;
    for roles in ["relay", "sinks"] {
        is_refused(world.role(roles), "sinks").await;
    }
    let _together = world.role("relay,sinks").spawn();
    world.commit(&Payload.put(1, "together")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn switching_either_way_loses_no_change_that_is_queued_or_in_the_outbox() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.set_automatic(true);
    world.commit(&Nothing.put_all(1..=10, "loaded")).await;
    let (relay, sinks) = (world.start_relay().await, world.role("sinks").spawn());
    settled(&world).await;
    world.stop_drained(SEARCH, sinks).await;
    change_rows(&world, Payload, 2).await;
    world.commit(&Payload.put(20, "only in the queues")).await;
    world.outbox_drains().await;
    relay.kill();
    assert!(world.queue(SEARCH).await.message_count() > 0);
    change_rows(&world, KeyOnly, 3).await;

    world.set_transport("direct");
    let direct = world.run();
    settled(&world).await;
    // The queues still hold this row's insert, which must not bring it back.
    world.commit(&Payload.delete(20)).await;
    settled(&world).await;
    direct.kill();
    change_rows(&world, Payload, 4).await;

    world.set_transport("rabbitmq");
    let _rowrelay = world.run();
    settled(&world).await;
    change_rows(&world, Payload, 5).await;
    settled(&world).await;
    assert_eq!(world.status().await["transport"], "rabbitmq");
}
