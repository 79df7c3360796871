//! Consumes one sink's queue.

use anyhow::Result;
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use lapin::Consumer;
use rowrelay_change::SinkName;
use rowrelay_transport::{Batch, Inbox, Receipt};
use uuid::Uuid;

use crate::channel::{Channel, Deliveries, next};
use crate::quarantine::Operation;
use crate::{Broker, packing, serial};

/// This bounds what the broker may push into our memory, and so the batch when messages are small.
const PREFETCH: u16 = 128;
const BATCH_BYTES: usize = 1 << 20;

/// Consumes one sink's queue on a channel of its own.
pub struct QueueInbox {
    broker: Broker,
    /// It tells this consumer's answers to a barrier from those of others.
    identity: Uuid,
    deliveries: Deliveries,
}

impl QueueInbox {
    pub async fn open(broker: &Broker, sink: &SinkName) -> Result<QueueInbox> {
        let queue = broker.queue(sink);
        let consume = |channel: Channel| channel.consume(&queue, PREFETCH, Default::default());
        if broker.shared.quarantine.holds(Operation::Consume, &queue) {
            // This is only a trial, so that a queue which has recovered keeps no connection.
            broker.on_queue(Operation::Consume, &queue, consume).await?.close().await?;
        }
        let deliveries = broker.on_queue(Operation::Consume, &queue, consume).await?;
        Ok(QueueInbox { broker: broker.clone(), identity: Uuid::new_v4(), deliveries })
    }
}

#[async_trait]
impl Inbox for QueueInbox {
    fn batches(&self) -> BoxStream<'static, Result<Batch>> {
        stream::unfold(self.deliveries.consumer.clone(), |mut consumer| async move {
            Some((gather(&mut consumer).await, consumer))
        })
        .boxed()
    }

    async fn acknowledge(&self, receipt: Receipt) -> Result<()> {
        if !receipt.barriers.is_empty() {
            // The answers go from the background, since an alarm must not hold up acknowledgements.
            tokio::spawn(self.broker.clone().answer_barriers(receipt.barriers, self.identity));
        }
        // To RabbitMQ the tag 0 means every message, applied or not.
        if receipt.last == 0 {
            return Ok(());
        }
        self.deliveries.acknowledge(receipt.last).await
    }

    async fn close(self: Box<Self>) -> Result<()> {
        self.deliveries.close().await
    }
}

async fn gather(consumer: &mut Consumer) -> Result<Batch> {
    let mut receipt = Receipt { slack: usize::from(PREFETCH / 4), ..Receipt::default() };
    let (mut bodies, mut bytes) = (Vec::new(), 0);
    let mut arrived = Some(next(consumer).await);
    while let Some(delivery) = arrived.transpose()? {
        receipt.last = delivery.delivery_tag;
        receipt.messages += 1;
        receipt.serials.extend(serial::read(&delivery.properties));
        match delivery.properties.reply_to() {
            Some(address) if delivery.data.is_empty() => receipt.barriers.push(address.to_string()),
            _ => {
                let body = packing::unpack(delivery);
                bytes += body.len();
                bodies.push(body.into());
            }
        }
        arrived = if bytes < BATCH_BYTES { next(consumer).now_or_never() } else { None };
    }
    Ok(Batch { bodies, receipt })
}
