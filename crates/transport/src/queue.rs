//! The two ends of one sink's queue.

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use serde::Serialize;

/// A message's place among the changes that one publisher has sent to one sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serial {
    pub publisher: u64,
    /// The numbers of its first and last change. They start at 1, and leave no gaps.
    pub first: u64,
    pub last: u64,
    /// When it was sent, in Unix milliseconds.
    pub sent_at: u64,
}

/// What became of the messages of one [`Sender::send`]. A later variant hides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// They are on the broker's disk or, with no broker, applied.
    Confirmed,
    /// The queue turned some away, as it does when it is full or changes its leader.
    Refused,
    /// The transport works, but this one queue has not answered within the transport's bound.
    Silent,
    /// Some reached no queue.
    Unroutable,
}

/// The answer to one [`Sender::send`]. An error means that the transport as a whole has failed.
pub type Confirmation = BoxFuture<'static, Result<Fact>>;

/// A way into one sink's queue. Its caller keeps at most 200 messages unconfirmed, and
/// awaits the confirmations in order.
#[async_trait]
pub trait Sender: Send + Sync {
    /// Sends packed messages in order, and does not wait for the queue. Each has a serial, or none has.
    async fn send(&self, bodies: &[Bytes], serials: &[Serial]) -> Result<Confirmation>;
}

/// A subscription to one sink's queue. Dropping it hands back all that was not acknowledged.
#[async_trait]
pub trait Inbox: Send + Sync {
    /// Each batch waits for one message, and then takes whatever else has already arrived.
    fn batches(&self) -> BoxStream<'static, Result<Batch>>;

    /// Answers the receipt's barriers, and acknowledges its messages.
    async fn acknowledge(&self, receipt: Receipt) -> Result<()>;

    /// Makes sure that the last acknowledgement has taken effect.
    async fn close(self: Box<Self>) -> Result<()>;
}

/// Unpacked messages, in the order in which they were queued.
pub struct Batch {
    pub bodies: Vec<Bytes>,
    pub receipt: Receipt,
}

/// Stands for a batch, and for every batch before it.
#[derive(Default)]
pub struct Receipt {
    /// The transport's own number for the last message.
    pub last: u64,
    pub serials: Vec<Serial>,
    /// Where to answer the barriers that came with the batch.
    pub barriers: Vec<String>,
    pub messages: usize,
    /// How many messages may wait to be acknowledged together.
    pub slack: usize,
}

impl Receipt {
    /// Takes in the receipt of a later batch.
    pub fn extend(&mut self, later: Receipt) {
        self.last = later.last;
        self.serials.extend(later.serials);
        self.barriers.extend(later.barriers);
        self.messages += later.messages;
    }

    /// Whether someone waits for it, or holding it back could starve the consumer of messages.
    pub fn is_urgent(&self) -> bool {
        !self.barriers.is_empty() || self.messages >= self.slack
    }
}

/// What a durable queue holds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Depth {
    /// This leaves out those that a consumer already holds.
    pub messages: u32,
    pub consumers: u32,
}
