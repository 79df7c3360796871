//! Reads back what Redis holds.

use std::ops::Range;

use anyhow::Result;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowrelay_change::{Key, Row, Version};
use rowrelay_engine::Held;
use rowrelay_schema::Schema;

use super::{CacheStore, SCRIPT_ROWS};
use crate::layout::{self, BUCKETS};
use crate::{entry, scripts};

/// Stands beside the columns in a row's content, for the groups that the row is counted in.
pub(super) const COUNTED: &str = "(counts)";
/// Stands there too for a hash that someone has given an expiry, so that it is written again.
const EXPIRY: &str = "(expiry)";

const BUCKETS_AT_ONCE: u32 = 32;

/// A version, the row's groups if it is counted, the words of its hash, and whether that expires.
type Stored = (u64, Option<String>, Vec<(Vec<u8>, Vec<u8>)>, bool);

impl CacheStore {
    pub(super) async fn read_rows(&self, keys: &[Key]) -> Result<Vec<Held>> {
        let mut held = Vec::with_capacity(keys.len());
        for chunk in keys.chunks(SCRIPT_ROWS) {
            let mut read = self.layout.call(&scripts::READ);
            for key in chunk {
                read.arg(key.as_str()).arg(layout::bucket(key));
            }
            held.extend(self.client.invoke::<Vec<Stored>>(&read).await?.into_iter().map(content));
        }
        Ok(held)
    }

    pub(super) fn content_of(&self, row: &Row) -> Row {
        let fields = entry::fields(row).filter(|_| self.settings.rows);
        let mut content: Row = fields.map(|(column, text)| (column, text.into())).collect();
        content.push(COUNTED, entry::groups(&self.settings.count_by, row).into());
        content
    }

    /// Every key that has a version, then during a take-over every hash that has none.
    pub(super) fn scan_all<'a>(
        &'a self,
        schema: &'a Schema,
        rows: usize,
    ) -> BoxStream<'a, Result<Vec<(Key, Held)>>> {
        let versioned = stream::iter((0..BUCKETS).step_by(BUCKETS_AT_ONCE as usize))
            .then(|first| self.versioned_keys(first..first + BUCKETS_AT_ONCE));
        let strays = stream::try_unfold(Some(0), move |cursor| async move {
            let Some(cursor) = cursor else { return Ok(None) };
            if cursor == 0 && self.meta_field("taking_over").await?.is_none() {
                return Ok(None);
            }
            let (next, names) = self.scan_rows(cursor).await?;
            anyhow::Ok(Some((self.strays(schema, names).await?, (next != 0).then_some(next))))
        });
        let keys =
            versioned.chain(strays).map_ok(|keys| stream::iter(keys).map(anyhow::Ok)).try_flatten();
        let pages = keys.try_chunks(rows).map_err(|error| error.1);
        pages
            .and_then(move |keys| async move {
                Ok(keys.iter().cloned().zip(self.read_rows(&keys).await?).collect())
            })
            .boxed()
    }

    async fn versioned_keys(&self, buckets: Range<u32>) -> Result<Vec<Key>> {
        let mut ask = redis::pipe();
        for bucket in buckets {
            ask.hkeys(self.layout.versions(bucket));
        }
        let keys: Vec<Vec<String>> = self.client.pipeline(&ask).await?;
        Ok(keys.into_iter().flatten().map(Key::new).collect())
    }

    /// A name that could not be one of the table's keys, such as `order:stats`, is not ours.
    async fn strays(&self, schema: &Schema, names: Vec<Vec<u8>>) -> Result<Vec<Key>> {
        let key = |name: Vec<u8>| {
            Some(Key::new(String::from_utf8(name).ok()?.strip_prefix(&self.layout.rows)?))
        };
        let mut keys: Vec<_> = names
            .into_iter()
            .filter_map(key)
            .filter(|key| self.settings.rows && schema.is_key(key))
            .collect();
        if !keys.is_empty() {
            let mut ask = redis::pipe();
            for key in &keys {
                ask.hexists(self.layout.versions(layout::bucket(key)), key.as_str());
            }
            let mut versioned = self.client.pipeline::<Vec<bool>>(&ask).await?.into_iter();
            keys.retain(|_| versioned.next() == Some(false));
        }
        Ok(keys)
    }

    /// One step of a SCAN over the keys under the prefix.
    pub(super) async fn scan_rows(&self, cursor: u64) -> Result<(u64, Vec<Vec<u8>>)> {
        let mut scan = redis::cmd("SCAN");
        scan.arg(cursor).arg("MATCH").arg(self.layout.rows_pattern()).arg("COUNT").arg(5000);
        self.client.query(&scan).await
    }
}

fn content((version, groups, fields, expires): Stored) -> Held {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let mut content: Row =
        fields.into_iter().map(|(column, value)| (text(column), text(value).into())).collect();
    if let Some(groups) = groups {
        content.push(COUNTED, groups.into());
    }
    if expires {
        content.push(EXPIRY, true.into());
    }
    Held { version: Version(version), content: Some(content).filter(|content| !content.is_empty()) }
}
