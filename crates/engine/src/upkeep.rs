//! The work on mirrors that no message asks for. One process at a time does it.

mod long_steps;

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_broker::Broker;
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::{Database, Lease};
use rowrelay_runtime::{Refusal, keep_trying};
use serde::Deserialize;
use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::restore::Replacement;
use crate::standing::Standing;
use crate::{Mirror, Sink, audit};

const ROLE: &str = Lease::UPKEEP;
const ROUND_EVERY: Duration = Duration::from_secs(2);
/// Bounds the load on MySQL and our own memory, however many tables there are.
const PASSES_AT_ONCE: usize = 2;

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
        let audit =
            || activity.track(audit::watch_for_losses(&self.database, &self.broker, &activity));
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
}
