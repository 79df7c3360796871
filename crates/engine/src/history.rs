//! The one watcher of MySQL's history. After a restore, a failover or a truncated outbox, versions
//! may run backwards and changes may be missing. The counter then moves to a new epoch, and every
//! sink is owed a reconcile.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::Version;
use rowrelay_mysql::versions;
use rowrelay_runtime::{refuse_all, taken_out};
use rowrelay_state::activity::Activity;
use rowrelay_state::history::{self, EPOCH, History};
use rowrelay_state::installation;
use rowrelay_state::sinks::{self, SinkState};

use crate::{Engine, Mirror, Note, Sink, store_in_use};

const LIFETIME: Duration = Duration::from_secs(1);
const KEEP_EVERY: Duration = Duration::from_secs(2);
const WENT_BACK: &str = "MySQL has gone back in time";

/// What the watcher remembers between two looks.
#[derive(Default)]
pub(crate) struct Watcher {
    last: Option<Watermark>,
    /// A store that another database was seen writing. It stops all work, until it is no longer so.
    contested: Option<Mirror>,
}

/// A watermark of a history that was found unbroken.
#[derive(Clone)]
struct Watermark {
    version: Version,
    server: String,
    checked: Instant,
}

impl Engine {
    /// Compares the store's watermark with its record's, moves both along, and returns the record.
    pub(crate) async fn follow_history(&self, mirror: &Mirror) -> Result<SinkState> {
        let (database, sink, store) = (&self.database, mirror.name(), &mirror.store);
        // The index that a reindex is building shares the watermark of the live one.
        if sink.predecessor().is_some() {
            return sinks::state(database, sink).await;
        }
        let (mut now, held) = (self.watermark().await?, store.note(Note::Watermark).await?);
        let mut state = sinks::state(database, sink).await?;
        if held > state.watermark && !taken_out("watermarks.stores") {
            self.start_over_if_ahead(&mut *self.history.lock().await, mirror).await?;
            (now, state) = (self.watermark().await?, sinks::state(database, sink).await?);
        }
        // Changes of the old history may still be queued.
        if state.watermark.0 >= held.0 + EPOCH {
            store.raise(Note::Floor, state.watermark).await?;
        }
        if state.watermark < now.version
            && history::raise(database, sink, now.version, &now.server).await?
        {
            state.watermark = now.version;
        }
        if state.watermark > held {
            store.raise(Note::Watermark, state.watermark).await?;
        }
        Ok(state)
    }

    /// Subscriptions have no store, so the transport keeps one watermark for them all.
    pub(crate) async fn follow_history_for_subscriptions(
        &self,
        activity: &Activity,
    ) -> Result<Infallible> {
        let (database, mut kept) = (&self.database, None);
        loop {
            if let Some(witness) =
                self.plan().sinks.iter().find(|sink| sink.name().is_subscription())
            {
                activity.ready("watching MySQL's history");
                activity.busy();
                installation::current(database).await?;
                let held = match kept {
                    Some(kept) => kept,
                    None => self.transport.watermark().await?,
                };
                let mut now = self.watermark().await?;
                if held > history::of_subscriptions(database).await?
                    && !taken_out("watermarks.queue")
                {
                    now = self
                        .start_over(&mut self.history.lock().await.last, held, WENT_BACK)
                        .await?;
                }
                let is_new = held < now.version;
                kept = Some(held);
                if is_new
                    && history::raise(database, witness.name(), now.version, &now.server).await?
                {
                    self.transport.keep_watermark(now.version).await?;
                    kept = Some(now.version);
                }
                activity.succeeded();
            }
            tokio::time::sleep(KEEP_EVERY).await;
        }
    }

    /// Deals with any break that MySQL itself shows. All who ask within a second share one look.
    async fn watermark(&self) -> Result<Watermark> {
        let (database, watcher) = (&self.database, &mut *self.history.lock().await);
        if let Some(mirror) = watcher.contested.clone() {
            self.start_over_if_ahead(watcher, &mirror).await?;
        }
        let last = &mut watcher.last;
        if let Some(last) = last.as_ref().filter(|last| last.checked.elapsed() < LIFETIME) {
            return Ok(last.clone());
        }
        history::flag_reissued_ids(database, versions::RESERVED).await?;
        let history = History::read(database).await?;
        let known =
            history.watermark.max(last.as_ref().map(|last| last.version).unwrap_or_default());
        let broken = history.broken().or(history.is_before(known).then_some(WENT_BACK));
        if let Some(reason) = broken.filter(|_| !taken_out("watermarks.mysql")) {
            return self.start_over(last, known, reason).await;
        }
        let version = if history.is_at(known) {
            known
        } else {
            Version(versions::draw(database).await?.0 + 1)
        };
        Ok(last
            .insert(Watermark { version, server: history.server, checked: Instant::now() })
            .clone())
    }

    /// A store that is ahead of its record has followed a later history, or another database's.
    async fn start_over_if_ahead(&self, watcher: &mut Watcher, mirror: &Mirror) -> Result<()> {
        let (sink, mut asked) = (mirror.name(), self.plan().mirrors.clone());
        asked.retain(|other| other.name() != sink);
        asked.push(mirror.clone());
        let in_use =
            ahead(mirror).await?.is_some() && store_in_use(&self.database, &asked).await.is_some();
        // A process of our own may have dealt with the break meanwhile, and then answered.
        let held = ahead(mirror).await?;
        watcher.contested = (in_use && held.is_some()).then(|| mirror.clone());
        match held {
            Some(_) if in_use => refuse_all!(
                "`{sink}` is being written from another MySQL database, which is a copy of this one or its \
                 original. Check DATABASE_URL, or stop the other Rowrelay"
            ),
            Some(held) => self.start_over(&mut watcher.last, held, WENT_BACK).await.map(drop),
            None => Ok(()),
        }
    }

    async fn start_over(
        &self,
        last: &mut Option<Watermark>,
        seen: Version,
        reason: &str,
    ) -> Result<Watermark> {
        tracing::warn!(reason, "every sink is owed a reconcile");
        let history = History::read(&self.database).await?;
        let version = history.bump_epoch(&self.database, seen, reason).await?;
        Ok(last
            .insert(Watermark { version, server: history.server, checked: Instant::now() })
            .clone())
    }
}

/// The store's watermark, if it is above its record's.
async fn ahead(mirror: &Mirror) -> Result<Option<Version>> {
    let held = mirror.store.note(Note::Watermark).await?;
    Ok((held > sinks::state(mirror.database(), mirror.name()).await?.watermark).then_some(held))
}
