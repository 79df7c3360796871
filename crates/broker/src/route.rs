use anyhow::Result;
use rowrelay_change::{Capture, SinkName, TableName};
use rowrelay_expression::Expression;
use rowrelay_mysql::{Database, Naming, Table, feeds};

/// A table and the sinks that follow it.
#[derive(Clone)]
pub struct Route {
    pub table: Table,
    /// Which changes are of the core tier.
    pub core: Option<Expression>,
    /// Whether an expression reads the old values, which not every change has.
    pub needs_old_values: bool,
    pub sinks: Vec<SinkName>,
}

impl Route {
    /// The position of the route that an outbox row's `table_name` means.
    pub fn position(routes: &[Route], naming: &Naming, written: &str) -> Option<usize> {
        let names = routes.iter().map(|route| &route.table.name);
        naming.position(&written.parse::<TableName>().ok()?, names)
    }
}

/// Records that `capture` feeds the sinks of its routes, and no others.
pub async fn claim_routes(database: &Database, capture: Capture, routes: &[Route]) -> Result<()> {
    let mut fed = Vec::new();
    for route in routes.iter().filter(|route| route.table.capture == capture) {
        fed.extend(route.sinks.iter().map(|sink| (sink, &route.table.name)));
    }
    feeds::claim(database, capture, &fed).await
}
