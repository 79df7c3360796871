//! What goes from RabbitMQ. A subscription's own exchange and queues are its subscribers', and stay.

use anyhow::Result;
use rowrelay_change::SinkName;
use rowrelay_diagnosis::check_queues;
use rowrelay_mysql::Lease;
use rowrelay_rabbitmq::{Broker, Part, PartKind};
use rowrelay_runtime::Refusal;
use rowrelay_state::installation::Installation;
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::sinks;
use rowrelay_transport::Transport;

use super::{Item, Removal, Report, Scope, Server};

impl Removal<'_> {
    /// The broker, if this installation may have queues on it. A config that no longer uses one
    /// must still name it until a source has run without.
    pub(super) async fn broker(&self, installation: &Installation) -> Result<Option<Broker>> {
        let system = self.system;
        let is_needed = system.has_broker() || self.last_ran_with_broker().await?;
        if self.gone.contains(&Server::Broker) || !is_needed && system.config.amqp_url.is_none() {
            return Ok(None);
        }
        let broker = system.broker()?;
        if !is_needed && !broker.has_part(&broker.owner_part()).await? {
            return Ok(None);
        }
        match check_queues(&broker, installation).await {
            Err(error) if !is_needed && Refusal::stops_all(&error) => Ok(None),
            checked => checked.map(|()| Some(broker)),
        }
    }

    /// The sink's queue, and that of a reindex of it.
    pub(super) async fn queues(
        &self,
        broker: &Broker,
        sink: &SinkName,
        report: &mut Report,
    ) -> Result<()> {
        for sink in [&sink.successor(), sink] {
            if let Some(depth) = broker.depth(sink).await? {
                if self.yes {
                    broker.delete_queue(sink).await?;
                }
                let (name, messages) = (broker.queue_part(sink).name, Some(depth.messages));
                report.add(Item::Queue { name, messages });
            }
        }
        Ok(())
    }

    /// What belongs to no one sink. It waits until every sink that is to go has gone.
    pub(super) async fn rest_of_broker(&self, broker: &Broker, report: &mut Report) -> Result<()> {
        if !report.is_whole() {
            return Ok(());
        }
        self.subscriptions(broker, report).await?;
        if self.scope == Scope::Unused {
            let database = &self.system.database;
            let is_running = Lease::is_held(database, Lease::RELAY).await?
                || Lease::is_held(database, Lease::BINLOG).await?;
            if self.system.has_broker() || is_running && self.last_ran_with_broker().await? {
                return Ok(());
            }
            // The sinks stay, but get their changes directly now.
            let mut staying = Vec::from_iter(self.system.configured().sinks);
            staying.sort();
            for sink in &staying {
                self.queues(broker, sink, report).await?;
            }
        }
        for part in broker.shared_parts() {
            self.part(broker, part, report).await?;
        }
        Ok(())
    }

    /// What Rowrelay kept in order to notice that a subscriber's queue was deleted.
    async fn subscriptions(&self, broker: &Broker, report: &mut Report) -> Result<()> {
        let (database, configured) = (&self.system.database, &self.system.config.subscriptions);
        let goes = |name: &str| {
            self.scope == Scope::Everything || configured.iter().all(|other| other.name != name)
        };
        for kind in [Kind::Queue, Kind::Routed] {
            let mut memos = memos::list(database, kind, None).await?;
            memos.retain(|memo| goes(&memo.subject));
            for memo in memos.iter().filter(|_| matches!(kind, Kind::Queue)) {
                self.part(broker, broker.witness_part(&memo.subject, &memo.name), report).await?;
                let why = format!(
                    "this queue and its exchange belong to the subscribers of `{}`",
                    memo.subject
                );
                report.keep(&memo.name, &why);
            }
            for memo in memos.iter().filter(|_| self.yes) {
                memos::remove(database, kind, Some(&memo.subject)).await?;
            }
        }
        Ok(())
    }

    async fn part(&self, broker: &Broker, part: Part, report: &mut Report) -> Result<()> {
        if !broker.has_part(&part).await? {
            return Ok(());
        }
        if self.yes && !broker.delete_part(&part).await? {
            report.keep(part.name, "a queue that Rowrelay did not make is bound to this exchange");
        } else if part.kind == PartKind::Queue {
            report.add(Item::Queue { name: part.name, messages: None });
        } else {
            report.add(Item::Exchange { name: part.name });
        }
        Ok(())
    }

    async fn last_ran_with_broker(&self) -> Result<bool> {
        let database = &self.system.database;
        let sources = memos::list(database, Kind::Direct, None).await?;
        let has_run = sinks::states(database).await?.values().any(|it| !it.captures.is_empty());
        Ok(has_run && sources.iter().all(|source| source.value == 0))
    }
}
