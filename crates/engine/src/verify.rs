//! Tells drift from lag.
//!
//! A row that differs is only a suspect: its change may be on the way. It is drift if the store
//! still has the same version after everything committed before the comparison has been applied.

mod verification;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::TryStreamExt;
use rowrelay_broker::Broker;
use rowrelay_change::Key;
use rowrelay_mysql::parked::{self, Cause};
use rowrelay_mysql::{Lease, sinks};
use rowrelay_schema::Schema;
use tokio::time::{Instant, timeout};

pub use self::verification::Verification;
use crate::compare::{Scanned, Seen, keys_of};
use crate::delivery::Pause;
use crate::standing::Standing;
use crate::{Difference, Fault, Mirror, Pace, Sink};

/// A row whose version in the store moves on this many times is plainly being kept up.
const ROUNDS: usize = 3;

/// What to do about drift.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    Report,
    Repair,
}

/// Compares one store with its table, in both directions.
pub struct Verifier<'a> {
    pub mirror: &'a Mirror,
    pub broker: &'a Broker,
    pub pace: &'a Pace,
    pub remedy: Remedy,
    /// How long to wait for a sink to catch up before calling it behind.
    pub patience: Duration,
}

impl Verifier<'_> {
    pub async fn verify(&self) -> Result<Verification> {
        let mirror = self.mirror;
        let (database, sink) = (mirror.database(), mirror.name());
        self.pace.restart_at(0);
        let Standing { schema, generation, state } = mirror.standing().await?;
        let repairing = self.remedy == Remedy::Repair;
        if repairing {
            mirror.refuse_mass_delete(&schema).await?;
            if state.pass_is_due() {
                mirror.distrust_queued().await?;
            }
        }
        let mut found = Verification { unrepaired: repairing.then_some(0), ..Default::default() };
        self.compare_rows(&schema, &mut found).await?;
        mirror.store.check_readable(&mirror.origin().await?).await?;
        found.uncompared = mirror.store.uncompared(&schema).await?;
        if let Some(counts) = mirror.store.counts() {
            found.wrong_counts = counts.wrong(&generation).await?;
        }
        if repairing {
            if !found.wrong_counts.is_empty() {
                tracing::info!(%sink, counts = found.wrong_counts.len(), "repaired");
                sinks::note_repaired(database, sink, found.wrong_counts.len()).await?;
                mirror.withhold_counts().await?;
            }
            // Every row was compared and mended, which is all that a pass would have done, unless
            // it has fields to write that cannot be compared.
            let served = if found.uncompared.is_empty() { state.requested } else { state.served };
            sinks::note_checked(database, sink, served).await?;
            mirror.vouch_if_whole(&generation).await?;
        }
        Ok(found)
    }

    /// The same for one row.
    pub async fn verify_key(&self, schema: &Schema, key: Key) -> Result<Verification> {
        let mut found = Verification::default();
        self.judge(schema, self.mirror.compare(schema, vec![key]).await?, &mut found).await?;
        Ok(found)
    }

    /// Scans the store for stale and extra rows, then walks the table for missing ones.
    async fn compare_rows(&self, schema: &Schema, found: &mut Verification) -> Result<()> {
        let mirror = self.mirror;
        let page_rows = mirror.page_rows(schema, self.pace).await?;
        let (mut seen, mut suspects) = (Seen::default(), Vec::new());

        let mut scan = mirror.scan(schema, page_rows);
        let mut started = Instant::now();
        while let Some(Scanned { keys, differences }) = scan.try_next().await? {
            seen.add(&keys);
            suspects.extend(differences);
            if suspects.len() >= page_rows {
                self.judge(schema, std::mem::take(&mut suspects), found).await?;
            }
            self.pace.advance(keys.len());
            self.pace.rest(started, keys.len()).await;
            started = Instant::now();
        }

        let mut after = None;
        loop {
            let started = Instant::now();
            let (mut keys, through) = mirror.table.keys_of_chunk(schema, after, page_rows).await?;
            found.rows += keys.len() as u64;
            seen.remove_from(&mut keys);
            let rows = keys.len();
            let mut differences = mirror.compare(schema, keys).await?;
            // Past what `seen` holds, the scan has already counted whatever the store has.
            differences.retain(|difference| difference.fault == Fault::Missing || !seen.is_full());
            suspects.extend(differences);
            if suspects.len() >= page_rows || through.is_none() {
                self.judge(schema, std::mem::take(&mut suspects), found).await?;
            }
            self.pace.advance(rows);
            self.pace.rest(started, rows).await;
            if through.is_none() {
                return Ok(());
            }
            after = through;
        }
    }

    async fn judge(
        &self,
        schema: &Schema,
        mut suspects: Vec<Difference>,
        found: &mut Verification,
    ) -> Result<()> {
        let (mirror, mut drift) = (self.mirror, Vec::new());

        for _ in 0..ROUNDS {
            if !suspects.is_empty() && found.behind.is_none() {
                found.behind = self.caught_up().await.err().map(|why| format!("{why:#}"));
            }
            if suspects.is_empty() || found.behind.is_some() {
                break;
            }
            let again = mirror.compare(schema, keys_of(&suspects)).await?;
            let then: HashMap<_, _> =
                suspects.iter().map(|suspect| (&suspect.key, suspect.version)).collect();
            let (confirmed, moved): (Vec<_>, _) =
                again.into_iter().partition(|now| then.get(&now.key) == Some(&now.version));
            drift.extend(confirmed);
            suspects = moved;
        }
        if found.behind.is_none() {
            suspects.clear();
        }
        found.unjudged += suspects.len() as u64;
        if let Some(unrepaired) = &mut found.unrepaired {
            // A refresh is always safe, so it need not wait for the verdict.
            *unrepaired +=
                mirror.mend(schema, [keys_of(&drift), keys_of(&suspects)].concat()).await? as u64;
        }
        found.add(drift);
        Ok(())
    }

    /// Waits until nothing that was committed so far can still change the store.
    async fn caught_up(&self) -> Result<()> {
        let (database, sink) = (self.mirror.database(), self.mirror.name());
        let wait = async {
            let loading = Lease::is_held(database, &self.mirror.pass_lease()).await?;
            ensure!(!loading, "it is being loaded");
            self.mirror.await_delivery(self.broker).await?;
            let mut pause = Pause::new();
            while parked::count(database, sink.as_str(), Cause::Busy).await? > 0 {
                pause.take().await;
            }
            Ok(())
        };
        timeout(self.patience, wait)
            .await
            .map_err(|_| anyhow!("it did not catch up within {:?}", self.patience))?
    }
}
