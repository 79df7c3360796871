//! A copy of MySQL's latest watermark, in the queue `NAME.mark`. A backup that is restored takes
//! MySQL's own back with it, and a subscription has no store to keep one in.

use anyhow::{Result, ensure};
use lapin::BasicProperties;
use lapin::types::AMQPValue;
use rowrelay_change::Version;
use serde::{Deserialize, Serialize};

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::{Channel, PERSISTENT};
use crate::quarantine::Operation;
use crate::queue::quorum;

const FORMAT: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Body {
    format: u32,
    mark: Version,
}

impl Broker {
    pub(crate) async fn read_watermark(&self) -> Result<Version> {
        let queue = self.watermark_queue();
        let queue = queue.as_str();
        let read = |channel: Channel| async move {
            let mut arguments = quorum();
            // Each new watermark pushes out the one before.
            arguments.insert("x-max-length".into(), AMQPValue::LongInt(1));
            channel.declare_queue(queue, arguments).await?;
            let mut highest = Version::default();
            while let Some(message) =
                channel.call(channel.basic_get(queue.into(), Default::default())).await?
            {
                if let Ok(Body { format: FORMAT, mark }) = serde_json::from_slice(&message.data) {
                    highest = highest.max(mark);
                }
            }
            // This hands back what was read.
            channel.close().await.map(|()| highest)
        };
        self.on_queue(Operation::Get, queue, read).await
    }

    pub(crate) async fn raise_watermark(&self, mark: Version) -> Result<()> {
        if mark <= self.read_watermark().await? {
            return Ok(());
        }
        let channel = self.channel(Purpose::Publish).await?.confirming().await?;
        let body = serde_json::to_vec(&Body { format: FORMAT, mark })?;
        let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
        let queue = self.watermark_queue();
        if !channel.publish("", &queue, &body, properties.clone()).await? {
            // A policy may make the full queue refuse the new one, rather than drop the old.
            channel.call(channel.queue_purge(queue.as_str().into(), Default::default())).await?;
            let is_kept = channel.publish("", &queue, &body, properties).await?;
            ensure!(is_kept, "queue `{queue}` refused a message");
        }
        Ok(())
    }

    pub(crate) fn watermark_queue(&self) -> String {
        format!("{}.mark", self.name)
    }
}
