//! The roles through which changes pass. Each starts once, and watches the engine's plan itself.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use rowrelay_binlog::BinlogCapture;
use rowrelay_engine::{Engine, Plan};
use rowrelay_mysql::server;
use rowrelay_rabbitmq::Broker;
use rowrelay_relay::Relay;
use rowrelay_runtime::{Refusal, keep_trying};
use rowrelay_transport::Journal;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::discovery::Discovery;
use super::tasks::Tasks;
use crate::identity;
use crate::roles::Role;
use crate::system::System;

const CHECK_EVERY: Duration = Duration::from_secs(2);

/// The sources and sinks of one process.
pub struct Pipeline {
    pub system: System,
    pub roles: Vec<Role>,
    /// The API of this process notifies it after each commit.
    pub committed: Arc<Notify>,
    pub shutdown: CancellationToken,
}

impl Pipeline {
    pub async fn run(self) -> Result<()> {
        // Where there is no engine, it falls to the Canal server to keep the installation on record.
        let keeps_record = self.system.config.is_canal_only() && self.roles.contains(&Role::Canal);
        if !keeps_record && !self.roles.iter().any(Role::is_engine) {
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
        let withdraw = || self.system.withdraw_stale_counts();
        let withdraw = keep_trying("withdrawing stale counts", &self.shutdown, withdraw);
        let beside = self.shutdown.run_until_cancelled(futures::future::join(watch, withdraw));
        tokio::try_join!(self.follow(), beside.map(Ok))?;
        Ok(())
    }

    /// After a failover every role waits until the new server is on record.
    async fn watch_server(&self) -> Result<Infallible> {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            identity::establish(&self.system).await?;
        }
    }

    async fn follow(&self) -> Result<()> {
        if self.system.config.is_canal_only() {
            return Ok(());
        }
        let mut discovery = Discovery::new(self.system.clone(), self.shutdown.clone());
        let Some(mut followed) = discovery.next().await else { return Ok(()) };
        let mut engine = self.system.engine(self.plan(&followed)?)?.recording(Journal::Core);
        if self.system.config.trace {
            engine = engine.recording(Journal::Trace);
        }
        let tasks = self.start(&engine)?;
        let follow_tables = async {
            while self.system.tables.need_discovery()
                && let Some(found) = discovery.next().await
            {
                if !found.tables.same_as(&followed.tables) {
                    tracing::info!("the tables that match have changed, or what a view reads");
                    engine.follow(self.plan(&found)?);
                    followed = found;
                }
            }
            Ok(())
        };
        tokio::try_join!(tasks.finish(), follow_tables).map(drop)
    }

    fn plan(&self, system: &System) -> Result<Plan> {
        for (table, reason) in &system.tables.skipped {
            tracing::warn!(%table, reason, "a table matches, but is not followed");
        }
        match self.roles.contains(&Role::Sinks) {
            true => system.plan(),
            false => Ok(system.plan_without_sinks()),
        }
    }

    fn start(&self, engine: &Engine) -> Result<Tasks> {
        let (system, stop) = (&self.system, &self.shutdown);
        let mut tasks = Tasks::new(stop.clone());
        // With no broker, a source's last changes are confirmed by the consumers, which must outlast it.
        let sources_ended = CancellationToken::new();
        let source = Arc::new(sources_ended.clone().drop_guard());
        if self.roles.contains(&Role::Relay) {
            let committed = self.committed.clone();
            let relay = Relay { engine: engine.clone(), committed, shutdown: stop.clone() };
            tasks.spawn_persistent(holding(source.clone(), relay.run()));
        }
        if self.roles.contains(&Role::Binlog) {
            let address = system.binlog_address()?;
            let capture = BinlogCapture { engine: engine.clone(), address, shutdown: stop.clone() };
            tasks.spawn_persistent(holding(source.clone(), capture.run()));
        }
        if self.roles.contains(&Role::Sinks) {
            let consume_until = if engine.is_direct() { sources_ended } else { stop.clone() };
            tasks.spawn(engine.clone().consume(consume_until));
            tasks.spawn_persistent(engine.clone().supervise(system.config.reconcile, stop.clone()));
            if !system.config.subscriptions.is_empty() {
                let (system, broker) = (system.clone(), system.broker()?);
                tasks.spawn_persistent(watch_queues(system, engine.clone(), broker, stop.clone()));
            }
        }
        Ok(tasks)
    }
}

async fn holding(_guard: Arc<DropGuard>, role: impl Future<Output = ()>) {
    role.await;
}

async fn watch_queues(system: System, engine: Engine, broker: Broker, stop: CancellationToken) {
    let activity = engine.activity("broker", "queues");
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
