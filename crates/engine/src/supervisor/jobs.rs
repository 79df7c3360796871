//! The supervisor's jobs for one mirror. Each records its own failure, which stops no other mirror.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use rowrelay_change::{SinkKind, SinkName, Version};
use rowrelay_mysql::Lease;
use rowrelay_runtime::{Refusal, explain};
use rowrelay_state::activity::Activity;
use rowrelay_state::progress::Work;
use rowrelay_state::sinks::{self, Sinks};
use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

use super::{ROUND_EVERY, Settings};
use crate::mirror::{Current, SETTLE};
use crate::{Comparison, Depth, Engine, Mirror, Pace, Reconciler, Remedy, Sink, refresh};

const INSPECTIONS_AT_ONCE: usize = 6;
const RETRIES_AT_ONCE: usize = 4;
/// This bounds the load on MySQL and our own memory. Small tables have as many turns of their own.
const RECONCILES_AT_ONCE: usize = 2;
const SMALL_ROWS: u64 = 20_000;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);
const SWEEP_PATIENCE: Duration = Duration::from_secs(60);
/// Rows a second. A view's query can cost MySQL too much for the quick rate.
const SWEEP_RATE: NonZeroU32 = NonZeroU32::new(2000).unwrap();
const QUICK_SWEEP_RATE: NonZeroU32 = NonZeroU32::new(20_000).unwrap();

/// What an inspection found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Fine,
    StartedOver,
    Failing,
}

/// What the jobs of all mirrors share.
pub(super) struct Jobs {
    pub engine: Engine,
    pub settings: Settings,
    /// Asks for the next round at once.
    pub hurry: Notify,
    pub sweeps: Arc<Semaphore>,
    /// Indices and caches have their own turns, so that one server's outage does not delay the other.
    inspections: [Semaphore; 2],
    reconciles: [[Semaphore; 2]; 2],
    retries: Semaphore,
}

/// What the jobs of one mirror keep from one time to the next.
pub(super) struct Subject {
    watching: Activity,
    pub working: Activity,
    /// A table has no fan-outs, so this is made when it is first needed.
    fanning_out: OnceLock<Activity>,
    cursors: Mutex<Cursors>,
    /// Set by an inspection that finds the links due to be built.
    pub lacks_links: AtomicBool,
}

#[derive(Default)]
struct Cursors {
    answered: Version,
    put_off_keys: u64,
    dead_letters: u64,
}

impl Subject {
    pub fn new(engine: &Engine, sink: &SinkName) -> Arc<Subject> {
        let [watching, working] =
            ["watch", "reconcile"].map(|job| engine.activity(sink.as_str(), job));
        Arc::new(Subject {
            watching,
            working,
            fanning_out: OnceLock::new(),
            cursors: Mutex::default(),
            lacks_links: AtomicBool::default(),
        })
    }
}

impl Jobs {
    pub fn new(engine: &Engine, settings: Settings) -> Arc<Jobs> {
        Arc::new(Jobs {
            engine: engine.clone(),
            settings,
            hurry: Notify::new(),
            sweeps: Semaphore::new(1).into(),
            inspections: [INSPECTIONS_AT_ONCE; 2].map(Semaphore::new),
            reconciles: [[RECONCILES_AT_ONCE; 2]; 2].map(|turns| turns.map(Semaphore::new)),
            retries: Semaphore::new(RETRIES_AT_ONCE),
        })
    }

    /// The quick steps, which go on during a long reconcile.
    pub async fn inspect(
        self: Arc<Self>,
        mirror: Mirror,
        subject: Arc<Subject>,
        has_news: bool,
    ) -> Health {
        let health = self.quick_steps(&mirror, &subject).await;
        let health = report(&mirror, &subject.watching, health).unwrap_or(Health::Failing);
        if health != Health::Failing {
            subject.watching.ready("watching");
            subject.watching.succeeded();
        }
        if health == Health::StartedOver {
            sleep(SETTLE).await;
        }
        if has_news || health == Health::StartedOver {
            self.hurry.notify_one();
        }
        health
    }

