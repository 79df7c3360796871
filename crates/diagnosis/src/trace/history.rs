//! One row's changes, gathered from the records of every hop.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use rowrelay_change::{Key, Op, Traceparent, Version};
use rowrelay_state::parked::Parked;
use rowrelay_transport::{Brief, Journal, Record, Since};
use serde::Serialize;

use super::row::Located;
use super::subject::Subject;
use crate::{Seen, Setup};

const CHANGES: usize = 20;

/// A row's latest changes.
#[derive(Serialize)]
pub struct History {
    /// The oldest comes first.
    pub changes: Vec<Traced>,
}

/// One change, and the hops that it has passed.
#[derive(Serialize)]
pub struct Traced {
    pub version: Version,
    pub op: Op,
    pub written_at: DateTime<Utc>,
    pub traceparent: Option<Traceparent>,
    pub hops: Vec<Passage>,
}

/// What one hop did with a change.
#[derive(Serialize)]
pub struct Passage {
    /// A sink, `broker`, or where there is no broker, `source`.
    pub hop: String,
    pub outcome: Outcome,
    /// No time is on record for what became of a change after it was parked.
    pub at: Option<DateTime<Utc>>,
    pub note: Option<&'static str>,
}

/// What became of a change at one hop.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Published,
    Applied,
    /// It changed nothing that the store uses.
    Skipped,
    /// The sink's `where` did not want it.
    Filtered,
    Unroutable,
    Parked,
    /// It was parked, and a later change took its place.
    Superseded,
    /// It was parked, and its dead letter was removed without being applied.
    Dropped,
    Unknown,
}

impl History {
    pub async fn read(setup: &Setup, subject: &Subject, row: &Located) -> Seen<History> {
        let server = if setup.engine.is_direct() { "MySQL" } else { "RabbitMQ" };
        Seen::ask(server, gather(setup, subject, row)).await
    }

    /// Says what came of each parked change whose sink has no dead letter for the row any more.
    pub fn settle(&mut self, letters: &[Parked], version_in: impl Fn(&str) -> Option<Version>) {
        let mut seen_later = HashSet::new();
        for change in self.changes.iter_mut().rev() {
            for hop in change.hops.iter_mut().rev() {
                let has_later = !seen_later.insert(hop.hop.clone());
                if hop.outcome != Outcome::Parked || letters.iter().any(|it| it.sink == hop.hop) {
                    continue;
                }
                let (outcome, note) = match version_in(&hop.hop) {
                    None => (Outcome::Unknown, "it was parked, and has been retried or dropped"),
                    Some(held) if held < change.version => {
                        (Outcome::Dropped, "it was parked, and its dead letter was dropped")
                    }
                    Some(_) if has_later => (Outcome::Superseded, "it was parked at first"),
                    Some(_) => (Outcome::Applied, "it was parked, and the row was then read again"),
                };
                (hop.outcome, hop.at, hop.note) = (outcome, None, Some(note));
            }
        }
    }

    /// What this hop did with the last change that reached it.
    pub fn last_outcome(&self, hop: &str) -> Option<Outcome> {
        let hops = self.changes.iter().flat_map(|change| &change.hops);
        hops.rev().find(|known| known.hop == hop).map(|known| known.outcome)
    }
}

async fn gather(setup: &Setup, subject: &Subject, row: &Located) -> Result<History> {
    ensure!(setup.keeps_history, "the config has `trace = false`, so none is kept");
    let mut journal = setup.engine.transport.records(Journal::Trace, Since::Start).await?;
    let publisher = if setup.engine.is_direct() { "source" } else { "broker" };
    let (is_row, mut changes) = (row.matcher(), BTreeMap::new());
    while let Some(records) = journal.try_next().await? {
        for record in records.iter().filter(|record| subject.is_in(record)) {
            let hop = if record.hop == Record::PUBLISHED { publisher } else { &record.hop };
            for brief in record.changes.iter().filter(|brief| is_row(&brief.key)) {
                let outcome = outcome(record, brief);
                let hop = Passage { hop: hop.to_owned(), outcome, at: Some(record.at), note: None };
                add(&mut changes, brief, hop);
            }
        }
    }
    Ok(History { changes: changes.into_values().collect() })
}

fn outcome(record: &Record, brief: &Brief) -> Outcome {
    let is_among = |changes: &[(Key, Version)]| {
        changes.iter().any(|(key, version)| (key, *version) == (&brief.key, brief.version))
    };
    match () {
        () if record.hop == Record::PUBLISHED => Outcome::Published,
        () if is_among(&record.unroutable) => Outcome::Unroutable,
        () if is_among(&record.filtered) => Outcome::Filtered,
        () if is_among(&record.skipped) => Outcome::Skipped,
        () if record.parked.contains(&brief.key) => Outcome::Parked,
        () => Outcome::Applied,
    }
}

fn add(changes: &mut BTreeMap<Version, Traced>, brief: &Brief, hop: Passage) {
    let traced = changes.entry(brief.version).or_insert_with(|| Traced {
        version: brief.version,
        op: brief.op,
        written_at: DateTime::from_timestamp_micros(brief.written_at).unwrap_or_default(),
        traceparent: brief.traceparent.clone(),
        hops: Vec::new(),
    });
    // The first time counts. Later ones are repeats after a fault.
    if !traced.hops.iter().any(|known| known.hop == hop.hop && known.outcome == hop.outcome) {
        traced.hops.push(hop);
        traced.hops.sort_by_key(|hop| (hop.outcome != Outcome::Published, hop.at));
    }
    if changes.len() > CHANGES {
        changes.pop_first();
    }
}
