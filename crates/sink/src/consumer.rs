use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use rowrelay_broker::{Batch, Brief, Broker, Inbox, Journal, Receipt, Record};
use rowrelay_change::{Change, Key, Message, SinkName};
use rowrelay_mysql::parked::{self, Cause, Parking, Subject};
use rowrelay_mysql::{Database, Table, sinks};
use rowrelay_runtime::{failpoint, keep_trying};
use tokio_util::sync::CancellationToken;

#[async_trait]
pub trait Sink: Send + Sync {
    fn name(&self) -> &SinkName;

    fn table(&self) -> &Table;

    /// More than one only if their order does not matter.
    fn batches_at_once(&self) -> usize;

    /// Called before each subscription, so that no message is taken while the sink cannot work.
    async fn open(&self) -> Result<()>;

    /// `Ok` means that every change was applied or parked. After an error all come again.
    async fn receive(&self, changes: Vec<Change>) -> Result<Received>;
}

/// What became of a batch, other than being applied.
#[derive(Default)]
pub struct Received {
    pub duplicates: usize,
    pub parked: Vec<Key>,
}

/// The one consumer loop. Any number may serve the same sink.
pub struct Consumer {
    pub database: Database,
    pub broker: Broker,
    pub sink: Arc<dyn Sink>,
    pub shutdown: CancellationToken,
}

impl Consumer {
    pub async fn run(self) {
        keep_trying(&format!("sink {}", self.sink.name()), &self.shutdown, || self.consume()).await;
    }

    async fn consume(&self) -> Result<()> {
        let Some(inbox) = self.shutdown.run_until_cancelled(self.subscribe()).await else {
            return Ok(());
        };
        let inbox = inbox?;
        let batches = inbox.batches().take_until(self.shutdown.cancelled());
        // Results come out in order, so no receipt acknowledges a batch that is still being applied,
        // and a lost connection cuts none short.
        let applied = batches.map(|batch| self.apply(batch)).buffered(self.sink.batches_at_once());
        applied.try_for_each(|receipt| inbox.acknowledge(receipt)).await?;
        inbox.close().await
    }

    async fn apply(&self, batch: Result<Batch>) -> Result<Receipt> {
        let Batch { bodies, receipt } = batch?;
        let changes = self.decode(bodies).await?;
        if !changes.is_empty() {
            let briefs = changes.iter().map(Brief::of).collect();
            self.report(briefs, self.sink.receive(changes).await?);
        }
        failpoint("consumer.before_ack");
        Ok(receipt)
    }

    fn report(&self, briefs: Vec<Brief>, Received { duplicates, parked }: Received) {
        let (sink, now) = (self.sink.name(), chrono::Utc::now());
        let applied = briefs.len().saturating_sub(duplicates + parked.len());
        for (outcome, count) in
            [("applied", applied), ("duplicate", duplicates), ("parked", parked.len())]
        {
            metrics::counter!("rowrelay_changes_total", "sink" => sink.to_string(), "outcome" => outcome).increment(count as u64);
        }
        let lag = metrics::histogram!("rowrelay_lag_seconds", "sink" => sink.to_string());
        briefs.iter().for_each(|brief| lag.record(brief.seconds_until(now)));
        self.broker.record(Journal::Trace, || {
            Record::new(sink.as_str(), &self.sink.table().name, briefs, parked)
        });
    }

    async fn subscribe(&self) -> Result<Inbox> {
        self.sink.open().await?;
        let inbox = Inbox::open(&self.broker, &self.database, self.sink.name()).await?;
        tracing::info!(sink = %self.sink.name(), "consuming");
        Ok(inbox)
    }

    async fn decode(&self, bodies: Vec<Vec<u8>>) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for body in bodies {
            match Message::decode(&body) {
                Ok(message) if message.table.is(&self.sink.table().name, self.database.name()) => {
                    changes.extend(message.changes)
                }
                // Another table's changes can only be left over from an earlier config.
                Ok(_) => {}
                Err(error) => {
                    let (subject, reason) = (Subject::Message(body), error.to_string());
                    let parking =
                        Parking { table: String::new(), subject, cause: Cause::Refused, reason };
                    parked::park(&self.database, self.sink.name().as_str(), &[parking]).await?;
                    // Nobody knows which rows it was about.
                    sinks::request_pass(
                        &self.database,
                        self.sink.name(),
                        "a message could not be read",
                    )
                    .await?;
                }
            }
        }
        // A column may have been excluded since these were queued.
        for row in
            changes.iter_mut().flat_map(|change| change.row.iter_mut().chain(&mut change.old))
        {
            self.sink.table().columns.strip(row);
        }
        Ok(changes)
    }
}
