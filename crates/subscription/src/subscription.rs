use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Error, Result};
use async_trait::async_trait;
use rowrelay_broker::{Broker, Link, Outgoing, Outlet};
use rowrelay_change::{Change, Key, Op, Row, SinkName, Version};
use rowrelay_engine::{Received, Sink, presented};
use rowrelay_expression::{Expression, Facts, Template};
use rowrelay_mysql::memos::{self, Kind};
use rowrelay_mysql::parked::{self, Cause, Parking, Subject};
use rowrelay_mysql::{Described, Reading, Table, installation};
use rowrelay_runtime::{failpoint, refuse};
use rowrelay_schema::{Schema, Zone};
use tokio::sync::Mutex;

use crate::format::Event;
use crate::{Settings, queues};

const DEFAULT_KEY: &str = "{{ table }}.{{ tier }}.{{ op }}";

/// One subscription's share of one table.
pub struct Subscription {
    name: SinkName,
    pub(crate) table: Table,
    pub(crate) broker: Broker,
    settings: Settings,
    routing_key: Template,
    core: Option<Expression>,
    described: Described,
    outlet: Mutex<Option<(Outlet, Option<Zone>)>>,
    /// Whether MySQL has it on record that a message has reached a queue.
    has_routed: AtomicBool,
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
            described: Described::default(),
            outlet: Mutex::default(),
            has_routed: AtomicBool::default(),
        })
    }

    /// Refuses settings that do not fit the table. Changes nothing.
    pub async fn check(&self) -> Result<Schema> {
        let schema = self.table.schema().await?;
        let Settings { name, r#where, format, .. } = &self.settings;
        let checks = [
            ("routing_key", self.routing_key.check_facts(&schema)),
            ("where", r#where.as_ref().map_or(Ok(()), |filter| filter.check_facts(&schema))),
            ("core", self.core.as_ref().map_or(Ok(()), |core| core.check_facts(&schema))),
            ("format", format.check(&schema)),
        ];
        for (key, checked) in checks {
            if let Err(fault) = checked {
                refuse!("subscription `{name}`, table `{}`: `{key}`: {fault}", self.table.name);
            }
        }
        Ok(schema)
    }

    /// The thorough check: makes a message of each of these rows, and looks at the exchange.
    pub async fn try_out(&self, link: Option<&Link>, sample: &[Row]) -> Result<()> {
        let (schema, Settings { name, exchange, kind, .. }) = (self.check().await?, &self.settings);
        let change =
            |row: &Row| Change::observed(schema.key_of(row), Some(row.clone()), Version::default());
        let zone = self.settings.format.zone(&self.table).await?;
        let faults: Vec<_> = sample
            .iter()
            .filter_map(|row| self.message(&schema, zone, &change(row)).err())
            .collect();
        if let Some(fault) = faults.first() {
            let (table, count, tried) = (&self.table.name, faults.len(), sample.len());
            refuse!(
                "subscription `{name}` would park {count} of the first {tried} rows of `{table}`: {fault:#}"
            );
        }
        match link {
            Some(link) => link.check_exchange(exchange, kind.as_str()).await,
            None => Ok(()),
        }
    }

    /// Publishes the messages, and returns the changes of those that reached no queue.
    async fn publish(
        &self,
        outlet: &Outlet,
        messages: Vec<(Change, Outgoing)>,
    ) -> Result<Vec<(Key, Version)>> {
        let (database, count) = (&self.table.database, messages.len());
        let (mut changes, messages): (Vec<_>, _) = messages.into_iter().unzip();
        let returned: HashSet<_> = outlet.publish(messages).await?.into_iter().collect();
        changes.retain(|change| returned.contains(&change.id));
        if changes.len() < count && !self.has_routed.load(Ordering::Relaxed) {
            memos::note(database, Kind::Routed, &self.settings.name, "").await?;
            self.has_routed.store(true, Ordering::Relaxed);
        }
        if !changes.is_empty() {
            memos::add(database, Kind::Unroutable, self.name.as_str(), changes.len() as u64)
                .await?;
        }
        Ok(changes.into_iter().map(|change| (change.key, change.version)).collect())
    }

    /// `None` if the filter does not want it.
    fn message(
        &self,
        schema: &Schema,
        zone: Option<Zone>,
        change: &Change,
    ) -> Result<Option<Outgoing>> {
        let default_schema = self.table.database.name();
        let presented = presented(schema, change);
        let presented = presented.as_ref().unwrap_or(change);
        let facts =
            Facts::new(schema, default_schema, presented, self.core.as_ref()).context("`core`")?;
        if let Some(filter) = &self.settings.r#where
            && !facts.satisfy(filter).context("`where`")?
        {
            return Ok(None);
        }
        let routing_key = facts.render(&self.routing_key).context("`routing_key`")?;
        let database = self.table.name.schema_or(default_schema);
        let event = Event { change, presented, schema, database, tier: facts.tier, zone };
        let mut message = self.settings.format.write(&event, routing_key)?;
        if let Some(chosen) = &self.settings.content_type {
            message.content_type = Some(chosen.clone()).filter(|chosen| !chosen.is_empty());
        }
        Ok(Some(message))
    }

    /// A row that was too large to travel is read as it is now. If it is gone, its delete follows.
    async fn with_row(&self, schema: &Schema, change: Change) -> Result<Option<Change>> {
        if !change.lacks_row() {
            return Ok(Some(change));
        }
        let rows =
            Reading::of_keys(&self.table.database, schema, vec![change.key.clone()]).next().await?;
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

    fn table(&self) -> &Table {
        &self.table
    }

    fn batches_at_once(&self) -> usize {
        1
    }

    async fn open(&self) -> Result<()> {
        installation::current(&self.table.database).await?;
        let schema = self.check().await?;
        let zone = self.settings.format.zone(&self.table).await?;
        let outlet =
            Outlet::open(&self.broker, self.name.as_str(), &self.settings.exchange).await?;
        queues::declare(&self.table.database, outlet.link(), &self.settings).await?;
        self.described.set(schema);
        *self.outlet.lock().await = Some((outlet, zone));
        Ok(())
    }

    async fn receive(&self, changes: Vec<Change>) -> Result<Received> {
        let outlet = self.outlet.lock().await;
        let (outlet, zone) = outlet.as_ref().context("the sink is not open")?;
        let schema = self.described.fitting(&self.table, &changes).await?;
        let (mut messages, mut refused) = (Vec::new(), Vec::new());
        let mut received = Received::default();
        for change in changes.into_iter().filter_map(|change| self.settings.format.arrange(change))
        {
            let was_too_large = change.lacks_row();
            let Some(change) = self.with_row(&schema, change).await? else { continue };
            match self.message(&schema, *zone, &change) {
                Ok(message) => messages.extend(
                    message.map(|message| (Change { row: None, old: None, ..change }, message)),
                ),
                Err(error) => {
                    received.parked.push(change.key.clone());
                    refused.push(Parking {
                        table: self.table.name.to_string(),
                        subject: Subject::Row(change.key, change.version),
                        cause: Cause::Refused,
                        reason: format!("{error:#}"),
                    });
                }
            }
            // At once, so that only one such row is in memory.
            if was_too_large {
                received
                    .unroutable
                    .extend(self.publish(outlet, std::mem::take(&mut messages)).await?);
            }
        }
        failpoint("subscription.before_publish");
        received.unroutable.extend(self.publish(outlet, messages).await?);
        parked::park(&self.table.database, self.name.as_str(), &refused).await?;
        Ok(received)
    }
}
