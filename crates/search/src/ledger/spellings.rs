//! The record of keys that are not plain: one document for all the spellings of a plain key.
//!
//! A spelling whose row is deleted is only marked, because the two indices of a reindex apply that
//! delete at different times. Once all are marked, the document expires as a delete's entry does.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rowrelay_change::{Key, Version};
use rowrelay_engine::Spelling;
use rowrelay_runtime::refuse;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Ledger, is_expired};
use crate::bulk::Bulk;
use crate::fetch::{self, Fetched};
use crate::item::Written;

/// A write fails only when another has succeeded, so few writers need this many.
const ATTEMPTS: usize = 50;

#[derive(Deserialize, Serialize)]
struct Recorded {
    key: Key,
    version: Version,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    deleted_at: Option<i64>,
}

/// What is to be noted in one document.
#[derive(Default)]
struct Pending<'a> {
    spellings: Vec<&'a Spelling<'a>>,
    /// The version that the document had at least. The server knows it for a minute after it expires.
    taken: Version,
}

impl Ledger {
    pub async fn present_and_deleted_spellings(
        &self,
        plain: &[Key],
    ) -> Result<(Vec<Key>, Vec<Key>)> {
        let ids: Vec<_> = plain.iter().map(id).collect();
        let (mut present, mut deleted) = (Vec::new(), Vec::new());
        for (_, record) in self.records(ids.iter()).await? {
            for Recorded { key, deleted_at, .. } in record {
                if deleted_at.is_some() { deleted.push(key) } else { present.push(key) }
            }
        }
        Ok((present, deleted))
    }

    /// Notes that these were written, or with `deleted_at`, that they were deleted.
    ///
    /// A document is written at the version after the one that was read, so that of two writers
    /// who read the same one, the second meets a conflict and reads again.
    pub async fn note_spellings(
        &self,
        spellings: &[Spelling<'_>],
        deleted_at: Option<i64>,
    ) -> Result<()> {
        let mut pending = BTreeMap::<String, Pending>::new();
        for spelling in spellings {
            pending.entry(id(&spelling.plain)).or_default().spellings.push(spelling);
        }
        for _ in 0..ATTEMPTS {
            let records = self.records(pending.keys()).await?;
            let (mut bulk, mut sent) = (Bulk::default(), Vec::new());
            for ((id, noted), (read, mut record)) in pending.into_iter().zip(records) {
                if merge(&mut record, &noted.spellings, deleted_at) {
                    let version = Version(read.unwrap_or(noted.taken).0 + 1);
                    bulk.index(&id, version, &document(&id, version, &record))?;
                    sent.push((id, Pending { taken: version, ..noted }));
                }
            }
            let written = bulk.send(&self.client, &self.alias).await?;
            pending = BTreeMap::new();
            for ((id, noted), written) in sent.into_iter().zip(written) {
                match written {
                    Written::Created | Written::Done => {}
                    Written::Conflict(held) => {
                        pending.insert(id, Pending { taken: held.unwrap_or(noted.taken), ..noted });
                    }
                    Written::Refused(_) => bail!("`{}` refused an entry", self.alias),
                }
            }
            if pending.is_empty() {
                return Ok(());
            }
        }
        bail!("other writers keep changing the same entries of `{}`", self.alias)
    }

    /// Each document's version and spellings, as of now.
    async fn records(
        &self,
        ids: impl Iterator<Item = &String>,
    ) -> Result<Vec<(Option<Version>, Vec<Recorded>)>> {
        let ids: Vec<_> = ids.map(String::as_str).collect();
        let record = |Fetched { version, source, .. }| {
            let spellings =
                source.as_ref().and_then(|source: &rowrelay_change::Row| source.get("spellings"));
            let record = spellings.and_then(|spellings| Vec::deserialize(spellings).ok());
            if version.is_some() && record.is_none() {
                refuse!(
                    "the index behind `{}` does not give back the `_source` that Rowrelay wrote. \
                     Delete it, and it is made again",
                    self.alias
                );
            }
            Ok((version, record.unwrap_or_default()))
        };
        fetch::documents(&self.client, &self.alias, &ids).await?.into_iter().map(record).collect()
    }
}

/// The id holds the version of this format. No row's document has an id that starts this way.
fn id(plain: &Key) -> String {
    format!("sha256:spellings:v1:{}", hex::encode(&Sha256::digest(plain.as_str())[..16]))
}

/// Lets the newest version of each spelling win. Returns whether the record has changed.
fn merge(record: &mut Vec<Recorded>, spellings: &[&Spelling], deleted_at: Option<i64>) -> bool {
    record.retain(|recorded| !recorded.deleted_at.is_some_and(is_expired));
    let mut changed = false;
    for &&Spelling { key, version, .. } in spellings {
        match record.iter_mut().find(|recorded| recorded.key == *key) {
            Some(recorded) if recorded.version < version => {
                (recorded.version, recorded.deleted_at) = (version, deleted_at);
            }
            None if deleted_at.is_none() => {
                record.push(Recorded { key: key.clone(), version, deleted_at })
            }
            _ => continue,
        }
        changed = true;
    }
    changed
}

/// It has the fields of a delete's entry only when none of its spellings is present.
fn document(id: &str, version: Version, record: &[Recorded]) -> serde_json::Value {
    let deletes: Option<Vec<_>> = record.iter().map(|recorded| recorded.deleted_at).collect();
    match deletes.into_iter().flatten().max() {
        Some(last) => {
            json!({ "spellings": record, "id": id, "version": version, "deleted_at": last })
        }
        None => json!({ "spellings": record }),
    }
}
