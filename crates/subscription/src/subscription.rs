mod check;
mod message;
mod progress;

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Error, Result};
use async_trait::async_trait;
use rowrelay_change::{Change, Key, LoggedDdl, Op, SinkName, Version};
use rowrelay_engine::{Projection, Received, Receiving, Sink};
use rowrelay_expression::{Expression, Template};
use rowrelay_mysql::Table;
use rowrelay_rabbitmq::{Broker, ExchangePublisher, Refused};
use rowrelay_runtime::failpoint;
use rowrelay_schema::{Schema, Zone};
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::parked::{self, Cause, Parking};
use rowrelay_state::{installation, sinks};
use tokio::sync::Mutex;

use self::progress::{Progress, Taken};
use crate::columns::{SentColumns, narrow_ddl};
use crate::{Settings, queues};

const DEFAULT_KEY: &str = "{{ table }}.{{ tier }}.{{ op }}";
/// The broker works on this many messages while the next are written.
const SENT_AT_ONCE: usize = 250;

/// One subscription's share of one table.
pub struct Subscription {
    name: SinkName,
    table: Table,
    broker: Broker,
    settings: Settings,
    routing_key: Template,
    core: Option<Expression>,
    exchange: Mutex<Option<(Arc<ExchangePublisher>, Option<Zone>)>>,
    /// Whether MySQL has it on record that a message has reached a queue.
    has_routed: AtomicBool,
    taken: Taken,
}

impl Subscription {
    pub fn new(
        settings: Settings,
        table: Table,
        core: Option<Expression>,
        broker: Broker,
    ) -> Result<Subscription> {
        let routing_key = match settings.routing_key.clone() {
            Some(template) => template,
            None => Template::try_from(DEFAULT_KEY.to_owned()).map_err(Error::msg)?,
        };
        let name = SinkName::of_subscription(&settings.name, &table.name);
        Ok(Subscription {
            name,
            table,
            broker,
            settings,
            routing_key,
            core,
            exchange: Mutex::default(),
            has_routed: AtomicBool::default(),
            taken: Taken::default(),
        })
    }

    /// Awaits the confirms, and returns those of the changes whose messages reached no queue.
    async fn confirm(
        &self,
        exchange: &ExchangePublisher,
        progress: &mut Progress,
    ) -> Result<Vec<(Key, Version)>> {
        let (database, count) = (&self.table.database, progress.unconfirmed.len());
        let returned = exchange.confirm(take(&mut progress.unconfirmed)).await;
        if let Some(refused) = returned.as_ref().err().and_then(Error::downcast_ref::<Refused>) {
            self.taken.note(progress, refused.after);
        }
        let changes = progress.confirm(&returned?);
        if changes.len() < count && !self.has_routed.load(Ordering::Relaxed) {
            memos::note(database, Kind::Routed, &self.settings.name, "").await?;
            self.has_routed.store(true, Ordering::Relaxed);
        }
        if !changes.is_empty() {
            memos::add(database, Kind::Unroutable, self.name.as_str(), changes.len() as u64)
                .await?;
        }
        Ok(changes)
    }

    /// A row that the change lacks is read as it is now. If it is gone, its delete follows.
    async fn with_row(&self, schema: &Schema, change: Change) -> Result<Option<Change>> {
        if !change.lacks_row() {
            return Ok(Some(change));
        }
        let rows = self.projection().read(schema, vec![change.key.clone()]).next().await?;
        let row = rows.into_iter().flatten().find_map(|(_, row)| row);
        Ok(match (row, change.moved.clone()) {
            (Some(row), _) => Some(Change { row: Some(row), ..change }),
            // The delete that follows names only the new key.
            (None, Some(key)) => Some(Change { key, op: Op::Delete, moved: None, ..change }),
            (None, None) => None,
        })
    }
}

#[async_trait]
impl Sink for Subscription {
    fn name(&self) -> &SinkName {
        &self.name
    }

    fn projection(&self) -> &dyn Projection {
        &self.table
    }

