//! What diagnosis, the console and the hotel API are given in place of the config.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use rowrelay_cache::Counter;
use rowrelay_change::SinkKind;
use rowrelay_console::Subject;
use rowrelay_diagnosis::{Servers, Setup, StoreServer};
use rowrelay_engine::Arrivals;
use rowrelay_hotel::{Backends, Index};
use rowrelay_runtime::{explain, within};
use tokio::sync::Notify;

use super::{System, database_at};
use crate::roles;

/// A frozen MySQL must not keep `status` from saying so for long. Thousands of tables take less.
const DISCOVERY_LIMIT: Duration = Duration::from_secs(15);

impl System {
    /// Describes the installation, with the tables that match now.
    pub async fn current_setup(&self) -> Result<Setup> {
        self.setup_or_last(&Mutex::new(self.clone())).await
    }

    /// While the tables cannot be listed, it describes those that `last` has.
    async fn setup_or_last(&self, last: &Mutex<System>) -> Result<Setup> {
        let found = within(DISCOVERY_LIMIT, "MySQL", self.discover()).await;
        let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
        let error = found.map(|found| *last = found).err();
        last.setup(error.map(|error| explain(&error)))
    }

    fn setup(&self, discovery_error: Option<String>) -> Result<Setup> {
        let with_core = self.tables.followed.iter().filter(|table| table.core.is_some());
        let destinations = self.config.canal.destinations.iter();
        let in_outbox =
            self.tables.projections.iter().filter(|view| self.tables.outbox_may_name(view));
        Ok(Setup {
            engine: self.engine(self.plan()?)?,
            naming: self.tables.naming.clone(),
            migrations: self.migrations(),
            roles: roles::configured(self),
            stores: self.store_servers(),
            configured: discovery_error.is_none().then(|| self.configured()),
            discovery_error,
            views_in_outbox: in_outbox.map(|view| view.name.clone()).collect(),
            reconciles_automatically: self.config.reconcile.automatic,
            core_deadlines: with_core
                .map(|table| {
                    (table.name.clone(), Duration::from_secs(table.core_within_seconds.into()))
                })
                .collect(),
            keeps_history: self.config.trace,
            views: self.config.views.iter().map(|view| view.name.clone()).collect(),
            destinations: destinations
                .map(|destination| (destination.name.clone(), destination.hop()))
                .collect(),
            is_canal_only: self.config.is_canal_only(),
            skipped: self.tables.skipped.clone(),
        })
    }

    fn store_servers(&self) -> Vec<StoreServer> {
        let server = |kind| {
            let system = self.clone();
            StoreServer {
                kind,
                check: Box::new(move || system.clone().check_store_server(kind).boxed()),
            }
        };
        let kinds = [
            (SinkKind::Search, self.config.has_search()),
            (SinkKind::Cache, self.config.has_cache()),
        ];
        kinds.into_iter().filter(|(_, is_used)| *is_used).map(|(kind, _)| server(kind)).collect()
    }

    async fn check_store_server(self, kind: SinkKind) -> Result<()> {
        match kind {
            SinkKind::Search => self.search()?.check_server().await.map(drop),
            _ => self.redis()?.check_server().await.map(drop),
        }
    }

    pub fn console_subject(&self) -> Result<Subject> {
        // The console makes plans of its own, which must not disturb the engine's catalog.
        let system = System { database: database_at(&self.mysql, &self.config)?, ..self.clone() };
        let last = Arc::new(Mutex::new(system.clone()));
        Ok(Subject {
            name: self.config.name.clone(),
            database: system.database.clone(),
            transport: self.transport()?,
            migrations: self.migrations(),
            is_traced: self.config.trace,
            setup: Box::new(move || {
                let (system, last) = (system.clone(), last.clone());
                async move { system.setup_or_last(&last).await }.boxed()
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
            servers: Servers { transport: self.transport()?, stores: own.store_servers() },
        })
    }

    pub fn counter(&self, settings: &rowrelay_cache::Settings) -> Result<Counter> {
        Ok(Counter::new(self.redis()?, &self.config.name, settings))
    }
}