    pub async fn reconcile(self: Arc<Self>, mirror: Mirror, subject: Arc<Subject>) {
        report(&mirror, &subject.working, self.serve(&mirror, &subject.working).await);
    }

    /// Builds the links of a store that is owed nothing, and leaves its rows and counts as they are.
    pub async fn link(self: Arc<Self>, mirror: Mirror, subject: Arc<Subject>) {
        let work = async {
            let (_turn, pace) = (self.turn(&mirror).await?, &Pace::new(self.settings.rate));
            subject.working.ready("recording its rows' parents");
            subject.working.busy();
            let Current { schema, state, .. } = mirror.ensure_current(&self.engine).await?;
            if !state.is_owed() {
                let reconciler = Reconciler { engine: &self.engine, mirror: &mirror, pace };
                reconciler.link(&schema, state.requested, false).await?;
            }
            subject.working.succeeded();
            subject.working.ready("idle");
            Ok(())
        };
        report(&mirror, &subject.working, work.await);
    }

    pub async fn fan_out(self: Arc<Self>, mirror: Mirror, subject: Arc<Subject>) {
        let activity = subject
            .fanning_out
            .get_or_init(|| self.engine.activity(mirror.name().as_str(), "fan out"));
        let work = async {
            activity.ready("applying a change to many rows");
            activity.busy();
            while mirror.advance_fan_outs().await? {
                activity.succeeded();
            }
            activity.ready("idle");
            Ok(())
        };
        report(&mirror, activity, work.await);
    }

    /// It must not wait for the slow sweep of another table.
    pub async fn compare_restored(self: Arc<Self>, mirror: Mirror, subject: Arc<Subject>) {
        let compare = async {
            let _turn = self.turn(&mirror).await?;
            self.compare(&mirror, &subject.working, Depth::Full, self.settings.rate, true).await
        };
        report(&mirror, &subject.working, compare.await);
    }

    pub async fn sweep(
        self: Arc<Self>,
        mirror: Mirror,
        subject: Arc<Subject>,
        may_be_restored: bool,
        _turn: OwnedSemaphorePermit,
    ) {
        let sweep = async {
            let checked =
                sinks::state(&self.engine.database, mirror.name()).await?.checked_seconds_ago;
            let is_quick = mirror.store.digests().is_some()
                && checked.is_some_and(|ago| ago < self.settings.full_sweep_every_seconds);
            let (depth, rate) = match (is_quick, mirror.projection.as_table()) {
                (true, Some(_)) => (Depth::Quick, QUICK_SWEEP_RATE),
                (true, None) => (Depth::Quick, SWEEP_RATE),
                (false, _) => (Depth::Full, SWEEP_RATE),
            };
            let rate = self.settings.sweep_rate.or(Some(rate));
            self.compare(&mirror, &subject.working, depth, rate, may_be_restored).await
        };
        report(&mirror, &subject.working, sweep.await);
    }

    async fn quick_steps(&self, mirror: &Mirror, subject: &Subject) -> Result<Health> {
        let cursors = &mut *subject.cursors.lock().await;
        let turn = self.inspections[server(mirror)].acquire().await?;
        let Current { schema, generation, state } =
            match mirror.open_or_start_over(&self.engine).await {
                Ok(Some(current)) => current,
                Ok(None) => return Ok(Health::StartedOver),
                Err(error) if self.settings.automatic && error.is::<Refusal>() => {
                    drop(turn);
                    return mirror.empty_if_dropped().await.and(Err(error));
                }
                Err(error) => return Err(error),
            };
        mirror.answer_rivals(&self.engine, &mut cursors.answered).await?;
        if state.has_dead_letters {
            cursors.dead_letters = mirror.clear_superseded(cursors.dead_letters).await?;
        }
        mirror.store.tidy().await?;
        let lacks_links = !state.is_owed() && mirror.lacks_links(&schema, &state).await?;
        subject.lacks_links.store(lacks_links, Ordering::Relaxed);
        drop(turn);
        if state.has_put_off_keys {
            let _turn = self.retries.acquire().await?;
            refresh::retry(mirror, &schema, &mut cursors.put_off_keys).await?;
        }
        mirror.publish_counts(&generation).await.map(|()| Health::Fine)
    }

