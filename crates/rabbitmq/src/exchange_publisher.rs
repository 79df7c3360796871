//! Publishes to one of the user's exchanges.

use std::borrow::Cow;
use std::collections::HashSet;

use anyhow::{Result, bail};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, PublisherConfirm};
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::{Channel, PERSISTENT};

/// A message for subscribers.
pub struct Outgoing {
    pub id: Uuid,
    pub routing_key: String,
    pub content_type: Option<Cow<'static, str>>,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

/// A channel to a subscription's exchange. After an error its owner opens another.
pub struct ExchangePublisher {
    channel: Channel,
    exchange: String,
    /// The messages that came back, until their senders ask. lapin may pin a return on the confirm
    /// of an earlier message, so the senders take turns.
    returned: Mutex<HashSet<Uuid>>,
}

/// A message that was sent, and awaits its confirm.
pub struct Unconfirmed(Uuid, PublisherConfirm);

/// The error of a message that a queue would not take.
#[derive(Debug, thiserror::Error)]
#[error("a queue bound to `{exchange}` refused a message; is it full?")]
pub struct Refused {
    exchange: String,
    /// How many messages before it were confirmed.
    pub after: usize,
}

impl ExchangePublisher {
    /// The publishers of one subscription share a connection, which only its own queues can slow.
    pub async fn open(
        broker: &Broker,
        subscription: &str,
        exchange: &str,
    ) -> Result<ExchangePublisher> {
        let channel = broker.channel(Purpose::Subscription(subscription.to_owned())).await?;
        Ok(ExchangePublisher {
            channel: channel.confirming().await?,
            exchange: exchange.to_owned(),
            returned: Mutex::default(),
        })
    }

    /// Sends the messages in order, and does not wait for their confirms.
    pub async fn send(&self, messages: Vec<Outgoing>) -> Result<Vec<Unconfirmed>> {
        let each =
            messages.iter().map(|it| (it.routing_key.as_str(), &it.body[..], it.properties()));
        let confirms = self.channel.publish_mandatory(&self.exchange, each).await?;
        Ok(messages.iter().zip(confirms).map(|(it, confirm)| Unconfirmed(it.id, confirm)).collect())
    }

    /// Awaits the confirms. Returns the ids of the messages that no binding wanted.
    pub async fn confirm(&self, sent: Vec<Unconfirmed>) -> Result<HashSet<Uuid>> {
        let (mut returned, mut unroutable) = (self.returned.lock().await, HashSet::new());
        for (after, Unconfirmed(id, confirm)) in sent.into_iter().enumerate() {
            let confirmation = self.channel.call(confirm).await?;
            if !confirmation.is_ack() && !rowrelay_runtime::taken_out("subscription.refusals") {
                bail!(Refused { exchange: self.exchange.clone(), after });
            }
            if let Some(message) = confirmation.take_message() {
                let id = message.properties.message_id().as_ref();
                returned.extend(id.and_then(|id| id.as_str().parse::<Uuid>().ok()));
            }
            unroutable.extend(returned.take(&id));
        }
        Ok(unroutable)
    }
}

impl Outgoing {
    fn properties(&self) -> BasicProperties {
        let mut headers = FieldTable::default();
        for (name, value) in &self.headers {
            headers.insert((*name).into(), AMQPValue::LongString(value.as_str().into()));
        }
        let properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_message_id(self.id.to_string().into())
            .with_headers(headers);
        match &self.content_type {
            Some(content_type) => properties.with_content_type(content_type.as_ref().into()),
            None => properties,
        }
    }
}
