//! Declares one of the user's exchanges, and its queues. One that is there keeps its own settings.

use anyhow::{Context, Result};
use lapin::ExchangeKind;
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use rowrelay_runtime::refuse;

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

    pub async fn has_queue(&self, name: &str) -> Result<bool> {
        Ok(self.depth_of(name.into()).await?.is_some())
    }

    /// With no arguments, as listeners that declare it themselves expect.
    pub async fn create_queue(&self, name: &str) -> Result<()> {
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        call(self.channel().await?.queue_declare(name.into(), durable, Default::default()))
            .await
            .map(drop)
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
