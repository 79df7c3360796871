//! One exchange, and one queue for each sink, bound by the sink's name.

use anyhow::{Context, Result};
use lapin::ExchangeKind;
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use rowrelay_change::SinkName;
use rowrelay_transport::Depth;

use crate::Broker;
use crate::channel::{Channel, found};
use crate::quarantine::Operation;

/// This is several million hotel-sized changes. A policy can lower it.
const QUEUE_BYTES: i64 = 2 << 30;

impl Broker {
    pub(crate) fn queue(&self, sink: &SinkName) -> String {
        format!("{}.{sink}", self.name)
    }

    /// Returns `None` if the queue does not exist.
    pub(crate) async fn depth_of(&self, queue: &str) -> Result<Option<Depth>> {
        let look = |channel: Channel| async move {
            let passive = QueueDeclareOptions { passive: true, ..Default::default() };
            let declare = channel.queue_declare(queue.into(), passive, Default::default());
            found(channel.call(declare).await)
        };
        let answer = self.on_queue(Operation::Inspect, queue, look).await?;
        Ok(answer.map(|it| Depth { messages: it.message_count(), consumers: it.consumer_count() }))
    }

    pub(crate) async fn declare_sink(&self, sink: &SinkName) -> Result<()> {
        let queue = &self.queue(sink);
        let declare = |channel: Channel| async move {
            self.declare_exchange(&channel).await?;
            channel.declare_queue(queue, arguments(sink)).await.with_context(|| {
                format!("could not declare queue `{queue}`; if it is someone else's, choose another `name`")
            })?;
            if let Some(predecessor) = sink.predecessor() {
                channel.bind(queue, &self.name, predecessor.as_str()).await?;
            }
            channel.bind(queue, &self.name, sink.as_str()).await
        };
        self.on_queue(Operation::Declare, queue, declare).await
    }

    pub(crate) async fn delete_named(&self, queue: &str) -> Result<()> {
        let delete = |channel: Channel| async move {
            channel.call(channel.queue_delete(queue.into(), Default::default())).await.map(drop)
        };
        self.on_queue(Operation::Delete, queue, delete).await
    }

    pub(crate) async fn declare_exchange(&self, channel: &Channel) -> Result<()> {
        let name = &self.name;
        channel.declare_exchange(name, ExchangeKind::Topic, Default::default()).await.with_context(|| {
            format!("could not declare exchange `{name}`; if it is someone else's, choose another `name`")
        })
    }
}

impl Channel {
    /// Declares a durable queue.
    pub async fn declare_queue(&self, name: &str, arguments: FieldTable) -> Result<()> {
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        self.call(self.queue_declare(name.into(), durable, arguments)).await.map(drop)
    }

    /// Declares a durable exchange.
    pub async fn declare_exchange(
        &self,
        name: &str,
        kind: ExchangeKind,
        arguments: FieldTable,
    ) -> Result<()> {
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        self.call(self.exchange_declare(name.into(), kind, durable, arguments)).await
    }
}

/// The arguments of a quorum queue that may deliver a message any number of times.
pub fn quorum() -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    // By default a message is dropped after 20 deliveries. RabbitMQ 3 has no value for "never".
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(i32::MAX));
    arguments
}

fn arguments(sink: &SinkName) -> FieldTable {
    let mut arguments = quorum();
    // A dead sink must not fill the broker's disk,
    arguments.insert("x-max-length-bytes".into(), AMQPValue::LongLongInt(QUEUE_BYTES));
    // and the publisher must hear about it: by default the oldest message is dropped in silence.
    arguments.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    if sink.is_subscription() {
        // Two consumers would publish one key's changes out of order.
        arguments.insert("x-single-active-consumer".into(), AMQPValue::Boolean(true));
    }
    if sink.predecessor().is_some() {
        // A reindex that is killed and never run again must not leave a queue filling up.
        arguments.insert("x-expires".into(), AMQPValue::LongInt(10 * 60 * 1000));
    }
    arguments
}
