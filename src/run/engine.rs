//! The roles that depend on which tables are followed. They start again when that changes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use rowrelay_binlog::BinlogCapture;
use rowrelay_broker::{Broker, Journal};
use rowrelay_engine::{Consumer, Upkeep};
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::server;
use rowrelay_relay::Relay;
use rowrelay_runtime::{Refusal, keep_trying};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::Role;
use super::tasks::Tasks;
use crate::identity;
use crate::system::System;

const DISCOVER_EVERY: Duration = Duration::from_secs(2);

pub struct Engine {
    pub system: System,
    pub roles: Vec<Role>,
    pub committed: Arc<Notify>,
    pub shutdown: CancellationToken,
}

impl Engine {
    pub async fn run(self) -> Result<()> {
        if !self.roles.iter().any(Role::is_engine) {
            return Ok(());
        }
        // Start-up has made the same check, unless MySQL was down or another config started just then.
        let check = async || {
            server::check(&self.system.database).await?;
            identity::establish(&self.system).await
        };
        let first = async || match check().await {
            Err(error) if !Refusal::stops_all(&error) => Err(error),
            established => Ok(established),
        };
        let first = keep_trying("checking the installation", &self.shutdown, first);
        self.shutdown.run_until_cancelled(first).await.flatten().transpose()?;
        let watch =
            keep_trying("checking the installation", &self.shutdown, || self.watch_server());
        tokio::try_join!(self.follow_tables(), self.shutdown.run_until_cancelled(watch).map(Ok))?;
        Ok(())
    }

    /// After a failover every role waits until the new server is on record.
    async fn watch_server(&self) -> Result<Infallible> {
        loop {
            tokio::time::sleep(DISCOVER_EVERY).await;
            identity::establish(&self.system).await?;
        }
    }

    async fn follow_tables(&self) -> Result<()> {
        while let Some(system) = self.discover().await {
            for (table, reason) in &system.tables.skipped {
                tracing::warn!(%table, reason, "a table matches, but is not followed");
            }
            let stop = self.shutdown.child_token();
            let tasks = self.start(&system, &stop)?;
            let watch = async {
                stop.run_until_cancelled(self.tables_change(&system)).await;
                stop.cancel();
                Ok(())
            };
            tokio::try_join!(tasks.finish(), watch)?;
        }
        Ok(())
    }

    async fn discover(&self) -> Option<System> {
        let discover = async || {
            let system = self.system.discover().await?;
            system.tables.remember_columns(&system.database).await?;
            Ok(system)
        };
        keep_trying("looking for tables", &self.shutdown, discover).await
    }

    async fn tables_change(&self, running: &System) {
        if !running.tables.has_patterns() {
            return std::future::pending().await;
        }
        while self.discover().await.is_some_and(|now| now.tables.same_as(&running.tables)) {
            tokio::time::sleep(DISCOVER_EVERY).await;
        }
        tracing::info!("the tables that match have changed");
    }

    fn start(&self, system: &System, stop: &CancellationToken) -> Result<Tasks> {
        let mut tasks = Tasks::new(stop.clone());
        let mut broker = system.broker()?.keeping(Journal::Core);
        if system.config.trace {
            broker = broker.keeping(Journal::Trace);
        }
        if self.roles.contains(&Role::Relay) {
            let relay = Relay {
                database: system.database.clone(),
                broker: broker.clone(),
                routes: system.routes(),
                committed: self.committed.clone(),
                shutdown: stop.clone(),
            };
            tasks.spawn_persistent(relay.run());
        }
        if self.roles.contains(&Role::Binlog) {
            let tables = system.tables.clone();
            let capture = BinlogCapture {
                database: system.database.clone(),
                address: system.binlog_address()?,
                broker: broker.clone(),
                routes: system.binlog_routes(),
                wanted: Arc::new(move |name| tables.wants(name)),
                shutdown: stop.clone(),
            };
            tasks.spawn_persistent(capture.run());
        }
        if self.roles.contains(&Role::Sinks) {
            let mirrors = system.mirrors()?;
            for sink in system.sinks(&mirrors)? {
                let consumer = Consumer {
                    database: system.database.clone(),
                    broker: broker.clone(),
                    sink,
                    shutdown: stop.clone(),
                };
                tasks.spawn_persistent(consumer.run());
            }
            if !system.config.subscriptions.is_empty() {
                tasks.spawn_persistent(watch_queues(system.clone(), broker.clone(), stop.clone()));
            }
            let upkeep = Upkeep {
                database: system.database.clone(),
                broker,
                mirrors,
                settings: system.config.reconcile,
                shutdown: stop.clone(),
            };
            tasks.spawn_persistent(upkeep.run());
        }
        Ok(tasks)
    }
}

async fn watch_queues(system: System, broker: Broker, stop: CancellationToken) {
    let activity = Activity::new(&system.database, "broker", "queues");
    let watch = || {
        activity.track(rowrelay_subscription::watch_queues(
            &system.database,
            &broker,
            &system.config.subscriptions,
            &activity,
        ))
    };
    stop.run_until_cancelled(keep_trying("watching subscribers' queues", &stop, watch)).await;
}
