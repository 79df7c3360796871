//! Notices a message that RabbitMQ confirmed and then dropped.
//!
//! A message that was sent and is not on record as applied may only be late. It is lost if it is
//! still missing once the consumers have answered a barrier that was queued behind it.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use rowrelay_change::SinkName;
use rowrelay_state::activity::Activity;
use rowrelay_state::deliveries::{self, Account};
use rowrelay_state::sinks;
use tokio::time::{Instant, sleep, timeout};

use super::ROUND_EVERY;
use crate::Engine;

const BARRIERS_AT_ONCE: usize = 16;
const EXPIRE_EVERY: Duration = Duration::from_secs(3600);
/// Whatever dropped the message may drop the barrier too.
const ANSWER_LIMIT: Duration = Duration::from_secs(15);
const REASON: &str = "RabbitMQ dropped messages from its queue; look for a policy that limits their number, age or deliveries";

/// Leaves each sink that loses a message owed a reconcile. One query a round serves all sinks.
pub(super) async fn watch_for_losses(engine: &Engine, activity: &Activity) -> Result<Infallible> {
    let database = &engine.database;
    if engine.is_direct() || rowrelay_runtime::taken_out("accounting") {
        return std::future::pending().await;
    }
    activity.ready("counting messages");
    activity.busy();
    let place = |account: &Account| (account.sink.clone(), account.publisher, account.settled);
    let (mut before, mut next_expiry) = (HashSet::new(), Instant::now());
    loop {
        sleep(ROUND_EVERY).await;
        let open = deliveries::settle(database).await?;
        let now: HashSet<_> = open.iter().map(place).collect();
        let mut stalled = BTreeMap::<SinkName, Vec<Account>>::new();
        for account in open.into_iter().filter(|account| before.contains(&place(account))) {
            stalled.entry(account.sink.clone()).or_default().push(account);
        }
        // The first round has nothing to compare with, and so does not show that judging works again.
        let is_proof = !before.is_empty() || now.is_empty();
        if !stalled.is_empty() {
            judge(engine, stalled).await?;
        }
        if is_proof {
            activity.succeeded();
        }
        before = now;
        if Instant::now() >= next_expiry {
            deliveries::expire(database).await?;
            next_expiry += EXPIRE_EVERY;
        }
    }
}

async fn judge(engine: &Engine, stalled: BTreeMap<SinkName, Vec<Account>>) -> Result<()> {
    let database = &engine.database;
    let ask = |sink: SinkName| async move {
        timeout(ANSWER_LIMIT, engine.transport.barrier(&sink)).await
    };
    let sinks = Vec::from_iter(stalled.keys().cloned());
    let answers: Vec<_> = stream::iter(sinks).map(ask).buffered(BARRIERS_AT_ONCE).collect().await;
    let open = deliveries::settle(database).await?;
    for ((sink, accounts), answer) in stalled.iter().zip(answers) {
        let lacks_message = |then: &Account| {
            open.iter().any(|now| {
                (&now.sink, now.publisher) == (sink, then.publisher) && now.settled < then.sent
            })
        };
        // A sink that nothing consumes has a finding of its own, and is judged when it is back.
        if matches!(answer, Ok(Ok(true))) && accounts.iter().any(lacks_message) {
            tracing::warn!(%sink, "{REASON}");
            // With an alternate exchange, even a missing binding goes unnoticed by the publisher.
            engine.declare(sink).await?;
            // In this order, since settling removes the evidence.
            sinks::request_reconcile(database, sink, REASON).await?;
            for account in accounts {
                account.write_off(database).await?;
            }
        }
    }
    Ok(())
}
