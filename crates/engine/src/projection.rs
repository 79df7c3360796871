use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use rowrelay_change::{Change, Key, TableName};
use rowrelay_mysql::{Reading, Relation, Table};
use rowrelay_schema::{Schema, Selection};
use rowrelay_state::cascades::Children;
use rowrelay_state::fan_outs::Origin;

use crate::cascade::{self, Link};

/// Says which tables a sink reads, which keys a change touches, and what row, or none, each key has.
///
/// Live changes, loads, `verify` and `trace` all go through it.
#[async_trait]
pub trait Projection: Relation {
    /// The name that commands and reports know it by.
    fn name(&self) -> &TableName;

    /// The tables that it reads.
    fn tables(&self) -> &[Table];

    /// Its columns and its key as they are now.
    async fn schema(&self) -> Result<Schema>;

    /// A recent schema that fits these changes, which [`Projection::project`] has made.
    async fn schema_for(&self, changes: &[Change]) -> Result<Arc<Schema>>;

    /// Works out what these changes to a table touch. Those of a table that it does not read can
    /// be left over from an earlier config.
    async fn project(&self, table: &TableName, changes: Vec<Change>) -> Result<Touched>;

    /// The keys at these places among those that follow `after`. Some of them may have no row.
    async fn keys(
        &self,
        schema: &Schema,
        after: Option<Key>,
        places: Range<usize>,
    ) -> Result<Vec<Key>>;

    /// The first keys in `range` that a fan-out leads to. It is `None` for an origin that it no
    /// longer understands.
    async fn fan_out(
        &self,
        _origin: &str,
        _range: Selection,
        _limit: usize,
    ) -> Result<Option<Vec<Key>>> {
        Ok(None)
    }

    /// The columns by which a cascade reaches its keys, where nothing else would lead to them.
    async fn links(&self, _schema: &Schema) -> Result<Vec<Link>> {
        Ok(Vec::new())
    }

    /// The sets of columns, besides the key, that are unique and never NULL.
    async fn unique_keys(&self, _schema: &Schema) -> Result<Vec<Vec<String>>> {
        Ok(Vec::new())
    }

    /// It can be off by half.
    async fn estimated_rows(&self) -> Result<u64>;
}

/// What some changes to one table mean for a projection.
#[derive(Default)]
pub struct Touched {
    /// Changes to its own keys. An upsert that has no row is refreshed.
    pub changes: Vec<Change>,
    /// The changed rows that lead to too many keys to list.
    pub fan_outs: Vec<Origin>,
    /// The rows that foreign keys have changed, which its store must find by their links.
    pub cascades: Vec<Children>,
    /// The changes whose key no row could have, with the reason.
    pub malformed: Vec<(Change, String)>,
    /// Set if they may have touched other keys too, which only a reconcile will find.
    pub untraced: Option<Untraced>,
}

/// Why a change cannot be followed to all of its keys. Of several reasons the last is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Untraced {
    /// A foreign key has cascaded into rows that would have led to them.
    Cascade,
    /// One of its values does not fit the column that it is linked to.
    Incomparable,
    /// It does not say what its row was linked to before.
    NoOldValues,
}

impl dyn Projection + '_ {
    /// The committed row of each key, to compare with.
    pub fn read<'a>(&'a self, schema: &'a Schema, keys: Vec<Key>) -> Reading<'a> {
        Reading::new(self, schema, Selection::Keys(keys))
    }
}

/// A table is the projection in which each row stands for itself.
#[async_trait]
impl Projection for Table {
    fn name(&self) -> &TableName {
        &self.name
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

    async fn project(&self, table: &TableName, mut changes: Vec<Change>) -> Result<Touched> {
        if !table.is(&self.name, self.database.name()) {
            return Ok(Touched::default());
        }
        // A column may have been excluded since these were queued.
        for row in
            changes.iter_mut().flat_map(|change| change.row.iter_mut().chain(&mut change.old))
        {
            self.columns.strip(row);
        }
        Ok(Touched { changes, ..Touched::default() })
    }

    async fn keys(
        &self,
        schema: &Schema,
        after: Option<Key>,
        places: Range<usize>,
    ) -> Result<Vec<Key>> {
        Table::keys(self, schema, after, places).await
    }

    async fn links(&self, schema: &Schema) -> Result<Vec<Link>> {
        cascade::of_table(self, schema).await
    }

    async fn unique_keys(&self, schema: &Schema) -> Result<Vec<Vec<String>>> {
        Table::unique_keys(self, schema).await
    }

    async fn estimated_rows(&self) -> Result<u64> {
        Table::estimated_rows(self).await
    }
}
