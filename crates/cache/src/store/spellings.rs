//! The record of keys that are not plain, which `lua/apply.lua` changes along with their versions.

use anyhow::{Context, Result};
use rowrelay_change::Key;
use rowrelay_engine::{Spelling, fingerprint};

use super::{CacheStore, SCRIPT_ROWS};
use crate::{layout, scripts};

impl CacheStore {
    pub(super) async fn find_spellings(&self, plain: &[Key]) -> Result<Vec<Key>> {
        if plain.is_empty() {
            return Ok(Vec::new());
        }
        let mut ask = redis::pipe();
        for plain in plain {
            ask.hget(self.layout.spellings(layout::bucket(plain)), field(plain));
        }
        let mut keys = Vec::new();
        for record in self.client.pipeline::<Vec<Option<String>>>(&ask).await?.iter().flatten() {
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
            let mut spell = self.layout.call(&scripts::SPELL);
            for Spelling { plain, key, .. } in chunk {
                spell.arg(key.as_str()).arg(layout::bucket(key)).arg(place(plain));
            }
            self.client.invoke::<()>(&spell).await?;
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
