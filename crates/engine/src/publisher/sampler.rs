//! Picks a few core changes, to be looked for in the stores later.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::{AnyRow, Change, TableName};
use rowrelay_expression::{Facts, Tier};
use rowrelay_transport::{Brief, Record};

use crate::{Engine, Route, Sink};

/// These hold for each table, in each second.
const LOOKED_AT: usize = 200;
const SAMPLED: usize = 20;

/// When each table's second began, and how many changes it has looked at and sampled since.
#[derive(Default)]
pub(super) struct Sampler(Mutex<HashMap<TableName, (Instant, usize, usize)>>);

impl Sampler {
    pub async fn sample(
        &self,
        engine: &Engine,
        route: &Route,
        changes: &[Change<impl AnyRow>],
    ) -> Result<Vec<Record>> {
        let (Some(core), table) = (&route.core, &route.table) else {
            return Ok(Vec::new());
        };
        let schema = table.schema_for(&[]).await?;
        let (plan, mut samples) = (engine.plan(), BTreeMap::<_, Vec<_>>::new());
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
            // A source's rows are still text.
            let mut text = Vec::new();
            change.write_json(&mut text, usize::MAX)?;
            let parsed: Change = serde_json::from_slice(&text)?;
            let facts = Facts::new(&schema, table.database.name(), &parsed, Some(core));
            if facts.is_ok_and(|facts| facts.tier == Tier::Core) {
                *sampled += 1;
                // A store that skips the change never gets its version, and is not late for that.
                let mirrors = plan
                    .mirrors
                    .iter()
                    .filter(|it| route.all_sinks().any(|sink| sink == it.name()));
                let (skipping, writing): (Vec<_>, Vec<_>) =
                    mirrors.partition(|mirror| mirror.can_skip(&schema, &parsed));
                let hops = match skipping.is_empty() {
                    true => vec![Record::PUBLISHED],
                    false => writing.iter().map(|mirror| mirror.name().as_str()).collect(),
                };
                for hop in hops {
                    samples.entry(hop).or_default().push(Brief::of(change));
                }
            }
        }
        Ok(samples.into_iter().map(|(hop, briefs)| Record::new(hop, &table.name, briefs)).collect())
    }
}
