//! Subscriptions, read from real queues as a subscriber would.

mod columns;
mod ddl;
mod formats;
mod history;
mod hotels;
mod losses;
mod routing;
mod shares;
mod tail;

use lapin::message::Delivery;
use lapin::options::BasicGetOptions;
use serde_json::{Value, json};

use crate::support::process::Process;
use crate::support::wait::until;
use crate::support::world::World;

const ORDERS: &str = r#"
name = "{name}"

[[table]]
name = "orders"
core = "'price' in changed"
"#;

/// Sends every change to the queue `all`. More keys may follow.
pub const EVERYTHING: &str = r##"
[[subscription]]
name = "all"
exchange = "{name}-all"
queues = { "{name}-all" = ["#"] }
"##;

/// Migrated, with no sink but these subscriptions.
pub async fn orders(subscriptions: &str) -> World {
    with_orders(World::new().await, subscriptions).await
}

async fn with_orders(world: World, subscriptions: &str) -> World {
    world.sql("CREATE TABLE orders (id BIGINT PRIMARY KEY, price DECIMAL(8,2), note TEXT)").await;
    world.write_config(&format!("{ORDERS}{subscriptions}"));
    world.migrate().await;
    world
}

fn order(id: u64, price: &str, note: &str) -> Value {
    json!({ "id": id, "price": price, "note": note })
}

/// An outbox row that holds the whole change, so the table itself need not be written.
fn payload(op: &str, row: Value, old: Option<Value>) -> String {
    let (key, payload) = (&row["id"], json!({ "format": 1, "row": row, "old": old }));
    format!(
        "INSERT INTO rowrelay_outbox (table_name, row_key, op, payload) VALUES ('orders', {key}, '{op}', '{payload}');"
    )
}

pub fn key_only(id: u64) -> String {
    format!("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('orders', {id});")
}

fn subscriptions(world: &World) -> Vec<toml::Value> {
    let config: toml::Table =
        std::fs::read_to_string(world.config_path()).unwrap().parse().unwrap();
    config["subscription"].as_array().unwrap().clone()
}

/// Every role, once each subscription has declared its queues and is being fed.
pub async fn start(world: &World) -> Process {
    let rowrelay = world.run();
    for subscription in subscriptions(world) {
        let name = subscription["name"].as_str().unwrap();
        rowrelay.logged(&format!("consuming sink=subscription.{name}.")).await;
    }
    let fed = "SELECT COUNT(*) FROM rowrelay_sinks WHERE sink LIKE 'subscription.%' AND served > 0";
    let all = subscriptions(world).len() as i64;
    until("the subscriptions are fed", async || world.number(fed).await == all).await;
    rowrelay
}

/// Waits for `count` messages in the queue `{name}-QUEUE`, and takes all that it holds.
async fn take(world: &World, queue: &str, count: usize) -> Vec<Delivery> {
    let (_connection, channel) = world.amqp().await;
    let (queue, mut taken) = (format!("{}-{queue}", world.name), Vec::new());
    until(&format!("{queue} has had {count} messages"), async || {
        let get = || channel.basic_get(queue.as_str().into(), BasicGetOptions { no_ack: true });
        while let Some(message) = get().await.unwrap() {
            taken.push(message.delivery);
        }
        taken.len() >= count
    })
    .await;
    taken
}

pub async fn events(world: &World, queue: &str, count: usize) -> Vec<Value> {
    take(world, queue, count).await.iter().map(body).collect()
}

fn body(message: &Delivery) -> Value {
    serde_json::from_slice(&message.data).unwrap()
}

/// Such as `insert 1`.
pub fn summary(event: &Value) -> String {
    let [op, key] = ["op", "key"].map(|field| event["data"][field].as_str().unwrap());
    format!("{op} {key}")
}

fn header(message: &Delivery, name: &str) -> Option<String> {
    let value = message.properties.headers().as_ref()?.inner().get(name)?;
    Some(value.as_long_string().unwrap().to_string())
}

fn content_type(message: &Delivery) -> &str {
    message.properties.content_type().as_ref().unwrap().as_str()
}

/// Ends the process first, or it could declare the subscribers' exchanges and queues again.
pub async fn finish(world: &World, rowrelay: Process) {
    rowrelay.kill();
    let (_connection, channel) = world.amqp().await;
    for subscription in subscriptions(world) {
        for queue in subscription["queues"].as_table().unwrap().keys() {
            channel.queue_delete(queue.as_str().into(), Default::default()).await.unwrap();
        }
        let exchange = subscription["exchange"].as_str().unwrap();
        channel.exchange_delete(exchange.into(), Default::default()).await.unwrap();
    }
}

#[tokio::test]
async fn a_claim_that_was_cut_short_is_finished_by_the_next_relay() {
    let world = orders(EVERYTHING).await;
    world.start_relay().await.kill();
    world.sql("UPDATE rowrelay_sinks SET requested = 0, serving = 0, served = 0").await;
    let rowrelay = start(&world).await;
    let begun = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served = 1 AND requested = 1";
    assert_eq!(world.number(begun).await, 1);
    finish(&world, rowrelay).await;
}