    async fn open(&self) -> Result<()> {
        self.check().await?;
        self.open_without_table().await
    }

    async fn open_without_table(&self) -> Result<()> {
        installation::current(&self.table.database).await?;
        let zone = self.settings.format.zone(&self.table).await?;
        let exchange =
            ExchangePublisher::open(&self.broker, &self.settings.name, &self.settings.exchange)
                .await?;
        queues::declare(&self.table.database, &self.broker, &self.settings).await?;

        *self.exchange.lock().await = Some((exchange.into(), zone));
        Ok(())
    }

    /// A message that no binding wants is not counted, since many subscribers bind only rows.
    async fn receive_ddl(&self, ddl: LoggedDdl) -> Result<()> {
        let Table { database, name, .. } = &self.table;
        let schema = name.schema_or(database.name());
        let routing_key =
            || self.routing_key.render_for_ddl(schema, &name.table, self.core.is_some());
        match self.settings.format.write_ddl(&narrow_ddl(&self.settings, ddl), routing_key) {
            Ok(None) => Ok(()),
            Ok(Some(message)) => {
                let exchange = self.exchange.lock().await;
                let (exchange, _) = exchange.as_ref().context("the sink is not open")?;
                let sent = exchange.send(vec![self.settings.label(message)]).await?;
                exchange.confirm(sent).await.map(drop)
            }
            // It has no row that could be parked and read again.
            Err(_) => {
                let reason = "`routing_key` gave no key of up to 255 bytes for a DDL message, whose columns are empty";
                sinks::request_reconcile(database, &self.name, reason).await
            }
        }
    }

    async fn receive(&self, changes: Vec<Change>) -> Result<Received> {
        self.begin(changes).await?.await
    }

    /// It sends the messages in order. The next batch need not wait for their confirms.
    async fn begin<'a>(&'a self, changes: Vec<Change>) -> Result<Receiving<'a>> {
        let exchange = self.exchange.lock().await;
        let (exchange, zone) = exchange.as_ref().context("the sink is not open")?;
        let schema = self.table.schema_for(&changes).await?;
        let sent = SentColumns::of(&self.settings, &self.table, &schema)?;
        let (mut messages, mut refused) = (Vec::new(), Vec::new());
        let (mut progress, mut received) = (Progress::default(), Received::default());
        let format = self.settings.format;
        for mut change in changes.into_iter().filter_map(|change| format.arrange(change)) {
            if let Some(sent) = &sent {
                sent.discard_incomplete_row(&mut change);
            }
            let may_be_large = change.lacks_row();
            let Some(change) = self.with_row(&schema, change).await? else { continue };
            match self.message(&schema, sent.as_ref(), *zone, &change) {
                Ok(Some(_)) if self.taken.pass(&change) => progress.add_confirmed(change),
                Ok(Some(message)) => {
                    messages.push(message);
                    progress.add(change);
                }
                Ok(None) => received.filtered.push((change.key, change.version)),
                Err(error) => {
                    received.parked.push(change.key.clone());
                    let (table, reason) = (self.table.name.to_string(), format!("{error:#}"));
                    refused.push(Parking::row(
                        &table,
                        change.key,
                        change.version,
                        Cause::Refused,
                        reason,
                    ));
                }
            }
            if may_be_large || messages.len() == SENT_AT_ONCE {
                progress.unconfirmed.extend(exchange.send(take(&mut messages)).await?);
            }
            // Only one large row is in memory, even if each comes back.
            if may_be_large {
                received.unroutable.extend(self.confirm(exchange, &mut progress).await?);
            }
        }
        failpoint("subscription.before_publish");
        progress.unconfirmed.extend(exchange.send(messages).await?);
        let exchange = exchange.clone();
        Ok(Box::pin(async move {
            received.unroutable.extend(self.confirm(&exchange, &mut progress).await?);
            parked::park(&self.table.database, self.name.as_str(), &refused).await?;
            Ok(received)
        }))
    }
}
