//! What MySQL has on record about the sinks, and what their stores say.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_change::{SinkKind, SinkName};
use rowrelay_engine::{Mirror, Sink};
use rowrelay_mysql::Database;
use rowrelay_runtime::{Refusal, within};
use rowrelay_state::fan_outs::{self, Summary};
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::parked::{self, Cause};
use rowrelay_state::sinks::{self, SinkState};
use rowrelay_transport::Depth;
use serde::Serialize;

use super::core_changes::Samples;
use crate::ask::ANSWER_LIMIT;
use crate::{Setup, ask_each};

/// The state of one sink.
#[derive(Serialize)]
pub struct SinkStatus {
    pub name: SinkName,
    pub table: String,
    /// Whether its table is gone. It leaves the list once its store is empty or its queue drained.
    pub dropped: bool,
    pub queue: Option<Depth>,
    pub store_error: Option<String>,
    /// Why its view or its shards cannot be followed.
    pub refusal: Option<String>,
    /// Why a reindex is due.
    pub outdated: Option<String>,
    pub late_core_changes: usize,
    /// It is `None` while MySQL cannot be asked.
    #[serde(flatten)]
    pub record: Option<SinkRecord>,
}

/// What MySQL has on record about a sink.
#[derive(Serialize)]
pub struct SinkRecord {
    /// Whether it is owed a reconcile.
    #[serde(rename = "pass_due")]
    pub is_owed: bool,
    #[serde(rename = "pass")]
    pub state: SinkState,
    /// The size of its table, while a reconcile is owed.
    pub estimated_rows: Option<u64>,
    pub parked: u64,
    /// How many keys have been put off, since their rows have uncommitted changes.
    #[serde(rename = "waiting_for_locks")]
    pub put_off: u64,
    /// How many of a subscription's messages have reached no queue.
    pub unroutable: u64,
    /// How many entries a cache had, when it was last compared, under names that it no longer uses.
    pub leftovers: u64,
    /// The changes that touch so many keys that they are applied a page at a time.
    pub fan_outs: Option<Summary>,
    /// Whether the table was restored or altered after the store was last compared with it.
    #[serde(skip)]
    pub table_is_newer: bool,
}

pub async fn statuses(setup: &Setup, sinks: &[Arc<dyn Sink>]) -> Vec<SinkStatus> {
    let plan = setup.engine.plan();
    let is_dropped = |sink: &Arc<dyn Sink>| {
        sink.projection().as_table().is_some_and(|table| plan.dropped.contains(&table.name))
    };
    let status = |sink: &Arc<dyn Sink>| SinkStatus {
        name: sink.name().clone(),
        table: sink.projection().name().to_string(),
        dropped: is_dropped(sink),
        queue: None,
        store_error: None,
        refusal: None,
        outdated: None,
        late_core_changes: 0,
        record: None,
    };
    let mut statuses: Vec<_> = sinks.iter().map(status).collect();
    let records = within(ANSWER_LIMIT, "MySQL", records(&setup.engine.database, sinks));
    // A store cannot be judged without MySQL.
    let Ok(mut records) = records.await else { return statuses };

    let asked = sinks.iter().filter(|sink| !is_dropped(sink)).map(|sink| sink.name());
    let asked = HashSet::<_>::from_iter(asked);
    let mirrors =
        Vec::from_iter(plan.mirrors.iter().filter(|mirror| asked.contains(mirror.name())));
    let (mut stores, samples, ()) = tokio::join!(
        check_stores(&mirrors),
        within(ANSWER_LIMIT, "the transport", Samples::due(setup)),
        estimate_rows(sinks, &mut records),
    );
    // If the transport is down, that is the finding.
    let samples = samples.unwrap_or_default();
    let working = mirrors
        .iter()
        .filter(|mirror| matches!(stores.get(mirror.name()), Some(Ok(Inspection::Fits { .. }))));
    let working: Vec<&Mirror> = working.copied().collect();
    let late = samples.late(setup, &working).await;

    for (status, record) in statuses.iter_mut().zip(records) {
        status.record = Some(record);
        status.late_core_changes = late.get(&status.name).copied().unwrap_or_default();
        match stores.remove(&status.name) {
            Some(Ok(Inspection::Fits { outdated })) => status.outdated = outdated,
            Some(Ok(Inspection::Refused(why))) => status.refusal = Some(why),
            Some(Err(error)) => status.store_error = Some(format!("{error:#}")),
            None => {}
        }
    }
    statuses
}

