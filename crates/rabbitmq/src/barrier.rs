//! Finds out when everything that is in a queue now has been applied.
//!
//! The broker does not say how many messages its consumers hold. So a *barrier* goes through the
//! queue, and a consumer answers it, with its own name, after applying all that it received before.
//! A barrier goes straight to one queue. Our exchange would copy it to the queue of a reindex, whose
//! consumer would answer it too.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use lapin::BasicProperties;
use rowrelay_change::SinkName;
use rowrelay_runtime::within;
use rowrelay_transport::{Depth, Transport};
use uuid::Uuid;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::Deliveries;
use crate::connection::CALL_LIMIT;

struct Barrier<'a> {
    broker: &'a Broker,
    sink: &'a SinkName,
    answers: Deliveries,
    address: String,
}

impl Broker {
    pub(crate) async fn await_barrier(&self, sink: &SinkName) -> Result<bool> {
        let (mut barrier, mut previous) = (None, None);
        loop {
            let Some(depth) = self.depth(sink).await? else { return Ok(false) };
            match (depth.consumers, depth.messages) {
                (0, 0) => return Ok(false),
                (0, _) => bail!("changes wait in its queue, and nothing consumes it"),
                _ => {}
            }
            let barrier = match &mut barrier {
                Some(open) => open,
                None => barrier.insert(Barrier::open(self, sink).await?),
            };
            // A consumer that dies leaves its messages to one that may have answered already, so
            // the same consumers must answer twice running.
            let present = barrier.hear_all(depth.consumers).await?;
            if present.is_some() && present == previous {
                return Ok(true);
            }
            previous = present;
        }
    }

    pub(crate) async fn await_any_answer(&self, sink: &SinkName) -> Result<bool> {
        let Some(Depth { consumers: consumers @ 1.., .. }) = self.depth(sink).await? else {
            return Ok(false);
        };
        let mut barrier = Barrier::open(self, sink).await?;
        barrier.send(consumers).await?;
        barrier.answers.take().await.map(|_| true)
    }

    /// A lost answer only makes the caller report that the sink is behind.
    pub(crate) async fn answer_barriers(
        self,
        addresses: Vec<String>,
        identity: Uuid,
    ) -> Result<()> {
        self.send_to_each(&addresses, identity.as_bytes(), Default::default()).await
    }

    /// It gives up even during an alarm, since no change depends on these messages.
    async fn send_to_each(
        &self,
        queues: &[String],
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<()> {
        let send = async {
            let channel = self.channel(Purpose::Publish).await?.confirming().await?;
            for queue in queues {
                channel.publish("", queue, body, properties.clone()).await?;
            }
            anyhow::Ok(())
        };
        within(CALL_LIMIT, "RabbitMQ", send).await
    }
}

impl<'a> Barrier<'a> {
    async fn open(broker: &'a Broker, sink: &'a SinkName) -> Result<Barrier<'a>> {
        let channel = broker.channel(Purpose::Control).await?;
        let address = broker.declare_temporary(&channel, "answers", Default::default()).await?;
        let answers = channel.consume(&address, 16, Default::default()).await?;
        Ok(Barrier { broker, sink, answers, address })
    }

    /// Sends until `consumers` different ones have answered. Returns `None` if their number changes.
    async fn hear_all(&mut self, consumers: u32) -> Result<Option<BTreeSet<Vec<u8>>>> {
        let mut present = BTreeSet::new();
        // Of a subscription's consumers only one is active, and the others get no message.
        let active = if self.sink.is_subscription() { 1 } else { consumers };
        while present.len() < active as usize {
            self.send(active).await?;
            for _ in 0..active {
                present.insert(self.answers.take().await?.data);
            }
            if self.broker.depth(self.sink).await?.is_none_or(|depth| depth.consumers != consumers)
            {
                return Ok(None);
            }
        }
        Ok(Some(present))
    }

    async fn send(&self, times: u32) -> Result<()> {
        let queues = vec![self.broker.queue(self.sink); times as usize];
        let properties = BasicProperties::default().with_reply_to(self.address.as_str().into());
        self.broker.send_to_each(&queues, b"", properties).await
    }
}
