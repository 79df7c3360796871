//! Compares a store with MySQL by content, in both directions.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};

use anyhow::{Result, ensure};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rowrelay_change::{Key, Row, Version};
use rowrelay_mysql::Reading;
use rowrelay_schema::Schema;
use serde::Serialize;

use crate::{Held, Mirror, Pace};

const PAGE_BYTES: usize = 1 << 20;
/// 24 MB. The keys beyond it only cost a second look.
const MOST_SEEN: usize = 3_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Missing,
    Stale,
    Extra,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub key: Key,
    pub fault: Fault,
    /// Those that differ, in a stale row.
    pub fields: Vec<String>,
    /// The store's, when it was read.
    #[serde(skip)]
    pub(crate) version: Version,
    /// A hash of what the store should have had, which tells whether the row has changed since.
    #[serde(skip)]
    pub(crate) expected: u64,
}

/// The keys that a scan of the store has dealt with, so that the walk over the table can skip them.
#[derive(Default)]
pub(crate) struct Seen {
    /// Random each time, so that a collision cannot hide the same row twice.
    hasher: RandomState,
    hashes: Vec<u64>,
    sorted: bool,
}

/// One page of a scan.
pub(crate) struct Scanned {
    pub keys: Vec<Key>,
    pub differences: Vec<Difference>,
}

impl Seen {
    pub fn add(&mut self, keys: &[Key]) {
        let room = MOST_SEEN - self.hashes.len();
        self.hashes.extend(keys.iter().take(room).map(|key| self.hasher.hash_one(key)));
        self.sorted = false;
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// Whether some keys had to be left out.
    pub fn is_full(&self) -> bool {
        self.hashes.len() == MOST_SEEN
    }

    pub fn remove_from(&mut self, keys: &mut Vec<Key>) {
        if !std::mem::replace(&mut self.sorted, true) {
            self.hashes.sort_unstable();
        }
        keys.retain(|key| self.hashes.binary_search(&self.hasher.hash_one(key)).is_err());
    }
}

impl Mirror {
    /// How many rows to ask a store for at once.
    pub(crate) async fn page_rows(&self, schema: &Schema, pace: &Pace) -> Result<usize> {
        let row_bytes = self.table.typical_row_bytes(schema).await?.max(1);
        Ok((PAGE_BYTES / row_bytes).clamp(1, pace.chunk_rows()))
    }

    /// Everything that the store has, against MySQL. The next page is fetched while one is compared.
    pub(crate) fn scan<'a>(
        &'a self,
        schema: &'a Schema,
        page_rows: usize,
    ) -> BoxStream<'a, Result<Scanned>> {
        let compare = move |crate::Page { rows: page, .. }| async move {
            let keys = page.iter().map(|(key, _)| key.clone()).collect();
            Ok(Scanned { keys, differences: self.compare_held(schema, page).await? })
        };
        self.store.scan(schema, page_rows, None).map_ok(compare).try_buffered(2).boxed()
    }

    /// A difference may only mean that a change is on its way.
    pub async fn compare(&self, schema: &Schema, keys: Vec<Key>) -> Result<Vec<Difference>> {
        let held = self.store.read(&keys).await?;
        self.compare_held(schema, keys.into_iter().zip(held).collect()).await
    }

    /// The store is always read before MySQL, so a difference never means that it is ahead.
    async fn compare_held(
        &self,
        schema: &Schema,
        held: Vec<(Key, Held)>,
    ) -> Result<Vec<Difference>> {
        let mut differences = self.differences(schema, held).await?;
        if differences.iter().any(|difference| !difference.fields.is_empty()) {
            let uncompared = self.store.uncompared(schema).await?;
            differences.retain_mut(|Difference { fields, .. }| {
                let had_none = fields.is_empty();
                fields.retain(|field| !uncompared.contains(field));
                had_none || !fields.is_empty()
            });
        }
        Ok(differences)
    }

    /// How this content differs from MySQL's rows, in any field.
    pub(crate) async fn differences(
        &self,
        schema: &Schema,
        held: Vec<(Key, Held)>,
    ) -> Result<Vec<Difference>> {
        let mut held: HashMap<_, _> = held.into_iter().collect();
        let mut reading = Reading::of_keys(self.database(), schema, held.keys().cloned().collect());
        let mut differences = Vec::new();
        while !held.is_empty()
            && let Some(rows) = reading.next().await?
        {
            for (key, row) in rows {
                // A row under another spelling was not asked about.
                if let Some(held) = held.remove(&key) {
                    differences.extend(self.difference(schema, key, row, &held));
                }
            }
        }
        ensure!(held.is_empty(), "MySQL did not answer for {} keys", held.len());
        Ok(differences)
    }

    fn difference(
        &self,
        schema: &Schema,
        key: Key,
        row: Option<Row>,
        held: &Held,
    ) -> Option<Difference> {
        let expected = row.map(|row| {
            let presented = match schema.present(&row) {
                Cow::Owned(presented) => presented,
                Cow::Borrowed(_) => row,
            };
            self.store.expected(schema, &key, presented)
        });
        let (fault, fields) = match (&expected, &held.content) {
            (None, None) => return None,
            (None, Some(_)) => (Fault::Extra, Vec::new()),
            (Some(_), None) => (Fault::Missing, Vec::new()),
            (Some(Ok(expected)), Some(content)) if expected == content => return None,
            (Some(_), Some(content)) if self.store.is_remnant(content) => {
                (Fault::Missing, Vec::new())
            }
            (Some(Ok(expected)), Some(content)) => (Fault::Stale, differing(expected, content)),
            // The row cannot be written at all, so what the store has is an older one.
            (Some(Err(_)), Some(_)) => (Fault::Stale, Vec::new()),
        };
        let expected = Vec::from_iter(expected.iter().flatten().flat_map(Row::iter));
        let expected = BuildHasherDefault::<DefaultHasher>::new().hash_one(expected);
        Some(Difference { key, fault, fields, version: held.version, expected })
    }
}

fn differing(one: &Row, other: &Row) -> Vec<String> {
    let fields: BTreeSet<_> = one.columns().chain(other.columns()).collect();
    let differs = |field: &&str| one.get(field) != other.get(field);
    fields.into_iter().filter(differs).map(String::from).collect()
}

pub(crate) fn keys_of(differences: &[Difference]) -> Vec<Key> {
    differences.iter().map(|difference| difference.key.clone()).collect()
}
