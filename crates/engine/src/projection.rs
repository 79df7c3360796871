use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use rowrelay_change::{Change, Key, TableName};
use rowrelay_mysql::{Database, Patience, Reading, Refresh, Table};
use rowrelay_schema::{Schema, Selection};

/// Says which tables a sink reads, which keys a change touches, and what row, or none, each key has.
///
/// Live changes, loads, `verify` and `trace` all go through it.
#[async_trait]
pub trait Projection: Send + Sync {
    /// The name that commands and reports know it by.
    fn name(&self) -> &TableName;

    fn database(&self) -> &Database;

    /// The tables that it reads.
    fn tables(&self) -> &[Table];

    /// Its columns and its key as they are now.
    async fn schema(&self) -> Result<Schema>;

    /// A recent schema that fits these changes, which [`Projection::project`] has made.
    async fn schema_for(&self, changes: &[Change]) -> Result<Arc<Schema>>;

    /// Turns changes to one of its tables into changes to its own keys. An upsert that it gives
    /// no row is refreshed.
    async fn project(&self, table: &Table, changes: Vec<Change>) -> Result<Vec<Change>>;

    /// The keys at these places among those that follow `after`.
    async fn keys(
        &self,
        schema: &Schema,
        after: Option<Key>,
        places: Range<usize>,
    ) -> Result<Vec<Key>>;

    /// The committed row of each key, to compare with.
    fn read<'a>(&'a self, schema: &'a Schema, keys: Vec<Key>) -> Reading<'a>;

    /// Rows at a version that is safe to write.
    async fn refresh<'a>(
        &'a self,
        schema: &'a Schema,
        selection: Selection,
        patience: Patience,
    ) -> Result<Refresh<'a>>;

    /// It can be off by half.
    async fn estimated_rows(&self) -> Result<u64>;
}

/// A table is the projection in which each row stands for itself.
#[async_trait]
impl Projection for Table {
    fn name(&self) -> &TableName {
        &self.name
    }

    fn database(&self) -> &Database {
        &self.database
    }

    fn tables(&self) -> &[Table] {
        std::slice::from_ref(self)
    }

    async fn schema(&self) -> Result<Schema> {
        Table::schema(self).await
    }

    async fn schema_for(&self, changes: &[Change]) -> Result<Arc<Schema>> {
        Table::schema_for(self, changes).await
    }

    async fn project(&self, _table: &Table, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        // A column may have been excluded since these were queued.
        for row in
            changes.iter_mut().flat_map(|change| change.row.iter_mut().chain(&mut change.old))
        {
            self.columns.strip(row);
        }
        Ok(changes)
    }

    async fn keys(
        &self,
        schema: &Schema,
        after: Option<Key>,
        places: Range<usize>,
    ) -> Result<Vec<Key>> {
        Table::keys(self, schema, after, places).await
    }

    fn read<'a>(&'a self, schema: &'a Schema, keys: Vec<Key>) -> Reading<'a> {
        Reading::new(self, schema, Selection::Keys(keys))
    }

    async fn refresh<'a>(
        &'a self,
        schema: &'a Schema,
        selection: Selection,
        patience: Patience,
    ) -> Result<Refresh<'a>> {
        Refresh::begin(self, schema, selection, patience).await
    }

    async fn estimated_rows(&self) -> Result<u64> {
        Table::estimated_rows(self).await
    }
}
