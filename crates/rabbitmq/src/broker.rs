//! Where RabbitMQ is, and the connections that a process shares.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Result, anyhow};
use futures::future::join_all;
use lapin::ErrorKind;
use lapin::options::QueueDeclareOptions;
use lapin::uri::AMQPUri;
use uuid::Uuid;

use crate::channel::Channel;
use crate::connection::{Connection, parse, place};
use crate::quarantine::Quarantine;
use crate::slot::{Slot, lock};

/// One caller gives up after other callers have filled this many new connections ahead of it.
const ROLLOVERS: usize = 64;

/// A RabbitMQ server or cluster. It connects on first use, and its clones share the connections.
#[derive(Clone)]
pub struct Broker {
    /// They are nodes of one cluster.
    addresses: Arc<[AMQPUri]>,
    ca: Option<Arc<str>>,
    /// It prefixes our exchange and queues.
    pub(crate) name: Arc<str>,
    pub(crate) shared: Arc<Shared>,
}

#[derive(Default)]
pub(crate) struct Shared {
    /// The node that answered last, so that a dead one delays only one connection.
    preferred: AtomicUsize,
    current: Mutex<HashMap<Purpose, Arc<Slot<Arc<Connection>>>>>,
    /// These include the ones that take no new channels.
    open: Mutex<Vec<Weak<Connection>>>,
    pub quarantine: Quarantine,
    pub claims: Slot<Channel>,
    pub broadcasts: Slot<Channel>,
    pub trace: Slot<Channel>,
    pub core: Slot<Channel>,
}

/// What a connection is for. An alarm blocks all of one that has published, and a slow queue slows
/// all of one that publishes to it, so what must not wait for the other has another purpose.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    Consume,
    Publish,
    /// It declares and inspects, and never publishes.
    Control,
    WriteJournals,
    ReadJournals,
    /// It publishes to the exchange of the subscription with this name.
    Subscription(String),
}

impl Purpose {
    fn label(&self) -> &str {
        match self {
            Purpose::Consume => "consume",
            Purpose::Publish => "publish",
            Purpose::Control => "control",
            Purpose::WriteJournals => "write journals",
            Purpose::ReadJournals => "read journals",
            Purpose::Subscription(name) => name,
        }
    }
}

impl Broker {
    /// `ca`, in PEM, signs the certificates of `amqps://` nodes.
    pub fn new(urls: &[&str], ca: Option<&str>, name: &str) -> Result<Broker> {
        Ok(Broker {
            addresses: urls.iter().map(|url| parse(url)).collect::<Result<_>>()?,
            ca: ca.map(Arc::from),
            name: name.into(),
            shared: Arc::default(),
        })
    }

    /// Each node alone, with its host and port, for checks that failover must not hide.
    pub fn nodes(&self) -> impl Iterator<Item = (String, Broker)> {
        self.addresses.iter().map(|address| {
            let addresses = [address.clone()].into();
            (place(address), Broker { addresses, shared: Arc::default(), ..self.clone() })
        })
    }

    /// Connects now, so that a failure to connect can be told from that of a later call.
    pub async fn connect(&self) -> Result<()> {
        self.connection(Purpose::Control).await.map(drop)
    }

    /// Fails unless this user may declare and read queues under our name.
    pub async fn probe_permissions(&self) -> Result<()> {
        let channel = self.channel(Purpose::Control).await?;
        let queue = self.declare_temporary(&channel, "probe", Default::default()).await?;
        channel.call(channel.basic_get(queue.as_str().into(), Default::default())).await?;
        channel.call(channel.queue_delete(queue.into(), Default::default())).await.map(drop)
    }

    /// Closes every connection, since RabbitMQ logs a warning for each that a process just leaves.
    pub async fn close(&self) {
        let open: Vec<_> = lock(&self.shared.open).iter().filter_map(Weak::upgrade).collect();
        join_all(open.iter().map(|connection| connection.close())).await;
    }

    /// Declares a queue that goes away with its consumer or its connection, and returns its name.
    pub(crate) async fn declare_temporary(
        &self,
        channel: &Channel,
        kind: &str,
        arguments: lapin::types::FieldTable,
    ) -> Result<String> {
        let queue = format!("{}.{kind}.{}", self.name, Uuid::new_v4().simple());
        let options =
            QueueDeclareOptions { exclusive: true, auto_delete: true, ..Default::default() };
        channel.call(channel.queue_declare(queue.as_str().into(), options, arguments)).await?;
        Ok(queue)
    }

    /// Opens a channel on the shared connection, or on a further one if that has its most.
    pub(crate) async fn channel(&self, purpose: Purpose) -> Result<Channel> {
        let is_full =
            |error: &lapin::Error| matches!(error.kind(), ErrorKind::ChannelsLimitReached);
        let mut rollovers = 0..ROLLOVERS;
        loop {
            match self.connection(purpose.clone()).await?.channel().await {
                Err(error)
                    if error.downcast_ref().is_some_and(is_full) && rollovers.next().is_some() => {}
                channel => return channel,
            }
        }
    }

    pub(crate) async fn connection(&self, purpose: Purpose) -> Result<Arc<Connection>> {
        let slot = lock(&self.shared.current).entry(purpose.clone()).or_default().clone();
        let open = || {
            let broker = self.clone();
            async move { broker.unshared_connection(purpose.label()).await }
        };
        slot.get(|connection| connection.is_usable(), open).await
    }

    /// Connects to the first node that answers.
    pub(crate) async fn unshared_connection(&self, label: &str) -> Result<Arc<Connection>> {
        let (first, count) = (self.shared.preferred.load(Ordering::Relaxed), self.addresses.len());
        let label = format!("{} {label}", self.name);
        let mut failure = anyhow!("AMQP_URL names no address");
        for index in (0..count).map(|step| (first + step) % count) {
            let ca = self.ca.as_deref().map(str::to_owned);
            match Connection::open(&self.addresses[index], ca, &label).await.map(Arc::new) {
                Ok(connection) => {
                    self.shared.preferred.store(index, Ordering::Relaxed);
                    let mut open = lock(&self.shared.open);
                    open.retain(|other| other.strong_count() > 0);
                    open.push(Arc::downgrade(&connection));
                    return Ok(connection);
                }
                Err(error) if index == first => failure = error,
                Err(error) => failure = error.context(format!("{failure:#}")),
            }
        }
        Err(failure)
    }
}
