mod compare;
mod conflict;
mod current;
pub(crate) mod dropped;
mod filter;
mod quick;
mod repair;
mod rival;
mod skip;
mod strays;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use rowrelay_change::{Change, Key, Op, Row, SinkName, Version};
use rowrelay_mysql::Patience;
use rowrelay_schema::{Schema, Selection};
use rowrelay_state::installation;
use rowrelay_state::parked::{self, Cause, Parking};

pub(crate) use self::compare::keys_of;
pub use self::compare::{Difference, Fault};
pub(crate) use self::current::{Current, SETTLE};
use self::filter::Undecided;
pub use self::rival::{ANSWER_WITHIN, Surplus, store_in_use};
use crate::present::all_presented;
use crate::{Origin, Outcome, Projection, REMEMBER_DELETES, Received, Sink, Store, refresh};

/// The sink that keeps one store equal to one projection.
#[derive(Clone)]
pub struct Mirror {
    pub projection: Arc<dyn Projection>,
    pub store: Arc<dyn Store>,
    /// Held by a batch from its reading of the links to its writing of them, where that order matters.
    pub(crate) linking: Arc<tokio::sync::Mutex<()>>,
}

impl Mirror {
    pub fn new(projection: Arc<dyn Projection>, store: Arc<dyn Store>) -> Mirror {
        Mirror { projection, store, linking: Arc::default() }
    }

    pub async fn origin(&self) -> Result<Origin> {
        let installation = installation::id(self.database()).await?;
        let schema = self.projection.schema().await?;
        self.check_filter(&schema)?;
        Ok(Origin { installation, schema, projection: self.projection.clone() })
    }

    /// Parks what the store refuses. It also returns the keys whose rows must be read again.
    async fn apply(
        &self,
        schema: &Schema,
        mut changes: Vec<Change>,
    ) -> Result<(Received, Vec<Key>)> {
        let mut received = Received::default();
        if changes.is_empty() {
            return Ok((received, Vec::new()));
        }
        // A store then takes whatever comes last, as if it compared no versions.
        let check = self.store.counts().map_or("versions.search", |_| "versions.cache");
        if rowrelay_runtime::taken_out(check) {
            let now = rowrelay_mysql::versions::draw(self.database()).await?;
            changes.iter_mut().for_each(|change| change.version = now);
        }
        let Undecided { refused: failed, outdated: mut unsure } =
            self.hide(schema, &mut changes)?;
        let (changes, mut refused, mut conflicts) = (&changes, Vec::new(), Vec::new());
        for (key, parking) in failed {
            received.parked.push(key);
            refused.push(parking);
        }
        self.remember_spellings(schema, changes).await?;
        let presented = all_presented(schema, changes);
        for (change, outcome) in presented.iter().zip(self.store.apply(schema, &presented).await?) {
            match outcome {
                Outcome::Applied => {}
                Outcome::Duplicate => received.duplicates += 1,
                Outcome::Conflict(held) => conflicts.push((change, held)),
                Outcome::Unsure => unsure.push(change.key.clone()),
                Outcome::Refused(reason) => {
                    received.parked.push(change.key.clone());
                    refused.push(self.refusal(change.key.clone(), change.version, reason));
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

    fn refusal(&self, key: Key, version: Version, reason: String) -> Parking {
        Parking::row(&self.projection.name().to_string(), key, version, Cause::Refused, reason)
    }
}

#[async_trait]
impl Sink for Mirror {
    fn name(&self) -> &SinkName {
        self.store.name()
    }

    fn projection(&self) -> &dyn Projection {
        self.projection.as_ref()
    }

    fn as_mirror(&self) -> Option<&Mirror> {
        Some(self)
    }

    async fn open(&self) -> Result<()> {
        let origin = self.origin().await?;
        self.store.open(&origin).await?;
        self.move_spellings(&origin.schema).await
    }

    fn hides(&self, schema: &Schema, row: &Row) -> bool {
        self.shows(schema, row).is_ok_and(|shown| !shown)
    }

    async fn receive(&self, mut changes: Vec<Change>) -> Result<Received> {
        let schema = self.projection.schema_for(&changes).await?;
        let turn = self.turn_to_link(&schema).await?;
        let linked = self.links_of_changes(&schema, &changes).await?;
        // Any other projection makes its row from more than the one that a change has brought.
        let takes_rows = self.projection.as_table().is_some();
        let mut filtered =
            if takes_rows { self.hidden_among(&schema, &changes) } else { Vec::new() };
        let skipped = self.take_skipped(&schema, &mut changes).await?;
        if let Some(invalidator) = self.store.invalidator().filter(|_| takes_rows) {
            invalidator.notice(&schema, &all_presented(&schema, &changes)).await?;
        }
        let mut changes = Change::newest_per_key(changes);
        let mut unsure = self.other_spellings(&schema, &changes).await?;
        let horizon = Utc::now() - REMEMBER_DELETES + TimeDelta::days(1);
        let needs_reading = |change: &mut Change| {
            change.lacks_row()
                || change.written_at < horizon
                || (change.op != Op::Delete && !takes_rows)
        };
        let unread =
            changes.extract_if(.., needs_reading).map(|change| (change.key, change.version));
        let unread = Vec::from_iter(unread);
        unsure.extend(unread.iter().map(|(key, _)| key.clone()));
        let (received, more_unsure) = self.apply(&schema, changes).await?;
        unsure.extend(more_unsure);
        self.write_links(&linked).await?;
        drop(turn);
        if !unsure.is_empty() {
            let schema = self.projection.schema().await?;
            let refreshed =
                refresh::rows(self, &schema, Selection::Keys(unsure), Patience::PutOff).await?;
            filtered.extend(unread.into_iter().filter(|(key, _)| refreshed.hidden.contains(key)));
        }
        Ok(Received { skipped, filtered, ..received })
    }

    async fn receive_refreshed(&self, schema: &Schema, changes: Vec<Change>) -> Result<Vec<Key>> {
        Ok(self.apply(schema, changes).await?.1)
    }
}
