//! Where a case's changes go, how to see that all have come, and the check of them against MySQL.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use redis::AsyncCommands;
use reqwest::Method;
use serde_json::{Value, json};

use super::poll;
use super::source::Work;
use crate::fixture;
use crate::support::cache::{COUNT, Hash};
use crate::support::process::Process;
use crate::support::search::same;
use crate::support::world::World;

/// The name of the subscribers' exchange, and of their queue.
const SUBSCRIBER: &str = "{name}-subscriber";

#[derive(Clone, Copy)]
pub enum Sink {
    Index,
    Cache { format: &'static str, has_own_names: bool },
    Subscription { format: &'static str },
}

/// A cheap sign that the last change has come. Each key changes once, so writes can be counted.
pub enum Goal {
    IndexWrites(u64),
    /// With the name of the last row's entry, and whether that should exist.
    CachedRows(u64, String, bool),
    Messages(u64),
}

impl Sink {
    /// The rest of the table's section.
    pub fn config(self) -> String {
        match self {
            Sink::Index => "search.index = '{name}'".to_owned(),
            Sink::Cache { format, has_own_names } => {
                let key = if has_own_names { "key = '{name}-own:{id}'" } else { "" };
                format!("[table.cache]\nprefix = '{{name}}-row'\nformat = '{format}'\n{key}")
            }
            Sink::Subscription { format } => format!(
                "[[subscription]]\nname = 'survey'\nformat = '{format}'
                 exchange = '{SUBSCRIBER}'\nqueues.'{SUBSCRIBER}' = ['#']"
            ),
        }
    }

    pub async fn ready(self, world: &World, process: &Process) {
        match self {
            Sink::Index => fixture::logged(process, "loaded the table").await,
            Sink::Cache { .. } => {
                fixture::soon(async || world.cached_count().await.is_some()).await
            }
            Sink::Subscription { .. } => {
                process.logged("consuming sink=subscription").await;
                let fed = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > 0";
                fixture::soon(async || world.number(fed).await > 0).await;
            }
        }
    }

    /// For a cache that is invalidated, this also makes the application's entries.
    pub async fn goal(self, world: &World, work: Work, rows: u64) -> Goal {
        match self {
            Sink::Index => Goal::IndexWrites(index_writes(world).await + rows),
            Sink::Cache { format, .. } => {
                let prefix = self.entry_prefix(world);
                if format == "invalidate" {
                    let entries =
                        Vec::from_iter((1..=rows).map(|id| (format!("{prefix}{id}"), id)));
                    world.redis().await.mset::<_, _, ()>(&entries).await.unwrap();
                }
                let left = if work == Work::Delete { 0 } else { rows };
                Goal::CachedRows(
                    left,
                    format!("{prefix}{rows}"),
                    left > 0 && format != "invalidate",
                )
            }
            Sink::Subscription { .. } => Goal::Messages(rows),
        }
    }

    pub async fn assert_holds(self, world: &World, mut rows: BTreeMap<String, Value>) {
        let seen = match self {
            Sink::Index => world.documents("{name}").await.unwrap(),
            Sink::Cache { format, .. } => {
                assert_eq!(world.cached_count().await, Some(rows.len() as u64));
                rows.retain(|_, _| format != "invalidate");
                entries(world, &self.entry_prefix(world), format).await
            }
            Sink::Subscription { format } => {
                if ["id", "java-long"].contains(&format) {
                    rows.values_mut().for_each(|row| *row = json!({ "id": row["id"] }));
                }
                take_messages(world, format, rows.len()).await
            }
        };
        same(&as_text(rows), &as_text(seen)).unwrap();
    }

    fn entry_prefix(self, world: &World) -> String {
        let has_own_names = matches!(self, Sink::Cache { has_own_names: true, .. });
        world.fill(if has_own_names { "{name}-own:" } else { "{name}-row:" })
    }
}

impl Goal {
    pub async fn reached(&self, world: &World) {
        match self {
            Goal::IndexWrites(total) => poll(async || index_writes(world).await >= *total).await,
            Goal::CachedRows(rows, last, exists) => {
                let (mut redis, count) = (world.redis().await, world.fill(COUNT));
                poll(async || {
                    redis.get::<_, Option<u64>>(&count).await.unwrap() == Some(*rows)
                        && redis.exists::<_, bool>(last).await.unwrap() == *exists
                })
                .await
            }
            Goal::Messages(total) => {
                let (_connection, channel) = world.amqp().await;
                poll(async || messages(&channel, world).await >= *total).await
            }
        }
    }
}

/// Deletes count too.
async fn index_writes(world: &World) -> u64 {
    let (_, stats) = world.search_call(Method::GET, "{name}/_stats/indexing", None).await;
    let totals = &stats["_all"]["primaries"]["indexing"];
    ["index_total", "delete_total"].iter().filter_map(|total| totals[total].as_u64()).sum()
}

async fn entries(world: &World, prefix: &str, format: &str) -> BTreeMap<String, Value> {
    let pattern = format!("{prefix}*");
    if format == "hash" {
        let hashes = world.hashes(&pattern).await;
        return hashes.into_iter().map(|(key, hash)| (key, json!(hash))).collect();
    }
    let (mut entries, mut redis) = (BTreeMap::new(), world.redis().await);
    for names in world.redis_keys(&pattern).await.chunks(10_000) {
        let values: Vec<String> = redis.mget(names).await.unwrap();
        let keys = names.iter().map(|name| name[prefix.len()..].to_owned());
        entries.extend(keys.zip(values.iter().map(|json| json.parse::<Value>().unwrap())));
    }
    entries
}

async fn messages(channel: &lapin::Channel, world: &World) -> u64 {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    let queue = channel.queue_declare(world.fill(SUBSCRIBER).into(), passive, Default::default());
    queue.await.unwrap().message_count().into()
}

/// The row in each message, by key. It removes the subscribers' queue and exchange afterwards.
async fn take_messages(world: &World, format: &str, count: usize) -> BTreeMap<String, Value> {
    let ((_connection, channel), name) = (world.amqp().await, world.fill(SUBSCRIBER));
    let no_ack = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let consume =
        channel.basic_consume(name.as_str().into(), "".into(), no_ack, Default::default());
    let rows = consume.await.unwrap().take(count).map_ok(|delivery| {
        let row = row_in(format, &delivery.data);
        (text(row["id"].clone()), row)
    });
    let rows = rows.try_collect().await.unwrap();
    channel.queue_delete(name.as_str().into(), Default::default()).await.unwrap();
    channel.exchange_delete(name.into(), Default::default()).await.unwrap();
    rows
}

fn row_in(format: &str, body: &[u8]) -> Value {
    let json = || serde_json::from_slice::<Value>(body).unwrap();
    match format {
        "cloudevents" => json()["data"]["row"].take(),
        "canal" => {
            let mut row = json()["data"][0].take();
            row["placed"] = text(row["placed"].take()).replace(' ', "T").into();
            row
        }
        "id" => json!({ "id": json() }),
        _ => json!({ "id": i64::from_be_bytes(*body.last_chunk().unwrap()) }),
    }
}

/// Some formats have only text, so all are compared as that. Rowrelay's own fields are left out.
fn as_text(rows: BTreeMap<String, Value>) -> BTreeMap<String, Hash> {
    let fields = |row: Value| {
        let Value::Object(fields) = row else { panic!("{row} is not a row") };
        let columns = fields.into_iter().filter(|(name, _)| !name.starts_with("_rowrelay"));
        columns.map(|(name, value)| (name, text(value))).collect()
    };
    rows.into_iter().map(|(key, row)| (key, fields(row))).collect()
}

fn text(mut value: Value) -> String {
    value.sort_all_objects();
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
