//! Publishes to one of the user's exchanges.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, ExchangeKind};
use rowrelay_runtime::refuse;
use uuid::Uuid;

use crate::link::call;
use crate::queue::is_not_found;
use crate::{Broker, Link};

pub struct Exchange<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    /// Each with its binding keys.
    pub queues: &'a BTreeMap<String, Vec<String>>,
}

pub struct Outgoing {
    pub id: Uuid,
    pub routing_key: String,
    pub content_type: Option<String>,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

pub struct Outlet {
    link: Link,
    channel: Channel,
    exchange: String,
}

impl Outlet {
    /// Creates what is missing. An exchange or queue that is there keeps its own settings.
    pub async fn open(broker: &Broker, purpose: &str, exchange: Exchange<'_>) -> Result<Outlet> {
        let link = broker.connect(purpose).await?;
        let channel = link.confirming_channel().await?;
        let name = exchange.name;
        ensure_exchange(&link, name, exchange.kind).await?;
        for (queue, keys) in exchange.queues {
            ensure_queue(&link, queue).await?;
            // A fanout exchange needs no key, but it does need a binding.
            for key in keys.iter().map(String::as_str).chain(keys.is_empty().then_some("")) {
                let (options, arguments) = Default::default();
                let (queue, key) = (queue.as_str().into(), key.into());
                call(channel.queue_bind(queue, name.into(), key, options, arguments)).await?;
            }
        }
        Ok(Outlet { link, channel, exchange: name.to_owned() })
    }

    /// In order, and confirmed. Not mandatory: a change that no binding wants is normal.
    pub async fn publish(&self, messages: Vec<Outgoing>) -> Result<()> {
        let mut confirms = Vec::with_capacity(messages.len());
        for message in messages {
            let mut headers = FieldTable::default();
            for (name, value) in message.headers {
                headers.insert(name.into(), AMQPValue::LongString(value.into()));
            }
            let mut properties = BasicProperties::default()
                .with_delivery_mode(crate::feed::PERSISTENT)
                .with_message_id(message.id.to_string().into())
                .with_headers(headers);
            if let Some(content_type) = message.content_type {
                properties = properties.with_content_type(content_type.into());
            }
            let (exchange, key) = (self.exchange.as_str().into(), message.routing_key.into());
            let publish = self.channel.basic_publish(
                exchange,
                key,
                Default::default(),
                &message.body,
                properties,
            );
            confirms.push(self.link.published(publish).await?);
        }
        for confirm in confirms {
            ensure!(
                self.link.published(confirm).await?.is_ack(),
                "a queue bound to `{}` refused a message; is it full?",
                self.exchange
            );
        }
        Ok(())
    }
}

/// On a channel of its own, which the broker closes if the exchange has other settings.
async fn ensure_exchange(link: &Link, name: &str, kind: &str) -> Result<()> {
    let channel = link.channel().await?;
    let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
    let custom = ExchangeKind::Custom(kind.to_owned());
    match call(channel.exchange_declare(name.into(), custom, durable, Default::default())).await {
        Err(error) if error.to_string().contains("inequivalent arg 'type'") => refuse!(
            "exchange `{name}` exists, and is not of kind `{kind}`; \
             correct `kind`, or choose another `exchange`"
        ),
        Err(error) if error.to_string().contains("inequivalent arg") => Ok(()),
        declared => declared.with_context(|| format!("could not declare exchange `{name}`")),
    }
}

/// With no arguments, as listeners that declare it themselves expect.
async fn ensure_queue(link: &Link, name: &str) -> Result<()> {
    let declare = |options| async move {
        let channel = link.channel().await?;
        call(channel.queue_declare(name.into(), options, Default::default())).await.map(drop)
    };
    match declare(QueueDeclareOptions { passive: true, ..Default::default() }).await {
        Err(error) if error.downcast_ref().is_some_and(is_not_found) => {
            declare(QueueDeclareOptions { durable: true, ..Default::default() }).await
        }
        found => found,
    }
}
