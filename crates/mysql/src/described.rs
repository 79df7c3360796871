//! A table's description, for those who need it with every batch.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rowrelay_change::Change;
use rowrelay_schema::Schema;

use crate::Table;

const LIFETIME: Duration = Duration::from_secs(1);

/// The last description of a table, and when MySQL was asked for one.
#[derive(Default)]
pub struct Described(Mutex<Option<(Arc<Schema>, Instant)>>);

impl Described {
    pub fn set(&self, schema: Schema) {
        *self.last() = Some((schema.into(), Instant::now()));
    }

    /// A description that is at most a second old, and newer than any column of these changes.
    /// Changes outlive their table, so one that cannot be described keeps its last description.
    pub async fn fitting(&self, table: &Table, changes: &[Change]) -> Result<Arc<Schema>> {
        let (known, asked) = self.last().clone().context("the sink is not open")?;
        let mut rows = changes.iter().filter_map(|change| change.row.as_ref());
        if asked.elapsed() < LIFETIME && rows.all(|row| row.iter().len() == known.columns.len()) {
            return Ok(known);
        }
        let schema = table.schema().await.map_or(known, Arc::new);
        *self.last() = Some((schema.clone(), Instant::now()));
        Ok(schema)
    }

    fn last(&self) -> MutexGuard<'_, Option<(Arc<Schema>, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
