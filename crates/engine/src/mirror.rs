use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use rowrelay_change::{Change, Key, SinkName, Version};
use rowrelay_mysql::parked::{self, Cause, Parking, Subject};
use rowrelay_mysql::{Database, Described, Patience, Refresh, Table, installation};
use rowrelay_schema::{Schema, Selection};

use crate::present::all_presented;
use crate::{Origin, Outcome, REMEMBER_DELETES, Received, Sink, Store};

/// Keeps one store equal to one table.
#[derive(Clone)]
pub struct Mirror {
    pub table: Table,
    pub store: Arc<dyn Store>,
    described: Arc<Described>,
}

impl Mirror {
    pub fn new(table: Table, store: Arc<dyn Store>) -> Mirror {
        Mirror { table, store, described: Arc::default() }
    }

    pub fn database(&self) -> &Database {
        &self.table.database
    }

    pub async fn origin(&self) -> Result<Origin> {
        let (installation, schema) =
            (installation::id(self.database()).await?, self.table.schema().await?);
        self.described.set(schema.clone());
        Ok(Origin { installation, schema, database: self.database().clone() })
    }

    pub(crate) async fn withhold_counts(&self) -> Result<()> {
        let Some(counts) = self.store.counts() else { return Ok(()) };
        counts.withhold().await
    }

    pub(crate) async fn publish_counts(&self, generation: &crate::Generation) -> Result<()> {
        let Some(counts) = self.store.counts() else { return Ok(()) };
        counts.publish(generation).await
    }

    /// Refreshes keys straight into the store, and returns the version that it used.
    pub(crate) async fn refresh(
        &self,
        schema: &Schema,
        keys: Vec<Key>,
        patience: Patience,
    ) -> Result<Version> {
        let (version, unsure) = self.refresh_once(schema, keys, patience).await?;
        // What stood in the way of these has been passed by now, so a new version is likely to do.
        if !unsure.is_empty() {
            let (version, unsure) = self.refresh_once(schema, unsure, patience).await?;
            self.put_off(version, unsure).await?;
        }
        Ok(version)
    }

    /// Also returns the keys that the store was unsure of.
    async fn refresh_once(
        &self,
        schema: &Schema,
        keys: Vec<Key>,
        patience: Patience,
    ) -> Result<(Version, Vec<Key>)> {
        let mut refresh =
            Refresh::begin(&self.table, schema, Selection::Keys(keys), patience).await?;
        let (version, mut unsure) = (refresh.version(), Vec::new());
        while let Some(changes) = refresh.next().await? {
            unsure.extend(self.apply(schema, &changes).await?.1);
        }
        self.put_off(version, refresh.put_off()).await?;
        Ok((version, unsure))
    }

    /// Parks what the store refuses. Also returns the keys whose rows must be read again.
    pub(crate) async fn apply(
        &self,
        schema: &Schema,
        changes: &[Change],
    ) -> Result<(Received, Vec<Key>)> {
        let mut received = Received::default();
        if changes.is_empty() {
            return Ok((received, Vec::new()));
        }
        self.remember_spellings(schema, changes).await?;
        let (mut unsure, mut refused, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        let presented = all_presented(schema, changes);
        for (change, outcome) in presented.iter().zip(self.store.apply(schema, &presented).await?) {
            match outcome {
                Outcome::Applied => {}
                Outcome::Duplicate => received.duplicates += 1,
                Outcome::Conflict(held) => conflicts.push((change, held)),
                Outcome::Unsure => unsure.push(change.key.clone()),
                Outcome::Refused(reason) => {
                    received.parked.push(change.key.clone());
                    refused.push(self.parking(
                        change.key.clone(),
                        change.version,
                        Cause::Refused,
                        reason,
                    ));
                }
            }
        }
        received.duplicates += conflicts.len();
        let lost = self.resolve(schema, conflicts).await?;
        received.duplicates -= lost.len();
        unsure.extend(lost);
        self.forget_spellings(schema, changes).await?;
        parked::park(self.database(), self.name().as_str(), &refused).await?;
        Ok((received, unsure))
    }

    /// Leaves keys for upkeep to refresh, in a way that outlives this process.
    pub(crate) async fn put_off(&self, version: Version, keys: Vec<Key>) -> Result<()> {
        let busy = |key| self.parking(key, version, Cause::Busy, "the row is locked".to_owned());
        parked::park(
            self.database(),
            self.name().as_str(),
            &keys.into_iter().map(busy).collect::<Vec<_>>(),
        )
        .await
    }

    pub(crate) fn parking(
        &self,
        key: Key,
        version: Version,
        cause: Cause,
        reason: String,
    ) -> Parking {
        Parking {
            table: self.table.name.to_string(),
            subject: Subject::Row(key, version),
            cause,
            reason,
        }
    }
}

#[async_trait]
impl Sink for Mirror {
    fn name(&self) -> &SinkName {
        self.store.name()
    }

    fn table(&self) -> &Table {
        &self.table
    }

    fn batches_at_once(&self) -> usize {
        2
    }

    async fn open(&self) -> Result<()> {
        let origin = self.origin().await?;
        self.store.open(&origin).await?;
        self.move_spellings(&origin.schema).await
    }

    async fn receive(&self, changes: Vec<Change>) -> Result<Received> {
        let schema = self.described.fitting(&self.table, &changes).await?;
        let mut changes = Change::newest_per_key(changes);
        let mut unsure = self.other_spellings(&schema, &changes).await?;
        let horizon = Utc::now() - REMEMBER_DELETES + TimeDelta::days(1);
        unsure.extend(
            changes
                .extract_if(.., |change| change.lacks_row() || change.written_at < horizon)
                .map(|change| change.key),
        );
        let (received, more_unsure) = self.apply(&schema, &changes).await?;
        unsure.extend(more_unsure);
        if !unsure.is_empty() {
            self.refresh(&self.table.schema().await?, unsure, Patience::PutOff).await?;
        }
        Ok(received)
    }
}
