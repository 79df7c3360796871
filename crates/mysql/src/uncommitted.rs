//! Finds a table's outbox rows that are not yet committed: step 3 of a refresh.
//!
//! They are those that a dirty read sees and a plain one does not. The server packs each 64 ids
//! into a number, and ids that are known to be settled are not searched again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::{Key, Version};
use rowrelay_schema::Schema;
use sqlx::Row;
use sqlx::mysql::MySqlRow;

use crate::{Table, dialect, versions};

/// An id that was issued this long ago has been inserted if it ever will be.
const INSERTED_AFTER: Duration = Duration::from_secs(2);

/// How far the outbox has been searched for one table.
#[derive(Default)]
pub(crate) struct Searched {
    /// Every row below this id is committed.
    below: u64,
    /// An id, and a time by which it had been issued.
    issued: Option<(u64, Instant)>,
}

impl Table {
    /// Removes from `rows` the keys that have an uncommitted payload below `version`.
    pub(crate) async fn remove_uncommitted<T>(
        &self,
        schema: &Schema,
        Version(version): Version,
        rows: &mut HashMap<Key, T>,
    ) -> Result<()> {
        let (catalog, started) = (&self.database.catalog, Instant::now());
        let below = catalog.with_entry(self, |entry| entry.searched.start(version));
        // A payload counts only beside an `op`, which is cheaper to look at.
        let between = |first: u64| {
            let table = self.outbox_condition();
            format!(
                "FROM rowrelay_outbox WHERE id >= {first} AND id < {version} AND op <> '' AND {table}"
            )
        };
        let blocks =
            format!("SELECT id DIV 64, BIT_OR(1 << (id MOD 64)) {} GROUP BY 1", between(below));
        let mut open = BTreeMap::<u64, u64>::new();
        let add = |row: MySqlRow| {
            open.insert(row.try_get_unchecked(0)?, row.try_get_unchecked(1)?);
            Ok(())
        };
        self.database.for_each(dialect::dirty(&blocks), add).await?;
        if !open.is_empty() {
            let subtract = |row: MySqlRow| {
                *open.entry(row.try_get_unchecked(0)?).or_default() &=
                    !row.try_get_unchecked::<u64, _>(1)?;
                Ok(())
            };
            self.database.for_each(blocks, subtract).await?;
            open.retain(|_, ids| *ids != 0);
        }
        let first_open = open.keys().next().map(|block| block * 64);
        catalog.with_entry(self, |entry| entry.searched.end(version, started, first_open));
        let Some(first_open) = first_open else { return Ok(()) };
        let mut at_rest: HashSet<_> = rows.keys().map(|key| schema.plain_spelling(key)).collect();
        let strike = |row: MySqlRow| {
            let id: u64 = row.try_get_unchecked(0)?;
            if open.get(&(id / 64)).is_some_and(|ids| ids >> (id % 64) & 1 == 1)
                && let Ok(key) = schema.parse_key(row.try_get_unchecked(1)?)
            {
                at_rest.remove(&schema.plain_spelling(&key));
            }
            Ok(())
        };
        let keys = format!("SELECT id, row_key {}", between(first_open));
        self.database.for_each(dialect::dirty(&keys), strike).await?;
        rows.retain(|key, _| at_rest.contains(&schema.plain_spelling(key)));
        Ok(())
    }
}

impl Searched {
    /// Returns the id from which to search.
    fn start(&mut self, version: u64) -> u64 {
        // The counter has gone back, as when the outbox is truncated.
        if version < self.below {
            *self = Searched::default();
        }
        self.below
    }

    fn end(&mut self, version: u64, started: Instant, first_open: Option<u64>) {
        let aged = self.issued.take_if(|(_, at)| *at + INSERTED_AFTER <= started);
        self.issued.get_or_insert((version, started));
        let inserted = aged.map_or(0, |(id, _)| id).max(version.saturating_sub(versions::RESERVED));
        self.below = self.below.max(inserted.min(first_open.unwrap_or(version)));
    }
}
