//! What a name that is traced stands for.

use std::sync::Arc;

use anyhow::{Context, Result};
use rowrelay_change::{SinkName, TableName};
use rowrelay_engine::{Mirror, Projection, Sink};
use rowrelay_mysql::Table;
use rowrelay_transport::Record;

use crate::Setup;

/// A table, a sharded table or a view, with what a change to one of its keys passes through.
pub struct Subject {
    pub projection: Arc<dyn Projection>,
    /// The tables whose changes have its keys. For a view, that is at most its own name.
    pub keyed: Vec<Table>,
    pub sinks: Vec<SinkName>,
    /// Those of the sinks that have a store.
    pub mirrors: Vec<Mirror>,
}

impl Subject {
    pub fn named(setup: &Setup, name: &TableName) -> Result<Subject> {
        let plan = setup.engine.plan();
        // These come first, since a view may be named like a table that it reads.
        let made = plan.mirrors.iter().map(|mirror| &mirror.projection);
        let mut known = Vec::from_iter(made.filter(|made| made.as_table().is_none()).cloned());
        known.dedup_by(|one, other| one.name() == other.name());
        for route in plan.routes.values() {
            if !setup.views.contains(&route.table.name) {
                known.push(Arc::new(route.table.clone()));
            }
        }
        let place = setup.naming.position(name, known.iter().map(|known| known.name()));
        let projection = known.swap_remove(place.with_context(|| {
            if let Some(error) = &setup.discovery_error {
                return format!("it is not known whether `{name}` is followed: {error}");
            }
            let names = Vec::from_iter(known.iter().map(|known| known.name().to_string()));
            format!("the config has no table `{name}`; it has: {}", names.join(", "))
        })?);

        let is_view = setup.views.contains(projection.name());
        let tables = projection.tables().iter();
        let keyed = tables.filter(|table| !is_view || table.name == *projection.name());
        let keyed = Vec::from_iter(keyed.cloned());
        let mirrors =
            plan.mirrors.iter().filter(|mirror| mirror.projection.name() == projection.name());
        let routes =
            keyed.iter().filter(|_| !is_view).filter_map(|table| plan.routes.get(&table.name));
        let subscriptions =
            routes.flat_map(|route| &route.sinks).filter(|sink| sink.is_subscription());
        let mirrors = Vec::from_iter(mirrors.cloned());
        let sinks = mirrors.iter().map(Sink::name).chain(subscriptions).cloned().collect();
        Ok(Subject { projection, keyed, sinks, mirrors })
    }

    /// Whether the keys in this record are its own.
    pub fn is_in(&self, record: &Record) -> bool {
        let is_about = |table| record.table.is(table, self.projection.database().name());
        match record.hop.as_str() {
            Record::PUBLISHED => self.keyed.iter().any(|table| is_about(&table.name)),
            hop if self.sinks.iter().any(|sink| sink.as_str() == hop) => true,
            // It may have been a sink of this table under an earlier config.
            _ => self.projection.as_table().is_some_and(|table| is_about(&table.name)),
        }
    }
}
