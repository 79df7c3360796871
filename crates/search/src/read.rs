//! Reads back what the index holds for some keys.

use anyhow::Result;
use rowrelay_change::Key;
use rowrelay_engine::Held;

use crate::{SearchStore, document, fetch, page_size};

impl SearchStore {
    /// Reads the leading keys, as many as fit in one answer.
    pub(crate) async fn read_documents(&self, keys: &[Key]) -> Result<Vec<Held>> {
        let ids: Vec<_> = keys.iter().take(page_size::LARGEST).map(document::id).collect();
        let ids: Vec<&str> = ids.iter().map(AsRef::as_ref).collect();
        let documents =
            fetch::leading(&self.client, &self.write_alias, &ids, &self.read_size).await?;
        let absent: Vec<_> = ids
            .iter()
            .zip(&documents)
            .filter(|(_, found)| found.version.is_none())
            .map(|(id, _)| *id)
            .collect();
        let mut deletes = self.ledger.deletes(&absent).await?.into_iter();
        let held = |found: fetch::Fetched| Held {
            version: found.version.or_else(|| deletes.next().flatten()).unwrap_or_default(),
            content: found.source,
        };
        Ok(documents.into_iter().map(held).collect())
    }

    pub(crate) async fn have_documents(&self, keys: &[Key]) -> Result<Vec<bool>> {
        let ids: Vec<_> = keys.iter().map(document::id).collect();
        let ids = Vec::from_iter(ids.iter().map(AsRef::as_ref));
        let versions = fetch::versions(&self.client, &self.write_alias, &ids).await?;
        Ok(versions.iter().map(Option::is_some).collect())
    }

    /// A deleted spelling matters only to an index that has yet to apply that delete, which may be
    /// either of the two in a reindex.
    pub(crate) async fn find_spellings(&self, plain: &[Key]) -> Result<Vec<Key>> {
        let (mut keys, deleted) = self.ledger.present_and_deleted_spellings(plain).await?;
        let held = self.have_documents(&deleted).await?;
        keys.extend(deleted.into_iter().zip(held).filter_map(|(key, held)| held.then_some(key)));
        Ok(keys)
    }
}
