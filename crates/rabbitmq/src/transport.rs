//! The engine's port, as the other modules provide it.

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use rowrelay_change::{SinkName, Version};
use rowrelay_transport::{Depth, Inbox, Journal, Record, Sender, Since, Transport, TransportKind};
use uuid::Uuid;

use crate::broker::Purpose;
use crate::inbox::QueueInbox;
use crate::sender::QueueSender;
use crate::{Broker, packing};

#[async_trait]
impl Transport for Broker {
    fn kind(&self) -> TransportKind {
        TransportKind::Rabbitmq
    }

    fn pack(&self, bodies: Vec<Vec<u8>>) -> Result<Vec<Bytes>> {
        Ok(packing::pack(bodies)?)
    }

    async fn sender(&self, sink: &SinkName) -> Result<Box<dyn Sender>> {
        Ok(Box::new(QueueSender::open(self, sink).await?))
    }

    async fn subscribe(&self, sink: &SinkName) -> Result<Box<dyn Inbox>> {
        Ok(Box::new(QueueInbox::open(self, sink).await?))
    }

    async fn append(&self, journal: Journal, records: &[Record]) -> Result<()> {
        self.write_journal(journal, &serde_json::to_vec(records)?, Default::default()).await
    }

    async fn records(
        &self,
        journal: Journal,
        since: Since,
    ) -> Result<BoxStream<'static, Result<Vec<Record>>>> {
        self.read_journal(journal, since).await
    }

    async fn depth(&self, sink: &SinkName) -> Result<Option<Depth>> {
        self.depth_of(&self.queue(sink)).await
    }

    async fn declare(&self, sink: &SinkName) -> Result<()> {
        self.declare_sink(sink).await
    }

    async fn delete_queue(&self, sink: &SinkName) -> Result<()> {
        self.delete_named(&self.queue(sink)).await
    }

    async fn barrier(&self, sink: &SinkName) -> Result<bool> {
        self.await_barrier(sink).await
    }

    async fn is_served(&self, sink: &SinkName) -> Result<bool> {
        self.await_any_answer(sink).await
    }

    async fn is_blocked(&self) -> Result<bool> {
        self.connection(Purpose::Publish).await?.probe(&self.name).await
    }

    async fn broadcast(&self, bodies: &[Bytes]) -> Result<()> {
        self.publish_to_tails(bodies).await
    }

    async fn claim(&self, owner: Uuid) -> Result<()> {
        self.claim_name(owner).await
    }

    async fn check_owner(&self, owners: &[Uuid]) -> Result<()> {
        self.check_name(owners).await
    }

    async fn take_over(&self, owner: Uuid) -> Result<()> {
        self.take_name_over(owner).await
    }

    async fn watermark(&self) -> Result<Version> {
        self.read_watermark().await
    }

    async fn keep_watermark(&self, watermark: Version) -> Result<()> {
        self.raise_watermark(watermark).await
    }
}
