use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rowrelay_broker::{Broker, Feed, Route, claim_routes};
use rowrelay_change::Capture;
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::deliveries::Sent;
use rowrelay_mysql::{Database, Lease, Patience, history, installation};
use rowrelay_runtime::{failpoint, keep_trying};
use tokio::sync::Notify;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio_util::sync::CancellationToken;

use crate::forward::Forwarder;
use crate::outbox::{self, Entry, PAGE_ROWS};
use crate::reader::{InFlight, Reader};
use crate::subscribers;

const ROLE: &str = Lease::RELAY;
const CLAIM_EVERY: Duration = Duration::from_secs(5);
/// Rows beyond this many are left in the outbox, for a survey to find again.
const PUT_OFF_ROWS: usize = 10_000;
const PUT_OFF_PAUSE: Duration = Duration::from_millis(500);
/// No change waits for its delete, and each delete is a commit that competes with the application's.
const DELETE_EVERY: Duration = Duration::from_millis(100);
const DELETED_AT_ONCE: usize = 4 * PAGE_ROWS;

pub struct Relay {
    pub database: Database,
    pub broker: Broker,
    pub routes: Vec<Route>,
    /// Notified by writers in this process, to save waiting for the next poll.
    pub committed: Arc<Notify>,
    pub shutdown: CancellationToken,
}

impl Relay {
    pub async fn run(self) {
        let activity = Activity::new(&self.database, ROLE, "publish");
        let lead = || {
            Lease::lead(&self.database, ROLE, &self.shutdown, activity.track(self.lead(&activity)))
        };
        keep_trying(ROLE, &self.shutdown, lead).await;
    }

    /// Four stages that overlap. On shutdown the reader stops, and the rest finish what it has read.
    async fn lead(&self, activity: &Activity) -> Result<()> {
        let sent = Arc::default();
        let main = self.forwarder(Patience::PutOff, &sent).await?;
        let patient = self.forwarder(Patience::Wait, &sent).await?;
        history::flag_reissued_ids(&self.database).await?;
        main.feed.declare(&self.routes).await?;
        claim_routes(&self.database, Capture::Outbox, &self.routes).await?;
        tracing::info!("relaying the outbox");
        activity.ready("relaying");
        let in_flight = InFlight::default();
        let (read, to_publish) = channel(1);
        let (put_off, to_retry) = channel(PUT_OFF_ROWS);
        let (done, to_delete) = channel(4);
        tokio::try_join!(
            self.read(&in_flight, read),
            publish(main, activity, &in_flight, to_publish, put_off, done.clone()),
            self.retry(patient, to_retry, done),
            self.delete(&in_flight, &sent, to_delete),
            self.look_after_feeds(),
            self.watch_for_subscribers(),
        )?;
        Ok(())
    }

    async fn look_after_feeds(&self) -> Result<()> {
        while self.shutdown.run_until_cancelled(tokio::time::sleep(CLAIM_EVERY)).await.is_some() {
            // The address may have come to lead to another server.
            installation::current(&self.database).await?;
            // While a table moves to the outbox, a binlog reader with the old config may claim it back.
            claim_routes(&self.database, Capture::Outbox, &self.routes).await?;
        }
        Ok(())
    }

    /// It retries by itself, so that a fault in it holds up no change.
    async fn watch_for_subscribers(&self) -> Result<()> {
        let activity = Activity::new(&self.database, "broker", "history");
        let watch = || {
            activity.track(subscribers::watch(
                &self.database,
                &self.broker,
                &self.routes,
                &activity,
            ))
        };
        self.shutdown
            .run_until_cancelled(keep_trying("watching MySQL's history", &self.shutdown, watch))
            .await;
        Ok(())
    }

    async fn read(&self, in_flight: &InFlight, read: Sender<Vec<Entry>>) -> Result<()> {
        let mut reader = Reader::new(&self.database, &self.committed, in_flight);
        // Room first, so that the rows are as fresh and as many as they can be.
        while let Ok(room) = read.reserve().await
            && let Some(entries) = self.shutdown.run_until_cancelled(reader.next()).await
        {
            room.send(entries?);
        }
        Ok(())
    }

    /// Waits for locked rows, apart from the main flow so that they hold up nothing else.
    async fn retry(
        &self,
        mut forwarder: Forwarder<'_>,
        mut put_off: Receiver<Entry>,
        done: Sender<Vec<u64>>,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        while !self.shutdown.is_cancelled() {
            if waiting.is_empty() && put_off.recv_many(&mut waiting, PAGE_ROWS).await == 0 {
                break;
            }
            waiting.extend(
                std::iter::from_fn(|| put_off.try_recv().ok()).take(PUT_OFF_ROWS - waiting.len()),
            );
            let page = waiting.drain(..waiting.len().min(PAGE_ROWS)).collect();
            let forwarded = forwarder.forward(page).await?;
            waiting.extend(forwarded.put_off);
            if forwarded.done.is_empty() {
                tokio::time::sleep(PUT_OFF_PAUSE).await;
            }
            done.send(forwarded.done).await?;
        }
        Ok(())
    }

    async fn delete(
        &self,
        in_flight: &InFlight,
        sent: &Sent,
        mut done: Receiver<Vec<u64>>,
    ) -> Result<()> {
        while let Some(mut ids) = done.recv().await {
            let gather = async {
                while ids.len() < DELETED_AT_ONCE
                    && let Some(more) = done.recv().await
                {
                    ids.extend(more);
                }
            };
            tokio::time::timeout(DELETE_EVERY, gather).await.ok();
            if !ids.is_empty() {
                outbox::delete(&self.database, &mut ids, sent).await?;
                in_flight.release(ids);
            }
        }
        Ok(())
    }

    async fn forwarder(&self, patience: Patience, sent: &Arc<Sent>) -> Result<Forwarder<'_>> {
        Ok(Forwarder {
            described: Default::default(),
            database: &self.database,
            routes: &self.routes,
            installation: installation::id(&self.database).await?,
            naming: self.database.naming().await?,
            feed: Feed::open(&self.broker, &self.database, ROLE, sent.clone()).await?,
            lacked_old_values: HashMap::new(),
            patience,
        })
    }
}

async fn publish(
    mut forwarder: Forwarder<'_>,
    activity: &Activity,
    in_flight: &InFlight,
    mut read: Receiver<Vec<Entry>>,
    put_off: Sender<Entry>,
    done: Sender<Vec<u64>>,
) -> Result<()> {
    while let Some(entries) = read.recv().await {
        failpoint("relay.after_read");
        activity.busy();
        let forwarded = forwarder.forward(entries).await?;
        activity.succeeded();
        failpoint("relay.after_confirms");
        done.send(forwarded.done).await?;
        let no_room =
            forwarded.put_off.into_iter().filter_map(|entry| put_off.try_send(entry).err());
        in_flight.release(no_room.map(|refused| refused.into_inner().id));
    }
    Ok(())
}
