//! Publishes to one of the user's exchanges.

use anyhow::{Result, ensure};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use uuid::Uuid;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::{Channel, PERSISTENT};

/// A message for subscribers.
pub struct Outgoing {
    pub id: Uuid,
    pub routing_key: String,
    pub content_type: Option<String>,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

/// A channel to a subscription's exchange. After an error its owner opens another.
pub struct ExchangePublisher {
    channel: Channel,
    exchange: String,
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
        })
    }

    /// Publishes in order and awaits the confirms. Returns the ids of those that no binding wanted.
    pub async fn publish(&self, messages: Vec<Outgoing>) -> Result<Vec<Uuid>> {
        let mut confirms = Vec::with_capacity(messages.len());
        for message in messages {
            let mut headers = FieldTable::default();
            for (name, value) in message.headers {
                headers.insert(name.into(), AMQPValue::LongString(value.into()));
            }
            let mut properties = BasicProperties::default()
                .with_delivery_mode(PERSISTENT)
                .with_message_id(message.id.to_string().into())
                .with_headers(headers);
            if let Some(content_type) = message.content_type {
                properties = properties.with_content_type(content_type.into());
            }
            let (key, body) = (&message.routing_key, &message.body);
            confirms
                .push(self.channel.publish_mandatory(&self.exchange, key, body, properties).await?);
        }
        let mut unroutable = Vec::new();
        for confirm in confirms {
            let confirmation = self.channel.call(confirm).await?;
            ensure!(
                confirmation.is_ack(),
                "a queue bound to `{}` refused a message; is it full?",
                self.exchange
            );
            // lapin may pin a return on a neighbour's confirm, so the message must say which it is.
            let returned = confirmation.take_message();
            let id = returned.and_then(|returned| returned.properties.message_id().clone());
            unroutable.extend(id.and_then(|id| id.as_str().parse::<Uuid>().ok()));
        }
        Ok(unroutable)
    }
}
