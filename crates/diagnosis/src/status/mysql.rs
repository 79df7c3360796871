//! What MySQL says of the sources.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rowrelay_change::SinkName;
use rowrelay_mysql::Lease;
use rowrelay_runtime::{Refusal, within};
use rowrelay_state::activity::{self, Job, Waiting};
use rowrelay_state::memos::{self, Kind, Memo};
use rowrelay_state::parked::{self, Cause};
use rowrelay_state::unused::Unused;
use rowrelay_state::{deliveries, installation};
use serde::Serialize;

use super::binlog::{self, BinlogStatus};
use crate::ask::ANSWER_LIMIT;
use crate::{Role, Setup, check_migrations, check_queues};

/// The state of the outbox, the relay and the binlog reader.
#[derive(Serialize)]
pub struct MysqlStatus {
    pub outbox_rows: u64,
    pub outbox_oldest_seconds: Option<f64>,
    pub binlog: Option<BinlogStatus>,
    pub parked: u64,
    /// What each job of the sources and sinks last said of itself.
    pub jobs: Vec<Job>,
    /// The leases of the roles that are running.
    #[serde(skip)]
    pub(crate) leases: HashSet<String>,
    /// The changes that have been sent to each sink, and that it has yet to apply.
    #[serde(skip)]
    pub(crate) waiting: HashMap<SinkName, Waiting>,
    /// Why this config may not work on this database or its queues.
    #[serde(skip)]
    pub(crate) foreign: Option<String>,
    /// The subscriptions of which some message has reached a queue.
    #[serde(skip)]
    pub(crate) routed: Vec<Memo>,
    /// The tables whose changes have lacked old values that an expression reads.
    #[serde(skip)]
    pub(crate) key_only: Vec<Memo>,
    /// The views that were reconciled for want of old values, each with the table that lacked them.
    #[serde(skip)]
    pub(crate) unlinked: Vec<Memo>,
    #[serde(skip)]
    pub(crate) unused: Unused,
}

pub async fn status(setup: &Setup) -> Result<MysqlStatus> {
    let (database, transport) = (&setup.engine.database, &*setup.engine.transport);
    check_migrations(database, &setup.migrations).await?;
    let backlog = rowrelay_relay::backlog(database).await?;
    let belongs = async { check_queues(transport, &installation::current(database).await?).await };
    // If the broker is down, that is the finding.
    let refusal = within(ANSWER_LIMIT / 4, "RabbitMQ", belongs)
        .await
        .err()
        .filter(|error| error.is::<Refusal>());
    let mut jobs = activity::list(database).await?;
    // A destination's record outlives its section in the config.
    let canal = Role::Canal.hop();
    jobs.retain(|job| match job.hop.split_once('.') {
        Some((role, _)) if role == canal => {
            setup.destinations.iter().any(|(_, hop)| *hop == job.hop)
        }
        _ => job.hop != canal || !setup.destinations.is_empty(),
    });
    // So do the records of a sink that has ended.
    let plan = setup.engine.plan();
    let sinks = HashSet::<_>::from_iter(plan.sinks.iter().map(|sink| sink.name()));
    jobs.retain(|job| {
        let sink = SinkName::stored(&job.hop);
        sink.is_none_or(|sink| sinks.contains(&sink.predecessor().unwrap_or(sink)))
    });
    let leases = setup.roles.iter().filter_map(|role| role.lease()).map(String::from);
    let leases = Lease::held_among(database, leases.collect()).await?;
    let binlog = match setup.roles.contains(&Role::Binlog) {
        true => Some(binlog::status(database, leases.contains(Lease::BINLOG)).await?),
        false => None,
    };
    Ok(MysqlStatus {
        waiting: if setup.engine.is_direct() {
            in_hand(&jobs)
        } else {
            deliveries::waiting(database).await?
        },
        jobs,
        foreign: refusal.map(|error| error.to_string()),
        routed: memos::list(database, Kind::Routed, None).await?,
        key_only: memos::list(database, Kind::KeyOnly, None).await?,
        unlinked: memos::list(database, Kind::Unlinked, None).await?,
        unused: match &setup.configured {
            Some(configured) => Unused::find(database, configured).await?,
            None => Unused::default(),
        },
        outbox_rows: backlog.rows,
        outbox_oldest_seconds: backlog.oldest_seconds,
        binlog,
        leases,
        parked: parked::count(database, parked::RELAY, Cause::Refused).await?,
    })
}

/// With no broker, a sink's changes wait in the hands of its sources.
fn in_hand(jobs: &[Job]) -> HashMap<SinkName, Waiting> {
    let mut waiting = HashMap::<_, Waiting>::new();
    for job in jobs.iter().filter(|job| job.in_hand.changes > 0) {
        if let Some(sink) = SinkName::stored(&job.hop) {
            waiting.entry(sink).or_default().add(job.in_hand);
        }
    }
    waiting
}
