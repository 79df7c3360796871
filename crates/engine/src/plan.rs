//! What is followed now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowrelay_change::{Capture, SinkName, TableName};
use rowrelay_expression::Expression;
use rowrelay_mysql::{Naming, Table};

use crate::{Mirror, Sink};

/// The tables and sinks that the config gives, for the tables that exist now.
#[derive(Clone)]
pub struct Plan {
    /// By the table's name in the config.
    pub routes: BTreeMap<TableName, Route>,
    pub mirrors: Vec<Mirror>,
    /// Every sink, the mirrors among them.
    pub sinks: Vec<Arc<dyn Sink>>,
    /// The tables of `routes` that a pattern matched and that are gone. Their sinks are being ended.
    pub dropped: BTreeSet<TableName>,
    /// Whether a pattern asks for a table that is not in this plan yet.
    pub wants: Arc<dyn Fn(&TableName) -> bool + Send + Sync>,
}

/// A table, and the sinks that get its changes.
#[derive(Clone)]
pub struct Route {
    pub table: Table,
    /// Which changes are of the core tier.
    pub core: Option<Expression>,
    /// Whether an expression reads the old values, which not every change has.
    pub needs_old_values: bool,
    /// Those that take its rows.
    pub sinks: Vec<SinkName>,
    pub dependents: Vec<Dependent>,
}

/// A sink that only learns from a table's changes which of its own keys to read again.
#[derive(Clone)]
pub struct Dependent {
    pub sink: SinkName,
    /// The table's columns that it reads, or `None` for all.
    pub columns: Option<Vec<String>>,
    /// A hash of what it needs of the changes. When that changes it is owed a reconcile.
    pub needs: String,
    /// Whether it works out by itself what a foreign key's cascade touches.
    pub follows_cascades: bool,
}

impl Route {
    pub(crate) fn dependent_sinks(&self) -> impl Iterator<Item = &SinkName> + Clone {
        self.dependents.iter().map(|dependent| &dependent.sink)
    }

    /// Those that a cascade into the table leaves owed a reconcile, if its rows cannot be found.
    pub fn cascaded_sinks(&self) -> impl Iterator<Item = &SinkName> {
        let blind = self.dependents.iter().filter(|dependent| !dependent.follows_cascades);
        self.sinks.iter().chain(blind.map(|dependent| &dependent.sink))
    }

    pub fn all_sinks(&self) -> impl Iterator<Item = &SinkName> + Clone {
        self.sinks.iter().chain(self.dependent_sinks())
    }
}

impl Default for Plan {
    fn default() -> Plan {
        let (routes, mirrors, sinks, dropped) = Default::default();
        Plan { routes, mirrors, sinks, dropped, wants: Arc::new(|_| false) }
    }
}

impl Plan {
    /// The route that an outbox row's `table_name` means. A table that only views read does not take
    /// a bare name from one with sinks of its own, unless that is its very name and it uses the outbox.
    pub fn route_of(&self, naming: &Naming, written: &str) -> Option<&Route> {
        let written = written.parse().ok()?;
        let among = |is_candidate: &dyn Fn(&Route) -> bool| {
            let routes = Vec::from_iter(self.routes.values().filter(|route| is_candidate(route)));
            Some(routes[naming.position(&written, routes.iter().map(|route| &route.table.name))?])
        };
        let is_named = |route: &Route| {
            route.table.capture == Capture::Outbox && naming.same(&route.table.name, &written)
        };
        among(&|route| !route.sinks.is_empty() || is_named(route)).or_else(|| among(&|_| true))
    }
}
