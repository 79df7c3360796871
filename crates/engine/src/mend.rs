//! Repairs rows: refreshes them, and reads them back.

use std::collections::HashMap;

use anyhow::Result;
use rowrelay_change::Key;
use rowrelay_mysql::{Patience, sinks};
use rowrelay_schema::Schema;

use crate::{Mirror, Sink};

impl Mirror {
    /// Returns how many rows are still wrong: refused or altered by the store, locked, or past mending.
    pub(crate) async fn mend(&self, schema: &Schema, keys: Vec<Key>) -> Result<usize> {
        let count = keys.len();
        if count == 0 {
            return Ok(0);
        }
        self.refresh(schema, keys.clone(), Patience::Wait).await?;
        let wrong = self.compare(schema, keys).await?;
        // A row that was edited by hand may hold a version that the counter has yet to reach.
        let held = wrong.iter().map(|difference| (difference.key.clone(), difference.version));
        let again = self.move_counter_past(Vec::from_iter(held)).await?;
        let mut left = wrong.len() - again.len();
        if !again.is_empty() {
            let refreshed = self.refresh(schema, again.clone(), Patience::Wait).await?;
            let before: HashMap<_, _> = wrong.iter().map(|was| (&was.key, was.expected)).collect();
            let mut wrong = self.compare(schema, again).await?;
            // One that has taken this refresh may differ only because its row has moved on since.
            wrong.retain(|now| {
                now.version < refreshed
                    || (now.version == refreshed && before.get(&now.key) == Some(&now.expected))
            });
            left += wrong.len();
        }
        if count > left {
            tracing::info!(sink = %self.name(), rows = count - left, "repaired");
            sinks::note_repaired(self.database(), self.name(), count - left).await?;
        }
        Ok(left)
    }
}
