//! Tells what the config uses from what it has left behind.

use std::time::Duration;

use anyhow::Result;
use rowrelay_cache::Remains;
use rowrelay_change::{Capture, SinkKind, SinkName};
use rowrelay_engine::{Engine, Reconciler, Route};
use rowrelay_mysql::Lease;
use rowrelay_rabbitmq::Broker;
use rowrelay_state::unused::{Configured, Unused};
use rowrelay_state::{installation, sinks};
use rowrelay_transport::Transport;

use super::System;
use crate::tables::ProjectionConfig;

const LOOK_EVERY: Duration = Duration::from_secs(2);

impl System {
    /// It is whole only once the tables have been discovered.
    pub fn configured(&self) -> Configured {
        let plan = self.plan_without_sinks();
        let routed = plan.routes.values().flat_map(Route::all_sinks).cloned();
        let stores = self.tables.projections.iter().flat_map(ProjectionConfig::stores);
        let destinations = self.config.canal.destinations.iter();
        Configured {
            sinks: routed.chain(stores).chain(self.tables.sinks_of_skipped()).collect(),
            destinations: destinations.map(|destination| destination.name.clone()).collect(),
        }
    }

    /// What some process is doing with the sink, if one is doing anything.
    pub async fn use_of(
        &self,
        sink: &SinkName,
        broker: Option<&Broker>,
    ) -> Result<Option<&'static str>> {
        let mut leases = vec![
            (Engine::reindex_lease(sink), "is reindexing it"),
            (Reconciler::lease_of(sink), "is loading it"),
        ];
        for capture in sinks::state(&self.database, sink).await?.captures {
            let source = if capture == Capture::Binlog { Lease::BINLOG } else { Lease::RELAY };
            leases.push((source.to_owned(), "publishes changes to it"));
        }
        for (lease, doing) in leases {
            if Lease::is_held(&self.database, &lease).await? {
                return Ok(Some(doing));
            }
        }
        let Some(broker) = broker else { return Ok(None) };
        let is_consumed = broker.depth(sink).await?.is_some_and(|queue| queue.consumers > 0);
        Ok(is_consumed.then_some("consumes its queue"))
    }

    /// Deletes the counts of each cache that has left the config, as soon as no process keeps it up.
    /// Readers would otherwise take them for exact. Without Redis's address, `status` can only report them.
    pub async fn withdraw_stale_counts(&self) -> Result<()> {
        let Ok(redis) = self.redis() else { return Ok(()) };
        let (database, broker) = (&self.database, self.broker().ok().filter(|_| self.has_broker()));
        let unused = Unused::find(database, &self.discover().await?.configured()).await?;
        let mut caches = Vec::from_iter(unused.stale_sinks().cloned());
        caches.retain(|sink| sink.kind() == SinkKind::Cache);
        while !caches.is_empty() {
            // A table that a pattern has matched since then has a cache that is not stale.
            let configured = self.discover().await?.configured();
            for sink in std::mem::take(&mut caches) {
                let Some(prefix) = sink.target() else { continue };
                let state = sinks::state(database, &sink).await?;
                if configured.sinks.contains(&sink) || state.generation.is_none() {
                    continue;
                }
                if self.use_of(&sink, broker.as_ref()).await?.is_some() {
                    caches.push(sink);
                    continue;
                }
                let remains = Remains::find(redis.clone(), &self.config.name, &prefix).await?;
                if !remains.is_foreign(installation::id(database).await?) {
                    if !state.is_owed() {
                        sinks::request_reconcile(database, &sink, "it was out of the config")
                            .await?;
                    }
                    remains.withdraw_counts().await?;
                    tracing::info!(%sink, "it has left the config, so its counts are withdrawn");
                }
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(())
    }
}
