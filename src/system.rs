//! Builds the parts that a config describes.

mod addresses;
mod backends;
mod plan;
mod servers;
mod unused;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rowrelay_change::{Capture, TableName};
use rowrelay_mysql::{Database, Naming};
use secrecy::ExposeSecret;

use self::servers::Servers;
pub use self::servers::close;
use crate::config::{Authorities, Config};
use crate::migrations;
use crate::tables::{ProjectionConfig, Rows, Tables};

/// A config, its tables, and the connections to its servers. A clone shares the connections.
#[derive(Clone)]
pub struct System {
    pub config: Arc<Config>,
    pub tables: Arc<Tables>,
    pub database: Database,
    mysql: addresses::Mysql,
    authorities: Arc<Authorities>,
    servers: Servers,
}

impl System {
    /// It has only the tables that are given by name, and does not connect.
    pub fn new(config: Config) -> Result<System> {
        let config = Arc::new(config);
        let authorities = config.read_authorities()?;
        let mysql = addresses::mysql(&config.database_url, authorities.database.clone())?;
        let database = database_at(&mysql, &config)?;
        let naming = Naming { default_schema: database.name().to_owned(), ignores_case: false };
        let tables = Tables::named(config.clone(), naming)?;
        for subscription in &config.subscriptions {
            for table in subscription.tables.iter().flatten() {
                let is_view = tables
                    .projection(table)
                    .is_some_and(|named| matches!(named.rows, Rows::View { .. }));
                ensure!(
                    !is_view || tables.has_patterns() || tables.find(table).is_some(),
                    "subscription `{}` lists `{table}`, which is a view. A subscription carries the changes \
                     of tables; give those a [[table]], and list them",
                    subscription.name
                );
                ensure!(
                    tables.has_patterns() || tables.find(table).is_some(),
                    "subscription `{}` lists `{table}`, which has no [[table]]",
                    subscription.name
                );
            }
        }
        let (tables, authorities) = (tables.into(), authorities.into());
        Ok(System { config, tables, database, mysql, authorities, servers: Servers::default() })
    }

    /// Adds the tables that the patterns match now, and those that the views read. It connects only
    /// if there are patterns or views.
    pub async fn discover(&self) -> Result<System> {
        if !self.tables.need_discovery() {
            return Ok(self.clone());
        }
        self.check_migrations().await?;
        self.with_discovered(true).await
    }

    /// The same for a command that must work before `rowrelay migrate` too.
    pub async fn discover_unmigrated(&self) -> Result<System> {
        if !self.tables.need_discovery() {
            return Ok(self.clone());
        }
        self.with_discovered(self.check_migrations().await.is_ok()).await
    }

    async fn with_discovered(&self, is_migrated: bool) -> Result<System> {
        let tables = self.tables.discover(&self.database, is_migrated).await?;
        Ok(System { tables: tables.into(), ..self.clone() })
    }

    /// Refuses a database that `rowrelay migrate` has yet to bring up to this release.
    pub async fn check_migrations(&self) -> Result<()> {
        rowrelay_diagnosis::check_migrations(&self.database, &self.migrations()).await
    }

    pub fn captures(&self, capture: Capture) -> bool {
        self.config.tables.iter().any(|section| section.capture == capture)
            || self.config.views.iter().any(|view| view.capture == capture)
    }

    pub fn binlog_address(&self) -> Result<rowrelay_replication::Address> {
        rowrelay_replication::Address::new(self.mysql.url.expose_secret(), self.mysql.ca.clone())
    }

    /// The server whose binlog the Canal destinations read.
    pub fn binlog_source(&self) -> Result<rowrelay_replication::Source> {
        let (database, address) = (self.database.clone(), self.binlog_address()?);
        Ok(rowrelay_replication::Source { database, address })
    }

    /// The table, sharded table or view that a command names.
    pub fn projection_named(&self, name: &TableName) -> Result<&ProjectionConfig> {
        self.tables.projection(name).with_context(|| {
            let names = self.tables.projections.iter().map(|known| known.name.to_string());
            let names = Vec::from_iter(names).join(", ");
            let reaches = |known: &&ProjectionConfig| {
                self.tables
                    .find_routed(name)
                    .is_some_and(|table| self.tables.reaches(&table.name, known))
            };
            match self.tables.projections.iter().find(reaches) {
                Some(whole) => format!("`{name}` is only followed as a part of {whole}; name that"),
                None if names.is_empty() => {
                    format!("the config has no table `{name}`, nor any other table or view")
                }
                None => format!("the config has no table `{name}`; it has: {names}"),
            }
        })
    }

    fn migrations(&self) -> Vec<&'static str> {
        migrations::wanted(&self.config).map(|migration| migration.name).collect()
    }
}

fn database_at(mysql: &addresses::Mysql, config: &Config) -> Result<Database> {
    Ok(Database::new(mysql.url.expose_secret(), mysql.ca.as_deref())?.used_by(&config.name))
}
