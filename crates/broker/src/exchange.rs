//! Declares one of the user's exchanges, and its queues. One that is there keeps its own settings.

use anyhow::{Context, Result};
use lapin::ExchangeKind;
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use rowrelay_runtime::refuse;
use uuid::Uuid;

use crate::Link;
use crate::link::call;

impl Link {
    pub async fn ensure_exchange(&self, name: &str, kind: &str) -> Result<()> {
        // The broker closes the channel if the exchange has other settings.
        let channel = self.channel().await?;
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        let custom = ExchangeKind::Custom(kind.to_owned());
        match call(channel.exchange_declare(name.into(), custom, durable, Default::default())).await
        {
            Err(error) if error.to_string().contains("inequivalent arg 'type'") => refuse!(
                "exchange `{name}` exists, and is not of kind `{kind}`; \
                 correct `kind`, or choose another `exchange`"
            ),
            Err(error) if error.to_string().contains("inequivalent arg") => Ok(()),
            declared => declared.with_context(|| format!("could not declare exchange `{name}`")),
        }
    }

    /// Refuses an exchange of another kind. Changes nothing.
    pub async fn check_exchange(&self, name: &str, kind: &str) -> Result<()> {
        match self.has_exchange(name).await? {
            true => self.ensure_exchange(name, kind).await,
            false => Ok(()),
        }
    }

    /// With no arguments, as listeners that declare it themselves expect.
    pub async fn ensure_queue(&self, name: &str) -> Result<()> {
        if self.depth_of(name.into()).await?.is_none() {
            let durable = QueueDeclareOptions { durable: true, ..Default::default() };
            call(self.channel().await?.queue_declare(name.into(), durable, Default::default()))
                .await?;
        }
        Ok(())
    }

    /// Ties an exchange of ours to a subscriber's queue. RabbitMQ deletes it with its one binding,
    /// so it shows that the queue was deleted even if a listener has declared that again.
    pub async fn tie_witness(&self, subscription: &str, queue: &str) -> Result<()> {
        let (channel, witness) = (self.channel().await?, self.witness(subscription, queue));
        let options =
            ExchangeDeclareOptions { durable: true, auto_delete: true, ..Default::default() };
        call(channel.exchange_declare(
            witness.as_str().into(),
            ExchangeKind::Fanout,
            options,
            Default::default(),
        ))
        .await?;
        self.bind_queue(queue, &witness, &[]).await
    }

    pub async fn has_witness(&self, subscription: &str, queue: &str) -> Result<bool> {
        self.has_exchange(&self.witness(subscription, queue)).await
    }

    fn witness(&self, subscription: &str, queue: &str) -> String {
        format!(
            "{}.witness.{subscription}.{}",
            self.name,
            Uuid::new_v5(&Uuid::nil(), queue.as_bytes()).simple()
        )
    }

    pub async fn bind_queue(&self, queue: &str, exchange: &str, keys: &[String]) -> Result<()> {
        let channel = self.channel().await?;
        // A fanout exchange needs no key, but it does need a binding.
        for key in keys.iter().map(String::as_str).chain(keys.is_empty().then_some("")) {
            let (options, arguments) = Default::default();
            call(channel.queue_bind(queue.into(), exchange.into(), key.into(), options, arguments))
                .await?;
        }
        Ok(())
    }
}
