//! Whether a subscription's settings fit its table.

use anyhow::Result;
use rowrelay_change::{Change, Row, Version};
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;

use super::Subscription;
use crate::Settings;
use crate::columns::SentColumns;

impl Subscription {
    /// Refuses settings that do not fit the table. Changes nothing.
    pub async fn check(&self) -> Result<Schema> {
        let (schema, table) = (self.table.schema().await?, &self.table.name);
        let Settings { name, r#where, format, .. } = &self.settings;
        let checks = [
            ("routing_key", self.routing_key.check_facts(&schema)),
            ("where", r#where.as_ref().map_or(Ok(()), |filter| filter.check_facts(&schema))),
            ("core", self.core.as_ref().map_or(Ok(()), |core| core.check_facts(&schema))),
            ("format", format.check(&schema)),
        ];
        for (key, checked) in checks {
            if let Err(fault) = checked {
                refuse!("subscription `{name}`, table `{table}`: `{key}`: {fault}");
            }
        }
        if let Some(sent) = SentColumns::of(&self.settings, &self.table, &schema)?
            && let Err(fault) = self.routing_key.check_facts(&sent.schema)
        {
            refuse!(
                "subscription `{name}`, table `{table}`: subscribers see the `routing_key`, so it may read only \
                 what `columns` lists: {fault}"
            );
        }
        Ok(schema)
    }

    /// The thorough check: makes a message of each of these rows, and looks at the exchange.
    pub async fn try_out(&self, asks_broker: bool, sample: &[Row]) -> Result<()> {
        let (schema, Settings { name, exchange, kind, .. }) = (self.check().await?, &self.settings);
        let sent = SentColumns::of(&self.settings, &self.table, &schema)?;
        let change =
            |row: &Row| Change::observed(schema.key_of(row), Some(row.clone()), Version::default());
        let zone = self.settings.format.zone(&self.table).await?;
        let faults: Vec<_> = sample
            .iter()
            .filter_map(|row| self.message(&schema, sent.as_ref(), zone, &change(row)).err())
            .collect();
        if let Some(fault) = faults.first() {
            let (table, count, tried) = (&self.table.name, faults.len(), sample.len());
            refuse!(
                "subscription `{name}` would park {count} of the first {tried} rows of `{table}`: {fault:#}"
            );
        }
        if asks_broker { self.broker.check_exchange(exchange, kind.as_str()).await } else { Ok(()) }
    }
}
