//! Publishes a source's changes to the queue of each sink that wants them.
//!
//! Every sink gets its own copy, and nobody waits for a confirmation before sending on. So a queue
//! that is full, missing or silent shows for its own sink, and holds up no other.

mod queue;
mod sampler;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use bytes::Bytes;
use rowrelay_change::{AnyRow, Capture, Change, LoggedDdl, Message, SinkName, TableName};
use rowrelay_runtime::failpoint;
use rowrelay_state::deliveries::{self, Sent};
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::sinks::{self, Sinks};
use rowrelay_transport::{Brief, Journal, Record};
use tokio::task::JoinSet;
use uuid::Uuid;

use self::queue::{Delivery, Queue, SENT_AT_ONCE};
use self::sampler::Sampler;
use crate::{Engine, Route};

/// A source's way to the sinks. After any error it must be replaced.
pub struct Publisher {
    engine: Engine,
    /// Tells its messages from those of other publishers.
    id: u64,
    /// What it is called among the jobs of each sink.
    job: &'static str,
    queues: Mutex<HashMap<SinkName, Arc<Queue>>>,
    sampler: Sampler,
    /// Its confirmed messages. The source saves these before it forgets their changes.
    pub sent: Sent,
}

/// Changes that have been sent, and that the source must keep until [`Publisher::confirm`] returns.
#[must_use]
#[derive(Default)]
pub struct Published {
    deliveries: JoinSet<Result<Delivery>>,
    counted: Option<(TableName, usize)>,
    records: Vec<(Journal, Record)>,
}

impl Publisher {
    pub async fn open(engine: &Engine) -> Result<Publisher> {
        engine.claim().await?;
        let (queues, sampler, sent) = Default::default();
        Ok(Publisher {
            engine: engine.clone(),
            id: Uuid::new_v4().as_u64_pair().1,
            job: "from backfill",
            queues,
            sampler,
            sent,
        })
    }

    /// For the leader of a capture. If the last one used another transport, changes may have been
    /// left in it, so the sinks are owed a reconcile.
    pub async fn lead(engine: &Engine, capture: Capture) -> Result<Publisher> {
        let (publisher, database, subject) =
            (Publisher::open(engine).await?, &engine.database, capture.to_string());
        let was_direct = memos::find(database, Kind::Direct, &subject)
            .await?
            .is_some_and(|memo| memo.value == 1);
        if was_direct != engine.is_direct() {
            // The relay also carries the refreshes of the binlog's tables.
            for capture in
                [Capture::Binlog].into_iter().chain((capture == Capture::Outbox).then_some(capture))
            {
                sinks::request_reconciles(
                    database,
                    Sinks::FedBy(capture),
                    "the transport was changed",
                )
                .await?;
            }
            memos::set(database, Kind::Direct, &subject, engine.is_direct().into()).await?;
        }
        let job = if capture == Capture::Outbox { "from outbox" } else { "from binlog" };
        Ok(Publisher { job, ..publisher })
    }

    /// It waits only while a sink has too much unconfirmed. Calls for one table must not overlap.
    pub async fn publish(
        &self,
        route: &Route,
        changes: &[Change<impl AnyRow>],
    ) -> Result<Published> {
        self.publish_rows(route, &Vec::from_iter(route.all_sinks()), changes).await
    }

    /// For rows that the relay has read again. The dependents have heard of them by [`Publisher::notify`].
    pub async fn publish_refreshed(&self, route: &Route, changes: &[Change]) -> Result<Published> {
        self.publish_rows(route, &Vec::from_iter(&route.sinks), changes).await
    }

    /// Tells the route's dependents of changes that came with no row.
    pub async fn notify(
        &self,
        route: &Route,
        changes: &[Change<impl AnyRow>],
    ) -> Result<Published> {
        let (table, mut published) = (&route.table.name, Published::default());
        let messages = self.pack(Message::encode(table, changes)?)?;
        for sink in route.dependent_sinks() {
            self.send(sink, table, &messages, &mut published).await?;
        }
        // Otherwise the refreshed rows are shown and counted.
        if route.sinks.is_empty() {
            self.broadcast(messages).await?;
        }
        Ok(Published {
            counted: route.sinks.is_empty().then(|| (table.clone(), changes.len())),
            ..published
        })
    }

