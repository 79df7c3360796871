//! Publishes changes to the queue of each sink that wants them.
//!
//! Every sink gets its own copy under its own routing key. `mandatory` only proves that *some*
//! queue matched, so this is what makes a missing binding or a full queue visible per sink.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use lapin::options::BasicPublishOptions;
use lapin::{BasicProperties, Channel, Confirmation};
use rowrelay_change::{Change, Message, SinkName};
use rowrelay_mysql::deliveries::{self, Sent, Serial};
use rowrelay_mysql::{Database, installation, sinks};
use rowrelay_runtime::failpoint;
use serde::Serialize;
use uuid::Uuid;

use crate::sampler::Sampler;
use crate::{Brief, Broker, Journal, Link, Record, Route, packing, serial, tap};

pub(crate) const PERSISTENT: u8 = 2;

pub struct Feed {
    broker: Broker,
    sampler: Sampler,
    database: Database,
    link: Link,
    channel: Channel,
    /// Without confirms.
    watchers: Channel,
    /// Tells its messages from those of other feeds.
    publisher: u64,
    /// How many messages each sink has been sent.
    numbered: HashMap<SinkName, u64>,
    sent: Arc<Sent>,
}

impl Feed {
    /// It notes its confirmed messages in `sent`, which the caller must save.
    pub async fn open(
        broker: &Broker,
        database: &Database,
        purpose: &str,
        sent: Arc<Sent>,
    ) -> Result<Feed> {
        let link = broker.connect(purpose).await?;
        link.claim_name(&installation::current(database).await?).await?;
        let (broker, sampler) = (broker.clone(), Sampler::default());
        let watchers = link.channel().await?;
        link.declare_exchange(&watchers).await?;
        Ok(Feed {
            broker,
            sampler,
            watchers,
            database: database.clone(),
            channel: link.confirming_channel().await?,
            link,
            publisher: Uuid::new_v4().as_u64_pair().1,
            numbered: HashMap::new(),
            sent,
        })
    }

    pub async fn declare(&self, routes: &[Route]) -> Result<()> {
        for route in routes {
            for sink in &route.sinks {
                self.link.declare(&self.database, sink).await?;
            }
        }
        Ok(())
    }

    /// When this returns, each sink's queue holds the changes on disk, or the sink is owed a pass.
    pub async fn publish(
        &mut self,
        route: &Route,
        changes: &[Change<impl Serialize + Clone>],
    ) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let bodies = packing::pack(Message::encode(&route.table.name, changes)?)?;
        let refusing = self.send(&route.sinks, &bodies).await?;
        for sink in &route.sinks {
            let overflowed = refusing.contains(sink) && self.is_full(sink, &bodies).await?;
            if overflowed {
                sinks::request_pass(&self.database, sink, "its queue overflowed").await?;
                tracing::warn!(%sink, "the queue is full; the sink will be reconciled with MySQL");
            }
            self.sent.note(sink, self.serial(sink, 0), bodies.len() as u64);
            *self.numbered.entry(sink.clone()).or_default() += bodies.len() as u64;
            if overflowed {
                self.save_sent().await?;
                deliveries::write_off(&self.database, sink).await?;
            }
        }
        self.show(route, changes, &bodies).await
    }

    /// Puts its confirmed messages on record. Call before the source forgets their changes.
    pub async fn save_sent(&self) -> Result<()> {
        self.sent.save(&self.database).await
    }

    /// Sends refused messages again. A queue also refuses them while it changes leader, but a full
    /// one stays up and keeps refusing.
    async fn is_full(&mut self, sink: &SinkName, bodies: &[Vec<u8>]) -> Result<bool> {
        let depth = self
            .link
            .depth(sink)
            .await?
            .with_context(|| format!("the queue of `{sink}` is gone"))?;
        let refused = !self.send(std::slice::from_ref(sink), bodies).await?.is_empty();
        ensure!(!refused || depth.messages > 0, "RabbitMQ refused a message for `{sink}`");
        Ok(refused)
    }

    /// The serial of the sink's next message but `index`.
    fn serial(&self, sink: &SinkName, index: usize) -> Serial {
        let numbered = self.numbered.get(sink).copied().unwrap_or_default();
        Serial { publisher: self.publisher, number: numbered + 1 + index as u64 }
    }

    /// For those who only watch: `tail`, `trace`, the core monitor and the metrics.
    async fn show(
        &mut self,
        route: &Route,
        changes: &[Change<impl Serialize>],
        bodies: &[Vec<u8>],
    ) -> Result<()> {
        let table = &route.table.name;
        metrics::counter!("rowrelay_published_total", "table" => table.to_string())
            .increment(changes.len() as u64);
        let record = |briefs| Record::new(Record::PUBLISHED, table, briefs);
        self.broker.record(Journal::Trace, || record(changes.iter().map(Brief::of).collect()));
        // A table that cannot be described just now must not fail changes that are already published.
        if let Some(samples) =
            self.sampler.sample(route, changes).await.ok().filter(|samples| !samples.is_empty())
        {
            self.broker.record(Journal::Core, || record(samples));
        }
        for body in bodies {
            let (exchange, options) =
                (self.link.name.as_str().into(), BasicPublishOptions::default());
            self.link
                .published(self.watchers.basic_publish(
                    exchange,
                    tap::KEY.into(),
                    options,
                    body,
                    properties(),
                ))
                .await?;
        }
        Ok(())
    }

    /// Returns the sinks whose queue refused a message.
    async fn send(&mut self, sinks: &[SinkName], bodies: &[Vec<u8>]) -> Result<Vec<SinkName>> {
        // Without `mandatory`, a message that reaches no queue is confirmed like any other.
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };

        let mut confirms = Vec::new();
        for (index, body) in bodies.iter().enumerate() {
            if index > 0 {
                failpoint("feed.between_messages");
            }
            for sink in sinks {
                let (exchange, key) = (self.link.name.as_str().into(), sink.as_str().into());
                let properties =
                    properties().with_headers(serial::headers(self.serial(sink, index)));
                let publish = self.channel.basic_publish(exchange, key, options, body, properties);
                confirms.push((sink, self.link.published(publish).await?));
            }
        }
        let mut refusing = Vec::new();
        for (sink, confirm) in confirms {
            let confirmation = self.link.published(confirm).await;
            match confirmation.map_err(|error| self.link.explain_silence(sink, error))? {
                Confirmation::Ack(None) => {}
                Confirmation::Nack(None) if refusing.contains(sink) => {}
                Confirmation::Nack(None) => refusing.push(sink.clone()),
                // lapin may pin a return on a neighbour's confirm, so one return fails them all.
                Confirmation::Ack(Some(returned)) | Confirmation::Nack(Some(returned)) => {
                    bail!("no queue is bound for `{}`", returned.delivery.routing_key)
                }
                Confirmation::NotRequested => bail!("RabbitMQ is not confirming messages"),
            }
        }
        Ok(refusing)
    }
}

fn properties() -> BasicProperties {
    BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_content_type("application/json".into())
        .with_content_encoding(packing::ENCODING.into())
}
