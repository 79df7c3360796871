use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures::{FutureExt, StreamExt, TryStreamExt};
use rowrelay_broker::{Batch, Brief, Broker, Inbox, Journal, Receipt, Record};
use rowrelay_change::{Change, Key, Message, SinkName, Version};
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::parked::{self, Cause, Parking, Subject};
use rowrelay_mysql::{Database, Table, sinks};
use rowrelay_runtime::{failpoint, keep_trying};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// Messages are put on record and acknowledged together, so that a busy sink costs MySQL few commits.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_millis(100);
/// Batches go on being applied while earlier ones are acknowledged.
const WAITING_RECEIPTS: usize = 128;

/// The receiving end of one queue.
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
    /// Published to an exchange at which no queue wanted them.
    pub unroutable: Vec<(Key, Version)>,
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
        let sink = self.sink.name();
        let activity = Activity::new(&self.database, sink.as_str(), "consume");
        keep_trying(&format!("sink {sink}"), &self.shutdown, || {
            activity.track(self.consume(&activity))
        })
        .await;
    }

    async fn consume(&self, activity: &Activity) -> Result<()> {
        let Some(inbox) = self.shutdown.run_until_cancelled(self.subscribe()).await else {
            return Ok(());
        };
        let inbox = inbox?;
        activity.ready("consuming");
        let (receipts, to_acknowledge) = channel(WAITING_RECEIPTS);
        let apply = async {
            let receipts = receipts;
            let batches =
                inbox.batches().take_until(self.shutdown.cancelled()).inspect(|_| activity.busy());
            // Results come out in order, so no receipt acknowledges a batch that is still being applied,
            // and a lost connection cuts none short.
            let mut applied =
                pin!(batches.map(|batch| self.apply(batch)).buffered(self.sink.batches_at_once()));
            while let Some(receipt) = applied.try_next().await? {
                activity.succeeded();
                receipts.send(receipt).await?;
            }
            anyhow::Ok(())
        };
        // What was applied before a failure is still acknowledged.
        let (applied, ()) = tokio::try_join!(apply.map(Ok), acknowledge(&inbox, to_acknowledge))?;
        applied?;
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

    fn report(&self, briefs: Vec<Brief>, Received { duplicates, parked, unroutable }: Received) {
        let (sink, now) = (self.sink.name(), chrono::Utc::now());
        let applied = briefs.len().saturating_sub(duplicates + parked.len() + unroutable.len());
        for (outcome, count) in [
            ("applied", applied),
            ("duplicate", duplicates),
            ("parked", parked.len()),
            ("unroutable", unroutable.len()),
        ] {
            metrics::counter!("rowrelay_changes_total", "sink" => sink.to_string(), "outcome" => outcome).increment(count as u64);
        }
        let lag = metrics::histogram!("rowrelay_lag_seconds", "sink" => sink.to_string());
        briefs.iter().for_each(|brief| lag.record(brief.seconds_until(now)));
        self.broker.record(Journal::Trace, || {
            Record::new(sink.as_str(), &self.sink.table().name, briefs).except(parked, unroutable)
        });
    }

    async fn subscribe(&self) -> Result<Inbox> {
        self.sink.table().check_engine().await?;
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

async fn acknowledge(inbox: &Inbox, mut receipts: Receiver<Receipt>) -> Result<()> {
    while let Some(mut receipt) = receipts.recv().await {
        let gather = async {
            while !receipt.is_urgent()
                && let Some(later) = receipts.recv().await
            {
                receipt.extend(later);
            }
        };
        timeout(ACKNOWLEDGE_WITHIN, gather).await.ok();
        inbox.acknowledge(receipt).await?;
    }
    Ok(())
}
