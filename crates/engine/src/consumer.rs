//! The one consumer loop. Any number of processes may serve the same sink.

mod crew;
mod dropped;
mod project;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rowrelay_change::{Change, LoggedDdl, Message};
use rowrelay_runtime::{failpoint, keep_trying, taken_out};
use rowrelay_state::activity::Activity;
use rowrelay_state::parked::{self, Cause, Parking, Subject};
use rowrelay_state::{deliveries, installation, sinks};
use rowrelay_transport::{Batch, Brief, Inbox, Journal, Receipt, Record};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::sync::{RwLock, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{Engine, Received, Receiving, Sink};

/// Messages are put on record and acknowledged together, so that a busy sink costs MySQL few commits.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_millis(100);
/// One batch is prepared while the server works on the other.
const BATCHES_AT_ONCE: usize = 2;
/// Batches go on being applied while earlier ones are acknowledged.
const WAITING_RECEIPTS: usize = 128;

/// A failed start keeps its turn this much longer, so that an outage costs the servers little.
const FAILURE_PAUSE: Duration = Duration::from_millis(200);

struct Consumer<'a> {
    engine: &'a Engine,
    sink: &'a dyn Sink,
    /// The turns to start, which the sinks of one kind share.
    starts: &'a Semaphore,
    activity: Activity,
    /// Each batch that has begun shares it. DDL takes it alone, and so follows all that came before.
    under_way: RwLock<()>,
    shutdown: &'a CancellationToken,
}

