//! Reads rows plainly, a few megabytes at a time.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use rowrelay_change::{Key, Row};
use rowrelay_schema::{Schema, Selection};
use sqlx::Row as _;
use sqlx::mysql::MySqlRow;

use crate::Relation;
use crate::error::is_about_values;

/// The most that one read of users' rows holds in memory, give or take a row.
pub(crate) const READ_BYTES: usize = 4 << 20;

/// The committed rows of a selection.
pub struct Reading<'a> {
    relation: &'a dyn Relation,
    schema: &'a Schema,
    pub(crate) unread: Option<Selection>,
    /// Keys that no row can have, such as those from before the primary key was changed.
    impossible: Vec<Key>,
    /// How many rows are expected to fit into one read.
    pub(crate) limit: usize,
    /// The keys so far that have no one row and are not absent, with the reason. It may quote values.
    pub unreadable: Vec<(Key, String)>,
}

/// Stands for a row's content. An absent row has `None`.
pub(crate) type Digest = Option<u64>;

type Found = (Key, Option<Row>, Digest);

impl<'a> Reading<'a> {
    pub fn new(
        relation: &'a dyn Relation,
        schema: &'a Schema,
        mut selection: Selection,
    ) -> Reading<'a> {
        let mut impossible = Vec::new();
        if let Selection::Keys(keys) = &mut selection {
            keys.sort_unstable();
            keys.dedup();
            impossible.extend(keys.extract_if(.., |key| !schema.is_key(key)));
        }
        let unread = Some(selection).filter(|selection| !is_empty(selection));
        Reading { relation, schema, unread, impossible, limit: 1 << 20, unreadable: Vec::new() }
    }

    /// The next rows, each under the key that MySQL has for it, and `None` for each absent key.
    pub async fn next(&mut self) -> Result<Option<Vec<(Key, Option<Row>)>>> {
        let rows = self.next_with_digests().await?;
        Ok(rows.map(|rows| rows.into_iter().map(|(key, row, _)| (key, row)).collect()))
    }

    pub(crate) async fn next_with_digests(&mut self) -> Result<Option<Vec<Found>>> {
        let rows = match self.unread.take() {
            Some(Selection::Keys(keys)) => self.read_keys(keys).await?,
            Some(Selection::Range { after, through }) => self.read_range(after, through).await?,
            None if self.impossible.is_empty() => return Ok(None),
            None => self.impossible.drain(..).map(absent).collect(),
        };
        Ok(Some(rows))
    }

    async fn read_range(&mut self, after: Option<Key>, through: Option<Key>) -> Result<Vec<Found>> {
        let (limit, range) = (self.limit, Selection::Range { after, through: through.clone() });
        let (rows, passed_over) = self.fetch(&range).await?;
        let after = rows.last().map(|(key, ..)| key.clone());
        let has_more = !passed_over.is_empty() || rows.len() == limit;
        self.unread = has_more.then_some(Selection::Range { after, through });
        Ok(rows)
    }

    async fn read_keys(&mut self, mut keys: Vec<Key>) -> Result<Vec<Found>> {
        let mut later = keys.split_off(self.limit.min(keys.len()));
        let mut rows = match self.fetch(&Selection::Keys(keys.clone())).await {
            Ok((mut rows, passed_over)) => {
                let found: HashSet<_> = rows.iter().map(|(key, ..)| key).collect();
                keys.retain(|key| !found.contains(key));
                if !passed_over.is_empty() {
                    later.append(&mut keys);
                }
                self.set_repeated_aside(&mut rows, passed_over).await?;
                rows
            }
            // Halving finds the key whose values the query fails on, and spares the others.
            Err(error) if is_about_values(&error) && self.relation.as_table().is_none() => {
                self.limit = keys.len().div_ceil(2);
                match keys.len() {
                    1 => self.unreadable.extend(keys.pop().zip(Some(format!("{error:#}")))),
                    _ => drop(later.splice(..0, keys.drain(..))),
                }
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        // They go first, as an absent key may be another spelling of a present one.
        rows.splice(..0, keys.into_iter().map(absent));
        self.unread = Some(Selection::Keys(later)).filter(|later| !is_empty(later));
        Ok(rows)
    }

    /// Returns the rows that fit, and the keys of the others. Leaving those unread would cost the
    /// connection.
    async fn fetch(&mut self, selection: &Selection) -> Result<(Vec<Found>, HashSet<Key>)> {
        let (schema, mut rows, mut passed_over, mut bytes) =
            (self.schema, Vec::new(), HashSet::new(), 0);
        let mut take = |result: MySqlRow| {
            ensure!(result.len() == schema.columns.len(), "the columns have just changed");
            if bytes > READ_BYTES {
                passed_over.insert(schema.decode_key(&result)?);
            } else {
                let ((digest, size), row) = (measure(&result), schema.decode(&result)?);
                bytes += size;
                rows.push((schema.key_of(&row), Some(row), digest));
            }
            Ok(())
        };
        match selection {
            Selection::Keys(keys) => self.relation.for_each_row(schema, keys, &mut take).await?,
            range => {
                let select =
                    format!("{} LIMIT {}", self.relation.select(schema, range)?, self.limit);
                self.relation.database().for_each(select, take).await?
            }
        }
        self.limit = fitting(rows.len(), bytes).min(self.limit * 4).min(1 << 20);
        Ok((rows, passed_over))
    }

    async fn set_repeated_aside(
        &mut self,
        rows: &mut Vec<Found>,
        mut seen: HashSet<Key>,
    ) -> Result<()> {
        if self.relation.as_table().is_some() {
            return Ok(());
        }
        let repeated = rows.iter().map(|(key, ..)| key).filter(|&key| !seen.insert(key.clone()));
        let repeated: HashSet<_> = repeated.cloned().collect();
        if !repeated.is_empty() {
            rows.retain(|(key, ..)| !repeated.contains(key));
            let keys = Vec::from_iter(repeated);
            let reasons = self.relation.explain_repeats(self.schema, &keys).await?;
            self.unreadable.extend(keys.into_iter().zip(reasons));
        }
        Ok(())
    }
}

fn absent(key: Key) -> Found {
    (key, None, None)
}

/// How many rows of this size make one read.
pub(crate) fn fitting(rows: usize, bytes: usize) -> usize {
    (READ_BYTES / (bytes / rows.max(1)).max(1)).max(1)
}

/// A row's digest and size. The hash has a random key, so that nobody can write two rows that collide.
pub(crate) fn measure(result: &MySqlRow) -> (Digest, usize) {
    static KEYED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    // The hasher is several times faster on one run of bytes than on each value and length.
    let (mut lengths, mut values) = (Vec::with_capacity(result.len()), Vec::with_capacity(1024));
    for index in 0..result.len() {
        let value: Option<&[u8]> = result.try_get_unchecked(index).unwrap_or_default();
        lengths.push(value.map_or(u32::MAX, |value| value.len() as u32));
        values.extend_from_slice(value.unwrap_or_default());
    }
    (Some(KEYED.hash_one((lengths, &values))), values.len())
}

fn is_empty(selection: &Selection) -> bool {
    matches!(selection, Selection::Keys(keys) if keys.is_empty())
}
