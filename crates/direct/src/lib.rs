//! The transport without a broker: a source hands its changes to the sinks of its own process.
//!
//! A message is confirmed only once it has been applied, so the source still has whatever a killed
//! process held in memory.

mod journal;
mod queue;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use rowrelay_change::SinkName;
use rowrelay_mysql::Database;
use rowrelay_transport::{Inbox, Journal, Record, Sender, Since, Transport, TransportKind};

use crate::journal::Writer;
use crate::queue::Queue;

const SILENCE_LIMIT: Duration = Duration::from_secs(10);

/// Keeps a queue in memory for each sink, and the journals in MySQL. Sources and sinks must share
/// one, since each has its own queues.
pub struct Direct {
    database: Database,
    queues: Mutex<HashMap<SinkName, Queue>>,
    trace: Arc<Writer>,
    core: Arc<Writer>,
}

impl Direct {
    /// `database` holds the table `rowrelay_journal`.
    pub fn new(database: Database) -> Direct {
        let writer = |journal| Arc::new(Writer::new(database.clone(), journal));
        let (trace, core) = (writer(Journal::Trace), writer(Journal::Core));
        Direct { database, queues: Mutex::default(), trace, core }
    }

    fn queue(&self, sink: &SinkName) -> Queue {
        lock(&self.queues).entry(sink.clone()).or_insert_with(|| Queue::new(SILENCE_LIMIT)).clone()
    }
}

#[async_trait]
impl Transport for Direct {
    fn kind(&self) -> TransportKind {
        TransportKind::Direct
    }

    fn pack(&self, bodies: Vec<Vec<u8>>) -> Result<Vec<Bytes>> {
        Ok(bodies.into_iter().map(Bytes::from).collect())
    }

    async fn sender(&self, sink: &SinkName) -> Result<Box<dyn Sender>> {
        Ok(Box::new(self.queue(sink)))
    }

    async fn subscribe(&self, sink: &SinkName) -> Result<Box<dyn Inbox>> {
        Ok(Box::new(self.queue(sink).subscribe()))
    }

    async fn append(&self, journal: Journal, records: &[Record]) -> Result<()> {
        let writer = if journal == Journal::Trace { &self.trace } else { &self.core };
        writer.append(records)
    }

    async fn records(
        &self,
        journal: Journal,
        since: Since,
    ) -> Result<BoxStream<'static, Result<Vec<Record>>>> {
        journal::read(&self.database, journal, since).await
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
