//! Publishes to one of the user's exchanges.

use anyhow::{Result, ensure};
use lapin::options::BasicPublishOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel};
use uuid::Uuid;

use crate::{Broker, Link};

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
    pub async fn open(broker: &Broker, purpose: &str, exchange: &str) -> Result<Outlet> {
        let link = broker.connect(purpose).await?;
        let channel = link.confirming_channel().await?;
        Ok(Outlet { link, channel, exchange: exchange.to_owned() })
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    /// In order, and confirmed. Returns the ids of the messages that no binding wanted.
    pub async fn publish(&self, messages: Vec<Outgoing>) -> Result<Vec<Uuid>> {
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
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
            let publish =
                self.channel.basic_publish(exchange, key, options, &message.body, properties);
            confirms.push(self.link.published(publish).await?);
        }
        let mut unroutable = Vec::new();
        for confirm in confirms {
            let confirmation = self.link.published(confirm).await?;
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
