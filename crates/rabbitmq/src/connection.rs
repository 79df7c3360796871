//! One connection to one node.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lapin::ConnectionProperties;
use lapin::tcp::OwnedTLSConfig;
use lapin::uri::AMQPUri;
use rowrelay_runtime::{TimedOut, within};
use tokio::time::sleep;

use crate::channel::Channel;

pub const CALL_LIMIT: Duration = Duration::from_secs(20);
const CONNECT_LIMIT: Duration = Duration::from_secs(5);
const CLOSE_LIMIT: Duration = Duration::from_secs(1);
/// After two or three of these the broker gives a frozen consumer's messages to another.
const HEARTBEAT_SECONDS: u16 = 5;

/// It closes when it and all of its channels have been dropped.
pub struct Connection {
    inner: lapin::Connection,
    /// This is opened first, so that a connection with no channel to spare can still be probed.
    probes: lapin::Channel,
    is_retired: AtomicBool,
}

impl Connection {
    /// `label` names the connection in the broker's own tools.
    pub async fn open(address: &AMQPUri, ca: Option<String>, label: &str) -> Result<Connection> {
        let properties = ConnectionProperties::default().with_connection_name(label.into());
        let tls = OwnedTLSConfig { identity: None, cert_chain: ca };
        let connect = async {
            let runtime = lapin::runtime::default_runtime()?;
            let inner = lapin::Connection::connect_uri_with_config(
                address.clone(),
                properties,
                tls,
                runtime,
            )
            .await?;
            let probes = inner.create_channel().await?;
            probes.confirm_select(Default::default()).await?;
            lapin::Result::Ok(Connection { inner, probes, is_retired: AtomicBool::new(false) })
        };
        within(CONNECT_LIMIT, "RabbitMQ", connect)
            .await
            .with_context(|| format!("cannot connect to RabbitMQ at {}", place(address)))
    }

    /// Whether new channels belong here. A retired connection still serves those that it has.
    pub fn is_usable(&self) -> bool {
        self.inner.status().connected() && !self.is_retired.load(Ordering::Relaxed)
    }

    pub fn is_blocked(&self) -> bool {
        self.inner.status().blocked()
    }

    pub async fn channel(self: &Arc<Self>) -> Result<Channel> {
        let channel =
            self.call(self.inner.create_channel()).await.inspect_err(|_| self.retire())?;
        Ok(Channel::new(channel, self.clone()))
    }

    /// Awaits an answer for a limited time. During an alarm it waits on, since a new connection
    /// would be blocked as well and would only pile up duplicates.
    pub async fn call<T>(&self, call: impl Future<Output = lapin::Result<T>>) -> Result<T> {
        let mut call = std::pin::pin!(call);
        loop {
            match within(CALL_LIMIT, "RabbitMQ", &mut call).await {
                Err(error) if error.is::<TimedOut>() && self.is_blocked() => warn_of_alarm(),
                result => return result,
            }
        }
    }

    /// Returns whether an alarm blocks publishers, and fails if the broker does not answer. The
    /// broker tells only those who try, so this publishes to a queue that does not exist.
    pub async fn probe(&self, name: &str) -> Result<bool> {
        let publish = async {
            let (nowhere, (options, properties)) = (format!("{name}.probe"), Default::default());
            self.probes
                .basic_publish("".into(), nowhere.into(), options, b"?", properties)
                .await?
                .await
        };
        let blocked = async {
            while !self.is_blocked() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            // Probes must not pile up behind an alarm that is already known.
            biased;
            () = blocked => Ok(true),
            confirm = within(CALL_LIMIT, "RabbitMQ", publish) => {
                confirm.map(|_| self.is_blocked()).inspect_err(|_| self.retire())
            }
        }
    }

    pub async fn close(&self) {
        // A blocked connection cannot even be closed.
        if !self.is_blocked() {
            within(CLOSE_LIMIT, "RabbitMQ", self.inner.close(200, "done".into())).await.ok();
        }
    }

    fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }
}

pub fn warn_of_alarm() {
    tracing::warn!(
        "RabbitMQ has a memory or disk alarm and blocks publishers; changes wait in MySQL"
    );
}

pub fn parse(url: &str) -> Result<AMQPUri> {
    // The parser's own message may quote the password.
    let mut address: AMQPUri = url.parse().map_err(|_| {
        anyhow!("AMQP_URL must have the form amqp[s]://USER:PASSWORD@HOST:PORT/VHOST, with any special characters percent-encoded")
    })?;
    address.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
    Ok(address)
}

/// Names a node in messages, without the password.
pub fn place(address: &AMQPUri) -> String {
    format!("{}:{}", address.authority.host, address.authority.port)
}
