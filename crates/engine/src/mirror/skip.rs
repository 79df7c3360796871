//! Spares a store the updates that would leave it as it is.
//!
//! The change before such an update gives the same content, and is applied or repaired like any
//! other, in whatever order the two come. So a key's version in a store may be below its last change's.

use std::collections::HashSet;

use anyhow::Result;
use rowrelay_change::{Capture, Change, Key, Op, Row, Version};
use rowrelay_mysql::{Action, Cascades};
use rowrelay_schema::Schema;
use rowrelay_state::parked::{self, Cause};

use super::filter::has_every_column;
use crate::{Mirror, Sink};

/// A sink with this many dead letters is spared nothing, as their keys are not all read.
const MOST_LETTERS: u32 = 200;

impl Mirror {
    /// Whether this change is known to leave the store as it is.
    pub(crate) fn can_skip(&self, schema: &Schema, change: &Change) -> bool {
        let (Op::Update, Some(row), Some(old)) = (change.op, &change.row, &change.old) else {
            return false;
        };
        // Whoever records an update that changes nothing wants the row to be written again.
        if self.store.invalidator().is_some() || (old.is_empty() && !self.has_withheld_columns()) {
            return false;
        }
        let is_key = |name: &str| schema.key.iter().any(|column| column.name == name);
        let is_unused = !old.columns().any(|column| self.uses(column));
        (is_unused || self.stays_hidden(schema, row, old))
            && old.columns().all(|name| schema.column(name).is_some() && !is_key(name))
            // A writer that has yet to learn of a new column cannot say whether that has changed.
            && has_every_column(schema, row)
    }

    /// Whether [`Mirror::can_skip`] holds for any update.
    pub(crate) fn may_skip(&self, schema: &Schema) -> bool {
        self.store.filter().is_some()
            || self.has_withheld_columns()
            || schema.columns.iter().any(|column| !self.uses(&column.name))
    }

    /// Takes out the changes of each key for which all of them can be skipped, and names them.
    pub(super) async fn take_skipped(
        &self,
        schema: &Schema,
        changes: &mut Vec<Change>,
    ) -> Result<Vec<(Key, Version)>> {
        let skippable = Vec::from_iter(changes.iter().map(|change| self.can_skip(schema, change)));
        if !skippable.contains(&true) || self.uses_cascading_column().await? {
            return Ok(Vec::new());
        }
        // Another config may use these columns, and its process would never hear of the changes.
        self.store.check_writer().await?;
        // The store lacks a parked row's earlier change, and any later one is its next chance.
        let sink = self.name().as_str();
        let letters = parked::page(self.database(), sink, Cause::Refused, 0, MOST_LETTERS).await?;
        if letters.len() == MOST_LETTERS as usize {
            return Ok(Vec::new());
        }
        let needed = changes.iter().zip(skippable).filter(|(_, skippable)| !skippable);
        let written: HashSet<_> = (needed.map(|(change, _)| change.key.clone()))
            .chain(letters.into_iter().filter_map(|letter| letter.key))
            .collect();
        let skipped = changes.extract_if(.., |change| !written.contains(&change.key));
        Ok(skipped.map(|change| (change.key, change.version)).collect())
    }

    /// A cascade changes such a column unlogged. The next update is then the first to bring its new
    /// value, though it does not list it as changed, and takes away the link by which the row is found.
    async fn uses_cascading_column(&self) -> Result<bool> {
        let Some(table) = self.projection.as_table().filter(|it| it.capture == Capture::Binlog)
        else {
            return Ok(false);
        };
        let known = Cascades::recent(self.database()).await?;
        let mut rewriting = known
            .to(&table.name)
            .filter(|key| key.on_delete == Action::SetNull || key.on_update != Action::Nothing);
        Ok(rewriting.any(|key| key.columns.iter().any(|column| self.uses(column))))
    }

    fn uses(&self, column: &str) -> bool {
        self.store.uses(column) || self.store.filter().is_some_and(|filter| filter.reads(column))
    }

    /// An update to such a column arrives as one that has changed nothing.
    fn has_withheld_columns(&self) -> bool {
        self.projection.tables().iter().any(|table| !table.columns.lets_all_out())
    }

    fn stays_hidden(&self, schema: &Schema, row: &Row, old: &Row) -> bool {
        let before = || {
            let values = row.iter().map(|(name, now)| (name, old.get(name).unwrap_or(now).clone()));
            Row::from_iter(values)
        };
        self.hides(schema, row) && self.hides(schema, &before())
    }
}
