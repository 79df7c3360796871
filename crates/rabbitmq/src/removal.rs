//! Finds and deletes the queues and exchanges that Rowrelay has made for itself.

use anyhow::Result;
use lapin::options::ExchangeDeleteOptions;
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use rowrelay_change::SinkName;
use rowrelay_transport::Journal;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::reply_code;

/// One of Rowrelay's own queues or exchanges, by name. Only a [`Broker`] makes one.
#[non_exhaustive]
pub struct Part {
    pub name: String,
    pub kind: PartKind,
}

/// What a [`Part`] is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PartKind {
    Queue,
    /// It stays for as long as someone else's queue is bound to it.
    Exchange,
    /// An exchange that carries no message, and only records a fact.
    Marker,
}

impl Broker {
    pub fn queue_part(&self, sink: &SinkName) -> Part {
        Part { name: self.queue(sink), kind: PartKind::Queue }
    }

    pub fn witness_part(&self, subscription: &str, queue: &str) -> Part {
        Part { name: self.witness(subscription, queue), kind: PartKind::Marker }
    }

    /// The exchange that says whose the queues are.
    pub fn owner_part(&self) -> Part {
        Part { name: self.marker(), kind: PartKind::Marker }
    }

    /// What all the sinks share, in the order in which it can be deleted.
    pub fn shared_parts(&self) -> Vec<Part> {
        let journals =
            [Journal::Trace, Journal::Core].map(|it| format!("{}.{}", self.name, it.name()));
        let queues = journals.into_iter().chain([self.watermark_queue()]);
        let exchange = Part { name: self.name.to_string(), kind: PartKind::Exchange };
        let queues = queues.map(|name| Part { name, kind: PartKind::Queue });
        queues.chain([exchange, self.owner_part()]).collect()
    }

    pub async fn has_part(&self, Part { name, kind }: &Part) -> Result<bool> {
        match kind {
            PartKind::Queue => Ok(self.depth_of(name).await?.is_some()),
            PartKind::Exchange | PartKind::Marker => self.has_exchange(name).await,
        }
    }

    /// Returns false if it stays.
    pub async fn delete_part(&self, Part { name, kind }: &Part) -> Result<bool> {
        const IN_USE: AMQPErrorKind = AMQPErrorKind::Soft(AMQPSoftError::PRECONDITIONFAILED);
        if *kind == PartKind::Queue {
            return self.delete_named(name).await.map(|()| true);
        }
        let channel = self.channel(Purpose::Control).await?;
        let options =
            ExchangeDeleteOptions { if_unused: *kind == PartKind::Exchange, ..Default::default() };
        match channel.call(channel.exchange_delete(name.as_str().into(), options)).await {
            Err(error) if reply_code(&error) == Some(&IN_USE) => Ok(false),
            deleted => deleted.map(|()| true),
        }
    }
}
