//! The tables that a pattern matches, and that cannot be followed for now.

use rowrelay_change::{SinkName, TableName};

use super::{ProjectionConfig, Rows, Tables};

impl Tables {
    /// The sinks that they could have. The config still asks for these, so they are not leftovers.
    pub fn sinks_of_skipped(&self) -> impl Iterator<Item = SinkName> {
        let tables = self.skipped.iter().map(|(table, _)| table).chain(&self.clashing);
        tables.flat_map(|table| self.possible_sinks(table))
    }

    /// Whether the config asks for this table or view, even if it cannot be followed for now.
    pub fn is_asked_for(&self, name: &TableName) -> bool {
        self.find_routed(name).is_some()
            || self.projection(name).is_some()
            || self.matching(name).is_some()
    }

    fn possible_sinks(&self, table: &TableName) -> Vec<SinkName> {
        let Some(section) = self.matching(table).map(|index| &self.config.tables[index]) else {
            return Vec::new();
        };
        let (name, schema) = (table.clone(), &self.naming.default_schema);
        let projection =
            ProjectionConfig::new(name, Rows::Table, &section.search, &section.cache, schema);
        let subscriptions = self.config.subscriptions.iter();
        let subscribed = subscriptions.map(|it| SinkName::of_subscription(&it.name, table));
        projection.stores().chain(subscribed).collect()
    }
}
