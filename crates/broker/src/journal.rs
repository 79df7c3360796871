//! Bounded records of what each hop did, in RabbitMQ streams. They are for looking at: when the
//! broker cannot keep up, records are dropped and changes go on.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use futures::StreamExt;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Consumer};
use rowrelay_change::{Change, Key, Op, TableName, Traceparent, Version};
use serde::{Deserialize, Serialize, Serializer};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

use crate::link::call;
use crate::{Broker, Link};

const FORMAT: u32 = 1;
const WAITING_RECORDS: usize = 256;
const WAITING_CHANGES: usize = 50_000;
const MESSAGE_CHANGES: usize = 10_000;
/// Records that arrive within this time share a message.
const LINGER: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Journal {
    /// Every change, at every hop.
    Trace,
    /// A sample of the core changes.
    Core,
}

/// What one hop did with a batch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// [`Record::PUBLISHED`], or a sink's name.
    pub hop: String,
    pub table: TableName,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub at: DateTime<Utc>,
    pub changes: Vec<Brief>,
    pub parked: Vec<Key>,
    /// The changes whose message a subscription published, and no queue wanted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unroutable: Vec<(Key, Version)>,
}

/// A change without its row.
#[derive(Debug, Deserialize)]
pub struct Brief {
    pub key: Key,
    pub version: Version,
    pub op: Op,
    /// In microseconds since 1970.
    pub written_at: i64,
    pub traceparent: Option<Traceparent>,
}

/// Writes one journal from the background.
#[derive(Clone)]
pub(crate) struct Writer {
    sender: Sender<Waiting>,
    /// A permit for each change that waits.
    room: Arc<Semaphore>,
}

type Waiting = (Record, OwnedSemaphorePermit);

pub struct Reader {
    _link: Link,
    channel: Channel,
    deliveries: Consumer,
    /// Our own message, which marks the end of what was there when we began.
    end: Option<ShortString>,
}

impl Record {
    pub const PUBLISHED: &str = "published";

    pub fn new(hop: &str, table: &TableName, changes: Vec<Brief>) -> Record {
        Record {
            format: FORMAT,
            hop: hop.to_owned(),
            table: table.clone(),
            at: Utc::now(),
            changes,
            parked: Vec::new(),
            unroutable: Vec::new(),
        }
    }

    /// Names the changes that were not simply applied.
    pub fn except(self, parked: Vec<Key>, unroutable: Vec<(Key, Version)>) -> Record {
        Record { parked, unroutable, ..self }
    }
}

impl Brief {
    pub fn of<R>(change: &Change<R>) -> Brief {
        Brief {
            key: change.key.clone(),
            version: change.version,
            op: change.op,
            written_at: change.written_at.timestamp_micros(),
            traceparent: change.traceparent.clone(),
        }
    }

    pub fn seconds_until(&self, moment: DateTime<Utc>) -> f64 {
        (moment.timestamp_micros().saturating_sub(self.written_at) as f64 / 1e6).max(0.0)
    }
}

/// As an array, since there is one for every change at every hop.
impl Serialize for Brief {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.key, self.version, self.op, self.written_at, &self.traceparent).serialize(serializer)
    }
}

impl Journal {
    fn name(self) -> &'static str {
        match self {
            Journal::Trace => "trace",
            Journal::Core => "core",
        }
    }

    async fn declare(self, link: &Link) -> Result<(Channel, ShortString)> {
        let bytes: i64 = if self == Journal::Trace { 32 << 20 } else { 4 << 20 };
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("stream".into()));
        arguments.insert("x-max-length-bytes".into(), AMQPValue::LongLongInt(bytes));
        // A stream is cut by whole segments.
        arguments
            .insert("x-stream-max-segment-size-bytes".into(), AMQPValue::LongLongInt(bytes / 8));
        let channel = link.confirming_channel().await?;
        let queue = ShortString::from(format!("{}.{}", link.name, self.name()));
        link.declare_exchange(&channel).await?;
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        call(channel.queue_declare(queue.clone(), durable, arguments)).await?;
        let (exchange, key) = (link.name.as_str().into(), self.name().into());
        let (options, arguments) = Default::default();
        call(channel.queue_bind(queue.clone(), exchange, key, options, arguments)).await?;
        Ok((channel, queue))
    }

    async fn append(
        self,
        link: &Link,
        channel: &Channel,
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<()> {
        let (exchange, key) = (link.name.as_str().into(), self.name().into());
        let publish = channel.basic_publish(exchange, key, Default::default(), body, properties);
        let confirm = call(publish).await?;
        call(confirm).await.map(drop)
    }
}

