//! The subscriber's queue, and the limit of its race: publishing the same messages alone.

use std::collections::BTreeMap;
use std::time::Instant;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use lapin::options::{BasicConsumeOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Channel, Connection};
use serde_json::Value;
use sqlx::Row;

use crate::figures::{Costs, quiet};
use crate::fixture;
use crate::support::world::World;

const PERSISTENT: u8 = 2;
const TUNING_MESSAGES: usize = 60_000;

/// Connections, and unconfirmed messages on each.
type Shape = (usize, usize);
const SHAPES: [Shape; 4] = [(1, 1000), (1, 4000), (1, 16_000), (2, 2000)];

/// An exchange and a queue of one name. Rowrelay declares them, for all sides to use.
pub struct Queue {
    pub name: ShortString,
    channel: Channel,
    _connection: Connection,
}

#[derive(Clone)]
pub struct Message {
    routing_key: ShortString,
    properties: BasicProperties,
    body: Vec<u8>,
}

/// Messages that Rowrelay once published, so that this side pays for nothing but publishing.
pub struct Publishing {
    messages: Vec<Message>,
    shape: Shape,
}

impl Queue {
    pub async fn open(world: &World) -> Queue {
        let (_connection, channel) = world.amqp().await;
        Queue { name: world.fill("{name}-feed").into(), channel, _connection }
    }

    /// The `row` of each hotel's message, by key.
    pub async fn expected_rows(world: &World) -> BTreeMap<String, Value> {
        let row = fixture::row_as_json();
        let select = format!("SELECT CAST(id AS CHAR), CAST({row} AS CHAR) FROM tb_hotel");
        let rows = world.rows(&select).await;
        rows.iter()
            .map(|row| (row.get_unchecked(0), serde_json::from_str(row.get_unchecked(1)).unwrap()))
            .collect()
    }

    pub async fn depth(&self) -> u64 {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let queue = self.channel.queue_declare(self.name.clone(), passive, Default::default());
        queue.await.unwrap().message_count().into()
    }

    pub async fn take_all(&self) -> Vec<Message> {
        let (depth, tag) = (self.depth().await as usize, ShortString::from("check"));
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let consume =
            self.channel.basic_consume(self.name.clone(), tag.clone(), options, Default::default());
        let mut deliveries = consume.await.unwrap();
        let messages = deliveries.by_ref().take(depth).map_ok(|delivery| Message {
            routing_key: delivery.routing_key,
            properties: delivery.properties,
            body: delivery.data,
        });
        let messages = messages.try_collect().await.unwrap();
        self.channel.basic_cancel(tag, Default::default()).await.unwrap();
        messages
    }

    pub async fn delete(self) {
        self.channel.queue_delete(self.name.clone(), Default::default()).await.unwrap();
        self.channel.exchange_delete(self.name, Default::default()).await.unwrap();
    }
}

impl Message {
    /// The key and the row. It panics unless this is a persistent message about an insert.
    pub fn inserted_row(&self) -> (String, Value) {
        assert_eq!(*self.properties.delivery_mode(), Some(PERSISTENT));
        assert_eq!(self.routing_key.as_str(), "tb_hotel.common.insert");
        let mut data = serde_json::from_slice::<Value>(&self.body).unwrap()["data"].take();
        (data["key"].as_str().unwrap().to_owned(), data["row"].take())
    }
}

impl Publishing {
    /// Tries several shapes, and keeps the fastest.
    pub async fn tuned(world: &World, queue: &Queue, messages: Vec<Message>) -> Publishing {
        let (sample, mut best) =
            (&messages[..messages.len().min(TUNING_MESSAGES)], (0.0, SHAPES[0]));
        for shape in SHAPES {
            let rate = publish(world, queue, sample, shape).await;
            if rate > best.0 {
                best = (rate, shape);
            }
        }
        let shape @ (connections, window) = best.1;
        println!(
            "  publishing is fastest with {window} in flight on each of {connections} connections"
        );
        Publishing { messages, shape }
    }

    /// Confirmed messages a second.
    pub async fn rate(&self, world: &World, queue: &Queue) -> f64 {
        publish(world, queue, &self.messages, self.shape).await
    }
}

async fn publish(world: &World, queue: &Queue, messages: &[Message], shape: Shape) -> f64 {
    let ((connections, window), mut shares) = (shape, Vec::new());
    for share in messages.chunks(messages.len().div_ceil(connections)) {
        let (connection, channel) = world.amqp().await;
        channel.confirm_select(Default::default()).await.unwrap();
        shares.push((connection, channel, share.to_vec()));
    }
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let send = async |channel: &Channel, Message { routing_key, properties, body }| {
        let sent =
            channel.basic_publish(queue.name.clone(), routing_key, options, &body, properties);
        assert!(sent.await.unwrap().await.unwrap().is_ack());
    };
    quiet().await;
    let (costs, started) = (Costs::start(), Instant::now());
    join_all(shares.iter_mut().map(|(_, channel, share)| {
        let (channel, send) = (&*channel, &send);
        stream::iter(share.drain(..)).for_each_concurrent(window, move |it| send(channel, it))
    }))
    .await;
    let rate = messages.len() as f64 / started.elapsed().as_secs_f64();
    costs.report_client("publishing alone", messages.len() as u64);
    let purged = queue.channel.queue_purge(queue.name.clone(), Default::default()).await;
    assert_eq!(purged.unwrap() as usize, messages.len());
    rate
}