/// Takes five statements, however many sinks there are.
async fn records(database: &Database, sinks: &[Arc<dyn Sink>]) -> Result<Vec<SinkRecord>> {
    let (mut states, counts) = (sinks::states(database).await?, parked::counts(database).await?);
    let numbers = async |kind| {
        let memos = memos::list(database, kind, None).await?.into_iter();
        anyhow::Ok(HashMap::<_, _>::from_iter(memos.map(|memo| (memo.subject, memo.value))))
    };
    let (unroutable, leftovers) =
        (numbers(Kind::Unroutable).await?, numbers(Kind::Leftovers).await?);
    let mut fan_outs = fan_outs::summaries(database).await?;
    let record = |sink: &Arc<dyn Sink>| {
        let name = sink.name();
        let state = states.remove(name).unwrap_or_default();
        let count = |cause| counts.get(&(name.to_string(), cause)).copied().unwrap_or_default();
        SinkRecord {
            is_owed: state.is_owed(),
            estimated_rows: None,
            parked: count(Cause::Refused),
            put_off: count(Cause::Busy),
            unroutable: unroutable.get(name.as_str()).copied().unwrap_or_default(),
            leftovers: leftovers.get(name.as_str()).copied().unwrap_or_default(),
            fan_outs: fan_outs.remove(name.as_str()),
            table_is_newer: state
                .replaced_seconds_ago
                .zip(state.checked_seconds_ago)
                .is_some_and(|(replaced, checked)| replaced < checked),
            state,
        }
    };
    Ok(sinks.iter().map(record).collect())
}

async fn estimate_rows(sinks: &[Arc<dyn Sink>], records: &mut [SinkRecord]) {
    let is_loading =
        |&place: &usize| records[place].is_owed && !sinks[place].name().is_subscription();
    let loading: Vec<_> = (0..sinks.len()).filter(is_loading).collect();
    let estimate = |index: usize| sinks[loading[index]].projection().estimated_rows();
    let estimates = ask_each("MySQL", ANSWER_LIMIT / 4, loading.len(), estimate).await;
    for (place, estimate) in loading.into_iter().zip(estimates) {
        records[place].estimated_rows = estimate.ok();
    }
}

/// What was found of a store that is not at fault itself.
enum Inspection {
    Fits {
        outdated: Option<String>,
    },
    /// Its view or its shards cannot be followed, so it was not looked at.
    Refused(String),
}

async fn check_stores(mirrors: &[&Mirror]) -> HashMap<SinkName, Result<Inspection>> {
    let mut by_server: HashMap<SinkKind, Vec<&Mirror>> = HashMap::new();
    for &mirror in mirrors {
        by_server.entry(mirror.name().kind()).or_default().push(mirror);
    }
    let checks = Vec::from_iter(by_server.into_values().map(check_server));
    join_all(checks).await.into_iter().flatten().collect()
}

/// Each server is asked apart, so that a silent one delays and blames only its own sinks.
async fn check_server(mirrors: Vec<&Mirror>) -> Vec<(SinkName, Result<Inspection>)> {
    let check = |index: usize| {
        let mirror = mirrors[index];
        async move {
            let origin = match mirror.origin().await {
                Err(error)
                    if error.is::<Refusal>()
                        && !Refusal::stops_all(&error)
                        && mirror.projection.as_table().is_none() =>
                {
                    return Ok(Inspection::Refused(format!("{error:#}")));
                }
                origin => origin?,
            };
            mirror.store.check(&origin).await?;
            Ok(Inspection::Fits { outdated: mirror.store.outdated(&origin).await? })
        }
    };
    let answers = ask_each("the store", ANSWER_LIMIT, mirrors.len(), check).await;
    mirrors.iter().map(|mirror| mirror.name().clone()).zip(answers).collect()
}
