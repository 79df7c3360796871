//! Servers that are killed and restarted, and links that go silent. Rowrelay itself is never restarted.

use super::stage::{Part, Stage, complaint};
use crate::support::process::Process;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

async fn flowing_alone(part: Part) -> (Stage, Process) {
    let stage = Stage::in_world(World::alone().await, part).await;
    let process = stage.start().await;
    stage.traffic.advance(100).await;
    stage.flowing().await;
    (stage, process)
}

/// Starts a killed server again, once Rowrelay has missed it.
async fn restart(server: Server, stage: &Stage, process: &Process) {
    process.logged(complaint(server)).await;
    if server == Server::Mysql {
        return server.start().await;
    }
    // The application's writes succeed without it. More of them would only slow its start.
    stage.traffic.advance(200).await;
    let _paused = stage.traffic.pause().await;
    server.start().await;
}

#[tokio::test]
async fn killing_mysql_loses_no_acknowledged_write() {
    let (mut stage, rowrelay) = flowing_alone(Part::Everything).await;
    Server::Mysql.kill().await;
    restart(Server::Mysql, &stage, &rowrelay).await;
    stage.settle().await;
}

#[tokio::test]
async fn killing_rabbitmq_loses_nothing_that_it_had_confirmed() {
    let (mut stage, consumer) = flowing_alone(Part::Consumer).await;
    // So that some changes are only in the queue when it dies.
    consumer.freeze();
    let id = stage.traffic.next_hotel().await;
    let waiting = format!("SELECT COUNT(*) FROM rowrelay_outbox WHERE row_key = '{id}'");
    until_eq("the hotel has left the outbox", 0, async || stage.world.number(&waiting).await).await;
    Server::Rabbitmq.kill().await;
    consumer.wake();
    restart(Server::Rabbitmq, &stage, &consumer).await;
    stage.settle().await;
}

#[tokio::test]
async fn killing_the_search_server_loses_nothing() {
    let (mut stage, rowrelay) = flowing_alone(Part::Everything).await;
    Server::Search.kill().await;
    restart(Server::Search, &stage, &rowrelay).await;
    stage.settle().await;
}

/// The connections that were in use stay silent for good, so each role has to give them up.
async fn recovers_from_a_half_open_link(server: Server, signs_of_giving_up: &[&str]) {
    let mut stage = Stage::without(Part::Everything).await;
    let proxy = stage.world.proxy(server).await;
    let rowrelay = stage.start_with(|launch| launch.via(&proxy)).await;
    stage.flowing().await;
    proxy.set(Link::HalfOpen);
    for sign in signs_of_giving_up {
        rowrelay.logged(sign).await;
    }
    assert!(proxy.swallowed() > 0);
    proxy.set(Link::Open);
    stage.settle().await;
}

#[tokio::test]
async fn a_half_open_link_to_mysql_is_replaced() {
    recovers_from_a_half_open_link(Server::Mysql, &["relay failed"]).await;
}

#[tokio::test]
async fn a_half_open_link_to_rabbitmq_is_replaced() {
    recovers_from_a_half_open_link(Server::Rabbitmq, &["relay failed", "WARN sink "]).await;
}

#[tokio::test]
async fn the_api_calls_a_demoted_primary_unavailable_and_writes_once_it_is_promoted_again() {
    let world = World::on_private_mysql(&[]).await.with_hotels().await;
    let api = world.role("api").spawn();
    let delete = world.http.delete(api.api().await.join("hotel/1").unwrap());
    let delete = async || delete.try_clone().unwrap().send().await.unwrap();
    world
        .sql(
            "INSERT INTO tb_hotel (id, name, city, address, price, score, brand, latitude, longitude)
             VALUES (1, 'a', 'b', '', 1, 1, '', '1', '1');
             SET GLOBAL read_only = ON /*!80000 , GLOBAL super_read_only = ON */",
        )
        .await;
    // MariaDB lets its administrator write all the same.
    if !world.is_mariadb().await {
        let refusal = delete().await;
        assert_eq!(refusal.status(), 503);
        assert!(refusal.text().await.unwrap().contains("read-only"));
    }
    world.sql("SET GLOBAL read_only = OFF").await;
    assert_eq!(delete().await.status(), 204);
}
