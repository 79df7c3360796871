//! Gives the batches their versions, publishes them, and moves the checkpoint once they are confirmed.

use std::time::Duration;

use anyhow::Result;
use rowrelay_change::Capture;
use rowrelay_engine::{Engine, Published, Publisher, Route};
use rowrelay_mysql::{Lease, versions};
use rowrelay_runtime::{failpoint, taken_out};
use rowrelay_state::activity::Activity;
use rowrelay_state::checkpoint;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::batch::{Batch, Saving};
use crate::capture::Following;
use crate::reserve::Reserve;

/// After a crash, about this much is published again.
const SAVE_EVERY: Duration = Duration::from_millis(500);
/// How many batches may await their confirmation. They no longer hold their rows.
const UNCONFIRMED: usize = 1024;
/// A large batch lets go of its rows as it is published.
const PUBLISHED_AT_ONCE: usize = 4000;

pub(crate) struct Publishing<'a> {
    pub engine: &'a Engine,
    pub following: &'a Following,
    pub lease: &'a Lease,
    pub publisher: &'a Publisher,
    pub activity: &'a Activity,
}

impl Publishing<'_> {
    /// It asks the reader for each batch, until the reader has ended.
    pub async fn run(&self, ask: Sender<oneshot::Sender<Batch>>) -> Result<()> {
        let (sent, to_confirm) = channel(UNCONFIRMED);
        let send = async move {
            let mut reserve = Reserve::default();
            loop {
                let (taker, taken) = oneshot::channel();
                ask.send(taker).await.ok();
                let Ok(mut batch) = taken.await else { return Ok(()) };
                sent.send((self.send(&mut batch, &mut reserve).await?, batch)).await?;
            }
        };
        tokio::try_join!(send, self.confirm(to_confirm)).map(drop)
    }

    /// The rows go first. The reconciles then draw higher versions, and read newer rows.
    async fn send(&self, batch: &mut Batch, reserve: &mut Reserve) -> Result<Vec<Published>> {
        let Following { routes, plan, .. } = self.following;
        reserve.pass(batch);
        if !batch.changes.is_empty() || !batch.notices.is_empty() {
            self.activity.busy();
            failpoint("binlog.after_read");
            reserve.give(batch, self.following, self.lease).await?;
            failpoint("binlog.after_draw");
        }
        let mut published = Vec::new();
        for (route, changes) in std::mem::take(&mut batch.changes) {
            let mut changes = changes.into_iter();
            while changes.len() > 0 {
                let some = Vec::from_iter(changes.by_ref().take(PUBLISHED_AT_ONCE));
                published.push(self.publisher.publish(&routes[route], &some).await?);
            }
        }
        for (route, changes) in std::mem::take(&mut batch.notices) {
            published.push(self.publisher.notify(&routes[route], &changes).await?);
        }
        for (route, mut ddl) in std::mem::take(&mut batch.ddl) {
            ddl.version = reserve.draw(route, self.following, self.lease).await?;
            published.push(self.publisher.publish_ddl(&routes[route], &ddl).await?);
        }
        for (&route, reason) in &batch.store_reconciles {
            let mut route = routes[route].clone();
            route.sinks.retain(|sink| !sink.is_subscription());
            if route.all_sinks().next().is_some() {
                self.following.request_reconcile(&route, reason).await?;
            }
        }
        for (&route, reason) in &batch.dependent_reconciles {
            let route = Route { sinks: Vec::new(), ..routes[route].clone() };
            if !route.dependents.is_empty() {
                self.following.request_reconcile(&route, reason).await?;
            }
        }
        for (&route, reason) in &batch.reconciles {
            self.following.request_reconcile(&routes[route], reason).await?;
        }
        for &route in &batch.cascaded {
            let sinks = Vec::from_iter(routes[route].cascaded_sinks().cloned());
            if !sinks.is_empty() {
                let route = Route { sinks, dependents: Vec::new(), ..routes[route].clone() };
                self.following.request_reconcile(&route, "a foreign key cascaded into it").await?;
            }
        }
        if !batch.reconciles.is_empty() || !batch.store_reconciles.is_empty() {
            // A dropped table's assignment is ended, and the table may now be back. This follows the
            // requests, which keep it from being ended late.
            self.engine.assign(Capture::Binlog, plan).await?;
        }
        Ok(published)
    }

    async fn confirm(&self, mut sent: Receiver<(Vec<Published>, Batch)>) -> Result<()> {
        // These are what the next checkpoint will hold, and how soon it is wanted.
        let (mut reached, mut call, mut saving, mut saved_at) =
            (None, 0, Saving::No, Instant::now());
        loop {
            let next = timeout(SAVE_EVERY, sent.recv()).await;
            let ended = matches!(next, Ok(None));
            let (published, batch) = next.ok().flatten().unwrap_or_default();
            for changes in published {
                self.publisher.confirm(changes).await?;
                self.activity.succeeded();
            }
            self.request_refreshes(&batch).await?;
            if batch.cascades.rows > 0 && !taken_out("cascades") {
                failpoint("binlog.before_cascade");
                batch.cascades.save(&self.following.database).await?;
            }
            (reached, call, saving) =
                (batch.reached.or(reached), call.max(batch.call), saving.max(batch.saving));
            let due = match saving {
                Saving::No => false,
                Saving::Soon => ended || saved_at.elapsed() >= SAVE_EVERY,
                Saving::Now => true,
            };
            if due && let Some(position) = &reached {
                failpoint("binlog.before_checkpoint");
                self.publisher.sent.save(&self.following.database).await?;
                checkpoint::save(self.lease, &position.checkpoint(), call).await?;
                (saving, saved_at) = (Saving::No, Instant::now());
            }
            if ended {
                return Ok(());
            }
        }
    }

    /// It follows the confirmations, or the relay's refresh could overtake the rows before it.
    async fn request_refreshes(&self, Batch { refreshes, rereads, .. }: &Batch) -> Result<()> {
        let Following { database, routes, .. } = self.following;
        let rows = refreshes.len() + rereads.len();
        if rows > 0 {
            tracing::info!(
                rows,
                "the binlog does not spell out some rows; the relay will read them"
            );
        }
        let [refreshes, rereads] = [refreshes, rereads].map(|keys| {
            Vec::from_iter(
                keys.iter().map(|(route, key)| (routes[*route].table.name.to_string(), key)),
            )
        });
        versions::request_refreshes(database, &refreshes).await?;
        versions::request_rereads(database, &rereads).await
    }
}
