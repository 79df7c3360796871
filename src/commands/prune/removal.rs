//! Lists or removes whole sinks. One that is at fault does not keep the others from going.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use rowrelay_change::SinkName;
use rowrelay_engine::Reconciler;
use rowrelay_mysql::{Lease, errno, error_number};
use rowrelay_rabbitmq::Broker;
use rowrelay_runtime::{Refusal, failpoint};
use rowrelay_state::{installation, sinks, unused};
use sqlx::AssertSqlSafe;

use super::stores::Stores;
use super::{Arguments, Item, Report, Server};
use crate::migrations::BRIEF_WAITS;
use crate::system::System;

/// How much is to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Unused,
    Everything,
}

/// One run of `prune` or `uninstall`.
pub struct Removal<'a> {
    /// Its tables have been discovered.
    pub system: &'a System,
    pub scope: Scope,
    /// Whether things are removed, and not only listed.
    pub yes: bool,
    pub(super) gone: &'a [Server],
}

impl<'a> Removal<'a> {
    pub fn new(system: &'a System, scope: Scope, arguments: &'a Arguments) -> Removal<'a> {
        Removal { system, scope, yes: arguments.yes, gone: &arguments.gone }
    }

    /// Their stores, queues and records, and then what the broker has that no other sink needs.
    pub async fn sinks(&self, leaving: &BTreeSet<SinkName>, report: &mut Report) -> Result<()> {
        let installation = installation::current(&self.system.database).await?;
        // Only the broker shows who consumes a sink, and whether this server is still the primary.
        let broker = match self.broker(&installation).await {
            Err(error) if Refusal::stops_all(&error) => return Err(error),
            Err(error) => {
                report.check("broker", Err(error.context(Server::Broker.unseen())));
                return Ok(());
            }
            Ok(broker) => broker,
        };
        let broker = broker.as_ref();
        if self.yes && self.scope == Scope::Everything {
            for sink in leaving {
                let checked = self.check_idle(sink, broker).await;
                checked.with_context(|| format!("nothing was removed, because of `{sink}`"))?;
            }
        }
        let stores = Stores::find(self, &installation, leaving).await;
        for sink in leaving {
            let result = self.sink(sink, &stores, broker, report).await;
            report.check(sink, result);
        }
        if let Some(broker) = broker {
            let result = self.rest_of_broker(broker, report).await;
            report.check("broker", result);
        }
        Ok(())
    }

    async fn sink(
        &self,
        sink: &SinkName,
        stores: &Stores<'_>,
        broker: Option<&Broker>,
        report: &mut Report,
    ) -> Result<()> {
        let database = &self.system.database;
        // What `uninstall` would remove is worth seeing while Rowrelay still runs.
        if self.yes || self.scope == Scope::Unused {
            self.check_idle(sink, broker).await?;
        }
        let work = async {
            if self.yes {
                // If this is cut short and the sink is configured again, it is loaded again.
                sinks::request_reconcile(database, sink, "it was being removed").await?;
            }
            stores.take(sink, report).await?;
            failpoint("removal.after_store");
            if let Some(broker) = broker {
                self.queues(broker, sink, report).await?;
            }
            // `uninstall` drops the tables of records instead.
            if self.scope == Scope::Unused {
                if self.yes {
                    unused::forget_sink(database, sink).await?;
                }
                report.add(Item::Records { name: sink.to_string() });
            }
            Ok(())
        };
        if !self.yes {
            return Box::pin(work).await;
        }
        let lease = Lease::try_acquire(database, &Reconciler::lease_of(sink)).await?;
        lease.context("another process has just begun to load or remove it")?.during(work).await
    }

    /// Runs DDL, and gives up soon if it must wait, since the application would queue behind it.
    pub async fn change_schema(&self, statement: &str) -> Result<()> {
        let own = self.system.database.with_own_pool();
        let changed = own.execute(AssertSqlSafe(format!("{BRIEF_WAITS}; {statement}"))).await;
        match changed {
            Err(error) if error_number(&error) == Some(errno::LOCK_WAIT_TIMEOUT) => {
                bail!("an open transaction uses the table; run this again once it has ended")
            }
            changed => changed.map(drop),
        }
    }

    async fn check_idle(&self, sink: &SinkName, broker: Option<&Broker>) -> Result<()> {
        match self.system.use_of(sink, broker).await? {
            Some(doing) => bail!("a process that has it in its config {doing}; stop that first"),
            None => Ok(()),
        }
    }
}

impl Server {
    /// Goes before the reason why the server could not be asked.
    pub(super) fn unseen(self) -> &'static str {
        match self {
            Server::Search => "the search server is needed, unless you pass `--gone search`",
            Server::Redis => "Redis is needed, unless you pass `--gone redis`",
            Server::Broker => "RabbitMQ is needed, unless you pass `--gone broker`",
        }
    }
}
