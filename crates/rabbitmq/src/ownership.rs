//! Which installation the exchange and queues under a `name` belong to.
//!
//! The exchange `NAME.owner` carries no message. Its one argument names the owner, and RabbitMQ
//! refuses to declare it with another.

use anyhow::Result;
use lapin::ExchangeKind;
use lapin::types::{AMQPValue, FieldTable};
use rowrelay_runtime::refuse_all;
use uuid::Uuid;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::Channel;

impl Broker {
    /// A repeat costs one round trip. The answer is not remembered, since another installation
    /// may take the name over at any time.
    pub(crate) async fn claim_name(&self, owner: Uuid) -> Result<()> {
        let open = || {
            let broker = self.clone();
            async move { broker.channel(Purpose::Control).await }
        };
        let channel = self.shared.claims.get(Channel::is_usable, open).await?;
        match self.mark(&channel, owner).await {
            // Another caller's refusal may have closed the shared channel.
            Err(_) if !channel.status().connected() => self.mark_any(&[owner]).await,
            marked => marked,
        }
    }

    pub(crate) async fn check_name(&self, owners: &[Uuid]) -> Result<()> {
        match self.has_exchange(&self.marker()).await? {
            true => self.mark_any(owners).await,
            false => Ok(()),
        }
    }

    pub(crate) async fn take_name_over(&self, owner: Uuid) -> Result<()> {
        let channel = self.channel(Purpose::Control).await?;
        channel.call(channel.exchange_delete(self.marker().into(), Default::default())).await?;
        self.mark_any(&[owner]).await
    }

    async fn mark_any(&self, owners: &[Uuid]) -> Result<()> {
        for &owner in owners {
            let channel = self.channel(Purpose::Control).await?;
            match self.mark(&channel, owner).await {
                Err(error) if error.to_string().contains("inequivalent arg") => {}
                marked => return marked,
            }
        }
        refuse_all!(
            "the queues under the name `{}` are fed from another MySQL database, and its subscribers would get \
             this one's rows. Check DATABASE_URL, or choose another `name` or vhost. If the move is meant, run \
             `rowrelay take-over`",
            self.name
        )
    }

    async fn mark(&self, channel: &Channel, owner: Uuid) -> Result<()> {
        let (marker, mut arguments) = (self.marker(), FieldTable::default());
        // It is the one argument of an exchange that RabbitMQ compares.
        let owner = AMQPValue::LongString(format!("{marker}.{owner}").into());
        arguments.insert("alternate-exchange".into(), owner);
        channel.declare_exchange(&marker, ExchangeKind::Fanout, arguments).await
    }

    pub(crate) fn marker(&self) -> String {
        format!("{}.owner", self.name)
    }
}