    /// Tells the route's subscriptions, and nobody else, of a statement on its table.
    pub async fn publish_ddl(&self, route: &Route, ddl: &LoggedDdl) -> Result<Published> {
        let (table, mut published) = (&route.table.name, Published::default());
        let messages = self.pack(vec![(Message::encode_ddl(table, ddl), 1)])?;
        for sink in route.sinks.iter().filter(|sink| sink.is_subscription()) {
            self.send(sink, table, &messages, &mut published).await?;
        }
        Ok(published)
    }

    async fn publish_rows(
        &self,
        route: &Route,
        sinks: &[&SinkName],
        changes: &[Change<impl AnyRow>],
    ) -> Result<Published> {
        let (table, mut published) = (&route.table.name, Published::default());
        if changes.is_empty() {
            return Ok(published);
        }
        let record = |briefs| Record::new(Record::PUBLISHED, table, briefs);
        if self.engine.recorder(Journal::Trace).is_some() {
            published
                .records
                .push((Journal::Trace, record(changes.iter().map(Brief::of).collect())));
        }
        let messages = self.pack(Message::encode(table, changes)?)?;
        for sink in sinks {
            self.send(sink, table, &messages, &mut published).await?;
        }
        for sink in &route.sinks {
            if self.engine.has_unqueued_successor(sink).await? {
                self.engine.tell_successor(sink, table, changes).await?;
            }
        }
        self.broadcast(messages).await?;
        // A table that cannot be described just now must not fail changes that are already sent.
        let samples = self.sampler.sample(&self.engine, route, changes).await.unwrap_or_default();
        published.records.extend(samples.into_iter().map(|record| (Journal::Core, record)));
        Ok(Published { counted: Some((table.clone(), changes.len())), ..published })
    }

    /// When this returns, each sink has the changes safe or is owed a reconcile. A table's
    /// publications must be confirmed in their order.
    pub async fn confirm(&self, mut published: Published) -> Result<()> {
        let (database, mut deliveries) = (&self.engine.database, Vec::new());
        if rowrelay_runtime::taken_out("confirms") {
            published.deliveries.detach_all();
        }
        while let Some(delivery) = published.deliveries.join_next().await {
            deliveries.push(delivery??);
        }
        deliveries.sort_by_key(|delivery| delivery.numbered);
        for Delivery { sink, numbered, lost } in deliveries {
            if let Some(reason) = lost.filter(|_| !rowrelay_runtime::taken_out("refusals")) {
                sinks::request_reconcile(database, &sink, reason).await?;
            }
            if let Some(serial) = numbered {
                self.sent.note(&sink, serial);
            }
            // The audit must not report the same loss again.
            if lost.is_some() && numbered.is_some() {
                self.sent.save(database).await?;
                deliveries::write_off(database, &sink).await?;
            }
        }
        if let Some((table, count)) = published.counted {
            metrics::counter!("rowrelay_published_total", "table" => table.to_string())
                .increment(count as u64);
        }
        for (journal, record) in published.records {
            self.engine.record(journal, || record);
        }
        Ok(())
    }

    /// Each body keeps its number of changes.
    fn pack(&self, encoded: Vec<(Vec<u8>, u64)>) -> Result<Vec<(Bytes, u64)>> {
        let (bodies, counts): (_, Vec<_>) = encoded.into_iter().unzip();
        Ok(self.engine.transport.pack(bodies)?.into_iter().zip(counts).collect())
    }

    async fn broadcast(&self, messages: Vec<(Bytes, u64)>) -> Result<()> {
        let bodies = Vec::from_iter(messages.into_iter().map(|(body, _)| body));
        self.engine.transport.broadcast(&bodies).await
    }

    async fn send(
        &self,
        sink: &SinkName,
        table: &TableName,
        messages: &[(Bytes, u64)],
        published: &mut Published,
    ) -> Result<()> {
        let queue = self.queue(sink, table);
        for messages in messages.chunks(SENT_AT_ONCE) {
            published.deliveries.spawn(queue.clone().send(messages).await?);
            failpoint("publisher.after_send");
        }
        Ok(())
    }

    fn queue(&self, sink: &SinkName, table: &TableName) -> Arc<Queue> {
        let mut queues = self.queues.lock().unwrap_or_else(PoisonError::into_inner);
        queues.entry(sink.clone()).or_insert_with(|| Queue::new(self, sink, table)).clone()
    }
}
