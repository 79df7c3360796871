//! Finds out when everything that is in a queue now has been applied.
//!
//! The broker does not say how many messages its consumers hold. So a *call* goes through the queue,
//! and a consumer answers it, with its own name, after applying all that it received before it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Channel, Consumer};
use rowrelay_change::SinkName;
use uuid::Uuid;

use crate::link::call;
use crate::{Broker, Depth, Link};

struct RollCall<'a> {
    link: &'a Link,
    sink: &'a SinkName,
    channel: Channel,
    answers: Consumer,
    address: ShortString,
}

impl Link {
    /// Fails if nothing consumes what is waiting. Has no time limit of its own.
    pub async fn await_applied(&self, sink: &SinkName) -> Result<()> {
        self.await_answers(sink).await.map(drop)
    }

    /// The same, and returns whether consumers said so, as opposed to the queue just looking empty.
    pub async fn await_answers(&self, sink: &SinkName) -> Result<bool> {
        let mut roll_call = None;
        let mut previous = None;
        loop {
            let Some(depth) = self.depth(sink).await? else { return Ok(false) };
            match (depth.consumers, depth.messages) {
                (0, 0) => return Ok(false),
                (0, _) => bail!("changes wait in its queue, and nothing consumes it"),
                _ => {}
            }
            let roll_call = match &mut roll_call {
                Some(open) => open,
                None => roll_call.insert(RollCall::open(self, sink).await?),
            };
            // A consumer that dies leaves its messages to one that may have answered already, so
            // the same consumers must answer twice running.
            let present = roll_call.take(depth.consumers).await?;
            if present.is_some() && present == previous {
                return Ok(true);
            }
            previous = present;
        }
    }

    /// Whether anything consumes the sink's queue and answers. Has no time limit of its own.
    pub async fn is_served(&self, sink: &SinkName) -> Result<bool> {
        let Some(Depth { consumers: consumers @ 1.., .. }) = self.depth(sink).await? else {
            return Ok(false);
        };
        let mut roll_call = RollCall::open(self, sink).await?;
        roll_call.call(consumers).await?;
        roll_call.hear().await.map(|_| true)
    }
}

impl<'a> RollCall<'a> {
    async fn open(link: &'a Link, sink: &'a SinkName) -> Result<RollCall<'a>> {
        let channel = link.channel().await?;
        let address =
            ShortString::from(format!("{}.answers.{}", link.name, Uuid::new_v4().simple()));
        let subscribe = async {
            let temporary =
                QueueDeclareOptions { exclusive: true, auto_delete: true, ..Default::default() };
            channel.queue_declare(address.clone(), temporary, Default::default()).await?;
            let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
            channel.basic_consume(address.clone(), "".into(), options, Default::default()).await
        };
        Ok(RollCall { answers: call(subscribe).await?, link, sink, channel, address })
    }

    /// Calls until `consumers` different ones have answered. `None` if their number changes.
    async fn take(&mut self, consumers: u32) -> Result<Option<BTreeSet<Vec<u8>>>> {
        let mut present = BTreeSet::new();
        // Of a subscription's consumers only one is active, and the others get no message.
        let active = if self.sink.is_subscription() { 1 } else { consumers };
        while present.len() < active as usize {
            self.call(active).await?;
            for _ in 0..active {
                present.insert(self.hear().await?);
            }
            if self.link.depth(self.sink).await?.is_none_or(|depth| depth.consumers != consumers) {
                return Ok(None);
            }
        }
        Ok(Some(present))
    }

    async fn call(&self, times: u32) -> Result<()> {
        for _ in 0..times {
            let properties = BasicProperties::default().with_reply_to(self.address.clone());
            send(&self.channel, self.link.queue(self.sink), b"", properties).await?;
        }
        Ok(())
    }

    /// The name of the next consumer that answers.
    async fn hear(&mut self) -> Result<Vec<u8>> {
        Ok(self.answers.next().await.context("RabbitMQ ended the subscription")??.data)
    }
}

/// A lost answer only makes the caller report that the sink is behind.
pub(crate) async fn answer(
    broker: Broker,
    callers: Vec<ShortString>,
    identity: Uuid,
) -> Result<()> {
    let link = broker.connect("roll call").await?;
    let channel = link.confirming_channel().await?;
    for caller in callers {
        send(&channel, caller, identity.as_bytes(), BasicProperties::default()).await?;
    }
    link.close().await
}

/// Straight to one queue. Our exchange would copy a call to the queue of a reindex, whose consumer
/// would answer it too.
async fn send(
    channel: &Channel,
    queue: ShortString,
    body: &[u8],
    properties: BasicProperties,
) -> Result<()> {
    let publish = channel.basic_publish("".into(), queue, Default::default(), body, properties);
    let confirm = call(publish).await?;
    call(confirm).await.map(drop)
}
