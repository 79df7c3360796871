//! Where each Canal destination stands, and who reads it.

use anyhow::Result;
use rowrelay_mysql::Lease;
use rowrelay_runtime::{Failure, within};
use rowrelay_state::checkpoint::Checkpoint;
use rowrelay_state::cursors;
use serde::Serialize;

use crate::ask::ANSWER_LIMIT;
use crate::{Condition, Seen, Setup};

/// The state of one Canal destination.
#[derive(Serialize)]
pub struct DestinationStatus {
    pub name: String,
    /// What findings call it.
    pub hop: String,
    #[serde(flatten)]
    pub cursor: Seen<CursorStatus>,
    #[serde(flatten)]
    pub condition: Condition,
}

/// What MySQL has on record about a destination.
#[derive(Default, Serialize)]
pub struct CursorStatus {
    /// Whether a process holds its lease. If none does, it has no client and its lag is unknown.
    pub served: bool,
    /// The address of the client that has its turn.
    pub client: Option<String>,
    /// The age of the oldest change that is not acknowledged, or 0.
    pub lag_seconds: Option<u64>,
    /// It is `None` until the destination has first been served.
    pub position: Option<Checkpoint>,
    pub purged: bool,
    /// Why the client may have missed changes.
    pub gap: Option<String>,
}

pub async fn statuses(setup: &Setup) -> Vec<DestinationStatus> {
    if setup.destinations.is_empty() {
        return Vec::new();
    }
    let cursors: Vec<_> = match within(ANSWER_LIMIT, "MySQL", cursors(setup)).await {
        Ok(cursors) => cursors.into_iter().map(Seen::Up).collect(),
        Err(error) => {
            let down = |_| Seen::Down { error: Failure::of(&error) };
            setup.destinations.iter().map(down).collect()
        }
    };
    let named = setup.destinations.iter().cloned().zip(cursors);
    let status = |((name, hop), cursor)| DestinationStatus {
        name,
        hop,
        cursor,
        condition: Condition::default(),
    };
    named.map(status).collect()
}

async fn cursors(setup: &Setup) -> Result<Vec<CursorStatus>> {
    let database = &setup.engine.database;
    let (mut summaries, mut cursors) = (cursors::summaries(database).await?, Vec::new());
    let leases = setup.destinations.iter().map(|(_, hop)| hop.clone()).collect();
    let held = Lease::held_among(database, leases).await?;
    for (name, hop) in &setup.destinations {
        let served = held.contains(hop);
        cursors.push(match summaries.extract_if(.., |saved| saved.destination == *name).next() {
            Some(saved) => CursorStatus {
                served,
                client: saved.client.filter(|_| served),
                lag_seconds: (served && !saved.is_purged).then_some(saved.lag_seconds),
                position: Some(saved.position),
                purged: saved.is_purged,
                gap: saved.gap,
            },
            None => CursorStatus { served, ..CursorStatus::default() },
        });
    }
    Ok(cursors)
}
