//! Reads rows plainly, a few megabytes at a time.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use anyhow::Result;
use rowrelay_change::{Key, Row};
use rowrelay_schema::{Schema, Selection};
use sqlx::Row as _;
use sqlx::mysql::MySqlRow;

use crate::Table;

/// The most that one read of users' rows holds in memory, give or take a row.
pub(crate) const READ_BYTES: usize = 4 << 20;

/// The committed rows of a selection.
pub struct Reading<'a> {
    table: &'a Table,
    schema: &'a Schema,
    pub(crate) unread: Option<Selection>,
    /// Keys that no row can have, such as those from before the primary key was changed.
    impossible: Vec<Key>,
    /// How many rows are expected to fit into one read.
    pub(crate) limit: usize,
}

/// Stands for a row's content. An absent row has `None`.
pub(crate) type Digest = Option<u64>;

impl<'a> Reading<'a> {
    pub fn new(table: &'a Table, schema: &'a Schema, mut selection: Selection) -> Reading<'a> {
        let mut impossible = Vec::new();
        if let Selection::Keys(keys) = &mut selection {
            keys.sort_unstable();
            keys.dedup();
            impossible.extend(keys.extract_if(.., |key| !schema.is_key(key)));
        }
        let unread = Some(selection).filter(|selection| !is_empty(selection));
        Reading { table, schema, unread, impossible, limit: 1 << 20 }
    }

    /// The next rows, each under the key that MySQL has for it, and `None` for each absent key.
    pub async fn next(&mut self) -> Result<Option<Vec<(Key, Option<Row>)>>> {
        let rows = self.next_with_digests().await?;
        Ok(rows.map(|rows| rows.into_iter().map(|(key, row, _)| (key, row)).collect()))
    }

    pub(crate) async fn next_with_digests(
        &mut self,
    ) -> Result<Option<Vec<(Key, Option<Row>, Digest)>>> {
        let absent = |key| (key, None, None);
        let Some(mut part) = self.unread.take() else {
            let rows = Vec::from_iter(self.impossible.drain(..).map(absent));
            return Ok(Some(rows).filter(|rows| !rows.is_empty()));
        };
        let (limit, mut later) = (self.limit, Vec::new());
        if let Selection::Keys(keys) = &mut part {
            later = keys.split_off(limit.min(keys.len()));
        }
        let (mut rows, mut bytes, mut cut) = (Vec::new(), 0, false);
        // What does not fit is passed over rather than left unread, which would cost the connection.
        let take = |result: MySqlRow| {
            cut = bytes > READ_BYTES;
            if !cut {
                let ((digest, size), row) = (measure(&result), self.schema.decode(&result)?);
                bytes += size;
                rows.push((self.schema.key_of(&row), Some(row), digest));
            }
            Ok(())
        };
        let select = format!("{} LIMIT {limit}", self.schema.select(&part)?);
        self.table.database.for_each(select, take).await?;
        self.limit = fitting(rows.len(), bytes).min(limit * 4).min(1 << 20);
        self.unread = match part {
            Selection::Range { through, .. } => (cut || rows.len() == limit).then(|| {
                Selection::Range { after: rows.last().map(|(key, ..)| key.clone()), through }
            }),
            Selection::Keys(mut keys) => {
                let found: HashSet<_> = rows.iter().map(|(key, ..)| key).collect();
                keys.retain(|key| !found.contains(key));
                if cut {
                    later.extend(keys);
                } else {
                    // They go first, as an absent key may be another spelling of a present one.
                    rows.splice(..0, keys.into_iter().map(absent));
                }
                Some(Selection::Keys(later)).filter(|later| !is_empty(later))
            }
        };
        Ok(Some(rows))
    }
}

/// How many rows of this size make one read.
pub(crate) fn fitting(rows: usize, bytes: usize) -> usize {
    (READ_BYTES / (bytes / rows.max(1)).max(1)).max(1)
}

/// A row's digest and size. The hash has a random key, so that nobody can write two rows that collide.
pub(crate) fn measure(result: &MySqlRow) -> (Digest, usize) {
    static KEYED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let (mut hasher, mut size) = (KEYED.build_hasher(), 0);
    for index in 0..result.len() {
        let value: Option<&[u8]> = result.try_get_unchecked(index).unwrap_or_default();
        size += value.map_or(0, <[u8]>::len);
        value.hash(&mut hasher);
    }
    (Some(hasher.finish()), size)
}

fn is_empty(selection: &Selection) -> bool {
    matches!(selection, Selection::Keys(keys) if keys.is_empty())
}