    async fn serve(&self, mirror: &Mirror, activity: &Activity) -> Result<()> {
        let (turn, pace) = (self.turn(mirror).await?, Pace::new(self.settings.rate));
        let reconciler = Reconciler { engine: &self.engine, mirror, pace: &pace };
        // `rowrelay backfill` may be at work on it.
        let Some(lease) = Lease::try_acquire(&self.engine.database, &reconciler.lease()).await?
        else {
            return Ok(());
        };
        activity.ready("loading");
        activity.busy();
        for table in mirror.projection.tables() {
            table.check_engine().await?;
        }
        let Current { schema, generation, state } = mirror.ensure_current(&self.engine).await?;
        // An inspection may have met new columns only a moment ago.
        if state.rewrite {
            sleep(SETTLE).await;
        }
        if let Err(error) = lease.during(mirror.refuse_mass_delete(&schema)).await {
            drop((turn, lease));
            return await_operator(mirror, activity, error).await;
        }
        lease.during(reconciler.reconcile(&schema)).await?;
        activity.succeeded();
        activity.ready("idle");
        mirror.publish_counts(&generation).await
    }

    async fn compare(
        &self,
        mirror: &Mirror,
        activity: &Activity,
        depth: Depth,
        rate: Option<NonZeroU32>,
        may_be_restored: bool,
    ) -> Result<()> {
        activity.ready("sweeping");
        activity.busy();
        let (engine, pace, sink) = (&self.engine, &Pace::new(rate), mirror.name());
        let sweep = Comparison {
            remedy: Remedy::Repair,
            depth,
            patience: SWEEP_PATIENCE,
            from_start: false,
        };
        let found = Reconciler { engine, mirror, pace }.compare(sweep, Work::Sweep).await?;
        if found.quick {
            sinks::note_quick_sweep(&engine.database, sink, self.settings.full_sweep_every_seconds)
                .await?;
        }
        activity.succeeded();
        activity.ready("idle");
        tracing::info!(%sink, found.quick, found.rows, found.missing, found.stale, found.extra, "swept");
        // Rows that the store refuses are found again by every sweep, and have a finding of their own.
        let rows = found.drifted_rows().saturating_sub(found.unrepaired.unwrap_or_default());
        if rows > 0 && may_be_restored {
            let subscribed = Sinks::SubscribedTo(mirror.projection.name());
            sinks::request_reconciles(&engine.database, subscribed, "the table was restored")
                .await?;
        }
        if rows > 0 { sinks::note_drift(&engine.database, sink, rows).await } else { Ok(()) }
    }

    async fn turn(&self, mirror: &Mirror) -> Result<SemaphorePermit<'_>> {
        let is_small = {
            let _turn = self.inspections[server(mirror)].acquire().await?;
            mirror.projection.estimated_rows().await? < SMALL_ROWS
        };
        Ok(self.reconciles[server(mirror)][usize::from(is_small)].acquire().await?)
    }
}

fn server(mirror: &Mirror) -> usize {
    usize::from(mirror.name().kind() == SinkKind::Search)
}

fn report<T>(mirror: &Mirror, activity: &Activity, result: Result<T>) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    if activity.failed(&error) {
        let error = explain(&error);
        tracing::warn!(error, "supervising {} failed and will be tried again", mirror.name());
    }
    None
}

/// Rests after a refused reconcile, since asking again means reading the whole store.
async fn await_operator(mirror: &Mirror, activity: &Activity, error: anyhow::Error) -> Result<()> {
    if !error.is::<Refusal>() {
        return Err(error);
    }
    tracing::warn!(sink = %mirror.name(), "{error}");
    activity.ready("waiting for an operator");
    activity.failed(&error);
    let until = Instant::now() + ASK_AGAIN_AFTER;
    while Instant::now() < until && mirror.has_moved().await? {
        sleep(ROUND_EVERY).await;
    }
    Ok(())
}
