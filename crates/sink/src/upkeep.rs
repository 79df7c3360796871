//! The work on mirrors that no message asks for. One process at a time does it.

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::join_all;
use rowrelay_broker::Broker;
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::{Database, Lease, sinks};
use rowrelay_runtime::{Refusal, keep_trying};
use serde::Deserialize;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::restore::Replacement;
use crate::standing::Standing;
use crate::{Mirror, Pace, Remedy, Sink, Verifier, audit};

const ROLE: &str = "upkeep";
const ROUND_EVERY: Duration = Duration::from_secs(2);
/// Bounds the load on MySQL and our own memory, however many tables there are.
const PASSES_AT_ONCE: usize = 2;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);
const SWEEP_PATIENCE: Duration = Duration::from_secs(60);

/// `[reconcile]`.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether passes and sweeps are run, or what is due is only reported.
    pub automatic: bool,
    /// The most rows a second that a pass reads.
    pub rate: Option<NonZeroU32>,
    /// From the end of one sweep to the start of the next.
    pub sweep_every_seconds: u64,
    pub sweep_rate: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Settings {
        let sweep_rate = const { NonZeroU32::new(2000).unwrap() };
        Settings { automatic: true, rate: None, sweep_every_seconds: 3600, sweep_rate }
    }
}

pub struct Upkeep {
    pub database: Database,
    pub broker: Broker,
    pub mirrors: Vec<Mirror>,
    pub settings: Settings,
    pub shutdown: CancellationToken,
}

struct Turns {
    passes: Semaphore,
    sweeps: Semaphore,
}

/// What the quick steps last saw of a mirror.
#[derive(Clone)]
struct Round {
    standing: Standing,
    replacement: Replacement,
}

type Latest = watch::Sender<Option<Round>>;

impl Upkeep {
    pub async fn run(self) {
        let lead = || Lease::lead(&self.database, ROLE, &self.shutdown, self.lead());
        // Every step is safe to abandon, so shutdown need not wait for one.
        self.shutdown.run_until_cancelled(keep_trying(ROLE, &self.shutdown, lead)).await;
    }

    async fn lead(&self) -> Result<()> {
        let turns = Turns { passes: Semaphore::new(PASSES_AT_ONCE), sweeps: Semaphore::new(1) };
        let activity = Activity::new(&self.database, "broker", "audit");
        let audit = || {
            activity.ready("counting messages");
            activity.track(audit::watch_for_losses(&self.database, &self.broker))
        };
        tokio::join!(
            join_all(self.mirrors.iter().map(|mirror| self.keep(mirror, &turns))),
            keep_trying("counting messages", &self.shutdown, audit),
        );
        Ok(())
    }

    /// Each mirror retries by itself, so that one dead store stops no other.
    async fn keep(&self, mirror: &Mirror, turns: &Turns) {
        let (what, latest) = (format!("upkeep of {}", mirror.name()), Latest::default());
        let [watching, working] = ["watch", "reconcile"]
            .map(|job| Activity::new(&self.database, mirror.name().as_str(), job));
        tokio::join!(
            keep_trying(&what, &self.shutdown, || watching
                .track(self.watch(mirror, &watching, &latest))),
            keep_trying(&what, &self.shutdown, || working
                .track(self.work(mirror, &working, &latest, turns))),
        );
    }

    /// The quick steps, which go on during a long pass.
    async fn watch(
        &self,
        mirror: &Mirror,
        activity: &Activity,
        latest: &Latest,
    ) -> Result<Infallible> {
        let (mut letters_after, mut answered, mut replacement) = Default::default();
        mirror.table.check_engine().await?;
        loop {
            let standing = mirror.standing().await;
            if self.settings.automatic
                && standing.as_ref().is_err_and(|error| error.is::<Refusal>())
            {
                mirror.empty_if_dropped().await?;
            }
            let standing = standing?;
            mirror.answer_rivals(&mut answered).await?;
            Replacement::update(&mut replacement, mirror).await?;
            latest.send_replace(Some(Round { standing: standing.clone(), replacement }));
            if mirror.retry_busy(&standing.schema).await? {
                mirror.vouch_if_whole(&standing.generation).await?;
            }
            letters_after = mirror.clear_superseded(letters_after).await?;
            mirror.store.tidy().await?;
            activity.ready("watching");
            activity.succeeded();
            sleep(ROUND_EVERY).await;
        }
    }

