//! Picks a few core changes, to be looked for in the stores later.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::{Change, TableName};
use rowrelay_expression::{Facts, Tier};
use rowrelay_transport::Brief;
use serde::Serialize;

use crate::Route;

/// These hold for each table, in each second.
const LOOKED_AT: usize = 200;
const SAMPLED: usize = 20;

/// When each table's second began, and how many changes it has looked at and sampled since.
#[derive(Default)]
pub(super) struct Sampler(Mutex<HashMap<TableName, (Instant, usize, usize)>>);

impl Sampler {
    pub async fn sample(
        &self,
        route: &Route,
        changes: &[Change<impl Serialize>],
    ) -> Result<Vec<Brief>> {
        let (Some(core), table, mut samples) = (&route.core, &route.table, Vec::new()) else {
            return Ok(Vec::new());
        };
        let schema = table.schema_for(&[]).await?;
        let mut seconds = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let second = seconds.entry(table.name.clone()).or_insert((Instant::now(), 0, 0));
        if second.0.elapsed() > Duration::from_secs(1) {
            *second = (Instant::now(), 0, 0);
        }
        let (_, looked_at, sampled) = second;
        for change in changes {
            if *looked_at >= LOOKED_AT || *sampled >= SAMPLED {
                break;
            }
            *looked_at += 1;
            // The relay's rows are still text.
            let parsed: Change = serde_json::from_slice(&serde_json::to_vec(change)?)?;
            let facts = Facts::new(&schema, table.database.name(), &parsed, Some(core));
            if facts.is_ok_and(|facts| facts.tier == Tier::Core) {
                *sampled += 1;
                samples.push(Brief::of(change));
            }
        }
        Ok(samples)
    }
}
