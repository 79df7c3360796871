//! A copy of MySQL's latest mark, in the queue `NAME.mark`. A backup that is restored takes MySQL's
//! own marks back with it, and a subscription has no store to keep one in.

use anyhow::Result;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, ShortString};
use lapin::{BasicProperties, Channel};
use rowrelay_change::Version;
use serde::{Deserialize, Serialize};

use crate::feed::PERSISTENT;
use crate::link::call;
use crate::queue::quorum;
use crate::{Broker, Link};

const FORMAT: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Body {
    format: u32,
    mark: Version,
}

/// The mark that the broker keeps.
pub struct KeptMark {
    link: Link,
    channel: Channel,
    queue: ShortString,
    mark: Version,
}

impl KeptMark {
    pub async fn open(broker: &Broker) -> Result<KeptMark> {
        let link = broker.connect("mark").await?;
        let (queue, mut arguments) = (ShortString::from(format!("{}.mark", link.name)), quorum());
        // Each new mark pushes out the one before.
        arguments.insert("x-max-length".into(), AMQPValue::LongInt(1));
        let reader = link.channel().await?;
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        call(reader.queue_declare(queue.clone(), durable, arguments)).await?;
        let mut mark = Version::default();
        while let Some(message) = call(reader.basic_get(queue.clone(), Default::default())).await? {
            if let Ok(Body { format: FORMAT, mark: kept }) =
                serde_json::from_slice(&message.delivery.data)
            {
                mark = mark.max(kept);
            }
        }
        // This hands back what was read.
        call(reader.close(200, "done".into())).await?;
        Ok(KeptMark { channel: link.confirming_channel().await?, link, queue, mark })
    }

    /// Zero if it has none.
    pub fn mark(&self) -> Version {
        self.mark
    }

    pub async fn raise(&mut self, mark: Version) -> Result<()> {
        if mark > self.mark {
            let (body, properties) = (
                serde_json::to_vec(&Body { format: FORMAT, mark })?,
                BasicProperties::default().with_delivery_mode(PERSISTENT),
            );
            let publish = self.channel.basic_publish(
                "".into(),
                self.queue.clone(),
                Default::default(),
                &body,
                properties,
            );
            if !self.link.published(self.link.published(publish).await?).await?.is_ack() {
                // A policy may make the full queue refuse the new mark, rather than drop the old.
                return call(self.channel.queue_purge(self.queue.clone(), Default::default()))
                    .await
                    .map(drop);
            }
            self.mark = mark;
        }
        Ok(())
    }
}
