//! How far each load and reindex has come.

use std::sync::Arc;

use anyhow::Result;
use rowrelay_change::SinkKind;
use rowrelay_engine::{Engine, Reconciler, Sink};
use rowrelay_mysql::{Database, Lease};
use rowrelay_state::progress::{self, Reached};
use serde::Serialize;

use super::SinkRecord;

/// Work on all of a sink's rows that is under way, or waits for its turn.
#[derive(Clone, Copy, Serialize)]
pub struct Progress {
    pub work: Work,
    pub step: Step,
    /// It starts again with each step.
    pub rows_done: u64,
    /// The size of its table, which can be off by half.
    pub estimated_rows: Option<u64>,
}

/// What a [`Progress`] is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// A reconcile, whether it started by itself or by `rowrelay backfill`.
    Load,
    Reindex,
}

/// The steps of that work, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// No process is at work on it.
    Waiting,
    /// What the store has is compared with MySQL.
    Scanning,
    Copying,
}

impl Progress {
    pub fn is_running(&self) -> bool {
        self.step != Step::Waiting
    }
}

/// Takes two statements, however many sinks there are.
pub async fn of_each(
    database: &Database,
    sinks: &[Arc<dyn Sink>],
    records: &[SinkRecord],
) -> Result<Vec<Option<Progress>>> {
    let mut leases = Vec::new();
    for (sink, record) in sinks.iter().map(|sink| sink.name()).zip(records) {
        leases.extend(record.is_owed.then(|| Reconciler::lease_of(sink)));
        leases.extend((sink.kind() == SinkKind::Search).then(|| Engine::reindex_lease(sink)));
    }
    let (held, places) =
        (Lease::held_among(database, leases).await?, progress::reached(database).await?);
    let of_one = |(sink, record): (&Arc<dyn Sink>, &SinkRecord)| {
        let name = sink.name();
        let is_loading = held.contains(&Reconciler::lease_of(name));
        let work =
            if held.contains(&Engine::reindex_lease(name)) { Work::Reindex } else { Work::Load };
        let place = match work {
            Work::Reindex if !is_loading => places.get(&name.successor()),
            _ if !record.is_owed => return None,
            // A subscription's gap waits for an operator, and not for a turn.
            Work::Load if !is_loading && name.is_subscription() => return None,
            _ => places.get(name),
        };
        let (step, rows_done) = match place {
            Some(&Reached::Scanned(rows)) => (Step::Scanning, rows),
            Some(&Reached::Walked(rows)) => (Step::Copying, rows),
            None if name.is_subscription() => (Step::Copying, 0),
            None => (Step::Scanning, 0),
        };
        let step = if work == Work::Load && !is_loading { Step::Waiting } else { step };
        Some(Progress { work, step, rows_done, estimated_rows: None })
    };
    Ok(sinks.iter().zip(records).map(of_one).collect())
}
