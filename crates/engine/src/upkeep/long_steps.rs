//! The upkeep that reads a whole table: passes and sweeps.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::{Lease, sinks};
use rowrelay_runtime::Refusal;
use tokio::time::{Instant, sleep};

use super::{Latest, ROUND_EVERY, Round, Turns, Upkeep};
use crate::standing::Standing;
use crate::{Mirror, Pace, Remedy, Sink, Verifier};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);
const SWEEP_PATIENCE: Duration = Duration::from_secs(60);

impl Upkeep {
    /// Runs a pass when one is due, else a sweep when it is time.
    pub(super) async fn work(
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
