//! Writes a batch so that newest wins, and deleted stays deleted.

use anyhow::Result;
use rowrelay_change::{Change, Version};
use rowrelay_engine::Outcome;
use rowrelay_runtime::failpoint;
use rowrelay_schema::Schema;

use crate::bulk::Bulk;
use crate::item::Written;
use crate::ledger::{self, Entry, Versioned};
use crate::{SearchStore, document, fetch};

impl SearchStore {
    pub(crate) async fn write(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>> {
        let ids: Vec<_> = changes.iter().map(|change| document::id(&change.key)).collect();
        let versioned = |positions: &[usize]| -> Vec<Versioned> {
            positions.iter().map(|&at| (ids[at].as_ref(), changes[at].version)).collect()
        };
        let floor = self.ledger.floor().await?;
        let trusted = (0..changes.len()).filter(|&at| changes[at].version >= floor);
        let (upserts, mut sent): (Vec<_>, Vec<_>) =
            trusted.partition(|&at| changes[at].after().is_some());
        let mut outcomes = vec![Outcome::Unsure; changes.len()];
        let mut bulk = Bulk::default();

        if !rowrelay_runtime::taken_out("ledger") {
            self.ledger.record(&versioned(&sent)).await?;
        }
        for (id, version) in versioned(&sent) {
            bulk.delete(id, version)?;
        }
        // Looking first keeps a deleted row from showing even briefly. Only the look afterwards is proof.
        let deleted_since = self.ledger.known_later_deletes(&versioned(&upserts)).await?;
        for (at, deleted) in upserts.into_iter().zip(deleted_since) {
            let Some(row) = changes[at].after() else { continue };
            match (deleted, document::build(&self.settings, schema, &changes[at].key, row)) {
                // An earlier attempt at this very change may have brought the document back.
                (Some(version), _) => bulk.delete(&ids[at], version)?,
                (None, Ok(document)) => bulk.index(&ids[at], changes[at].version, &document)?,
                (None, Err(error)) => {
                    outcomes[at] = Outcome::Refused(format!("{error:#}"));
                    continue;
                }
            }
            sent.push(at);
        }

        failpoint("search.before_write");
        let client =
            self.client.traced(changes.iter().find_map(|change| change.traceparent.as_ref()));
        let written = bulk.send(&client, &self.write_alias).await?;
        failpoint("search.after_write");

        let mut unsure = Vec::new();
        for (&at, written) in sent.iter().zip(written) {
            // A conflict may be with our own earlier attempt, whose look-up never happened.
            if changes[at].after().is_some()
                && matches!(written, Written::Created | Written::Conflict(_))
            {
                unsure.push(at);
            }
            outcomes[at] = match written {
                Written::Created | Written::Done => Outcome::Applied,
                Written::Conflict(held) => Outcome::Conflict(held.unwrap_or(changes[at].version)),
                Written::Refused(reason) => Outcome::Refused(reason),
            };
        }
        if !sent.is_empty() {
            let floor = self.delete_revived(&versioned(&unsure)).await?;
            // A request can be held up for any time. If a reconcile has begun meanwhile, it may have
            // compared these rows before the request landed.
            for at in sent.into_iter().filter(|&at| changes[at].version < floor) {
                outcomes[at] = Outcome::Unsure;
            }
        }
        Ok(outcomes)
    }

    /// Deletes again the documents that these upserts brought back. Returns the floor as of now.
    async fn delete_revived(&self, upserts: &[Versioned<'_>]) -> Result<Version> {
        let (floor, deleted_since) = self.ledger.floor_and_later_deletes(upserts).await?;
        let revived = upserts
            .iter()
            .zip(deleted_since)
            .filter_map(|(&(id, _), deleted)| Some((id, deleted?)));
        if !rowrelay_runtime::taken_out("ledger.second_look") {
            self.delete(revived.collect()).await?;
        }
        Ok(floor)
    }

    /// Applies a page of the ledger again, for a writer that brought a document back and died
    /// before its look-up, with nothing left to redeliver. Returns where to go on.
    pub(crate) async fn reapply_ledger(&self, after: Option<&Entry>) -> Result<Option<Entry>> {
        let mut entries = self.ledger.page(after).await?;
        entries.retain(|_| !rowrelay_runtime::taken_out("ledger.replay"));
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.as_str()).collect();
        let held = fetch::versions(&self.client, &self.write_alias, &ids).await?;
        let revived = entries
            .iter()
            .zip(held)
            .filter(|(entry, held)| held.is_some_and(|held| held < entry.version));
        self.delete(revived.map(|(entry, _)| (entry.id.as_str(), entry.version)).collect()).await?;
        self.ledger.expire(&entries).await?;
        Ok(if entries.len() < ledger::PAGE { None } else { entries.pop() })
    }

    async fn delete(&self, deletes: Vec<Versioned<'_>>) -> Result<()> {
        let mut bulk = Bulk::default();
        for (id, version) in deletes {
            bulk.delete(id, version)?;
        }
        bulk.send(&self.client, &self.write_alias).await.map(drop)
    }
}
