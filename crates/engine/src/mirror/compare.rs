//! Compares what a store holds with MySQL, by content.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{Result, ensure};
use rowrelay_change::{Key, Row, Version};
use rowrelay_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{Held, Mirror};

/// The way in which a store is wrong about a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Missing,
    Stale,
    Extra,
}

/// One key for which the store and MySQL disagree.
#[derive(Clone, Debug, Deserialize, Serialize)]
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

impl Mirror {
    /// A difference may only mean that a change is on its way.
    pub async fn compare(&self, schema: &Schema, mut keys: Vec<Key>) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        while !keys.is_empty() {
            let held = self.store.read_some(&keys).await?;
            ensure!(
                (1..=keys.len()).contains(&held.len()),
                "the store did not answer for the keys"
            );
            let held = keys.drain(..held.len()).zip(held).collect();
            differences.extend(self.compare_held(schema, held).await?);
        }
        Ok(differences)
    }

    /// The store is always read before MySQL, so a difference never means that it is ahead.
    pub(crate) async fn compare_held(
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
        self.check_filter(schema)?;
        let mut held: HashMap<_, _> = held.into_iter().collect();
        let mut reading = self.projection.read(schema, held.keys().cloned().collect());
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
        for (key, _) in reading.unreadable {
            if let Some(Held { version, content }) = held.remove(&key) {
                let fault = if content.is_some() { Fault::Stale } else { Fault::Missing };
                differences.push(Difference {
                    key,
                    fault,
                    fields: Vec::new(),
                    version,
                    expected: 0,
                });
            }
        }
        ensure!(held.is_empty(), "MySQL did not answer for {} keys", held.len());
        Ok(differences)
    }

    /// What the store should have for this row, unless its `where` hides it.
    pub(super) fn expected(&self, schema: &Schema, key: &Key, row: Row) -> Option<Result<Row>> {
        match self.shows(schema, &row) {
            Ok(true) => {}
            Ok(false) => return None,
            Err(error) => return Some(Err(error)),
        }
        let presented = match schema.present(&row) {
            Cow::Owned(presented) => presented,
            Cow::Borrowed(_) => row,
        };
        Some(self.store.expected(schema, key, presented))
    }

    fn difference(
        &self,
        schema: &Schema,
        key: Key,
        row: Option<Row>,
        held: &Held,
    ) -> Option<Difference> {
        let mut expected = row.and_then(|row| self.expected(schema, &key, row));
        if let (Some(Ok(expected)), Some(held)) = (&mut expected, &held.content) {
            self.store.allow_for_expiry(expected, held);
        }
        let (fault, fields) = match (&expected, &held.content) {
            (None, None) => return None,
            (None, Some(_)) => (Fault::Extra, Vec::new()),
            (Some(_), None) => (Fault::Missing, Vec::new()),
            (Some(Ok(expected)), Some(content)) if is_same(schema, expected, content) => {
                return None;
            }
            (Some(_), Some(content)) if self.store.is_remnant(content) => {
                (Fault::Missing, Vec::new())
            }
            (Some(Ok(expected)), Some(content)) => {
                (Fault::Stale, differing(schema, expected, content))
            }
            // The row cannot be written at all, so what the store has is an older one.
            (Some(Err(_)), Some(_)) => (Fault::Stale, Vec::new()),
        };
        let expected = Vec::from_iter(expected.iter().flatten().flat_map(Row::iter));
        let expected = BuildHasherDefault::<DefaultHasher>::new().hash_one(expected);
        Some(Difference { key, fault, fields, version: held.version, expected })
    }
}

/// Whether these are the same content. A view's arrays may come in another order.
pub(super) fn is_same(schema: &Schema, one: &Row, other: &Row) -> bool {
    one == other || differing(schema, one, other).is_empty()
}

fn differing(schema: &Schema, one: &Row, other: &Row) -> Vec<String> {
    let fields: BTreeSet<_> = one.columns().chain(other.columns()).collect();
    let differs = |field: &&str| match (one.get(field), other.get(field)) {
        (Some(one), Some(other)) => one != other && !schema.is_reordered(field, one, other),
        _ => true,
    };
    fields.into_iter().filter(differs).map(String::from).collect()
}

pub(crate) fn keys_of(differences: &[Difference]) -> Vec<Key> {
    differences.iter().map(|difference| difference.key.clone()).collect()
}
