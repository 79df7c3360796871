//! `rowrelay prune` and `rowrelay uninstall`, judged by what real clients find afterwards.

mod caches;
mod faults;
mod others;
mod prune;
mod uninstall;

use std::collections::BTreeSet;

use lapin::ExchangeKind;
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use reqwest::Method;
use serde_json::Value;
use sqlx::Row;

use crate::support::process::{Finished, Process};
use crate::support::wait::until_eq;
use crate::support::world::World;

const TABLES: &str = "
    CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(20));
    CREATE TABLE member (id INT PRIMARY KEY, nick VARCHAR(20) NOT NULL UNIQUE, city VARCHAR(20));
    INSERT INTO orders VALUES (1, 'lamp'), (2, 'desk');
    INSERT INTO member VALUES (1, 'ann', 'Oslo'), (2, 'bob', NULL), (3, 'cy', 'Oslo')";

/// Its index and its prefix start like those of `member`.
const ORDERS: &str = "
    [[table]]
    name = 'orders'
    search = { index = '{name}-m-2', aliases = ['{name}-all'] }
    cache.prefix = '{name}-m2'";

const MEMBER: &str = "
    [[table]]
    name = 'member'
    search = { index = '{name}-m', aliases = ['{name}-all'] }
    cache = [
        { prefix = '{name}-m', count_by = ['city'] },
        { prefix = '{name}-j', format = 'json', key = '{name}-user:{nick}' },
    ]";

const FEED: &str = "
    [[subscription]]
    name = 'feed'
    tables = ['member']
    exchange = '{name}-feed'
    queues = { '{name}-inbox' = ['#'] }";

const DIRECT: &str = "transport = 'direct'";

/// Both tables, and a config of these sections. It is migrated.
async fn shop(sections: &[&str]) -> World {
    let world = World::new().await;
    world.sql(TABLES).await;
    configure(&world, sections);
    world.migrate().await;
    world
}

fn configure(world: &World, sections: &[&str]) {
    world.write_config(&format!("name = '{{name}}'\n{}\n", sections.join("\n")));
}

/// Runs every role until this many sinks have been loaded.
async fn run_loaded(world: &World, sinks: i64) -> Process {
    let rowrelay = world.run();
    rowrelay.logged("relaying the outbox").await;
    let loaded = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > 0 AND served = requested";
    until_eq("the sinks are loaded", sinks, async || world.number(loaded).await).await;
    rowrelay
}

/// Waits until MySQL has seen the process go, too.
async fn stop(world: &World, mut rowrelay: Process) {
    assert!(rowrelay.terminate().await.success());
    sessions_end(world).await;
}

async fn sessions_end(world: &World) {
    let sessions = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE()";
    until_eq("no other session is left", 1, async || world.number(sessions).await).await;
}

async fn command(world: &World, line: &str) -> Finished {
    world.rowrelay(&Vec::from_iter(line.split(' '))).finish().await
}

/// `{name}` is replaced in each part.
#[track_caller]
fn assert_says(world: &World, text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(&world.fill(part)), "`{part}` is not in: {text}");
    }
}

/// What the finding about removed sections says, if there is one.
async fn leftovers(world: &World) -> Option<String> {
    let status = world.status().await;
    let mut findings = status["findings"].as_array().unwrap().iter();
    let is_it = |finding: &&Value| finding["kind"] == "leftovers" && finding["hop"] == "config";
    findings.find(is_it).map(Value::to_string)
}

/// The names in order, with `N` in place of the world's name.
fn shortened(world: &World, names: impl IntoIterator<Item = String>) -> Vec<String> {
    let names = names.into_iter().map(|name| name.replace(&world.name, "N"));
    BTreeSet::from_iter(names).into_iter().collect()
}

async fn indices(world: &World) -> Vec<String> {
    let found = world.search_ok(Method::GET, "{name}*/_alias", Value::Null).await;
    shortened(world, found.as_object().unwrap().keys().cloned())
}

async fn keys(world: &World, pattern: &str) -> Vec<String> {
    shortened(world, world.redis_keys(pattern).await)
}

async fn texts(world: &World, select: &str) -> Vec<String> {
    shortened(world, world.rows(select).await.iter().map(|row| row.get_unchecked(0)))
}

/// The table of each trigger that has Rowrelay's kind of name.
async fn triggered(world: &World) -> Vec<String> {
    let select = "SELECT CONCAT(EVENT_OBJECT_TABLE, ' ', COUNT(*)) FROM information_schema.TRIGGERS
        WHERE TRIGGER_SCHEMA = DATABASE() GROUP BY EVENT_OBJECT_TABLE";
    texts(world, select).await
}

/// Those of these names that a queue or an exchange has. Each follows the world's name.
async fn on_broker<'a>(world: &World, names: &[&'a str]) -> Vec<&'a str> {
    let ((connection, _), mut found) = (world.amqp().await, Vec::new());
    for &end in names {
        let name = world.fill(&format!("{{name}}{end}"));
        // The broker closes the channel on which it did not find something.
        let one = connection.create_channel().await.unwrap();
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let queue = one.queue_declare(name.as_str().into(), passive, Default::default()).await;
        let other = connection.create_channel().await.unwrap();
        let passive = ExchangeDeclareOptions { passive: true, ..Default::default() };
        let exchange =
            other.exchange_declare(name.into(), ExchangeKind::Topic, passive, Default::default());
        found.extend((exchange.await.is_ok() || queue.is_ok()).then_some(end));
    }
    found
}

/// What follows the world's name in that of the exchange which watches `FEED`'s queue.
fn witness(world: &World) -> String {
    let digest = uuid::Uuid::new_v5(&uuid::Uuid::nil(), world.fill("{name}-inbox").as_bytes());
    format!(".witness.feed.{}", digest.simple())
}

async fn remove_feed(world: &World) {
    let (_connection, channel) = world.amqp().await;
    channel.queue_delete(world.fill("{name}-inbox").into(), Default::default()).await.unwrap();
    channel.exchange_delete(world.fill("{name}-feed").into(), Default::default()).await.unwrap();
}
