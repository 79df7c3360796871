//! Declares one of the user's exchanges, and its queues. One that is there keeps its own settings.

use anyhow::{Context, Result};
use lapin::ExchangeKind;
use lapin::options::ExchangeDeclareOptions;
use rowrelay_runtime::refuse;
use uuid::Uuid;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::{Channel, found};
use crate::quarantine::Operation;

impl Broker {
    /// Declares the exchange if it is missing, and refuses one of another kind.
    pub async fn ensure_exchange(&self, name: &str, kind: &str) -> Result<()> {
        let channel = self.channel(Purpose::Control).await?;
        let custom = ExchangeKind::Custom(kind.to_owned());
        match channel.declare_exchange(name, custom, Default::default()).await {
            Err(error) if error.to_string().contains("inequivalent arg 'type'") => refuse!(
                "exchange `{name}` exists, and is not of kind `{kind}`; \
                 correct `kind`, or choose another `exchange`"
            ),
            Err(error) if error.to_string().contains("inequivalent arg") => Ok(()),
            declared => declared.with_context(|| format!("could not declare exchange `{name}`")),
        }
    }

    /// Refuses an exchange of another kind. It changes nothing.
    pub async fn check_exchange(&self, name: &str, kind: &str) -> Result<()> {
        match self.has_exchange(name).await? {
            true => self.ensure_exchange(name, kind).await,
            false => Ok(()),
        }
    }

    /// Declares a missing queue with no arguments, as listeners that declare it themselves expect.
    pub async fn ensure_queue(&self, name: &str) -> Result<()> {
        if self.depth_of(name).await?.is_some() {
            return Ok(());
        }
        let declare =
            |channel: Channel| async move { channel.declare_queue(name, Default::default()).await };
        self.on_queue(Operation::Declare, name, declare).await
    }

    /// Binds the queue under each of the keys.
    pub async fn bind_queue(&self, queue: &str, exchange: &str, keys: &[String]) -> Result<()> {
        let channel = self.channel(Purpose::Control).await?;
        // A fanout exchange needs no key, but it does need a binding.
        if keys.is_empty() {
            channel.bind(queue, exchange, "").await?;
        }
        for key in keys {
            channel.bind(queue, exchange, key).await?;
        }
        Ok(())
    }

    /// Ties an exchange of ours to a subscriber's queue. RabbitMQ deletes it with its one binding,
    /// so it shows that the queue was deleted even if a listener has declared that again.
    pub async fn tie_witness(&self, subscription: &str, queue: &str) -> Result<()> {
        let channel = self.channel(Purpose::Control).await?;
        let (witness, kind) = (self.witness(subscription, queue), ExchangeKind::Fanout);
        let options =
            ExchangeDeclareOptions { durable: true, auto_delete: true, ..Default::default() };
        let name = witness.as_str().into();
        channel.call(channel.exchange_declare(name, kind, options, Default::default())).await?;
        channel.bind(queue, &witness, "").await
    }

    /// Whether the queue has existed ever since [`Broker::tie_witness`].
    pub async fn has_witness(&self, subscription: &str, queue: &str) -> Result<bool> {
        self.has_exchange(&self.witness(subscription, queue)).await
    }

    pub(crate) async fn has_exchange(&self, name: &str) -> Result<bool> {
        let channel = self.channel(Purpose::Control).await?;
        let passive = ExchangeDeclareOptions { passive: true, ..Default::default() };
        let look =
            channel.exchange_declare(name.into(), ExchangeKind::Topic, passive, Default::default());
        Ok(found(channel.call(look).await)?.is_some())
    }

    pub(crate) fn witness(&self, subscription: &str, queue: &str) -> String {
        let digest = Uuid::new_v5(&Uuid::nil(), queue.as_bytes());
        format!("{}.witness.{subscription}.{}", self.name, digest.simple())
    }
}
