//! What diagnosis is told of the config.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use rowrelay_change::{SinkKind, TableName};
use rowrelay_engine::Engine;
use rowrelay_mysql::Naming;
use rowrelay_state::unused::Configured;

use crate::Role;

/// What an installation is meant to be doing, which diagnosis compares with what it does.
pub struct Setup {
    /// Its plan says which tables and sinks there are.
    pub engine: Engine,
    pub naming: Naming,
    /// The names of the migrations that its database must have had.
    pub migrations: Vec<&'static str>,
    /// The roles that its config gives work to.
    pub roles: Vec<Role>,
    pub stores: Vec<StoreServer>,
    /// Why the plan may lack tables that the patterns match.
    pub discovery_error: Option<String>,
    /// What the config asks for, unless its tables could not be discovered.
    pub configured: Option<Configured>,
    /// Whether a reconcile that is owed starts by itself.
    pub reconciles_automatically: bool,
    /// How soon a core change must be in the stores, for each table that has such changes.
    pub core_deadlines: HashMap<TableName, Duration>,
    /// Whether each hop records the changes that pass it.
    pub keeps_history: bool,
    /// The names of the projections that are views.
    pub views: Vec<TableName>,
    /// Those of them that an outbox row may name, as if they were tables.
    pub views_in_outbox: Vec<TableName>,
    /// Tables that a pattern matches but that cannot be followed, with the reason.
    pub skipped: Vec<(TableName, String)>,
    /// The name and the hop of each Canal destination.
    pub destinations: Vec<(String, String)>,
    /// Whether it only serves Canal's clients, and so has no relay and no transport.
    pub is_canal_only: bool,
}

/// The server of all the stores of one kind.
pub struct StoreServer {
    pub kind: SinkKind,
    /// Asks it one simple question, and fails if no store could work with it.
    pub check: Box<dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync>,
}
