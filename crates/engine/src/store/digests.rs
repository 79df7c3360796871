//! What lets a store be compared with MySQL without being read.

use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
use futures::stream::BoxStream;
use rowrelay_change::{Key, Row};
use rowrelay_schema::Schema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Stands for an entry's content. Stores keep it, so it is the same in every release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Digest(u64);

impl Digest {
    /// The order of the fields does not count, and neither do those that are `uncompared`.
    pub fn of(content: &Row, uncompared: &[String]) -> Result<Digest> {
        let compared = content.iter().filter(|(name, _)| !uncompared.iter().any(|it| it == name));
        let hash = Sha256::digest(serde_json::to_vec(&BTreeMap::from_iter(compared))?);
        Ok(Digest(u64::from_be_bytes(hash[..8].try_into()?)))
    }
}

/// One step of a scan of digests.
pub struct DigestPage {
    pub digests: Vec<(Key, Digest)>,
    /// A scan that is given this goes on after these digests, in any process.
    pub cursor: String,
}

/// A store that can tell what it holds for far less than it costs to read that.
#[async_trait]
pub trait Digests: Send + Sync {
    /// The digest of everything that [`Store::scan`](super::Store::scan) would give, and on the same
    /// terms. It may also give digests of entries that have since been replaced or deleted.
    fn scan<'a>(
        &'a self,
        schema: &'a Schema,
        from: Option<String>,
    ) -> BoxStream<'a, Result<DigestPage>>;

    /// True only if it has had an entry for each of these keys since the last scan began.
    async fn holds_all(&self, keys: &[Key]) -> Result<bool>;
}
