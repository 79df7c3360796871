//! A live copy of every message, for `rowrelay tail`.

use anyhow::{Context, Result};
use bytes::Bytes;
use lapin::types::{AMQPValue, FieldTable};
use rowrelay_change::Message;

use crate::broker::Purpose;
use crate::channel::{Channel, Deliveries};
use crate::{Broker, packing};

const KEY: &str = "tail";

/// Receives what is published from now on. Its queue goes away with it, however the process ends.
pub struct Tail {
    deliveries: Deliveries,
}

impl Tail {
    pub async fn open(broker: &Broker) -> Result<Tail> {
        let channel = broker.channel(Purpose::Consume).await?;
        let mut arguments = FieldTable::default();
        // A reader that falls behind loses the oldest messages, and holds up nothing.
        arguments.insert("x-max-length-bytes".into(), AMQPValue::LongInt(16 << 20));
        let subscribe = async {
            let queue = broker.declare_temporary(&channel, KEY, arguments).await?;
            channel.bind(&queue, &broker.name, KEY).await?;
            channel.consume(&queue, 16, Default::default()).await
        };
        let deliveries = subscribe
            .await
            .context("cannot listen for changes; has `rowrelay run` ever been started?")?;
        Ok(Tail { deliveries })
    }

    /// Waits for the next message.
    pub async fn next(&mut self) -> Result<Message> {
        Ok(Message::decode(&packing::unpack(self.deliveries.take().await?))?)
    }
}

impl Broker {
    pub(crate) async fn publish_to_tails(&self, bodies: &[Bytes]) -> Result<()> {
        let open = || {
            let broker = self.clone();
            async move {
                let channel = broker.channel(Purpose::Publish).await?;
                broker.declare_exchange(&channel).await.map(|()| channel)
            }
        };
        let channel = self.shared.broadcasts.get(Channel::is_usable, open).await?;
        for body in bodies {
            channel.publish(&self.name, KEY, body, packing::properties()).await?;
        }
        Ok(())
    }
}
