//! Each server and each role is stopped, frozen and slowed in turn, and `status` names it.

mod installation;

use std::time::Duration;

use rustix::process::Signal;

use self::installation::Installation;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::world::World;

/// `down` is the kind of finding for a server that is stopped or frozen.
async fn server_is_named(server: Server, hop: &str, down: &str, holds_up: &str) {
    let installation = Installation::start(World::alone().await).await;
    let writes = server != Server::Mysql;

    server.kill().await;
    installation.names(down, hop, holds_up, writes).await;
    server.start().await;
    installation.recovers().await;

    server.signal(Signal::STOP).unwrap();
    installation.names(down, hop, holds_up, writes).await;
    server.signal(Signal::CONT).unwrap();
    installation.recovers().await;

    let delay = Duration::from_millis(if server == Server::Mysql { 250 } else { 600 });
    installation.link(server).set(Link::Slow(delay));
    installation.names("slow", hop, holds_up, true).await;
    installation.link(server).set(Link::Open);
    installation.recovers().await;
}

/// `absent` is the kind of finding for a role that is stopped or frozen.
async fn role_is_named(role: &'static str, absent: &str, holds_up: &str) {
    let mut installation = Installation::start(World::new().await).await;

    installation.kill(role);
    installation.names(absent, role, holds_up, true).await;
    installation.spawn(role);
    installation.recovers().await;

    installation.process(role).freeze();
    installation.names(absent, role, holds_up, true).await;
    installation.process(role).wake();
    installation.recovers().await;

    // This is what a tight limit on its processor time does to it.
    let throttle = async {
        loop {
            installation.process(role).freeze();
            tokio::time::sleep(Duration::from_millis(1300)).await;
            installation.process(role).wake();
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    };
    tokio::select! {
        () = throttle => {}
        () = installation.names("slow", role, holds_up, true) => {}
    }
    installation.process(role).wake();
    installation.recovers().await;
}

const INDEX: &str = "search.{name}";
const CACHES: &str = "cache.{name}-row cache.{name}-items";
const SINKS: &str = "search.{name} cache.{name}-row cache.{name}-items";

#[tokio::test]
async fn mysql() {
    let everything = format!("relay binlog sinks canal api console {SINKS} canal.shop");
    server_is_named(Server::Mysql, "mysql", "mysql_down", &everything).await;
}

#[tokio::test]
async fn rabbitmq() {
    let engine = format!("relay binlog sinks {SINKS}");
    server_is_named(Server::Rabbitmq, "broker", "broker_down", &engine).await;
}

#[tokio::test]
async fn the_search_server() {
    server_is_named(Server::Search, "search", "store_down", INDEX).await;
}

#[tokio::test]
async fn redis() {
    server_is_named(Server::Redis, "redis", "store_down", CACHES).await;
}

#[tokio::test]
async fn role_relay() {
    role_is_named("relay", "no_relay", "search.{name} cache.{name}-row").await;
}

#[tokio::test]
async fn role_binlog() {
    role_is_named("binlog", "no_reader", "cache.{name}-items").await;
}

#[tokio::test]
async fn role_sinks() {
    role_is_named("sinks", "no_consumer", SINKS).await;
}

#[tokio::test]
async fn role_canal() {
    role_is_named("canal", "no_reader", "canal.shop").await;
}

#[tokio::test]
async fn role_api() {
    role_is_named("api", "not_running", "").await;
}

#[tokio::test]
async fn role_console() {
    role_is_named("console", "not_running", "").await;
}
