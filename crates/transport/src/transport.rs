use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use rowrelay_change::{SinkName, Version};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Depth, Inbox, Journal, Record, Sender, Since};

/// The config's `transport`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TransportKind {
    /// Changes wait in durable queues, and any process may consume them.
    #[default]
    Rabbitmq,
    /// A source hands its changes to the sinks of its own process.
    Direct,
}

/// Carries messages to each sink's queue, and keeps the journals.
///
/// The methods that have a default concern queues that outlive the process.
#[async_trait]
pub trait Transport: Send + Sync {
    fn kind(&self) -> TransportKind;

    /// Prepares message bodies for sending, once for all the sinks that get them.
    fn pack(&self, bodies: Vec<Vec<u8>>) -> Result<Vec<Bytes>>;

    /// Opens a way into one sink's queue. Whatever holds it up holds up no other sender.
    async fn sender(&self, sink: &SinkName) -> Result<Box<dyn Sender>>;

    /// Starts to consume one sink's queue.
    async fn subscribe(&self, sink: &SinkName) -> Result<Box<dyn Inbox>>;

    async fn append(&self, journal: Journal, records: &[Record]) -> Result<()>;

    async fn records(
        &self,
        journal: Journal,
        since: Since,
    ) -> Result<BoxStream<'static, Result<Vec<Record>>>>;

    /// Returns `None` if the sink has no durable queue.
    async fn depth(&self, _sink: &SinkName) -> Result<Option<Depth>> {
        Ok(None)
    }

    /// Creates whatever is missing of the sink's queue and of the way to it.
    async fn declare(&self, _sink: &SinkName) -> Result<()> {
        Ok(())
    }

    async fn delete_queue(&self, _sink: &SinkName) -> Result<()> {
        Ok(())
    }

    /// Waits until every message that has been confirmed for the sink has been acknowledged.
    ///
    /// It returns whether consumers said so, as opposed to the queue just looking empty. It fails
    /// if nothing consumes what is waiting, and has no time limit of its own.
    async fn barrier(&self, _sink: &SinkName) -> Result<bool> {
        Ok(false)
    }

    /// Whether anything consumes the sink's queue and answers. It has no time limit of its own.
    async fn is_served(&self, _sink: &SinkName) -> Result<bool> {
        Ok(false)
    }

    /// Whether an alarm blocks all senders.
    async fn is_blocked(&self) -> Result<bool> {
        Ok(false)
    }

    /// Shows packed messages to whoever watches, with no confirmation.
    async fn broadcast(&self, _bodies: &[Bytes]) -> Result<()> {
        Ok(())
    }

    /// Marks the queues as this owner's, and refuses those of another.
    async fn claim(&self, _owner: Uuid) -> Result<()> {
        Ok(())
    }

    /// Refuses queues that belong to none of these owners. It changes nothing.
    async fn check_owner(&self, _owners: &[Uuid]) -> Result<()> {
        Ok(())
    }

    /// Marks the queues as this owner's, whoever had them.
    async fn take_over(&self, _owner: Uuid) -> Result<()> {
        Ok(())
    }

    /// The copy of MySQL's watermark that is kept for subscriptions, or zero if there is none.
    async fn watermark(&self) -> Result<Version> {
        Ok(Version::default())
    }

    /// Replaces that copy with a higher one.
    async fn keep_watermark(&self, _watermark: Version) -> Result<()> {
        Ok(())
    }
}
