//! Finds the keys that are worth comparing by content, with next to no reading of the store.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rowrelay_change::Key;
use rowrelay_schema::Schema;

use crate::{Digest, Digests, Mirror};

/// A key that the store lacks has this many looked up one by one.
const KEYS_AT_ONCE: usize = 500;

impl Mirror {
    /// The keys whose rows are not known to have these digests.
    pub(crate) async fn unmatched(
        &self,
        schema: &Schema,
        digests: &[(Key, Digest)],
    ) -> Result<Vec<Key>> {
        self.check_filter(schema)?;
        let uncompared = self.store.uncompared(schema).await?;
        let keys = digests.iter().map(|(key, _)| key.clone()).collect();
        let (mut reading, mut wanted) = (self.projection.read(schema, keys), HashMap::new());
        while let Some(rows) = reading.next().await? {
            for (key, row) in rows {
                if let Some(Ok(content)) = row.and_then(|row| self.expected(schema, &key, row)) {
                    wanted.insert(key, Digest::of(&content, &uncompared)?);
                }
            }
        }
        let unmatched = digests.iter().filter(|(key, digest)| wanted.get(key) != Some(digest));
        Ok(unmatched.map(|(key, _)| key.clone()).collect())
    }

    /// Whether the store holds each key. It first takes out the keys that the store need not hold.
    pub(crate) async fn holds_by_count(
        &self,
        schema: &Schema,
        digests: &dyn Digests,
        keys: &mut Vec<Key>,
    ) -> Result<Vec<bool>> {
        if self.store.filter().is_none() && digests.holds_all(keys).await? {
            return Ok(vec![true; keys.len()]);
        }
        let (mut reading, mut unwanted) =
            (self.projection.read(schema, keys.clone()), HashSet::new());
        while let Some(rows) = reading.next().await? {
            for (key, row) in rows {
                if row.is_none_or(|row| matches!(self.shows(schema, &row), Ok(false))) {
                    unwanted.insert(key);
                }
            }
        }
        keys.retain(|key| !unwanted.contains(key));
        let mut held = Vec::with_capacity(keys.len());
        for keys in keys.chunks(KEYS_AT_ONCE) {
            held.extend(match digests.holds_all(keys).await? {
                true => vec![true; keys.len()],
                false => self.store.holds(keys).await?,
            });
        }
        Ok(held)
    }
}
