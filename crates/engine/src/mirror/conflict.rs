//! Notices a change that lost to a version which Rowrelay never issued.
//!
//! Where anyone can write to a store, a higher version need not be a later change of ours, and the
//! number cannot tell: the counter soon passes it. The content can. If MySQL has the row as the
//! change left it and the store has something else, no later change need come, so the row is
//! refreshed. If MySQL has moved on, a later change is on its way, and is judged in its turn.

use std::collections::HashMap;

use anyhow::Result;
use rowrelay_change::{Change, Key, Version};
use rowrelay_mysql::versions;
use rowrelay_schema::Schema;
use rowrelay_state::parked;

use super::compare::is_same;
use crate::{Held, Mirror, Note, Sink};

/// The counter is not moved past this. Versions must stay exact in Lua and JavaScript, below 2^53.
const HIGHEST_SANE: Version = Version(1 << 51);

impl Mirror {
    /// Takes changes with the versions that they lost to. Returns the keys that need a refresh.
    pub(crate) async fn resolve(
        &self,
        schema: &Schema,
        conflicts: Vec<(&Change, Version)>,
    ) -> Result<Vec<Key>> {
        if conflicts.is_empty() || rowrelay_runtime::taken_out("conflicts") {
            return Ok(Vec::new());
        }
        let keys: Vec<_> = conflicts.iter().map(|(change, _)| change.key.clone()).collect();
        let mut lost = Vec::new();
        for ((change, version), held) in conflicts.into_iter().zip(self.store.read(&keys).await?) {
            let expected = |row| self.store.expected(schema, &change.key, row);
            if let Ok(content) = change.after().cloned().map(expected).transpose()
                && !match (&content, &held.content) {
                    (Some(content), Some(held)) => is_same(schema, content, held),
                    (content, held) => content == held,
                }
            {
                lost.push((change.key.clone(), Held { version, content }));
            }
        }
        let mut lost_to: HashMap<_, _> =
            lost.iter().map(|(key, change)| (key.clone(), change.version)).collect();
        for overtaken in self.differences(schema, lost).await? {
            lost_to.remove(&overtaken.key);
        }
        if lost_to.is_empty() {
            return Ok(Vec::new());
        }
        let watermark = self.store.note(Note::Watermark).await?;
        let counter = versions::next(self.database()).await?;
        // A counter that has fallen back calls for a reconcile, and moving it would hide that.
        if watermark > counter {
            return Ok(Vec::new());
        }
        // A row that was changed and changed back looks the same, so only this is proof.
        if lost_to.values().any(|&version| version >= counter) {
            tracing::warn!(sink = %self.name(), "another writer has raised versions; writing those rows again");
        }
        self.move_counter_past(lost_to).await
    }

    /// Makes the next refresh of these keys beat their versions in the store. Returns the keys for
    /// which that can be done, and parks the others.
    pub(crate) async fn move_counter_past(
        &self,
        held: impl IntoIterator<Item = (Key, Version)>,
    ) -> Result<Vec<Key>> {
        let (insane, sane): (Vec<_>, Vec<_>) =
            held.into_iter().partition(|&(_, version)| version > HIGHEST_SANE);
        let reason = format!(
            "it was given a version too high to pass; run `rowrelay reindex {}`",
            self.projection.name()
        );
        let parking = |(key, version)| self.refusal(key, version, reason.clone());
        let parkings: Vec<_> = insane.into_iter().map(parking).collect();
        parked::park(self.database(), self.name().as_str(), &parkings).await?;
        if let Some(highest) = sane.iter().map(|&(_, version)| version).max() {
            versions::move_past(self.database(), highest).await?;
        }
        Ok(sane.into_iter().map(|(key, _)| key).collect())
    }
}