impl Consumer<'_> {
    async fn run(&self) {
        let what = format!("sink {}", self.sink.name());
        keep_trying(&what, self.shutdown, || self.activity.track(self.consume())).await;
    }

    async fn consume(&self) -> Result<()> {
        let start = async {
            let _turn = self.starts.acquire().await?;
            let inbox = self.subscribe().await;
            if inbox.is_err() {
                sleep(FAILURE_PAUSE).await;
            }
            inbox
        };
        let Some(inbox) = self.shutdown.run_until_cancelled(start).await.transpose()? else {
            return Ok(());
        };
        self.activity.ready("consuming");
        let (receipts, to_acknowledge) = channel(WAITING_RECEIPTS);
        let apply = async {
            let receipts = receipts;
            let mut applied = self.apply(inbox.as_ref());
            while let Some(receipt) = applied.try_next().await? {
                self.activity.succeeded();
                receipts.send(receipt).await?;
            }
            anyhow::Ok(())
        };
        // What was applied before a failure is still acknowledged.
        let acknowledge = self.acknowledge(inbox.as_ref(), to_acknowledge);
        tokio::try_join!(apply.map(Ok), acknowledge)?.0?;
        inbox.close().await
    }

    async fn subscribe(&self) -> Result<Box<dyn Inbox>> {
        let sink = self.sink.name();
        if self.dropped_table().is_some() {
            self.sink.open_without_table().await?;
        } else {
            for table in self.sink.projection().tables() {
                table.check_engine().await?;
            }
            self.sink.open().await?;
        }
        self.engine.claim().await?;
        self.engine.declare(sink).await?;
        let inbox = self.engine.transport.subscribe(sink).await?;
        tracing::info!(%sink, "consuming");
        Ok(inbox)
    }

    /// Receipts come out in order, so none acknowledges a batch that is still being applied, and a
    /// lost connection cuts none short.
    fn apply(&self, inbox: &dyn Inbox) -> BoxStream<'_, Result<Receipt>> {
        let batches = inbox.batches().take_until(self.shutdown.cancelled()).boxed();
        // No batch begins after one that has failed to.
        let begun = stream::try_unfold(batches, move |mut batches| async move {
            let Some(batch) = batches.try_next().await? else { return Ok(None) };
            anyhow::Ok(Some((self.begin(batch).await?, batches)))
        });
        begun.map(|rest| async { rest?.await }).buffered(BATCHES_AT_ONCE).boxed()
    }

    /// Does the part of applying a batch whose order matters, and returns the rest.
    async fn begin(
        &self,
        Batch { bodies, receipt }: Batch,
    ) -> Result<BoxFuture<'_, Result<Receipt>>> {
        self.activity.busy();
        // The changes themselves are counted by those who sent them.
        let in_hand = self.activity.hold(0);
        let (mut bodies, mut begun) = (bodies.into_iter(), Vec::new());
        while bodies.len() > 0 {
            let (changes, ddl) = self.decode(&mut bodies).await?;
            if !changes.is_empty() {
                let briefs = changes.iter().map(Brief::of).collect();
                begun.push((briefs, self.sink.begin(changes).await?));
            }
            if let Some(ddl) = ddl {
                self.finish(std::mem::take(&mut begun)).await?;
                let _alone = self.under_way.write().await;
                self.sink.receive_ddl(ddl).await?;
            }
        }
        let under_way = self.under_way.read().await;
        Ok(Box::pin(async move {
            self.finish(begun).await?;
            failpoint("consumer.before_ack");
            drop((in_hand, under_way));
            Ok(receipt)
        }))
    }

    async fn finish(&self, begun: Vec<(Vec<Brief>, Receiving<'_>)>) -> Result<()> {
        for (briefs, receiving) in begun {
            match receiving.await {
                Err(_) if taken_out("acknowledge_after_applying") => {}
                received => self.report(briefs, received?),
            }
        }
        Ok(())
    }

    fn report(&self, briefs: Vec<Brief>, received: Received) {
        let Received { duplicates, parked, unroutable, skipped, filtered } = received;
        let (sink, now) = (self.sink.name(), chrono::Utc::now());
        let others = duplicates + parked.len() + unroutable.len() + skipped.len();
        for (outcome, count) in [
            ("applied", briefs.len().saturating_sub(others)),
            ("skipped", skipped.len()),
            ("duplicate", duplicates),
            ("parked", parked.len()),
            ("unroutable", unroutable.len()),
        ] {
            metrics::counter!("rowrelay_changes_total", "sink" => sink.to_string(), "outcome" => outcome).increment(count as u64);
        }
        let lag = metrics::histogram!("rowrelay_lag_seconds", "sink" => sink.to_string());
        briefs.iter().for_each(|brief| lag.record(brief.seconds_until(now)));
        self.engine.record(Journal::Trace, || {
            Record::new(sink.as_str(), self.sink.projection().name(), briefs)
                .except(parked, unroutable, skipped, filtered)
        });
    }

    /// It stops after the first message that has DDL.
    async fn decode(
        &self,
        bodies: &mut std::vec::IntoIter<Bytes>,
    ) -> Result<(Vec<Change>, Option<LoggedDdl>)> {
        let (database, sink) = (&self.engine.database, self.sink.name());
        let (mut by_table, mut ddl) = (BTreeMap::<_, Vec<_>>::new(), None);
        while ddl.is_none()
            && let Some(body) = bodies.next()
        {
            match Message::decode(&body) {
                Ok(message) => {
                    ddl = message.ddl;
                    by_table.entry(message.table).or_default().extend(message.changes);
                }
                Err(error) => {
                    let (subject, reason) = (Subject::Message(body.into()), error.to_string());
                    let parking =
                        Parking { table: String::new(), subject, cause: Cause::Refused, reason };
                    parked::park(database, sink.as_str(), &[parking]).await?;
                    // Nobody knows which rows it was about.
                    sinks::request_reconcile(database, sink, "a message could not be read").await?;
                }
            }
        }
        let mut projected = Vec::new();
        for (table, changes) in by_table {
            projected.append(&mut self.project(&table, changes).await?);
        }
        Ok((projected, ddl))
    }

    async fn acknowledge(&self, inbox: &dyn Inbox, mut receipts: Receiver<Receipt>) -> Result<()> {
        let database = &self.engine.database;
        while let Some(mut receipt) = receipts.recv().await {
            let gather = async {
                while !receipt.is_urgent()
                    && let Some(later) = receipts.recv().await
                {
                    receipt.extend(later);
                }
            };
            timeout(ACKNOWLEDGE_WITHIN, gather).await.ok();
            deliveries::note_applied(database, self.sink.name(), &mut receipt.serials).await?;
            if !receipt.barriers.is_empty() {
                // An answer also tells a copy of the database that its original is still followed.
                installation::current(database).await?;
            }
            inbox.acknowledge(receipt).await?;
        }
        Ok(())
    }
}
