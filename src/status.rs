//! `rowrelay status`: asks each server what it knows, and keeps going when one is down.

mod binlog;
mod core;
mod findings;
mod text;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_broker::{Broker, Depth};
use rowrelay_change::{Capture, SinkName};
use rowrelay_engine::{Mirror, Sink};
use rowrelay_mysql::activity::{self, Job};
use rowrelay_mysql::memos::{self, Kind, Memo};
use rowrelay_mysql::parked::{self, Cause};
use rowrelay_mysql::sinks::{self, SinkState};
use rowrelay_mysql::{Lease, installation};
use rowrelay_runtime::{Refusal, within};
use serde::Serialize;

pub use self::findings::Finding;
use crate::system::System;
use crate::{identity, migrate};

const ANSWER_LIMIT: Duration = Duration::from_secs(8);

#[derive(Serialize)]
pub struct Status {
    pub mysql: Seen<MysqlStatus>,
    pub broker: Seen<BrokerStatus>,
    pub sinks: Vec<SinkStatus>,
    pub findings: Vec<Finding>,
}

/// What a server said, or why it could not be asked.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Seen<T> {
    Up(T),
    Down { error: String },
}

#[derive(Serialize)]
pub struct MysqlStatus {
    pub outbox_rows: u64,
    pub outbox_oldest_seconds: Option<f64>,
    pub relay_running: bool,
    pub binlog: Option<binlog::BinlogStatus>,
    pub parked: u64,
    /// What each job of the sources and sinks last said of itself.
    pub jobs: Vec<Job>,
    /// Why this config may not work on this database or its queues.
    #[serde(skip)]
    pub foreign: Option<String>,
    /// The subscriptions of which some message has reached a queue.
    #[serde(skip)]
    pub routed: Vec<Memo>,
    /// The tables whose changes have lacked old values that an expression reads.
    #[serde(skip)]
    pub key_only: Vec<Memo>,
}

#[derive(Serialize)]
pub struct BrokerStatus {
    pub blocked: bool,
    #[serde(skip)]
    pub queues: Vec<Option<Depth>>,
}

#[derive(Serialize)]
pub struct SinkStatus {
    pub name: SinkName,
    pub table: String,
    pub queue: Option<Depth>,
    pub store_error: Option<String>,
    /// Why a reindex is due.
    pub outdated: Option<String>,
    pub late_core_changes: usize,
    #[serde(flatten)]
    pub books: Option<Books>,
}

/// What MySQL has on record about a sink.
#[derive(Serialize)]
pub struct Books {
    pub pass_due: bool,
    #[serde(rename = "pass")]
    pub state: SinkState,
    /// While a pass is due.
    pub estimated_rows: Option<u64>,
    pub parked: u64,
    pub waiting_for_locks: u64,
    /// How many of a subscription's messages have reached no queue.
    pub unroutable: u64,
    /// Whether the table was restored or altered after the store was last compared with it.
    #[serde(skip)]
    pub table_is_newer: bool,
}

pub async fn gather(system: &System) -> Result<Status> {
    // If this fails, so does the question to MySQL below.
    let system = &system.discover().await.unwrap_or_else(|_| system.clone());
    let broker = system.broker()?;
    let mirrors = system.mirrors()?;
    let all = system.sinks(&mirrors)?;
    let of_sinks = all.iter().map(|each| {
        let mirror = mirrors.iter().find(|mirror| mirror.name() == each.name());
        sink(system, &broker, each.as_ref(), mirror)
    });
    let (mysql, broker, mut sinks) = tokio::join!(
        Seen::ask("MySQL", mysql(system)),
        Seen::ask("RabbitMQ", broker_status(&broker, &all)),
        join_all(of_sinks),
    );
    if let Seen::Up(broker) = &broker {
        sinks.iter_mut().zip(&broker.queues).for_each(|(sink, queue)| sink.queue = *queue);
    }
    let mut status = Status { mysql, broker, sinks, findings: Vec::new() };
    status.findings = findings::of(&status, system);
    Ok(status)
}

