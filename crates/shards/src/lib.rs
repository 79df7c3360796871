//! Makes many tables one.
//!
//! A change to a shard only gives a key. That key is then read from every shard in one snapshot,
//! so a row that moves between shards is always found, and a key that two shards hold is noticed.

mod cache;
mod keys;
mod listing;
mod merge;
mod projection;
mod read;
mod select;

use std::sync::Arc;

use anyhow::Result;
use rowrelay_change::{SinkName, TableName};
use rowrelay_engine::Dependent;
use rowrelay_mysql::{Database, Rule, Table, TableKey};
use rowrelay_schema::Zone;

use crate::cache::Cache;
use crate::keys::Pages;

/// What the config says of a table that is made of shards.
#[derive(Clone)]
pub struct Definition {
    pub name: TableName,
    /// This and the next hold for every shard.
    pub key: TableKey,
    pub rule: Rule,
    pub zone: Option<Zone>,
    /// It is also asked about tables that the plan does not have yet.
    pub is_shard: Arc<dyn Fn(&TableName) -> bool + Send + Sync>,
}

/// The projection that has the rows of all its shards.
///
/// It lists them itself, as the binlog reader may be in another process and know of a shard sooner.
pub struct Shards {
    database: Database,
    definition: Definition,
    tables: Vec<Table>,
    cache: Cache,
    pages: Pages,
}

impl Shards {
    /// `tables` are the shards that the plan has.
    pub fn new(database: Database, definition: Definition, tables: Vec<Table>) -> Shards {
        Shards { database, definition, tables, cache: Cache::default(), pages: Pages::default() }
    }

    /// How each shard's route lists one of the sinks. A cascade is not logged, so it costs a reconcile.
    pub fn dependent(sink: SinkName) -> Dependent {
        Dependent { sink, columns: None, needs: "keys".to_owned(), follows_cascades: false }
    }

    /// The shards that there are now.
    async fn names(&self) -> Result<Vec<TableName>> {
        Ok(self.listing().await?.shards.iter().map(|shard| shard.table.clone()).collect())
    }
}
