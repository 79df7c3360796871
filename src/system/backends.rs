//! What diagnosis, the console and the hotel API are given in place of the config.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use rowrelay_cache::Counter;
use rowrelay_change::Capture;
use rowrelay_console::Subject;
use rowrelay_diagnosis::Setup;
use rowrelay_engine::Arrivals;
use rowrelay_hotel::{Backends, Index};
use tokio::sync::Notify;

use super::{System, database_at};

impl System {
    /// Describes the installation, with the tables that match now.
    pub async fn current_setup(&self) -> Result<Setup> {
        // If this fails, so do diagnosis's own questions to MySQL, and it reports that.
        let system = self.discover().await.unwrap_or_else(|_| self.clone());
        let with_core = system.tables.followed.iter().filter(|table| table.core.is_some());
        let destinations = system.config.canal.destinations.iter();
        Ok(Setup {
            engine: system.engine(system.plan()?)?,
            naming: system.tables.naming.clone(),
            migrations: system.migrations(),
            reads_binlog: system.captures(Capture::Binlog),
            reconciles_automatically: system.config.reconcile.automatic,
            core_deadlines: with_core
                .map(|table| {
                    (table.name.clone(), Duration::from_secs(table.core_within_seconds.into()))
                })
                .collect(),
            views: system.config.views.iter().map(|view| view.name.clone()).collect(),
            destinations: destinations
                .map(|destination| (destination.name.clone(), destination.hop()))
                .collect(),
            is_canal_only: system.config.is_canal_only(),
            skipped: system.tables.skipped.clone(),
        })
    }

    pub fn console_subject(&self) -> Result<Subject> {
        // The console makes plans of its own, which must not disturb the engine's catalog.
        let system = System { database: database_at(&self.mysql, &self.config)?, ..self.clone() };
        Ok(Subject {
            name: self.config.name.clone(),
            database: system.database.clone(),
            transport: self.transport()?,
            migrations: self.migrations(),
            is_traced: self.config.trace,
            setup: Box::new(move || {
                let system = system.clone();
                async move { system.current_setup().await }.boxed()
            }),
        })
    }

    /// The API has its own connections to MySQL and the stores, so it cannot use up the engine's.
    pub fn hotel_backends(&self, committed: Arc<Notify>) -> Result<Backends> {
        let (database, servers) = (self.database.with_own_pool(), self.servers.with_own_stores());
        let own = System { database, servers, ..self.clone() };
        let name = rowrelay_hotel::TABLE.parse()?;
        let table = own.projection_named(&name)?;
        let followed = own.tables.find(&name).with_context(|| {
            format!("[hotel_api] writes the table `{name}`, which needs a [[table]] of its own")
        })?;
        // Of several, it reads the first index and the first cache.
        let index = match table.search.first() {
            Some(search) => Some(Index { client: own.search()?, alias: search.index.clone() }),
            None => None,
        };
        let arrivals = |mirror| Ok(Arrivals::new(mirror, self.transport()?));
        Ok(Backends {
            database: own.database.clone(),
            committed,
            counter: table.cache.first().map(|cache| own.counter(cache)).transpose()?,
            index,
            stores: own.mirrors_of(table)?.into_iter().map(arrivals).collect::<Result<_>>()?,
            capture: followed.capture,
        })
    }

    pub fn counter(&self, settings: &rowrelay_cache::Settings) -> Result<Counter> {
        Ok(Counter::new(self.redis()?, &self.config.name, settings))
    }
}
