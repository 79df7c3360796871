//! Notices the breaks in MySQL's history that subscribers have no store to notice by.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use rowrelay_broker::{Broker, KeptMark, Route};
use rowrelay_change::SinkName;
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::memos::{self, Kind};
use rowrelay_mysql::{Database, Table, history, sinks};

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Needs the relay's lease.
pub async fn watch(
    database: &Database,
    broker: &Broker,
    routes: &[Route],
    activity: &Activity,
) -> Result<Infallible> {
    let subscriptions: Vec<_> = routes
        .iter()
        .flat_map(|route| &route.sinks)
        .filter(|sink| sink.is_subscription())
        .collect();
    if subscriptions.is_empty() {
        return std::future::pending().await;
    }
    let storeless = |route: &&Route| {
        !route.sinks.is_empty() && route.sinks.iter().all(SinkName::is_subscription)
    };
    activity.ready("watching MySQL's history");
    activity.busy();
    let mut kept = KeptMark::open(broker).await?;
    loop {
        for route in routes.iter().filter(storeless) {
            report_restore(&route.table).await?;
        }
        // Second, so that a restore of the whole database is the reason that stays on record.
        kept.raise(history::watch_subscriptions(database, &subscriptions, kept.mark()).await?)
            .await?;
        activity.succeeded();
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// With nothing to compare it with, a table that is new but defined as before is taken for restored.
async fn report_restore(table: &Table) -> Result<()> {
    let (database, subject) = (&table.database, table.name.to_string());
    let known = async |kind| {
        anyhow::Ok(memos::find(database, kind, &subject).await?.map(|memo| memo.value))
    };
    let (created, was_created) = (table.created_at().await?, known(Kind::Created).await?);
    let Some(created) = created.filter(|&created| was_created != Some(created)) else {
        return Ok(());
    };
    let definition = table.digest_of_definition().await?;
    if was_created.is_some() && known(Kind::Defined).await? == Some(definition) {
        sinks::request_pass_of_subscriptions(
            database,
            Some(&table.name),
            "the table was restored or rebuilt",
        )
        .await?;
    }
    // In this order, or a crash in between would make an `ALTER` look like a restore.
    memos::set(database, Kind::Created, &subject, created).await?;
    memos::set(database, Kind::Defined, &subject, definition).await
}
