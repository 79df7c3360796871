//! One sink's queue. It holds only messages whose sender is still waiting for them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use rowrelay_transport::{Batch, Confirmation, Fact, Inbox, Receipt, Sender, Serial};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout_at};

use crate::lock;

const BATCH_BYTES: usize = 1 << 20;

/// One sink's messages, in memory until they are applied.
#[derive(Clone)]
pub struct Queue {
    /// A send is given up once the sink has acknowledged nothing for this long.
    silence_limit: Duration,
    state: Arc<Mutex<State>>,
    /// It wakes the consumer when a message arrives, or when its subscription ends.
    changed: Arc<Notify>,
}

#[derive(Default)]
struct State {
    /// They are numbered from 1, and stay until they are acknowledged.
    messages: BTreeMap<u64, Message>,
    last_sent: u64,
    last_delivered: u64,
    /// The number of the one subscription that may take messages.
    subscription: u64,
    acknowledged_at: Option<Instant>,
}

struct Message {
    body: Bytes,
    /// Only the last message of a send has this.
    applied: Option<oneshot::Sender<()>>,
}

/// The messages of one send. Dropping it takes them out of the queue.
struct Sent {
    queue: Queue,
    numbers: Range<u64>,
}

/// A consumer's hold on one queue.
pub struct Subscription {
    queue: Queue,
    number: u64,
}

impl Queue {
    pub fn new(silence_limit: Duration) -> Queue {
        Queue { silence_limit, state: Arc::default(), changed: Arc::default() }
    }

    /// Starts from the oldest message that was not acknowledged, and ends any earlier subscription.
    pub fn subscribe(self) -> Subscription {
        let mut state = lock(&self.state);
        state.subscription += 1;
        state.last_delivered = 0;
        self.changed.notify_waiters();
        Subscription { queue: self.clone(), number: state.subscription }
    }

    async fn next_batch(&self, subscription: u64) -> Result<Batch> {
        loop {
            // This comes first, so that a message which arrives after the look still wakes it.
            let changed = self.changed.notified();
            let (bodies, last) = lock(&self.state).deliver(subscription)?;
            if !bodies.is_empty() {
                let receipt = Receipt { last, messages: bodies.len(), ..Receipt::default() };
                return Ok(Batch { bodies, receipt });
            }
            changed.await;
        }
    }
}

impl State {
    /// Returns the next bodies, and the number of the last. A message that is too large goes alone.
    fn deliver(&mut self, subscription: u64) -> Result<(Vec<Bytes>, u64)> {
        ensure!(
            subscription == self.subscription,
            "the subscription to the sink's queue has ended"
        );
        let (mut bodies, mut bytes) = (Vec::new(), 0);
        for (&number, message) in self.messages.range(self.last_delivered + 1..) {
            bytes += message.body.len();
            if bytes > BATCH_BYTES && !bodies.is_empty() {
                break;
            }
            bodies.push(message.body.clone());
            self.last_delivered = number;
        }
        Ok((bodies, self.last_delivered))
    }
}

#[async_trait]
impl Sender for Queue {
    async fn send(&self, bodies: &[Bytes], _serials: &[Serial]) -> Result<Confirmation> {
        if bodies.is_empty() {
            return Ok(async { Ok(Fact::Confirmed) }.boxed());
        }
        let (applied, on_applied) = oneshot::channel();
        let mut applied = Some(applied);
        let mut state = lock(&self.state);
        let numbers = state.last_sent + 1..state.last_sent + 1 + bodies.len() as u64;
        state.last_sent = numbers.end - 1;
        for (number, body) in numbers.clone().zip(bodies) {
            let applied = applied.take_if(|_| number == state.last_sent);
            state.messages.insert(number, Message { body: body.clone(), applied });
        }
        drop(state);
        self.changed.notify_waiters();
        Ok(Sent { queue: self.clone(), numbers }.outcome(on_applied, Instant::now()).boxed())
    }
}

impl Sent {
    async fn outcome(self, mut applied: oneshot::Receiver<()>, mut since: Instant) -> Result<Fact> {
        loop {
            if let Ok(applied) = timeout_at(since + self.queue.silence_limit, &mut applied).await {
                applied?;
                return Ok(Fact::Confirmed);
            }
            let acknowledged_at = lock(&self.queue.state).acknowledged_at;
            match acknowledged_at {
                Some(progress) if progress > since => since = progress,
                _ => return Ok(Fact::Silent),
            }
        }
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        let mut state = lock(&self.queue.state);
        for number in self.numbers.clone() {
            state.messages.remove(&number);
        }
    }
}

#[async_trait]
impl Inbox for Subscription {
    fn batches(&self) -> BoxStream<'static, Result<Batch>> {
        let number = self.number;
        stream::unfold(self.queue.clone(), move |queue| async move {
            Some((queue.next_batch(number).await, queue))
        })
        .boxed()
    }

    async fn acknowledge(&self, receipt: Receipt) -> Result<()> {
        let mut state = lock(&self.queue.state);
        state.acknowledged_at = Some(Instant::now());
        while let Some(oldest) = state.messages.first_entry()
            && *oldest.key() <= receipt.last
        {
            if let Some(applied) = oldest.remove().applied {
                applied.send(()).ok();
            }
        }
        Ok(())
    }

    async fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut state = lock(&self.queue.state);
        if state.subscription == self.number {
            state.subscription += 1;
            self.queue.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests;
