//! A side index that remembers deletes for days. The search server forgets them after a minute,
//! and would then let a late duplicate bring a document back. It also holds the keys' spellings and parents,
//! and the documents' digests.

mod digests;
mod links;
mod open;
mod spellings;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chrono::Utc;
use rowrelay_change::Version;
use rowrelay_engine::{Note, REMEMBER_DELETES};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::digests::Sheet;
use crate::Client;
use crate::bulk::Bulk;
use crate::fetch;
use crate::item::Written;

/// An entry whose version is that of the newest delete. No change above it can be stale, and
/// changes mostly arrive in order, so one look at it saves nearly every other look-up.
const NEWEST: &str = "sha256:newest";
const NEWEST_LIFETIME: Duration = Duration::from_secs(1);
pub const PAGE: usize = 1000;

/// One table's side index, which the live index shares with the one that a reindex is filling.
pub struct Ledger {
    client: Client,
    alias: String,
    known: Mutex<Option<Known>>,
}

#[derive(Clone, Copy)]
struct Known {
    newest: Version,
    floor: Version,
    asked: Instant,
}

/// A document id and a version.
pub type Versioned<'a> = (&'a str, Version);

/// The fields are in the order of a search's sort values, which no template can take away.
#[derive(Deserialize)]
pub struct Entry {
    pub version: Version,
    pub id: String,
    deleted_at: i64,
}

impl Entry {
    pub fn has_expired(&self) -> bool {
        is_expired(self.deleted_at)
    }
}

fn is_expired(deleted_at: i64) -> bool {
    deleted_at < (Utc::now() - REMEMBER_DELETES).timestamp_millis()
}

/// The id of the entry whose version is this note.
pub fn entry_of(note: Note) -> String {
    format!("sha256:{}", note.as_str())
}

impl Ledger {
    pub fn new(client: Client, alias: String) -> Ledger {
        Ledger { client, alias, known: Mutex::default() }
    }

    /// Must come before the deletes themselves: a stale write then either finds the entry, or is
    /// followed by the delete.
    pub async fn record(&self, deletes: &[Versioned<'_>]) -> Result<()> {
        let Some(newest) = deletes.iter().map(|&(_, version)| version).max() else { return Ok(()) };
        let (mut bulk, now) = (Bulk::default(), Utc::now().timestamp_millis());
        for &(id, version) in deletes {
            bulk.index(id, version, &json!({ "id": id, "version": version, "deleted_at": now }))?;
        }
        bulk.index(NEWEST, newest, &json!({}))?;
        self.write(bulk).await
    }

    /// The floor and, for each upsert, the version of a later delete, as of now.
    pub async fn floor_and_later_deletes(
        &self,
        upserts: &[Versioned<'_>],
    ) -> Result<(Version, Vec<Option<Version>>)> {
        // Not from the cache: an answer that was asked for before the write may arrive after it.
        let Known { newest, floor, .. } = self.ask().await?;
        Ok((floor, self.deletes_after(upserts, newest).await?))
    }

    /// The later deletes alone, but may miss those that another process made in the last second.
    pub async fn known_later_deletes(
        &self,
        upserts: &[Versioned<'_>],
    ) -> Result<Vec<Option<Version>>> {
        self.deletes_after(upserts, self.known().await?.newest).await
    }

    async fn deletes_after(
        &self,
        upserts: &[Versioned<'_>],
        newest: Version,
    ) -> Result<Vec<Option<Version>>> {
        let mut later = vec![None; upserts.len()];
        let unsure: Vec<_> =
            (0..upserts.len()).filter(|&index| upserts[index].1 < newest).collect();
        let ids: Vec<_> = unsure.iter().map(|&index| upserts[index].0).collect();
        for (index, deleted) in unsure.into_iter().zip(self.deletes(&ids).await?) {
            later[index] = deleted.filter(|&deleted| deleted > upserts[index].1);
        }
        Ok(later)
    }

    /// The version at which each document was last deleted.
    pub async fn deletes(&self, ids: &[&str]) -> Result<Vec<Option<Version>>> {
        fetch::versions(&self.client, &self.alias, ids).await
    }

    /// The entries after `after`, in a fixed order.
    pub async fn page(&self, after: Option<&Entry>) -> Result<Vec<Entry>> {
        let mut search = json!({
            "size": PAGE, "query": { "exists": { "field": "id" } }, "sort": ["version", "id", "deleted_at"],
            "_source": false, "track_total_hits": false,
        });
        if let Some(entry) = after {
            search["search_after"] = json!([entry.version, entry.id, entry.deleted_at]);
        }
        let found: Value =
            self.client.post(&format!("{}/_search", self.alias), &search).await?.json()?;
        let hits = found["hits"]["hits"].as_array().into_iter().flatten();
        hits.map(|hit| Ok(Entry::deserialize(&hit["sort"])?)).collect()
    }

    /// Drops those of these entries that are no longer needed, unless they were written again.
    pub async fn expire(&self, entries: &[Entry]) -> Result<()> {
        let mut bulk = Bulk::default();
        for entry in entries.iter().filter(|entry| entry.has_expired()) {
            bulk.delete_through(&entry.id, entry.version)?;
        }
        bulk.send(&self.client, &self.alias).await.map(drop)
    }

    /// As of the last second.
    pub async fn floor(&self) -> Result<Version> {
        Ok(self.known().await?.floor)
    }

    /// Raises the entry of a [`Note`].
    pub async fn raise(&self, entry: &str, version: Version) -> Result<()> {
        let mut bulk = Bulk::default();
        bulk.index(entry, version, &json!({}))?;
        self.write(bulk).await
    }

    async fn write(&self, bulk: Bulk) -> Result<()> {
        let written = bulk.send(&self.client, &self.alias).await;
        *self.cached() = None;
        let refused = written?.iter().any(|item| matches!(item, Written::Refused(_)));
        ensure!(!refused, "`{}` refused an entry", self.alias);
        Ok(())
    }

    async fn known(&self) -> Result<Known> {
        let fresh = self.cached().filter(|known| known.asked.elapsed() < NEWEST_LIFETIME);
        match fresh {
            Some(known) => Ok(known),
            None => self.ask().await,
        }
    }

    async fn ask(&self) -> Result<Known> {
        let asked = Instant::now();
        let versions = self.deletes(&[NEWEST, &entry_of(Note::Floor)]).await?;
        let known = Known {
            newest: versions[0].unwrap_or_default(),
            floor: versions[1].unwrap_or_default(),
            asked,
        };
        Ok(*self.cached().insert(known))
    }

    fn cached(&self) -> MutexGuard<'_, Option<Known>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
