//! Keeps each journal in a stream of bounded size.

use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use rowrelay_transport::{Journal, Record, Since};
use tokio::time::timeout;
use uuid::Uuid;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::{Channel, Deliveries};
use crate::connection::CALL_LIMIT;

/// A history ends after this long without a message, since an alarm keeps its end from being marked.
const END_OVERDUE: Duration = Duration::from_secs(3);

struct Reader {
    deliveries: Deliveries,
    /// The id of our own message, which marks the end of what was there when we began.
    end: Option<ShortString>,
}

impl Broker {
    pub(crate) async fn write_journal(
        &self,
        journal: Journal,
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<()> {
        let open = || {
            let broker = self.clone();
            async move {
                let channel = broker.channel(Purpose::WriteJournals).await?.confirming().await?;
                broker.declare_journal(&channel, journal).await.map(|_| channel)
            }
        };
        let slot = if journal == Journal::Trace { &self.shared.trace } else { &self.shared.core };
        let channel = slot.get(Channel::is_usable, open).await?;
        channel.publish(&self.name, journal.name(), body, properties).await.map(drop)
    }

    pub(crate) async fn read_journal(
        &self,
        journal: Journal,
        since: Since,
    ) -> Result<BoxStream<'static, Result<Vec<Record>>>> {
        let offset = match since {
            Since::Start => "first".to_owned(),
            Since::Ago(ago) => format!("{}s", ago.as_secs()),
            Since::Now => "next".to_owned(),
        };
        let mut arguments = FieldTable::default();
        arguments.insert("x-stream-offset".into(), AMQPValue::LongString(offset.into()));
        let channel = self.channel(Purpose::ReadJournals).await?;
        let queue = self.declare_journal(&channel, journal).await?;
        let deliveries = channel.consume(&queue, 32, arguments).await?;
        let end = (!matches!(since, Since::Now)).then(|| self.mark_end(journal));
        let records = stream::try_unfold(Reader { deliveries, end }, |mut reader| async move {
            Ok(reader.next().await?.map(|records| (records, reader)))
        });
        Ok(records.boxed())
    }

    /// The message goes from the background, since an alarm would block it.
    fn mark_end(&self, journal: Journal) -> ShortString {
        let (broker, end) = (self.clone(), ShortString::from(Uuid::new_v4().to_string()));
        let properties = BasicProperties::default().with_correlation_id(end.clone());
        tokio::spawn(async move {
            timeout(CALL_LIMIT, broker.write_journal(journal, b"[]", properties)).await
        });
        end
    }

    /// Returns the stream's name.
    async fn declare_journal(&self, channel: &Channel, journal: Journal) -> Result<String> {
        let bytes: i64 = if journal == Journal::Trace { 32 << 20 } else { 4 << 20 };
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("stream".into()));
        arguments.insert("x-max-length-bytes".into(), AMQPValue::LongLongInt(bytes));
        // A stream is cut by whole segments.
        arguments
            .insert("x-stream-max-segment-size-bytes".into(), AMQPValue::LongLongInt(bytes / 8));
        let queue = format!("{}.{}", self.name, journal.name());
        self.declare_exchange(channel).await?;
        channel.declare_queue(&queue, arguments).await?;
        channel.bind(&queue, &self.name, journal.name()).await?;
        Ok(queue)
    }
}

impl Reader {
    /// Returns `None` at the end of a history.
    async fn next(&mut self) -> Result<Option<Vec<Record>>> {
        let patience = if self.end.is_some() { END_OVERDUE } else { Duration::MAX };
        let Ok(delivery) = timeout(patience, self.deliveries.take()).await else { return Ok(None) };
        let delivery = delivery?;
        if self.end.is_some() && *delivery.properties.correlation_id() == self.end {
            return Ok(None);
        }
        let records: Vec<Record> = serde_json::from_slice(&delivery.data).unwrap_or_default();
        Ok(Some(records.into_iter().filter(Record::is_readable).collect()))
    }
}