impl<T> Seen<T> {
    pub async fn ask(server: &str, question: impl Future<Output = Result<T>>) -> Seen<T> {
        within(ANSWER_LIMIT, server, question).await.into()
    }
}

impl<T> From<Result<T>> for Seen<T> {
    fn from(answer: Result<T>) -> Seen<T> {
        answer.map_or_else(|error| Seen::Down { error: format!("{error:#}") }, Seen::Up)
    }
}

async fn mysql(system: &System) -> Result<MysqlStatus> {
    let database = &system.database;
    migrate::check(system).await?;
    let backlog = rowrelay_relay::backlog(database).await?;
    let belongs =
        async { identity::check_queues(system, &installation::current(database).await?).await };
    // If the broker is down, that is the finding.
    let refusal = within(ANSWER_LIMIT / 4, "RabbitMQ", belongs)
        .await
        .err()
        .filter(|error| error.is::<Refusal>());
    Ok(MysqlStatus {
        jobs: activity::list(database).await?,
        foreign: refusal.map(|error| error.to_string()),
        routed: memos::list(database, Kind::Routed, None).await?,
        key_only: memos::list(database, Kind::KeyOnly, None).await?,
        outbox_rows: backlog.rows,
        outbox_oldest_seconds: backlog.oldest_seconds,
        binlog: if system.captures(Capture::Binlog) {
            Some(binlog::status(database).await?)
        } else {
            None
        },
        relay_running: Lease::is_held(database, Lease::RELAY).await?,
        parked: parked::count(database, parked::RELAY, Cause::Refused).await?,
    })
}

async fn broker_status(broker: &Broker, sinks: &[Arc<dyn Sink>]) -> Result<BrokerStatus> {
    let link = broker.connect("status").await?;
    let mut queues = Vec::new();
    for sink in sinks {
        queues.push(link.depth(sink.name()).await?);
    }
    let blocked = link.probe_for_alarm().await?;
    if !blocked {
        link.close().await?;
    }
    Ok(BrokerStatus { blocked, queues })
}

async fn sink(
    system: &System,
    broker: &Broker,
    sink: &dyn Sink,
    mirror: Option<&Mirror>,
) -> SinkStatus {
    let mut status = SinkStatus {
        name: sink.name().clone(),
        table: sink.table().name.to_string(),
        books: within(ANSWER_LIMIT, "MySQL", books(sink)).await.ok(),
        queue: None,
        store_error: None,
        outdated: None,
        late_core_changes: 0,
    };
    let Some(mirror) = mirror.filter(|_| status.books.is_some()) else { return status };
    let check = async {
        let origin = mirror.origin().await?;
        mirror.store.check(&origin).await?;
        mirror.store.outdated(&origin).await
    };
    match within(ANSWER_LIMIT, "the store", check).await {
        Ok(outdated) => status.outdated = outdated,
        Err(error) => status.store_error = Some(format!("{error:#}")),
    }
    if let (Ok(table), None) = (system.table_named(&mirror.table.name), &status.store_error) {
        // If the broker is down, that is the finding.
        status.late_core_changes =
            within(ANSWER_LIMIT, "RabbitMQ", core::late(broker, table, mirror))
                .await
                .unwrap_or_default();
    }
    status
}

async fn books(sink: &dyn Sink) -> Result<Books> {
    let (table, database, sink) = (sink.table(), &sink.table().database, sink.name());
    let state = sinks::state(database, sink).await?;
    let replaced = memos::find(database, Kind::Replaced, sink.as_str()).await?;
    Ok(Books {
        unroutable: memos::find(database, Kind::Unroutable, sink.as_str())
            .await?
            .map_or(0, |memo| memo.value),
        table_is_newer: replaced
            .zip(state.checked_seconds_ago)
            .is_some_and(|(replaced, checked)| replaced.seconds_ago < checked),
        pass_due: state.pass_is_due(),
        estimated_rows: if state.pass_is_due() && !sink.is_subscription() {
            table.estimated_rows().await.ok()
        } else {
            None
        },
        state,
        parked: parked::count(database, sink.as_str(), Cause::Refused).await?,
        waiting_for_locks: parked::count(database, sink.as_str(), Cause::Busy).await?,
    })
}
