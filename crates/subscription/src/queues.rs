//! Keeps a subscription's exchange and queues in place. A change that finds its queue gone is
//! dropped in silence, so a queue that was deleted is a gap.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use rowrelay_mysql::Database;
use rowrelay_rabbitmq::Broker;
use rowrelay_state::activity::Activity;
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::sinks::{self, Sinks};

use crate::Settings;

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Declares again each queue of these subscriptions that goes missing.
pub async fn watch_queues(
    database: &Database,
    broker: &Broker,
    subscriptions: &[Settings],
    activity: &Activity,
) -> Result<Infallible> {
    activity.ready("watching subscribers' queues");
    activity.busy();
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        // One subscription's fault must not keep the others from being looked at.
        let mut result = Ok(());
        for subscription in subscriptions {
            result = result.and(restore(database, broker, subscription).await);
        }
        result?;
        activity.succeeded();
    }
}

async fn restore(database: &Database, broker: &Broker, subscription: &Settings) -> Result<()> {
    for queue in subscription.queues.keys() {
        // One that has never been declared is for the sinks to declare, as they open.
        if !broker.has_witness(&subscription.name, queue).await?
            && has_existed(database, subscription, queue).await?
        {
            declare(database, broker, subscription).await?;
        }
    }
    Ok(())
}

/// Creates what is missing, and adds the bindings.
pub(crate) async fn declare(
    database: &Database,
    broker: &Broker,
    subscription: &Settings,
) -> Result<()> {
    let Settings { name, exchange, kind, queues, .. } = subscription;
    broker.ensure_exchange(exchange, kind.as_str()).await?;
    for (queue, keys) in queues {
        // In this order, or a queue that another sink has just made would seem to have been deleted.
        let has_existed = has_existed(database, subscription, queue).await?;
        if has_existed && !broker.has_witness(name, queue).await? {
            tracing::warn!(
                subscription = name,
                queue,
                "a queue was deleted, and is declared again"
            );
            let reason = format!("its queue `{queue:.200}` was deleted");
            sinks::request_reconciles(database, Sinks::OfSubscription(name), &reason).await?;
        }
        broker.ensure_queue(queue).await?;
        broker.bind_queue(queue, exchange, keys).await?;
        broker.tie_witness(name, queue).await?;
        if !has_existed {
            memos::note(database, Kind::Queue, name, queue).await?;
        }
    }
    Ok(())
}

async fn has_existed(database: &Database, subscription: &Settings, queue: &str) -> Result<bool> {
    let known = memos::list(database, Kind::Queue, Some(&subscription.name)).await?;
    Ok(known.iter().any(|memo| memo.name == queue))
}
