//! A channel whose calls have a time limit, and a consumer that leaves nothing behind.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicPublishOptions};
use lapin::protocol::AMQPErrorKind;
use lapin::types::FieldTable;
use lapin::{BasicProperties, Consumer, ErrorKind, PublisherConfirm};
use tokio::runtime::Handle;

use crate::connection::Connection;

pub const PERSISTENT: u8 = 2;

/// It closes when its last clone is dropped. The broker closes it when it refuses a call.
#[derive(Clone)]
pub struct Channel {
    inner: lapin::Channel,
    pub connection: Arc<Connection>,
}

impl Deref for Channel {
    type Target = lapin::Channel;

    fn deref(&self) -> &lapin::Channel {
        &self.inner
    }
}

impl Channel {
    pub fn new(inner: lapin::Channel, connection: Arc<Connection>) -> Channel {
        Channel { inner, connection }
    }

    pub fn is_usable(&self) -> bool {
        self.status().connected() && self.connection.is_usable()
    }

    pub async fn call<T>(&self, call: impl Future<Output = lapin::Result<T>>) -> Result<T> {
        self.connection.call(call).await
    }

    pub async fn confirming(self) -> Result<Channel> {
        self.call(self.confirm_select(Default::default())).await?;
        Ok(self)
    }

    /// Publishes messages, each with its routing key, that come back if they reach no queue. Without
    /// `mandatory`, such a message would be confirmed like any other.
    pub async fn publish_mandatory<'a>(
        &self,
        exchange: &str,
        messages: impl Iterator<Item = (&'a str, &'a [u8], BasicProperties)>,
    ) -> Result<Vec<PublisherConfirm>> {
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        // lapin queues a message when its future is first polled, and writes from a thread of its own.
        // All are queued before any is awaited, or each would cost a write and two changes of thread.
        let queue = |(key, body, properties): (&str, &'a [u8], _)| {
            let publish =
                self.basic_publish(exchange.into(), key.into(), options, body, properties);
            let mut write = Box::pin(publish);
            write.as_mut().now_or_never().ok_or(write)
        };
        let mut confirms = Vec::new();
        // The last is awaited first, since by then the others have been written.
        for queued in Vec::from_iter(messages.map(queue)).into_iter().rev() {
            confirms.push(match queued {
                Ok(written) => self.call(std::future::ready(written)).await?,
                Err(write) => self.call(write).await?,
            });
        }
        confirms.reverse();
        Ok(confirms)
    }

    /// Returns false if a queue refused the message, which only a confirming channel is told.
    pub async fn publish(
        &self,
        exchange: &str,
        key: &str,
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<bool> {
        let publish =
            self.basic_publish(exchange.into(), key.into(), Default::default(), body, properties);
        let confirm = self.call(publish).await?;
        Ok(!self.call(confirm).await?.is_nack())
    }

    pub async fn bind(&self, queue: &str, exchange: &str, key: &str) -> Result<()> {
        let (options, arguments) = Default::default();
        self.call(self.queue_bind(queue.into(), exchange.into(), key.into(), options, arguments))
            .await
    }

    pub async fn consume(
        self,
        queue: &str,
        prefetch: u16,
        arguments: FieldTable,
    ) -> Result<Deliveries> {
        self.call(self.basic_qos(prefetch, Default::default())).await?;
        // This comes first, or a consumer that starts after we gave up would hold messages for ever.
        let mut closer = Closer { channel: self.clone(), consumer: None };
        let consume = self.basic_consume(queue.into(), "".into(), Default::default(), arguments);
        let consumer = self.call(consume).await?;
        closer.consumer = Some(consumer.clone());
        Ok(Deliveries { consumer, closer })
    }

    /// Hands back what was not acknowledged, and returns once the broker has dealt with the rest.
    pub async fn close(&self) -> Result<()> {
        self.call(self.inner.close(200, "done".into())).await
    }
}

/// A consumer on a channel of its own. Dropping it hands back all that was not acknowledged.
pub struct Deliveries {
    pub consumer: Consumer,
    closer: Closer,
}

impl Deliveries {
    /// Takes one message, and acknowledges it at once.
    pub async fn take(&mut self) -> Result<Delivery> {
        let delivery = next(&mut self.consumer).await?;
        self.acknowledge(delivery.delivery_tag).await?;
        Ok(delivery)
    }

    /// Acknowledges the message with this tag, and all before it.
    pub async fn acknowledge(&self, tag: u64) -> Result<()> {
        let channel = &self.closer.channel;
        channel.call(channel.basic_ack(tag, BasicAckOptions { multiple: true })).await
    }

    pub async fn close(self) -> Result<()> {
        self.closer.channel.close().await
    }
}

pub async fn next(consumer: &mut Consumer) -> Result<Delivery> {
    // A deleted queue or a consumer time-out ends the stream without an error.
    let delivery = consumer.next().await.context("RabbitMQ ended the subscription")?;
    delivery.context("lost the connection to RabbitMQ")
}

struct Closer {
    channel: Channel,
    consumer: Option<Consumer>,
}

impl Drop for Closer {
    /// The channel must close first. lapin cancels a consumer that is dropped, and RabbitMQ then
    /// gives the next messages to a standby, ahead of those that this channel has yet to hand back.
    fn drop(&mut self) {
        let (channel, consumer) = (self.channel.clone(), self.consumer.take());
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                channel.close().await.ok();
                drop(consumer);
            });
        }
    }
}

/// The broker's own code for the error, if it refused a call.
pub fn reply_code(error: &anyhow::Error) -> Option<&AMQPErrorKind> {
    match error.downcast_ref::<lapin::Error>()?.kind() {
        ErrorKind::ProtocolError(error) => Some(error.kind()),
        _ => None,
    }
}

/// Turns the broker's "not found" into `None`.
pub fn found<T>(answer: Result<T>) -> Result<Option<T>> {
    const NOT_FOUND: AMQPErrorKind = AMQPErrorKind::Soft(lapin::protocol::AMQPSoftError::NOTFOUND);
    match answer {
        Err(error) if reply_code(&error) == Some(&NOT_FOUND) => Ok(None),
        answer => answer.map(Some),
    }
}