    /// The long steps: a pass when one is due, else a sweep when it is time.
    async fn work(
        &self,
        mirror: &Mirror,
        activity: &Activity,
        latest: &Latest,
        turns: &Turns,
    ) -> Result<()> {
        if !self.settings.automatic {
            return Ok(());
        }
        let mut rounds = latest.subscribe();
        loop {
            rounds.changed().await?;
            let Some(Round { standing, replacement }) = rounds.borrow().clone() else { continue };
            let checked = standing.state.checked_seconds_ago.unwrap_or(u64::MAX);
            let pause = replacement
                .pause_seconds(checked)
                .filter(|&pause| pause < self.settings.sweep_every_seconds);
            if standing.state.pass_is_due() {
                self.pass(mirror, activity, &standing, turns).await?;
            } else if checked < pause.unwrap_or(self.settings.sweep_every_seconds) {
                activity.ready("idle");
            } else if replacement.seconds_until_check(checked) == Some(0) {
                // It must not wait for the slow sweep of another table.
                let _turn = turns.passes.acquire().await?;
                self.sweep(mirror, activity, self.settings.rate, true).await?;
            } else if let Ok(_turn) = turns.sweeps.try_acquire() {
                let is_overtaken = |round: &Option<Round>| {
                    round.as_ref().is_some_and(|round| {
                        round.standing.state.pass_is_due()
                            || round.replacement.created != replacement.created
                    })
                };
                tokio::select! {
                    swept = self.sweep(mirror, activity, Some(self.settings.sweep_rate), pause.is_some()) => swept?,
                    _ = rounds.wait_for(is_overtaken).map(drop) => {}
                }
            }
            // What was read while we worked is out of date.
            rounds.mark_unchanged();
        }
    }

    async fn pass(
        &self,
        mirror: &Mirror,
        activity: &Activity,
        standing: &Standing,
        turns: &Turns,
    ) -> Result<()> {
        let turn = turns.passes.acquire().await?;
        // `rowrelay backfill` may be at work on it.
        let Some(lease) = Lease::try_acquire(&self.database, &mirror.pass_lease()).await? else {
            return Ok(());
        };
        activity.ready("loading");
        activity.busy();
        if let Err(error) = lease.during(mirror.refuse_mass_delete(&standing.schema)).await {
            drop((turn, lease));
            return self.await_operator(mirror, activity, error).await;
        }
        lease.during(mirror.pass(&standing.schema, &Pace::new(self.settings.rate))).await?;
        activity.succeeded();
        mirror.vouch_if_whole(&standing.generation).await
    }

    /// Rests after a refused reconcile, since asking again means reading the whole store.
    async fn await_operator(
        &self,
        mirror: &Mirror,
        activity: &Activity,
        error: anyhow::Error,
    ) -> Result<()> {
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

    async fn sweep(
        &self,
        mirror: &Mirror,
        activity: &Activity,
        rate: Option<NonZeroU32>,
        after_restore: bool,
    ) -> Result<()> {
        activity.ready("sweeping");
        activity.busy();
        let (broker, pace, patience) = (&self.broker, &Pace::new(rate), SWEEP_PATIENCE);
        let verifier = Verifier { mirror, broker, pace, remedy: Remedy::Repair, patience };
        let found = verifier.verify().await?;
        activity.succeeded();
        tracing::info!(sink = %mirror.name(), found.rows, found.missing, found.stale, found.extra, "swept");
        // Rows that the store refuses are found again by every sweep, and have a finding of their own.
        match found.drifted_rows().saturating_sub(found.unrepaired.unwrap_or_default()) {
            0 => Ok(()),
            rows => {
                if after_restore {
                    let (table, reason) = (Some(&mirror.table.name), "the table was restored");
                    sinks::request_pass_of_subscriptions(&self.database, table, reason).await?;
                }
                sinks::note_drift(&self.database, mirror.name(), rows).await
            }
        }
    }
}
