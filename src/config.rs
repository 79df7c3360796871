//! `rowrelay.toml`, with the environment laid over it. Each section is defined by the crate that uses it.

mod environment;
mod files;
mod key;
mod section;
mod several;
mod syntax;
mod view_section;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rowrelay_transport::TransportKind;
use secrecy::SecretString;
use serde::Deserialize;

pub use self::files::Authorities;
use self::files::{read_ca, read_text};
pub use self::section::Section;
use self::view_section::ViewSection;

const DEFAULT_FILE: &str = "rowrelay.toml";

/// The config file: the one that the command line or the environment names, or else the default.
pub fn locate(named: Option<PathBuf>) -> PathBuf {
    named
        .or_else(|| environment::variable("ROWRELAY_CONFIG").map(PathBuf::from))
        .unwrap_or_else(|| DEFAULT_FILE.into())
}

/// Everything that the user has set.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Prefixes our exchange, queues, indices and bookkeeping keys.
    pub name: String,
    /// What carries changes from the sources to the sinks.
    pub transport: TransportKind,
    pub database_url: Option<SecretString>,
    pub amqp_url: Option<SecretString>,
    pub elasticsearch_url: Option<SecretString>,
    pub elasticsearch_api_key: Option<SecretString>,
    pub redis_url: Option<SecretString>,
    /// The certificates, in PEM, that sign those of the servers.
    pub ca_file: Option<PathBuf>,
    /// Each of these takes the place of `ca_file` for one server.
    pub database_ca_file: Option<PathBuf>,
    pub amqp_ca_file: Option<PathBuf>,
    pub elasticsearch_ca_file: Option<PathBuf>,
    pub redis_ca_file: Option<PathBuf>,
    /// The zone in which DATETIME values are meant.
    pub time_zone: Option<rowrelay_schema::Zone>,
    #[serde(skip)]
    pub token: Option<SecretString>,
    #[serde(skip)]
    pub canal_password: Option<SecretString>,
    pub canal: rowrelay_canal::Settings,
    pub hotel_api: Option<rowrelay_hotel::Settings>,
    pub console: Option<rowrelay_console::Settings>,
    pub reconcile: rowrelay_engine::Settings,
    #[serde(rename = "table")]
    pub tables: Vec<Section>,
    #[serde(rename = "view")]
    pub views: Vec<ViewSection>,
    #[serde(rename = "subscription")]
    pub subscriptions: Vec<rowrelay_subscription::Settings>,
    /// Whether each hop records the changes that pass it.
    pub trace: bool,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            name: "rowrelay".to_owned(),
            transport: TransportKind::default(),
            database_url: None,
            amqp_url: None,
            elasticsearch_url: None,
            elasticsearch_api_key: None,
            redis_url: None,
            ca_file: None,
            database_ca_file: None,
            amqp_ca_file: None,
            elasticsearch_ca_file: None,
            redis_ca_file: None,
            time_zone: None,
            token: None,
            canal_password: None,
            canal: rowrelay_canal::Settings::default(),
            hotel_api: None,
            console: None,
            reconcile: rowrelay_engine::Settings::default(),
            tables: Vec::new(),
            views: Vec::new(),
            subscriptions: Vec::new(),
            trace: true,
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Config> {
        let file = path.display();
        let text = read_text(path)
            .with_context(|| format!("cannot read {file} (`rowrelay init` prints a config)"))?;
        let mut config: Config = toml::from_str(&text)
            .map_err(|error| anyhow!("{file}, {}", syntax::describe(&text, &error)))?;
        // The config means the same from any working directory.
        let Config {
            ca_file,
            database_ca_file,
            amqp_ca_file,
            elasticsearch_ca_file,
            redis_ca_file,
            ..
        } = &mut config;
        for ca in [ca_file, database_ca_file, amqp_ca_file, elasticsearch_ca_file, redis_ca_file]
            .into_iter()
            .flatten()
        {
            *ca = path.parent().unwrap_or(path).join(&ca);
        }
        config.overlay_environment()?;
        config.validate().with_context(|| file.to_string())?;
        // No change passes through a transport then, so no broker may be asked for.
        if config.is_canal_only() {
            config.transport = TransportKind::Direct;
        }
        Ok(config)
    }

    /// A file that was asked for by name must still exist.
    pub fn load_if_present(path: &Path) -> Result<Config> {
        match path == Path::new(DEFAULT_FILE) && !path.exists() {
            true => Config::from_environment(),
            false => Config::load(path),
        }
    }

    pub fn from_environment() -> Result<Config> {
        let mut config = Config::default();
        config.overlay_environment()?;
        Ok(config)
    }

    /// Whether it serves Canal's clients, and follows no table or view itself.
    pub fn is_canal_only(&self) -> bool {
        !self.canal.destinations.is_empty()
            && self.tables.is_empty()
            && self.views.is_empty()
            && self.subscriptions.is_empty()
    }

    /// Whether anything is written to a search server.
    pub fn has_search(&self) -> bool {
        self.tables.iter().any(|section| !section.search.is_empty())
            || self.views.iter().any(|view| !view.search.is_empty())
    }

    /// Whether anything is written to Redis.
    pub fn has_cache(&self) -> bool {
        self.tables.iter().any(|section| !section.cache.is_empty())
            || self.views.iter().any(|view| !view.cache.is_empty())
    }

    /// The CA of each server: that of its own key, or else that of `ca_file`.
    pub fn read_authorities(&self) -> Result<Authorities> {
        let common = read_ca("ca_file", &self.ca_file)?;
        let of = |key, path| anyhow::Ok(read_ca(key, path)?.or_else(|| common.clone()));
        Ok(Authorities {
            database: of("database_ca_file", &self.database_ca_file)?,
            amqp: of("amqp_ca_file", &self.amqp_ca_file)?,
            elasticsearch: of("elasticsearch_ca_file", &self.elasticsearch_ca_file)?,
            redis: of("redis_ca_file", &self.redis_ca_file)?,
        })
    }

    fn validate(&self) -> Result<()> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
        ensure!(
            self.name.starts_with(|c: char| c.is_ascii_lowercase())
                && self.name.chars().all(plain)
                && self.name.len() <= 48,
            "`name` is up to 48 lower-case letters, digits, `-` and `_`, and starts with a letter"
        );
        for (place, section) in self.tables.iter().enumerate() {
            let named = section.name.as_ref().map(|name| format!("table `{name}`"));
            let table = named.unwrap_or_else(|| format!("[[table]] number {}", place + 1));
            let checked = section.cache.iter().try_for_each(rowrelay_cache::Settings::check);
            checked.with_context(|| format!("the cache of {table}"))?;
        }
        for view in &self.views {
            let checked = view.cache.iter().try_for_each(rowrelay_cache::Settings::check);
            checked.with_context(|| format!("the cache of view `{}`", view.name))?;
        }
        for (index, subscription) in self.subscriptions.iter().enumerate() {
            let name = &subscription.name;
            ensure!(
                self.transport != TransportKind::Direct,
                "subscription `{name}` cannot work with transport = \"direct\": a subscriber cannot be reconciled, \
                 so its changes must wait in a RabbitMQ queue. Remove the [[subscription]], or the `transport` line"
            );
            ensure!(
                self.subscriptions[..index].iter().all(|other| other.name != *name),
                "two subscriptions are named `{name}`"
            );
            ensure!(
                subscription.exchange != self.name,
                "subscription `{name}`: `{}` is Rowrelay's own exchange",
                self.name
            );
        }
        Ok(())
    }
}
