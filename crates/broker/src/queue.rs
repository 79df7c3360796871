//! One exchange, and one queue for each sink, bound by the sink's name.

use anyhow::{Context, Result};
use lapin::options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, ErrorKind, ExchangeKind};
use rowrelay_change::SinkName;
use rowrelay_mysql::{Database, deliveries, sinks};
use serde::Serialize;

use crate::Link;
use crate::link::call;

/// Several million hotel-sized changes. A policy can lower it.
const QUEUE_BYTES: i64 = 2 << 30;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Depth {
    /// Not counting those that a consumer already holds.
    pub messages: u32,
    pub consumers: u32,
}

impl Link {
    /// `None` if the queue does not exist.
    pub async fn depth(&self, sink: &SinkName) -> Result<Option<Depth>> {
        self.depth_of(self.queue(sink)).await
    }

    pub(crate) async fn depth_of(&self, queue: ShortString) -> Result<Option<Depth>> {
        // The broker closes the channel when it answers "not found".
        let channel = self.channel().await?;
        let look = QueueDeclareOptions { passive: true, ..Default::default() };
        match call(channel.queue_declare(queue, look, FieldTable::default())).await {
            Ok(queue) => Ok(Some(Depth {
                messages: queue.message_count(),
                consumers: queue.consumer_count(),
            })),
            Err(error) if error.downcast_ref().is_some_and(is_not_found) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Makes sure of the sink's queue and binding.
    pub async fn declare(&self, database: &Database, sink: &SinkName) -> Result<()> {
        if self.depth(sink).await?.is_none() && sinks::state(database, sink).await?.has_begun() {
            // First, because once the queue is back nothing shows that its messages were lost.
            sinks::request_pass(database, sink, "its queue was missing").await?;
            deliveries::write_off(database, sink).await?;
        }
        let channel = self.channel().await?;
        let (exchange, queue) = (ShortString::from(self.name.as_str()), self.queue(sink));
        self.declare_exchange(&channel).await?;
        let declare = async {
            let durable = QueueDeclareOptions { durable: true, ..Default::default() };
            channel.queue_declare(queue.clone(), durable, arguments(sink)).await?;
            for key in sink.predecessor().iter().chain([sink]) {
                let (queue, exchange, key) = (queue.clone(), exchange.clone(), key.as_str().into());
                channel
                    .queue_bind(
                        queue,
                        exchange,
                        key,
                        QueueBindOptions::default(),
                        FieldTable::default(),
                    )
                    .await?;
            }
            Ok(())
        };
        call(declare).await.with_context(|| {
            format!(
                "could not declare queue `{queue}`; if it is someone else's, choose another `name`"
            )
        })
    }

    pub(crate) async fn declare_exchange(&self, channel: &Channel) -> Result<()> {
        let (name, durable) =
            (self.name.as_str(), ExchangeDeclareOptions { durable: true, ..Default::default() });
        call(channel.exchange_declare(name.into(), ExchangeKind::Topic, durable, FieldTable::default()))
            .await
            .with_context(|| format!("could not declare exchange `{name}`; if it is someone else's, choose another `name`"))
    }

    pub async fn delete_queue(&self, sink: &SinkName) -> Result<()> {
        call(self.channel().await?.queue_delete(self.queue(sink), Default::default()))
            .await
            .map(drop)
    }

    /// A quorum queue with no leader can be declared, and looks empty, but takes and gives nothing.
    pub(crate) fn explain_silence(&self, sink: &SinkName, error: anyhow::Error) -> anyhow::Error {
        if !error.is::<tokio::time::error::Elapsed>() {
            return error;
        }
        let queue = self.queue(sink);
        error.context(format!(
            "queue `{queue}` may have no leader; see `rabbitmq-queues quorum_status {queue}`. \
             If it has none with every node up, delete it, and the sink will be reconciled"
        ))
    }

    pub(crate) fn queue(&self, sink: &SinkName) -> ShortString {
        format!("{}.{sink}", self.name).into()
    }
}

/// The arguments of a quorum queue that may deliver a message any number of times.
pub(crate) fn quorum() -> FieldTable {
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

pub(crate) fn is_not_found(error: &lapin::Error) -> bool {
    matches!(error.kind(), ErrorKind::ProtocolError(error) if *error.kind() == AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND))
}
