//! The clients of the servers other than MySQL. Each is built on first use, since a command or a
//! role needs the address of only the servers that it uses, and is then shared.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use rowrelay_direct::Direct;
use rowrelay_rabbitmq::Broker;
use rowrelay_transport::{Transport, TransportKind};
use secrecy::ExposeSecret;

use super::{System, addresses};

/// A broker that is frozen or blocked never answers the request to close.
const CLOSE_LIMIT: Duration = Duration::from_secs(1);

/// The clients that have been built so far.
#[derive(Clone, Default)]
pub struct Servers {
    broker: Arc<OnceLock<Broker>>,
    direct: Arc<OnceLock<Arc<Direct>>>,
    search: Arc<OnceLock<rowrelay_search::Client>>,
    redis: Arc<OnceLock<rowrelay_cache::Client>>,
}

impl Servers {
    /// The same transport, with connections of its own to the stores.
    pub fn with_own_stores(&self) -> Servers {
        Servers { search: Arc::default(), redis: Arc::default(), ..self.clone() }
    }
}

impl System {
    pub fn has_broker(&self) -> bool {
        self.config.transport == TransportKind::Rabbitmq
    }

    pub fn transport(&self) -> Result<Arc<dyn Transport>> {
        let direct = || Arc::new(Direct::new(self.database.clone()));
        match self.config.transport {
            TransportKind::Rabbitmq => Ok(Arc::new(self.broker()?)),
            TransportKind::Direct => Ok(self.servers.direct.get_or_init(direct).clone()),
        }
    }

    pub fn broker(&self) -> Result<Broker> {
        shared(&self.servers.broker, || {
            let urls = addresses::amqp(&self.config.amqp_url)?;
            Broker::new(
                &Vec::from_iter(urls.iter().map(String::as_str)),
                self.authorities.amqp.as_deref(),
                &self.config.name,
            )
        })
    }

    pub fn search(&self) -> Result<rowrelay_search::Client> {
        shared(&self.servers.search, || {
            let urls = addresses::elasticsearch(&self.config.elasticsearch_url)?;
            rowrelay_search::Client::new(
                &Vec::from_iter(urls.iter().map(String::as_str)),
                self.authorities.elasticsearch.as_deref(),
                self.config.elasticsearch_api_key.as_ref().map(ExposeSecret::expose_secret),
            )
        })
    }

    pub fn redis(&self) -> Result<rowrelay_cache::Client> {
        shared(&self.servers.redis, || {
            let url = addresses::redis(&self.config.redis_url)?;
            rowrelay_cache::Client::new(&url, self.authorities.redis.as_deref())
        })
    }

    /// RabbitMQ logs a warning for each connection that a process just leaves.
    pub async fn close(&self) {
        if let Some(broker) = self.servers.broker.get() {
            close(broker).await;
        }
    }
}

/// Closes a broker's connections, unless that takes long.
pub async fn close(broker: &Broker) {
    tokio::time::timeout(CLOSE_LIMIT, broker.close()).await.ok();
}

fn shared<T: Clone>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<T> {
    match cell.get() {
        Some(client) => Ok(client.clone()),
        None => build().map(|client| cell.get_or_init(|| client).clone()),
    }
}
