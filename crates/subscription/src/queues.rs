//! Keeps a subscription's exchange and queues in place. A change that finds its queue gone is
//! dropped in silence, so a queue that has been there before and is missing is a gap.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use rowrelay_broker::{Broker, Link};
use rowrelay_change::SinkName;
use rowrelay_mysql::memos::{self, Kind};
use rowrelay_mysql::{Database, sinks};

use crate::Settings;

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Declares again each queue of these subscriptions that goes missing.
pub async fn watch_queues(
    database: &Database,
    broker: &Broker,
    subscriptions: &[Settings],
) -> Result<Infallible> {
    let link = broker.connect("subscribers' queues").await?;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        for subscription in subscriptions {
            for queue in subscription.queues.keys() {
                // A subscription that cannot be declared says so when its sinks open.
                if !link.has_queue(queue).await?
                    && has_existed(database, subscription, queue).await?
                {
                    declare(database, &link, subscription).await?;
                }
            }
        }
    }
}

/// Creates what is missing, and adds the bindings.
pub(crate) async fn declare(
    database: &Database,
    link: &Link,
    subscription: &Settings,
) -> Result<()> {
    let Settings { name, exchange, kind, queues, .. } = subscription;
    link.ensure_exchange(exchange, kind.as_str()).await?;
    for (queue, keys) in queues {
        // In this order, or a queue that another sink has just made would seem to have been deleted.
        let has_existed = has_existed(database, subscription, queue).await?;
        if !link.has_queue(queue).await? {
            if has_existed {
                tracing::warn!(
                    subscription = name,
                    queue,
                    "a queue was deleted, and is declared again"
                );
                let reason = format!("its queue `{queue:.200}` was deleted");
                sinks::request_pass_of_all_under(
                    database,
                    &SinkName::new("subscription", name),
                    &reason,
                )
                .await?;
            }
            link.create_queue(queue).await?;
        }
        link.bind_queue(queue, exchange, keys).await?;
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
