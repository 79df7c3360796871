//! Publishes to one sink's queue, and finds out what became of the messages.
//!
//! Every sink gets its own copy under its own routing key. `mandatory` only proves that *some*
//! queue matched, so this is what makes a missing binding or a full queue visible for each sink.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use lapin::Confirmation::{Ack, Nack, NotRequested};
use lapin::PublisherConfirm;
use rowrelay_change::SinkName;
use rowrelay_transport::{Confirmation, Fact, Sender, Serial};
use tokio::time::{Instant, sleep, sleep_until};

use crate::broker::Purpose;
use crate::channel::Channel;
use crate::connection::warn_of_alarm;
use crate::quarantine::explain_silence;
use crate::slot::Slot;
use crate::{Broker, packing, serial};

const SILENCE_LIMIT: Duration = Duration::from_secs(20);
const ALARM_CHECK: Duration = Duration::from_secs(1);
/// A queue has this long to follow the probe, in case the whole broker had paused.
const GRACE: Duration = Duration::from_secs(2);

/// Publishes to one sink's queue on a channel of its own.
pub struct QueueSender {
    broker: Broker,
    sink: SinkName,
    route: Slot<Arc<Route>>,
}

/// A channel to one queue. It stays open while a confirmation waits on it.
struct Route {
    channel: Channel,
    name: Arc<str>,
    queue: String,
    /// RabbitMQ stops reading a whole connection once one channel is a few hundred messages ahead
    /// of its queue. So a channel whose queue fell silent takes no more.
    is_silent: AtomicBool,
    /// How many messages came back. lapin may pin a return on the confirm of an earlier send, so
    /// one return counts against every send that is under way.
    returns: AtomicU64,
}

impl QueueSender {
    pub async fn open(broker: &Broker, sink: &SinkName) -> Result<QueueSender> {
        let sender =
            QueueSender { broker: broker.clone(), sink: sink.clone(), route: Slot::default() };
        sender.route().await?;
        Ok(sender)
    }

    /// A channel that has failed is not replaced, or new messages could pass those that it lost.
    async fn route(&self) -> Result<Arc<Route>> {
        let open = || {
            let (broker, queue) = (self.broker.clone(), self.broker.queue(&self.sink));
            async move {
                let channel = broker.channel(Purpose::Publish).await?.confirming().await?;
                broker.declare_exchange(&channel).await?;
                Ok(Arc::new(Route {
                    channel,
                    name: broker.name,
                    queue,
                    is_silent: false.into(),
                    returns: 0.into(),
                }))
            }
        };
        self.route.get(|route| !route.is_silent.load(Ordering::Relaxed), open).await
    }
}

#[async_trait]
impl Sender for QueueSender {
    async fn send(&self, bodies: &[Bytes], serials: &[Serial]) -> Result<Confirmation> {
        let route = self.route().await?;
        let returns = route.returns.load(Ordering::Relaxed);
        let message = |index: usize| {
            let mut properties = packing::properties();
            if let Some(&serial) = serials.get(index) {
                properties = properties.with_headers(serial::headers(serial));
            }
            (self.sink.as_str(), &bodies[index][..], properties)
        };
        let messages = (0..bodies.len()).map(message);
        let confirms = route.channel.publish_mandatory(&route.name, messages).await?;
        Ok(route.outcome(confirms, returns, Instant::now()).boxed())
    }
}

impl Route {
    async fn outcome(
        self: Arc<Self>,
        confirms: Vec<PublisherConfirm>,
        earlier_returns: u64,
        mut since: Instant,
    ) -> Result<Fact> {
        let mut fact = Fact::Confirmed;
        for confirm in confirms {
            let answer = tokio::select! {
                biased;
                answer = confirm => answer.context("lost the connection to RabbitMQ")?,
                silence = self.silence(since) => {
                    fact = silence.map(|()| Fact::Silent)?;
                    break;
                }
            };
            match answer {
                Ack(None) => {}
                Nack(None) => fact = Fact::Refused,
                Ack(Some(_)) | Nack(Some(_)) => _ = self.returns.fetch_add(1, Ordering::Relaxed),
                NotRequested => bail!("RabbitMQ is not confirming messages"),
            }
            since = Instant::now();
        }
        let any_returned = self.returns.load(Ordering::Relaxed) > earlier_returns;
        Ok(if any_returned { Fact::Unroutable } else { fact })
    }

    /// Returns once the queue has had its time while the broker worked. An alarm starts it anew.
    async fn silence(&self, mut since: Instant) -> Result<()> {
        let connection = &self.channel.connection;
        let mut warned = since;
        loop {
            sleep_until((since + SILENCE_LIMIT).min(Instant::now() + ALARM_CHECK)).await;
            let is_due = since.elapsed() >= SILENCE_LIMIT;
            if connection.is_blocked() || is_due && connection.probe(&self.name).await? {
                since = Instant::now();
                if warned.elapsed() >= SILENCE_LIMIT {
                    warn_of_alarm();
                    warned = since;
                }
            } else if is_due {
                break;
            }
        }
        if !self.is_silent.load(Ordering::Relaxed) {
            sleep(GRACE).await;
        }
        if !self.is_silent.swap(true, Ordering::Relaxed) {
            tracing::warn!("{}", explain_silence(&self.queue));
        }
        Ok(())
    }
}
