//! Asks each server what it knows, and keeps going when one is down.

mod binlog;
mod conditions;
mod core_changes;
mod destinations;
mod mysql;
mod progress;
mod roles;
mod servers;
mod sinks;
mod text;

use std::sync::Arc;

use rowrelay_engine::Sink;
use rowrelay_transport::TransportKind;
use serde::Serialize;

pub use self::binlog::BinlogStatus;
pub use self::destinations::{CursorStatus, DestinationStatus};
pub use self::mysql::MysqlStatus;
pub use self::progress::{Progress, Step, Work};
pub use self::roles::Role;
pub use self::servers::BrokerStatus;
pub(crate) use self::servers::{Answer, Server};
pub use self::sinks::{SinkRecord, SinkStatus, Source};
use crate::{Finding, Health, Hop, Seen, Setup, findings};

/// Each hop from MySQL to the sinks, and what is wrong with it.
#[derive(Serialize)]
pub struct Status {
    pub health: Health,
    pub transport: TransportKind,
    pub mysql: Seen<MysqlStatus>,
    /// The direct transport has none.
    pub broker: Option<Seen<BrokerStatus>>,
    /// The servers and the roles that are in use.
    pub hops: Vec<Hop>,
    pub sinks: Vec<SinkStatus>,
    pub destinations: Vec<DestinationStatus>,
    /// Causes come before what may follow from them.
    pub findings: Vec<Finding>,
    /// Whether there are only destinations, so that the relay and the transport play no part.
    pub canal_only: bool,
    /// If it is false, the patterns may match other tables than those that `sinks` has.
    pub tables_known: bool,
    /// The names of the tables whose changes are published.
    #[serde(skip)]
    pub tables: Vec<String>,
    #[serde(skip)]
    pub(crate) servers: Vec<(Server, Answer)>,
    /// Each comes with whether it is running, if that is known.
    #[serde(skip)]
    pub(crate) roles: Vec<(Role, Option<bool>)>,
}

impl Status {
    pub async fn gather(setup: &Setup) -> Status {
        let plan = setup.engine.plan();
        let (mut status, destinations) =
            tokio::join!(Status::look(setup, &plan.sinks, true), destinations::statuses(setup));
        status.destinations = destinations;
        status.roles = roles::presence(&status, setup);
        status.judged(setup)
    }

    /// Covers only these sinks, and the hops on the way to them.
    pub(crate) async fn of_sinks(setup: &Setup, sinks: &[Arc<dyn Sink>]) -> Status {
        let mut status = Status::look(setup, sinks, false).await;
        let reads_binlog = status.sinks.iter().any(|sink| sink.is_fed_by(Role::Binlog));
        status.roles = roles::presence(&status, setup);
        status
            .roles
            .retain(|&(role, _)| role.is_engine() && (role != Role::Binlog || reads_binlog));
        status.judged(setup)
    }

    /// Whether the sources can hand their changes on.
    pub(crate) fn can_publish(&self) -> bool {
        self.broker.iter().all(|broker| matches!(broker, Seen::Up(broker) if !broker.blocked))
    }

    async fn look(setup: &Setup, sinks: &[Arc<dyn Sink>], asks_every_store: bool) -> Status {
        let engine = &setup.engine;
        let mut stores = Vec::from_iter(&setup.stores);
        stores.retain(|store| {
            asks_every_store || sinks.iter().any(|sink| sink.name().kind() == store.kind)
        });
        let ((mysql, mysql_answer), broker, stores, mut sinks) = tokio::join!(
            servers::ask_mysql(setup),
            servers::ask_broker(engine, sinks),
            servers::ask_stores(stores),
            Box::pin(sinks::statuses(setup, sinks)),
        );
        let (broker, broker_answer) = broker.unzip();
        if let Some(Seen::Up(BrokerStatus { queues, .. })) = &broker {
            sinks.iter_mut().zip(queues).for_each(|(sink, queue)| sink.queue = *queue);
        }
        if let Seen::Up(mysql) = &mysql {
            // With no broker, changes pass by a sink that has been silent, and nobody counts them.
            let is_counted = |sink: &&mut SinkStatus| {
                !engine.is_direct() || sink.record.as_ref().is_some_and(|record| !record.is_owed)
            };
            for sink in sinks.iter_mut().filter(is_counted) {
                let waiting = mysql.waiting.get(&sink.name).copied();
                sink.condition.waiting = Some(waiting.unwrap_or_default());
            }
        }
        let mut servers = vec![(Server::Mysql, mysql_answer)];
        servers.extend(broker_answer.map(|answer| (Server::Broker, answer)));
        servers.extend(stores);
        Status {
            health: Health::Unknown,
            transport: engine.transport.kind(),
            mysql,
            broker,
            hops: Vec::new(),
            sinks,
            destinations: Vec::new(),
            findings: Vec::new(),
            canal_only: setup.is_canal_only,
            tables_known: setup.discovery_error.is_none(),
            tables: engine.plan().routes.keys().map(ToString::to_string).collect(),
            servers,
            roles: Vec::new(),
        }
    }

    fn judged(mut self, setup: &Setup) -> Status {
        self.findings = findings::of(&self, setup);
        self.assign_conditions();
        self
    }
}
