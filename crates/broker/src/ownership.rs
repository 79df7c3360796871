//! Which installation the exchange and queues under a `name` belong to.
//!
//! The exchange `NAME.owner` carries no message. Its one argument names the installation and its server, and
//! RabbitMQ refuses to declare it with another.

use anyhow::Result;
use lapin::ExchangeKind;
use lapin::options::ExchangeDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use rowrelay_mysql::installation::Installation;
use rowrelay_runtime::refuse_all;
use uuid::Uuid;

use crate::Link;
use crate::link::call;
use crate::queue::is_not_found;

impl Link {
    /// Marks the name as this installation's, unless it is another's.
    pub async fn claim_name(&self, installation: &Installation) -> Result<()> {
        self.mark_name(installation.fingerprint()).await
    }

    async fn mark_name(&self, fingerprint: Uuid) -> Result<()> {
        let (marker, mut arguments) = (self.marker(), FieldTable::default());
        // It is the one argument of an exchange that RabbitMQ compares.
        let owner = format!("{marker}.{fingerprint}");
        arguments.insert("alternate-exchange".into(), AMQPValue::LongString(owner.into()));
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        let channel = self.channel().await?;
        match call(channel.exchange_declare(
            marker.into(),
            ExchangeKind::Fanout,
            durable,
            arguments,
        ))
        .await
        {
            Err(error) if error.to_string().contains("inequivalent arg") => refuse_all!(
                "the queues under the name `{}` are fed from another MySQL database, and its subscribers would get \
                 this one's rows. Check DATABASE_URL, or choose another `name` or vhost. If the move is meant, run \
                 `rowrelay take-over`",
                self.name
            ),
            declared => declared,
        }
    }

    /// Refuses a name that is not this installation's, here or on its last server. Changes nothing.
    pub async fn check_name(&self, installation: &Installation) -> Result<()> {
        if !self.has_exchange(&self.marker()).await?
            || self.mark_name(installation.recorded_fingerprint()).await.is_ok()
        {
            return Ok(());
        }
        self.claim_name(installation).await
    }

    /// Marks the name as this installation's, whoever had it.
    pub async fn take_name_over(&self, installation: &Installation) -> Result<()> {
        call(self.channel().await?.exchange_delete(self.marker().into(), Default::default()))
            .await?;
        self.claim_name(installation).await
    }

    pub(crate) async fn has_exchange(&self, name: &str) -> Result<bool> {
        let look = ExchangeDeclareOptions { passive: true, ..Default::default() };
        let channel = self.channel().await?;
        match call(channel.exchange_declare(
            name.into(),
            ExchangeKind::Topic,
            look,
            Default::default(),
        ))
        .await
        {
            Err(error) if error.downcast_ref().is_some_and(is_not_found) => Ok(false),
            found => found.map(|()| true),
        }
    }

    fn marker(&self) -> String {
        format!("{}.owner", self.name)
    }
}
