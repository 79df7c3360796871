//! The record of keys that are not plain, which `lua/home/apply.lua` changes along with their versions.

use anyhow::{Context, Result};
use redis::Cmd;
use rowrelay_change::Key;
use rowrelay_engine::{Spelling, fingerprint};

use super::{CacheStore, SCRIPT_ROWS};
use crate::{layout, scripts};

impl CacheStore {
    pub(super) async fn find_spellings(&self, plain: &[Key]) -> Result<Vec<Key>> {
        let ask = |plain| Cmd::hget(self.layout.spellings(layout::bucket(plain)), field(plain));
        let records: Vec<Option<String>> =
            self.client.query_all(plain.iter().map(ask).collect()).await?;
        let mut keys = Vec::new();
        for record in records.iter().flatten() {
            // The parser's own message may quote a key.
            let record: Option<Vec<Key>> = serde_json::from_str(record).ok();
            keys.extend(record.with_context(|| {
                format!("another writer has changed `{}spellings:*`", self.layout.bookkeeping)
            })?);
        }
        Ok(keys)
    }

    pub(super) async fn add_spellings(&self, held: &[Spelling<'_>]) -> Result<()> {
        for chunk in held.chunks(SCRIPT_ROWS) {
            let keys = chunk.iter().flat_map(|Spelling { plain, key, .. }| {
                [
                    self.layout.versions(layout::bucket(key)),
                    self.layout.spellings(layout::bucket(plain)),
                ]
            });
            let mut spell = self.layout.call(&scripts::SPELL, keys);
            for Spelling { plain, key, .. } in chunk {
                spell.arg(key.as_str()).arg(layout::bucket(key)).arg(place(plain));
            }
            self.client.query::<()>(spell).await?;
        }
        Ok(())
    }
}

/// Where the spellings of a plain key are, in the form that the scripts take.
pub(super) fn place(plain: &Key) -> String {
    format!("{}:{}", layout::bucket(plain), field(plain))
}

/// A short digest saves memory. Two keys that share one only refresh each other's rows as well.
fn field(plain: &Key) -> String {
    fingerprint(plain.as_str())[..8].to_owned()
}
