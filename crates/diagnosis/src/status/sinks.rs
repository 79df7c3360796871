//! The state of each sink, from its records in MySQL and from its store.

mod records;
mod stores;

use std::collections::HashSet;
use std::sync::Arc;

use rowrelay_change::{Capture, SinkName};
use rowrelay_engine::{Mirror, Sink};
use rowrelay_mysql::Table;
use rowrelay_runtime::{Failure, within};
use rowrelay_transport::Depth;
use serde::Serialize;

pub use self::records::SinkRecord;
use self::stores::Inspection;
use super::core_changes::Samples;
use super::progress::{self, Progress};
use crate::ask::ANSWER_LIMIT;
use crate::{Condition, Role, Setup, ask_each};

/// The state of one sink.
#[derive(Serialize)]
pub struct SinkStatus {
    pub name: SinkName,
    pub kind: &'static str,
    /// The name of its table, its view or its shards.
    pub table: String,
    pub source: Source,
    /// The tables whose changes reach it.
    pub reads: Vec<String>,
    #[serde(flatten)]
    pub condition: Condition,
    pub progress: Option<Progress>,
    /// Whether its table is gone. It leaves the list once its store is empty or its queue drained.
    pub dropped: bool,
    pub queue: Option<Depth>,
    pub store_error: Option<Failure>,
    /// Why its view or its shards cannot be followed.
    pub refusal: Option<String>,
    /// Why a reindex is due.
    pub outdated: Option<String>,
    pub late_core_changes: usize,
    /// It is `None` while MySQL cannot be asked.
    #[serde(flatten)]
    pub record: Option<SinkRecord>,
    #[serde(skip)]
    captures: Vec<Capture>,
}

/// What a sink's rows come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Table,
    View,
    Shards,
}

impl SinkStatus {
    /// What the plan says of it, before any server is asked.
    fn new(setup: &Setup, sink: &dyn Sink) -> SinkStatus {
        let projection = sink.projection();
        let source = match projection.as_table() {
            Some(_) => Source::Table,
            None if setup.views.contains(projection.name()) => Source::View,
            None => Source::Shards,
        };
        let is_dropped = |table: &Table| setup.engine.plan().dropped.contains(&table.name);
        // A view also takes the outbox rows that name it, though no table is behind those.
        let is_real = |table: &&Table| !setup.views_in_outbox.contains(&table.name);
        let tables = Vec::from_iter(projection.tables().iter().filter(is_real));
        SinkStatus {
            name: sink.name().clone(),
            kind: sink.name().kind().as_str(),
            table: projection.name().to_string(),
            source,
            reads: tables.iter().map(|table| table.name.to_string()).collect(),
            condition: Condition::default(),
            progress: None,
            dropped: projection.as_table().is_some_and(is_dropped),
            queue: None,
            store_error: None,
            refusal: None,
            outdated: None,
            late_core_changes: 0,
            record: None,
            captures: tables.iter().map(|table| table.capture).collect(),
        }
    }

    /// Whether its changes pass through this role.
    pub(crate) fn is_fed_by(&self, role: Role) -> bool {
        match role {
            Role::Relay => self.captures.contains(&Capture::Outbox),
            Role::Binlog => self.captures.contains(&Capture::Binlog),
            role => role == Role::Sinks,
        }
    }
}

pub async fn statuses(setup: &Setup, sinks: &[Arc<dyn Sink>]) -> Vec<SinkStatus> {
    let (plan, database) = (setup.engine.plan(), &setup.engine.database);
    let mut statuses =
        Vec::from_iter(sinks.iter().map(|sink| SinkStatus::new(setup, sink.as_ref())));
    let records = within(ANSWER_LIMIT, "MySQL", async {
        let records = records::read(database, sinks).await?;
        anyhow::Ok((progress::of_each(database, sinks, &records).await?, records))
    });
    // A store cannot be judged without MySQL.
    let Ok((mut progress, records)) = records.await else { return statuses };

    let asked = statuses.iter().filter(|sink| !sink.dropped).map(|sink| sink.name.clone());
    let asked = HashSet::<_>::from_iter(asked);
    let mirrors =
        Vec::from_iter(plan.mirrors.iter().filter(|mirror| asked.contains(mirror.name())));
    let (mut stores, samples, ()) = tokio::join!(
        stores::inspect(&mirrors),
        within(ANSWER_LIMIT, "the transport", Samples::due(setup)),
        estimate_rows(sinks, &mut progress),
    );
    // If the transport is down, that is the finding.
    let samples = samples.unwrap_or_default();
    let working = mirrors
        .iter()
        .filter(|mirror| matches!(stores.get(mirror.name()), Some(Ok(Inspection::Fits { .. }))));
    let working: Vec<&Mirror> = working.copied().collect();
    let late = samples.late(setup, &working).await;

    for ((status, mut record), progress) in statuses.iter_mut().zip(records).zip(progress) {
        record.estimated_rows = progress.and_then(|progress| progress.estimated_rows);
        (status.record, status.progress) = (Some(record), progress);
        status.late_core_changes = late.get(&status.name).copied().unwrap_or_default();
        match stores.remove(&status.name) {
            Some(Ok(Inspection::Fits { outdated })) => status.outdated = outdated,
            Some(Ok(Inspection::Refused(why))) => status.refusal = Some(why),
            Some(Err(error)) => status.store_error = Some(Failure::of(&error)),
            None => {}
        }
    }
    statuses
}

async fn estimate_rows(sinks: &[Arc<dyn Sink>], progress: &mut [Option<Progress>]) {
    let loading = Vec::from_iter((0..sinks.len()).filter(|&place| progress[place].is_some()));
    let estimate = |index: usize| sinks[loading[index]].projection().estimated_rows();
    let estimates = ask_each("MySQL", ANSWER_LIMIT / 4, loading.len(), estimate).await;
    for (progress, estimate) in progress.iter_mut().flatten().zip(estimates) {
        progress.estimated_rows = estimate.ok();
    }
}
