//! What the supervisor knows of one mirror, and the jobs that run for it.

use std::sync::Arc;

use anyhow::{Context, Result};
use rowrelay_change::SinkName;
use rowrelay_state::sinks::SinkState;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::ROUND_EVERY;
use super::jobs::{Health, Jobs, Subject};
use crate::{Engine, Mirror};

const SHORTEST_PAUSE_SECONDS: u64 = 5;
/// A sweep that has failed is begun again after its usual pause, or this if that is longer.
const RETRY_SECONDS: u64 = 300;

/// Dropping it ends its jobs.
pub(super) struct Slot {
    subject: Arc<Subject>,
    health: Option<Health>,
    /// Whether something has changed since the last inspection began.
    has_news: bool,
    requested: u64,
    pub inspected: Instant,
    /// Each of these holds at most one task.
    inspection: JoinSet<Health>,
    work: JoinSet<()>,
    fan_outs: JoinSet<()>,
    is_sweeping: bool,
    /// When a sweep was last begun, whatever came of it.
    pub swept: Option<Instant>,
    /// Work that has failed is not tried again at once.
    not_before: Instant,
}

impl Slot {
    pub fn new(engine: &Engine, sink: &SinkName) -> Slot {
        Slot {
            subject: Subject::new(engine, sink),
            health: None,
            has_news: true,
            requested: 0,
            inspected: Instant::now(),
            inspection: JoinSet::new(),
            work: JoinSet::new(),
            fan_outs: JoinSet::new(),
            is_sweeping: false,
            swept: None,
            not_before: Instant::now(),
        }
    }

    /// Takes in the jobs that have ended. It returns whether the store has failed, recovered or
    /// been replaced.
    pub fn collect(&mut self) -> Result<bool> {
        self.work.try_join_next().transpose().context("a reconcile crashed")?;
        self.fan_outs.try_join_next().transpose().context("a fan-out crashed")?;
        let Some(now) = self.inspection.try_join_next() else { return Ok(false) };
        let now = now.context("an inspection crashed")?;
        self.has_news |= now == Health::StartedOver;
        Ok(self
            .health
            .replace(now)
            .is_some_and(|before| before != now && before != Health::StartedOver))
    }

    /// Takes in what this round has read.
    pub fn notice(&mut self, state: &SinkState, is_replaced: bool, is_alarmed: bool) {
        let is_requested =
            std::mem::replace(&mut self.requested, state.requested) != state.requested;
        self.has_news |= is_requested || is_replaced || is_alarmed;
        if self.is_sweeping && (state.is_owed() || is_replaced) {
            (self.work, self.is_sweeping) = (JoinSet::new(), false);
        }
    }

    pub fn wants_inspection(&self) -> bool {
        self.has_news
    }

    pub fn is_being_inspected(&self) -> bool {
        !self.inspection.is_empty()
    }

    pub fn is_failing(&self) -> bool {
        self.health == Some(Health::Failing)
    }

    pub fn inspect(&mut self, jobs: &Arc<Jobs>, mirror: &Mirror) {
        if !self.is_being_inspected() {
            let has_news = std::mem::take(&mut self.has_news);
            self.inspection.spawn(jobs.clone().inspect(
                mirror.clone(),
                self.subject.clone(),
                has_news,
            ));
            self.inspected = Instant::now();
        }
    }

    /// These are live changes, so they wait for no reconcile, and run even where those do not.
    pub fn start_fan_outs(&mut self, jobs: &Arc<Jobs>, mirror: &Mirror, state: &SinkState) {
        if state.has_fan_outs && self.health == Some(Health::Fine) && self.fan_outs.is_empty() {
            self.fan_outs.spawn(jobs.clone().fan_out(mirror.clone(), self.subject.clone()));
        }
    }

    /// Starts a reconcile that is owed, or the comparison after a restore. If only a sweep is due,
    /// it returns by how many seconds.
    pub fn start_work(
        &mut self,
        jobs: &Arc<Jobs>,
        mirror: &Mirror,
        state: &SinkState,
    ) -> Option<u64> {
        // A sink that is passed by all the time always has news, and must still be reconciled.
        let is_ready =
            self.health == Some(Health::Fine) && !self.is_being_inspected() && self.work.is_empty();
        if !(is_ready && jobs.settings.automatic && Instant::now() >= self.not_before) {
            return None;
        }
        let (jobs, subject, mirror) = (jobs.clone(), self.subject.clone(), mirror.clone());
        let checked =
            state.quick_sweep.map(|sweep| sweep.seconds_ago).or(state.checked_seconds_ago);
        let checked = checked.unwrap_or(u64::MAX);
        // A restore may go on filling the table for long, so it is compared at growing intervals.
        let until_check =
            state.replaced_seconds_ago.map(|replaced| replaced.saturating_sub(checked));
        let pause = until_check.map_or(u64::MAX, |seconds| SHORTEST_PAUSE_SECONDS.max(3 * seconds));
        let pause = pause.min(jobs.settings.sweep_every_seconds);
        let overdue = checked.checked_sub(pause);
        let has_rested =
            self.swept.is_none_or(|at| at.elapsed().as_secs() >= pause.min(RETRY_SECONDS));
        if state.is_owed() {
            self.work.spawn(jobs.reconcile(mirror, subject));
        } else if subject.lacks_links.swap(false, std::sync::atomic::Ordering::Relaxed) {
            self.work.spawn(jobs.link(mirror, subject));
            // Like a sweep, it gives way to a reconcile.
            (self.is_sweeping, self.not_before) = (true, Instant::now() + ROUND_EVERY / 2);
            return None;
        } else if overdue.is_some() && has_rested && until_check == Some(0) {
            self.swept = Some(Instant::now());
            self.work.spawn(jobs.compare_restored(mirror, subject));
        } else {
            if overdue.is_none() {
                subject.working.ready("idle");
            }
            return overdue.filter(|_| has_rested);
        }
        (self.is_sweeping, self.not_before) = (false, Instant::now() + ROUND_EVERY / 2);
        None
    }

    /// Does nothing while another mirror is being swept.
    pub fn start_sweep(
        &mut self,
        jobs: &Arc<Jobs>,
        mirror: &Mirror,
        replaced_seconds_ago: Option<u64>,
    ) {
        if let Ok(turn) = jobs.sweeps.clone().try_acquire_owned() {
            let may_be_restored =
                replaced_seconds_ago.is_some_and(|ago| ago < jobs.settings.sweep_every_seconds);
            self.work.spawn(jobs.clone().sweep(
                mirror.clone(),
                self.subject.clone(),
                may_be_restored,
                turn,
            ));
            (self.is_sweeping, self.swept) = (true, Some(Instant::now()));
        }
    }
}
