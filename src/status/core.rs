//! Looks in the stores themselves for the core changes that were sampled as they were published.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use rowrelay_broker::{Broker, Journal, Reader};
use rowrelay_engine::Mirror;

use crate::tables::TableConfig;

/// A sample is looked for until this long after its time is up. After that it is the sweep's.
const WINDOW: Duration = Duration::from_secs(900);
const NEWEST: usize = 500;

/// How many sampled changes are not in the store though their time is up.
pub async fn late(broker: &Broker, table: &TableConfig, mirror: &Mirror) -> Result<usize> {
    if table.core.is_none() {
        return Ok(0);
    }
    let allowed = Duration::from_secs(table.core_within_seconds.into());
    let now = Utc::now();
    let mut reader = Reader::history(broker, Journal::Core, Some(allowed + WINDOW)).await?;
    let mut due = VecDeque::new();
    while let Some(records) = reader.next().await? {
        let ours = records
            .into_iter()
            .filter(|record| record.table.is(&table.name, mirror.database().name()));
        due.extend(
            ours.flat_map(|record| record.changes)
                .filter(|brief| brief.seconds_until(now) > allowed.as_secs_f64()),
        );
        due.drain(..due.len().saturating_sub(NEWEST));
    }
    let keys: Vec<_> = due.iter().map(|brief| brief.key.clone()).collect();
    let held = mirror.store.read(&keys).await?;
    let older = due.into_iter().zip(held).filter(|(brief, held)| held.version < brief.version);
    // A store may have forgotten an old delete's version, and be right all the same.
    let suspects: Vec<_> = older.map(|(brief, _)| brief.key).collect();
    if suspects.is_empty() {
        return Ok(0);
    }
    Ok(mirror.compare(&mirror.table.schema().await?, suspects).await?.len())
}
