//! Decides which mirrors to inspect, reconcile and sweep. One process at a time does it.
//!
//! Each round reads the state of all sinks in one statement. It inspects those for which something
//! has changed, and a few others in rotation, so that an idle table costs next to nothing.

mod audit;
mod jobs;
mod restore;
mod retirement;
mod slot;
mod truncation;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::convert::Infallible;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rowrelay_change::SinkName;
use rowrelay_mysql::{Lease, Table};
use rowrelay_runtime::keep_trying;
use rowrelay_state::activity::Activity;
use rowrelay_state::{installation, sinks};
use serde::Deserialize;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::jobs::Jobs;
use self::restore::Restores;
use self::slot::Slot;
use self::truncation::Truncations;
use crate::{Engine, Mirror, Sink};

pub(crate) const ROUND_EVERY: Duration = Duration::from_secs(2);
/// A round comes this soon when a job or a new plan asks for one.
const SHORTEST_ROUND: Duration = Duration::from_millis(150);
/// How many working mirrors of each kind, and how many failing ones, a round inspects in rotation.
pub(crate) const ROTATED: usize = 3;

/// The config's `[reconcile]`.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether reconciles and sweeps are run, or what is due is only reported.
    pub automatic: bool,
    /// The most rows a second that a reconcile reads.
    pub rate: Option<NonZeroU32>,
    /// From the end of one sweep to the start of the next.
    pub sweep_every_seconds: u64,
    /// A sweep is a full one once the last full comparison is this old.
    pub full_sweep_every_seconds: u64,
    /// The most rows a second that a sweep reads. Unset, it depends on the sweep.
    pub sweep_rate: Option<NonZeroU32>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            automatic: true,
            rate: None,
            sweep_every_seconds: 3600,
            full_sweep_every_seconds: 7 * 24 * 3600,
            sweep_rate: None,
        }
    }
}

struct Supervisor {
    jobs: Arc<Jobs>,
    slots: HashMap<SinkName, Slot>,
    restores: Restores,
    truncations: Truncations,
}

impl Engine {
    /// Stands by for the supervisor's lease, and then does its work until shutdown.
    pub async fn supervise(self, settings: Settings, shutdown: CancellationToken) {
        let [watching, auditing, following] =
            [("supervisor", "watch"), ("broker", "audit"), ("broker", "history")]
                .map(|(hop, job)| self.activity(hop, job));
        let retiring = self.activity("supervisor", "retire");
        let lead = || {
            Lease::lead(&self.database, Lease::SUPERVISOR, &shutdown, async {
                let watch = || watching.track(Supervisor::run(&self, settings, &watching));
                let audit = || auditing.track(audit::watch_for_losses(&self, &auditing));
                let follow = || following.track(self.follow_history_for_subscriptions(&following));
                let retire = || retiring.track(retirement::retire(&self, settings, &retiring));
                tokio::join!(
                    keep_trying("ending the sinks of dropped tables", &shutdown, retire),
                    keep_trying("supervising the sinks", &shutdown, watch),
                    keep_trying("counting messages", &shutdown, audit),
                    keep_trying("looking for cascades", &shutdown, || crate::cascade::watch(
                        &self, &shutdown
                    )),
                    keep_trying("watching MySQL's history", &shutdown, follow),
                );
                Ok(())
            })
        };
        // Every step is safe to abandon, so shutdown need not wait for one.
        shutdown.run_until_cancelled(keep_trying("the supervisor", &shutdown, lead)).await;
    }
}

impl Supervisor {
    async fn run(engine: &Engine, settings: Settings, activity: &Activity) -> Result<Infallible> {
        let (jobs, mut plans) = (Jobs::new(engine, settings), engine.plans());
        let mut supervisor = Supervisor {
            jobs: jobs.clone(),
            slots: HashMap::new(),
            restores: Restores::default(),
            truncations: Truncations::default(),
        };
        let mut next_rotation = Instant::now();
        loop {
            let rotates = Instant::now() >= next_rotation;
            supervisor.round(rotates).await?;
            activity.ready("supervising");
            activity.succeeded();
            if rotates {
                next_rotation = Instant::now() + ROUND_EVERY;
            }
            sleep(SHORTEST_ROUND).await;
            tokio::select! {
                () = sleep_until(next_rotation) => {}
                () = jobs.hurry.notified() => {}
                _ = plans.changed() => {}
            }
        }
    }

    async fn round(&mut self, rotates: bool) -> Result<()> {
        let (jobs, engine) = (&self.jobs, &self.jobs.engine);
        // Jobs are collected first, so that the states are newer than whatever has ended.
        let mut changes = HashMap::<_, usize>::new();
        for (sink, slot) in &mut self.slots {
            *changes.entry(sink.kind()).or_default() += usize::from(slot.collect()?);
        }
        installation::current(&engine.database).await?;
        let plan = engine.plan();
        let mut replaced = self.restores.look(engine, &plan).await?;
        replaced.extend(self.truncations.look(&engine.database, &plan).await?);
        let mut states = sinks::states(&engine.database).await?;
        let (mut before, mut queued, mut sweep) =
            (std::mem::take(&mut self.slots), Vec::new(), None);
        // The mirror of a dropped table has nothing to be compared with, and `retirement` empties it.
        let is_dropped = |table: &Table| plan.dropped.contains(&table.name);
        let is_live = |mirror: &&Mirror| !mirror.projection.as_table().is_some_and(is_dropped);
        for mirror in plan.mirrors.iter().filter(is_live) {
            let (sink, state) = (mirror.name(), states.remove(mirror.name()).unwrap_or_default());
            let mut slot = before.remove(sink).unwrap_or_else(|| Slot::new(engine, sink));
            // What has happened to two stores at once has most likely happened to their server.
            let is_alarmed = changes.get(&sink.kind()).is_some_and(|&count| count > 1);
            slot.notice(&state, replaced.contains(sink), is_alarmed);
            slot.start_fan_outs(jobs, mirror, &state);
            if let Some(overdue) = slot.start_work(jobs, mirror, &state)
                && sweep.is_none_or(|(first, _, _)| (slot.swept, Reverse(overdue)) < first)
            {
                sweep = Some(((slot.swept, Reverse(overdue)), mirror, state.replaced_seconds_ago));
            }
            if slot.wants_inspection() || rotates && state.has_put_off_keys {
                slot.inspect(jobs, mirror);
            } else if rotates && !slot.is_being_inspected() {
                queued.push(((sink.kind(), slot.is_failing()), slot.inspected, mirror));
            }
            self.slots.insert(sink.clone(), slot);
        }
        if let Some((_, mirror, replaced)) = sweep.filter(|_| rotates)
            && let Some(slot) = self.slots.get_mut(mirror.name())
        {
            slot.start_sweep(jobs, mirror, replaced);
        }
        queued.sort_by_key(|&(group, inspected, _)| (group, inspected));
        for group in queued.chunk_by(|one, other| one.0 == other.0) {
            for (_, _, mirror) in group.iter().take(ROTATED) {
                self.slots
                    .entry(mirror.name().clone())
                    .and_modify(|slot| slot.inspect(jobs, mirror));
            }
        }
        Ok(())
    }
}
