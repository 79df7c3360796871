//! From a change to the message that subscribers get.

use anyhow::{Context, Result};
use rowrelay_change::Change;
use rowrelay_engine::presented;
use rowrelay_expression::Facts;
use rowrelay_rabbitmq::Outgoing;
use rowrelay_schema::{Schema, Zone};

use super::Subscription;
use crate::columns::SentColumns;
use crate::format::Event;

impl Subscription {
    /// `None` if the filter does not want it.
    pub(super) fn message(
        &self,
        schema: &Schema,
        sent: Option<&SentColumns>,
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
        let (database, tier) = (self.table.name.schema_or(default_schema), facts.tier);
        let whole = Event { change, presented, schema, database, tier, zone };
        let Some(sent) = sent else { return self.write(&whole, &facts).map(Some) };

        // From here on nothing can see another column, and that includes the routing key.
        let (change, presented) = (&sent.narrow(change), &sent.narrow(presented));
        let mut facts = Facts::new(&sent.schema, default_schema, presented, None)?;
        facts.tier = tier;
        self.write(&Event { change, presented, schema: &sent.schema, ..whole }, &facts).map(Some)
    }

    fn write(&self, event: &Event, facts: &Facts) -> Result<Outgoing> {
        let routing_key = facts.render(&self.routing_key).context("`routing_key`")?;
        Ok(self.settings.label(self.settings.format.write(event, routing_key)?))
    }
}
