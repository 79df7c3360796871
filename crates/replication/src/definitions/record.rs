//! Keeps the history up to date: at a reader's start, and at each piece of DDL.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_state::definitions;

use super::clause::Clause;
use super::definition::Definition;
use super::edit::Edit;
use super::history::{Held, History};
use super::lookahead::Lookahead;
use super::{Definitions, catalog, has_passed};
use crate::{Position, is_position_lost};

/// With so many tables on record, no more are added that the reader does not want.
pub const MOST_TABLES: usize = 20_000;

impl Definitions {
    /// Loads the history, brings it up to `from`, and adds the wanted tables that it lacks.
    pub(super) async fn start(&mut self, from: &Position, current: &Position) -> Result<()> {
        let database = self.server.source.database.clone();
        let loaded = History::load(&self.server, current).await?;
        let is_usable = loaded.is_some();
        self.history = loaded.unwrap_or_default();
        if !is_usable || !self.catch_up(from).await? {
            self.history = History::default();
            definitions::clear(&database, &self.server.reader).await?;
        }
        if self.named_from.is_none() {
            if self.history.scanned_to().is_none() {
                self.history.set_scanned_to(from);
            }
            let mut new = catalog::tables(&database, &self.server.naming).await?;
            new.retain(|table| (self.is_wanted)(table) && self.history.at(table, from).is_none());
            match self.record(new, from).await {
                // The reader's own stream is about to find the same, and the reader knows what to do.
                Err(error) if is_position_lost(&error) => {}
                recorded => recorded?,
            }
        }
        self.history.save(&self.server).await
    }

    /// Applies the DDL between what was scanned and `from`. Returns false if that cannot be read.
    async fn catch_up(&mut self, from: &Position) -> Result<bool> {
        let Some(scanned_to) =
            self.history.scanned_to().filter(|scanned_to| !has_passed(scanned_to, from))
        else {
            return Ok(true);
        };
        let mut lookahead = Lookahead::at(scanned_to);
        let is_read = has_passed(from, scanned_to)
            && match lookahead.read_to(&self.server, from, |_| false).await {
                Err(error) if is_position_lost(&error) => false,
                read => read?,
            };
        if is_read {
            lookahead.statements.retain(|seen| has_passed(from, &seen.after));
            for seen in &lookahead.statements {
                self.apply(&seen.edits, &seen.after).await?;
            }
            self.history.set_scanned_to(from);
        }
        Ok(is_read)
    }

    /// Records what one statement leaves. Returns the wanted tables for which that is not known.
    pub(super) async fn apply(
        &mut self,
        edits: &[Edit],
        after: &Position,
    ) -> Result<Vec<TableName>> {
        let mut lost = Vec::new();
        for (table, left) in self.work_out(edits, after).await? {
            self.verdicts.remove(&table);
            // The catalog may have told more when the reader last came by.
            let left = left.map(|held| held.or_else(|| self.history.exactly_at(&table, after)));
            if left == Some(None) && (self.is_wanted)(&table) {
                lost.push(table.clone());
            }
            let held = left.flatten();
            if self.history.at(&table, after).is_some()
                || held.is_some() && self.is_of_interest(&table)
            {
                self.history.set(&table, after, held)?;
            }
        }
        Ok(lost)
    }

    /// Each table that a statement touches, with `None` if it is gone afterwards.
    async fn work_out(
        &self,
        edits: &[Edit],
        after: &Position,
    ) -> Result<BTreeMap<TableName, Option<Held>>> {
        let (history, collations) = (&self.history, &self.server.collations);
        let mut left = BTreeMap::<TableName, Option<Held>>::new();
        for edit in edits {
            let held = |table| {
                left.get(table)
                    .cloned()
                    .map_or_else(|| history.before(table, after), Option::flatten)
            };
            let (table, next) = match edit {
                Edit::Create { table, clauses } if self.is_of_interest(table) => {
                    let mut empty = Definition::default();
                    if !clauses.iter().any(|clause| matches!(clause, Clause::Charset(_))) {
                        let database = &self.server.source.database;
                        empty.charset = catalog::charset_of(database, table.schema_or("")).await?;
                    }
                    (table, Some(empty.after(clauses, collations).map(Arc::new)))
                }
                Edit::Copy { table, source } => (table, Some(held(source))),
                Edit::Alter { table, clauses } => (
                    table,
                    Some(
                        held(table).and_then(|last| last.after(clauses, collations)).map(Arc::new),
                    ),
                ),
                Edit::Rename { from, to } => {
                    let moved = held(from);
                    left.insert(from.clone(), None);
                    (to, Some(moved))
                }
                Edit::Create { table, .. } | Edit::Lose(table) => (table, Some(None)),
                Edit::Drop(table) => (table, None),
                Edit::DropSchema(schema) => {
                    let inside = history.tables().filter(|table| table.schema == *schema);
                    left.extend(inside.map(|table| (table.clone(), None)));
                    continue;
                }
                Edit::LoseAll => {
                    left.extend(history.tables().map(|table| (table.clone(), Some(None))));
                    continue;
                }
            };
            left.insert(table.clone(), next);
        }
        Ok(left)
    }

    /// Records each of these tables as it was at a place, as far as the catalog can still tell.
    pub(super) async fn record(&mut self, tables: Vec<TableName>, at: &Position) -> Result<()> {
        if tables.is_empty() {
            return Ok(());
        }
        let mut distinct = HashSet::<Arc<Definition>>::new();
        for (table, lookup) in tables.iter().zip(self.look_up(&tables, at, false).await?) {
            let definition = lookup.undone().ok().map(|definition| {
                let shared = distinct.get(&definition).cloned().unwrap_or(Arc::new(definition));
                distinct.insert(shared.clone());
                shared
            });
            self.history.set(table, at, definition)?;
        }
        Ok(())
    }

    /// A table beside a wanted one may take its place, as the copy of an online schema change does.
    fn is_of_interest(&self, table: &TableName) -> bool {
        let mut known = self.history.tables();
        (self.is_wanted)(table)
            || known.len() < MOST_TABLES
                && known.any(|other| other.schema == table.schema && (self.is_wanted)(other))
    }
}
