//! Builds the parts that a config describes.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rowrelay_broker::{Broker, Route};
use rowrelay_cache::{CacheStore, Counter};
use rowrelay_change::{Capture, SinkName, TableName};
use rowrelay_engine::{Mirror, Sink, Store};
use rowrelay_expression::Expression;
use rowrelay_mysql::{Database, Naming, Table};
use rowrelay_search::SearchStore;
use rowrelay_subscription::Subscription;
use secrecy::ExposeSecret;

use crate::addresses;
use crate::config::{Authorities, Config};
use crate::tables::{TableConfig, Tables};

#[derive(Clone)]
pub struct System {
    pub config: Arc<Config>,
    pub tables: Arc<Tables>,
    pub database: Database,
    mysql: addresses::Mysql,
    authorities: Arc<Authorities>,
}

impl System {
    pub fn new(config: Config) -> Result<System> {
        let authorities = config.read_authorities()?;
        let mysql = addresses::mysql(&config.database_url, authorities.database.clone())?;
        let database =
            Database::new(mysql.url.expose_secret(), mysql.ca.as_deref())?.used_by(&config.name);
        let naming = Naming { default_schema: database.name().to_owned(), ignores_case: false };
        let tables = Tables::named(&config.name, naming, &config.tables)?;
        for subscription in &config.subscriptions {
            for table in subscription.tables.iter().flatten() {
                ensure!(
                    tables.could_follow(table),
                    "subscription `{}` lists `{table}`, which has no [[table]]",
                    subscription.name
                );
            }
        }
        Ok(System {
            config: config.into(),
            tables: tables.into(),
            database,
            mysql,
            authorities: authorities.into(),
        })
    }

    /// With the tables that the patterns match now. Only this connects, and only if there are patterns.
    pub async fn discover(&self) -> Result<System> {
        if self.tables.has_patterns() {
            crate::migrate::check(self).await?;
        }
        Ok(System { tables: self.tables.discover(&self.database).await?.into(), ..self.clone() })
    }

    pub fn captures(&self, capture: Capture) -> bool {
        self.config.tables.iter().any(|section| section.capture == capture)
    }

    pub fn binlog_address(&self) -> Result<rowrelay_binlog::Address> {
        rowrelay_binlog::Address::new(self.mysql.url.expose_secret(), self.mysql.ca.clone())
    }

    pub fn broker(&self) -> Result<Broker> {
        let urls = addresses::amqp(&self.config.amqp_url)?;
        Broker::new(
            &Vec::from_iter(urls.iter().map(String::as_str)),
            self.authorities.amqp.as_deref(),
            &self.config.name,
        )
    }

    pub fn routes(&self) -> Vec<Route> {
        self.tables.followed.iter().map(|table| self.route(table)).collect()
    }

    pub fn route(&self, table: &TableConfig) -> Route {
        let subscribed = self
            .subscribers(table)
            .map(|settings| SinkName::of_subscription(&settings.name, &table.name));
        let sinks = table.stores().chain(subscribed).collect();
        let needs_old_values = table.core.as_ref().is_some_and(Expression::reads_old_values)
            || self.subscribers(table).any(rowrelay_subscription::Settings::reads_old_values);
        Route { table: self.table(table), core: table.core.clone(), needs_old_values, sinks }
    }

    pub fn subscriptions_of(&self, table: &TableConfig) -> Result<Vec<Subscription>> {
        let build = |settings: &rowrelay_subscription::Settings| {
            Subscription::new(
                settings.clone(),
                self.table(table),
                table.core.clone(),
                self.broker()?,
            )
        };
        self.subscribers(table).map(build).collect()
    }

    /// Every sink that has a queue: the mirrors, and then the subscriptions.
    pub fn sinks(&self, mirrors: &[Mirror]) -> Result<Vec<Arc<dyn Sink>>> {
        let mut sinks: Vec<Arc<dyn Sink>> = Vec::new();
        for mirror in mirrors {
            sinks.push(Arc::new(mirror.clone()));
        }
        for table in &self.tables.followed {
            for subscription in self.subscriptions_of(table)? {
                sinks.push(Arc::new(subscription));
            }
        }
        Ok(sinks)
    }

    fn subscribers(
        &self,
        table: &TableConfig,
    ) -> impl Iterator<Item = &rowrelay_subscription::Settings> {
        let is_it =
            |name: &TableName| self.table_named(name).is_ok_and(|named| named.name == table.name);
        self.config.subscriptions.iter().filter(move |settings| {
            settings.tables.as_ref().is_none_or(|names| names.iter().any(is_it))
        })
    }

    pub fn binlog_routes(&self) -> Vec<Route> {
        self.routes().into_iter().filter(|route| route.table.capture == Capture::Binlog).collect()
    }

    pub fn mirrors(&self) -> Result<Vec<Mirror>> {
        let of_each = self.tables.followed.iter().map(|table| self.mirrors_of(table));
        Ok(of_each.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn mirrors_of(&self, table: &TableConfig) -> Result<Vec<Mirror>> {
        let name = &self.config.name;
        let mut stores: Vec<Arc<dyn Store>> = Vec::new();
        if let Some(settings) = &table.search {
            stores.push(Arc::new(SearchStore::new(self.search()?, name, settings.clone())));
        }
        if let Some(settings) = &table.cache {
            stores.push(Arc::new(CacheStore::new(self.redis()?, name, settings.clone())));
        }
        Ok(stores.into_iter().map(|store| Mirror::new(self.table(table), store)).collect())
    }

    pub fn counter(&self, settings: &rowrelay_cache::Settings) -> Result<Counter> {
        Ok(Counter::new(self.redis()?, &self.config.name, settings))
    }

    pub fn search(&self) -> Result<rowrelay_search::Client> {
        let urls = addresses::elasticsearch(&self.config.elasticsearch_url)?;
        let api_key = self.config.elasticsearch_api_key.as_ref().map(ExposeSecret::expose_secret);
        rowrelay_search::Client::new(
            &Vec::from_iter(urls.iter().map(String::as_str)),
            self.authorities.elasticsearch.as_deref(),
            api_key,
        )
    }

    pub fn redis(&self) -> Result<rowrelay_cache::Client> {
        rowrelay_cache::Client::new(
            &addresses::redis(&self.config.redis_url)?,
            self.authorities.redis.as_deref(),
        )
    }

    pub fn table_named(&self, name: &TableName) -> Result<&TableConfig> {
        let names = self.tables.followed.iter().map(|table| &table.name);
        let index = self.tables.naming.position(name, names.clone()).with_context(|| {
            let names: Vec<_> = names.map(ToString::to_string).collect();
            format!("the config has no table `{name}`; it has: {}", names.join(", "))
        })?;
        Ok(&self.tables.followed[index])
    }

    pub fn table(&self, table: &TableConfig) -> Table {
        Table {
            database: self.database.clone(),
            name: table.name.clone(),
            capture: table.capture,
            columns: table.columns.clone(),
            zone: self.config.time_zone,
        }
    }
}
