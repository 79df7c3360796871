use anyhow::{Context, Result};
use futures::{FutureExt, Stream, StreamExt, stream};
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::{FieldTable, ShortString};
use lapin::{Channel, Consumer};
use rowrelay_change::SinkName;
use rowrelay_mysql::deliveries::{self, Serial};
use rowrelay_mysql::{Database, installation};

use uuid::Uuid;

use crate::link::call;
use crate::roll_call::answer;
use crate::{Broker, Link, packing, serial};

/// Bounds what the broker may push into our memory, and so the batch when messages are small.
const PREFETCH: u16 = 128;
const BATCH_BYTES: usize = 1 << 20;

/// A subscription to one sink's queue. Dropping it hands back all that was not acknowledged.
pub struct Inbox {
    broker: Broker,
    database: Database,
    sink: SinkName,
    identity: Uuid,
    link: Link,
    held: Held,
}

struct Held {
    channel: Channel,
    deliveries: Consumer,
}

impl Drop for Held {
    /// The channel must close first. lapin cancels a consumer that is dropped, and RabbitMQ then
    /// gives the next messages to a standby, ahead of those that this channel has yet to hand back.
    fn drop(&mut self) {
        let (channel, deliveries) = (self.channel.clone(), self.deliveries.clone());
        tokio::spawn(async move {
            call(channel.close(200, "done".into())).await.ok();
            drop(deliveries);
        });
    }
}

pub struct Batch {
    pub bodies: Vec<Vec<u8>>,
    pub receipt: Receipt,
}

/// Acknowledges a batch, and every batch before it.
#[derive(Default)]
pub struct Receipt {
    last_tag: u64,
    /// Where to answer the roll calls that came with the batch.
    callers: Vec<ShortString>,
    serials: Vec<Serial>,
    messages: usize,
}

impl Receipt {
    /// Takes in the receipt of a later batch.
    pub fn extend(&mut self, later: Receipt) {
        self.last_tag = later.last_tag;
        self.callers.extend(later.callers);
        self.serials.extend(later.serials);
        self.messages += later.messages;
    }

    /// Whether someone waits for it, or holding it back could starve the consumer of messages.
    pub fn is_urgent(&self) -> bool {
        !self.callers.is_empty() || self.messages >= usize::from(PREFETCH / 4)
    }
}

impl Inbox {
    pub async fn open(broker: &Broker, database: &Database, sink: &SinkName) -> Result<Inbox> {
        let link = broker.connect(sink.as_str()).await?;
        link.claim_name(&installation::current(database).await?).await?;
        link.declare(database, sink).await?;
        let channel = link.channel().await?;
        call(channel.basic_qos(PREFETCH, BasicQosOptions::default())).await?;
        let consume = channel.basic_consume(
            link.queue(sink),
            "".into(),
            BasicConsumeOptions::default(),
            FieldTable::default(),
        );
        let deliveries = call(consume).await.map_err(|error| link.explain_silence(sink, error))?;
        let held = Held { channel, deliveries };
        Ok(Inbox {
            broker: broker.clone(),
            database: database.clone(),
            sink: sink.clone(),
            identity: Uuid::new_v4(),
            link,
            held,
        })
    }

    /// Each batch waits for one message, then takes whatever else has already arrived.
    pub fn batches(&self) -> impl Stream<Item = Result<Batch>> + use<> {
        stream::unfold(self.held.deliveries.clone(), async |mut deliveries| {
            Some((gather(&mut deliveries).await, deliveries))
        })
    }

    /// Puts the messages on record as applied, answers their roll calls, and then acknowledges them.
    pub async fn acknowledge(&self, mut receipt: Receipt) -> Result<()> {
        deliveries::note_applied(&self.database, &self.sink, &mut receipt.serials).await?;
        if !receipt.callers.is_empty() {
            // An answer also tells a copy of the database that its original is still followed.
            installation::current(&self.database).await?;
            // On a connection of its own: publishing during an alarm would block this one's acknowledgements.
            tokio::spawn(answer(self.broker.clone(), receipt.callers, self.identity));
        }
        call(self.held.channel.basic_ack(receipt.last_tag, BasicAckOptions { multiple: true }))
            .await
    }

    /// Makes sure that the last acknowledgement reaches the broker before the process exits.
    pub async fn close(self) -> Result<()> {
        self.link.close().await
    }
}

async fn gather(deliveries: &mut Consumer) -> Result<Batch> {
    // A deleted queue or a consumer time-out ends the stream without an error.
    let mut next = Some(deliveries.next().await.context("RabbitMQ ended the subscription")?);
    let (mut bodies, mut receipt, mut bytes) = (Vec::new(), Receipt::default(), 0);
    while let Some(delivery) = next.transpose().context("lost the connection to RabbitMQ")? {
        receipt.last_tag = delivery.delivery_tag;
        receipt.messages += 1;
        receipt.serials.extend(serial::read(&delivery.properties));
        match delivery.properties.reply_to() {
            Some(caller) if delivery.data.is_empty() => receipt.callers.push(caller.clone()),
            _ => {
                let body = packing::unpack(delivery);
                bytes += body.len();
                bodies.push(body);
            }
        }
        next = if bytes < BATCH_BYTES { deliveries.next().now_or_never().flatten() } else { None };
    }
    Ok(Batch { bodies, receipt })
}