impl Writer {
    pub fn start(broker: Broker, journal: Journal) -> Writer {
        let (sender, mut receiver) = channel(WAITING_RECORDS);
        tokio::spawn(async move {
            // Connects only once there is something to write, and again after each failure.
            while let Some(first) = next(&mut receiver).await {
                if let Err(error) = write(&broker, journal, first, &mut receiver).await {
                    tracing::debug!(error = format!("{error:#}"), "trace records were dropped");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        });
        Writer { sender, room: Arc::new(Semaphore::new(WAITING_CHANGES)) }
    }

    pub fn write(&self, record: Record) {
        let changes = record.changes.len().try_into().unwrap_or(u32::MAX);
        let room = self.room.clone().try_acquire_many_owned(changes);
        if !room.is_ok_and(|room| self.sender.try_send((record, room)).is_ok()) {
            metrics::counter!("rowrelay_trace_records_dropped_total").increment(1);
        }
    }
}

async fn write(
    broker: &Broker,
    journal: Journal,
    first: Record,
    more: &mut Receiver<Waiting>,
) -> Result<()> {
    let link = broker.connect(journal.name()).await?;
    let (channel, _) = journal.declare(&link).await?;
    let mut waiting = Some(first);
    while let Some(first) = waiting {
        let mut changes = first.changes.len();
        let mut records = vec![first];
        let gather = async {
            while changes < MESSAGE_CHANGES
                && let Some(record) = next(more).await
            {
                changes += record.changes.len();
                records.push(record);
            }
        };
        tokio::time::timeout(LINGER, gather).await.ok();
        let body = serde_json::to_vec(&records)?;
        journal.append(&link, &channel, &body, BasicProperties::default()).await?;
        waiting = next(more).await;
    }
    Ok(())
}

/// Frees the record's room.
async fn next(waiting: &mut Receiver<Waiting>) -> Option<Record> {
    waiting.recv().await.map(|(record, _room)| record)
}

impl Reader {
    /// What the journal holds from `since` ago until now.
    pub async fn history(
        broker: &Broker,
        journal: Journal,
        since: Option<Duration>,
    ) -> Result<Reader> {
        let offset = since.map_or("first".to_owned(), |since| format!("{}s", since.as_secs()));
        let mut reader = Reader::open(broker, journal, &offset).await?;
        let end = reader.end.insert(Uuid::new_v4().to_string().into()).clone();
        // On another connection, and not waited for: an alarm would block it.
        let broker = broker.clone();
        tokio::spawn(async move {
            let link = broker.connect(journal.name()).await?;
            let channel = link.confirming_channel().await?;
            let properties = BasicProperties::default().with_correlation_id(end);
            journal.append(&link, &channel, b"[]", properties).await?;
            link.close().await
        });
        Ok(reader)
    }

    /// Records as they are written, for ever.
    pub async fn live(broker: &Broker, journal: Journal) -> Result<Reader> {
        Reader::open(broker, journal, "next").await
    }

    async fn open(broker: &Broker, journal: Journal, offset: &str) -> Result<Reader> {
        let link = broker.connect(journal.name()).await?;
        let (channel, queue) = journal.declare(&link).await?;
        call(channel.basic_qos(32, Default::default())).await?;
        let mut arguments = FieldTable::default();
        arguments.insert("x-stream-offset".into(), AMQPValue::LongString(offset.into()));
        let consume = channel.basic_consume(queue, "".into(), Default::default(), arguments);
        let deliveries = call(consume).await?;
        Ok(Reader { _link: link, channel, deliveries, end: None })
    }

    /// `None` at the end of a history.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>> {
        const END_OVERDUE: Duration = Duration::from_secs(3);
        let patience = if self.end.is_some() { END_OVERDUE } else { Duration::MAX };
        let Ok(delivery) = tokio::time::timeout(patience, self.deliveries.next()).await else {
            return Ok(None);
        };
        let delivery = delivery.context("RabbitMQ ended the subscription")??;
        if self.end.is_some() && *delivery.properties.correlation_id() == self.end {
            return Ok(None);
        }
        call(self.channel.basic_ack(delivery.delivery_tag, Default::default())).await?;
        let records: Vec<Record> = serde_json::from_slice(&delivery.data).unwrap_or_default();
        Ok(Some(records.into_iter().filter(|record| record.format == FORMAT).collect()))
    }
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn records_are_dropped_while_too_many_changes_wait() {
        let (sender, mut waiting) = channel(WAITING_RECORDS);
        let writer = Writer { sender, room: Arc::new(Semaphore::new(WAITING_CHANGES)) };
        let write = |changes| {
            let brief = |_| Brief::of(&Change::observed(1.into(), None, Version(1)));
            let briefs = (0..changes).map(brief).collect();
            writer.write(Record::new("cache.a", &"a".parse().unwrap(), briefs));
        };
        write(WAITING_CHANGES);
        write(1);
        assert_eq!(waiting.len(), 1);

        next(&mut waiting).await.unwrap();
        write(1);
        assert_eq!(waiting.len(), 1);
    }
}
