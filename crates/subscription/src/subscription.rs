use anyhow::{Context, Error, Result};
use async_trait::async_trait;
use rowrelay_broker::{Broker, Exchange, Outgoing, Outlet};
use rowrelay_change::{Change, SinkName};
use rowrelay_expression::{Expression, Facts, Template};
use rowrelay_mysql::parked::{self, Cause, Parking, Subject};
use rowrelay_mysql::{Described, Reading, Table};
use rowrelay_runtime::{failpoint, refuse};
use rowrelay_schema::Schema;
use rowrelay_sink::{Received, Sink, presented};
use tokio::sync::Mutex;

use crate::Settings;
use crate::format::Event;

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
    outlet: Mutex<Option<Outlet>>,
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
        })
    }

    /// Refuses settings that do not fit the table. Changes nothing.
    pub(crate) async fn check(&self) -> Result<Schema> {
        let schema = self.table.schema().await?;
        let Settings { name, r#where, format, .. } = &self.settings;
        let checks = [
            ("routing_key", self.routing_key.check_facts(&schema)),
            ("where", r#where.as_ref().map_or(Ok(()), |filter| filter.check_facts(&schema))),
            ("format", format.check(&schema)),
        ];
        for (key, checked) in checks {
            if let Err(fault) = checked {
                refuse!("subscription `{name}`, table `{}`: `{key}`: {fault}", self.table.name);
            }
        }
        Ok(schema)
    }

    /// `None` if the filter does not want it.
    fn message(&self, schema: &Schema, change: &Change) -> Result<Option<Outgoing>> {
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
        let event =
            Event { change, presented, schema, database, tier: facts.tier, zone: self.table.zone };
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
        Ok(row.is_some().then_some(Change { row, ..change }))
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
        let schema = self.check().await?;
        let Settings { exchange, kind, queues, .. } = &self.settings;
        let exchange = Exchange { name: exchange, kind: kind.as_str(), queues };
        let outlet = Outlet::open(&self.broker, self.name.as_str(), exchange).await?;
        self.described.set(schema);
        *self.outlet.lock().await = Some(outlet);
        Ok(())
    }

    async fn receive(&self, changes: Vec<Change>) -> Result<Received> {
        let outlet = self.outlet.lock().await;
        let outlet = outlet.as_ref().context("the sink is not open")?;
        let schema = self.described.fitting(&self.table, &changes).await?;
        let (mut messages, mut refused) = (Vec::new(), Vec::new());
        let mut received = Received::default();
        for change in changes {
            let was_too_large = change.lacks_row();
            let Some(change) = self.with_row(&schema, change).await? else { continue };
            match self.message(&schema, &change) {
                Ok(message) => messages.extend(message),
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
                outlet.publish(std::mem::take(&mut messages)).await?;
            }
        }
        failpoint("subscription.before_publish");
        outlet.publish(messages).await?;
        parked::park(&self.table.database, self.name.as_str(), &refused).await?;
        Ok(received)
    }
}
