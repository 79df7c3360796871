//! Tells drift from lag.
//!
//! A row that differs is only a suspect: its change may be on the way. It is drift if the store
//! still has the same version after everything committed before the comparison has been applied.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rowrelay_mysql::Lease;
use rowrelay_runtime::explain;
use rowrelay_schema::Schema;
use rowrelay_state::sinks;
use tokio::time::timeout;

use super::{Reconciler, Verification};
use crate::Difference;
use crate::Sink;
use crate::delivery::Pause;
use crate::mirror::keys_of;

/// A row whose version in the store moves on this many times is plainly being kept up.
const ROUNDS: usize = 3;

pub(super) struct Judge<'a> {
    pub reconciler: Reconciler<'a>,
    pub schema: &'a Schema,
    pub patience: Duration,
}

impl Judge<'_> {
    /// Adds the verdicts to `found`. It repairs too, if that counts the rows left unrepaired.
    pub async fn judge(
        &self,
        mut suspects: Vec<Difference>,
        found: &mut Verification,
    ) -> Result<()> {
        let (mirror, schema, mut drift) = (self.reconciler.mirror, self.schema, Vec::new());
        for _ in 0..ROUNDS {
            if !suspects.is_empty() && found.behind.is_none() {
                found.behind = self.caught_up().await.err().map(|why| explain(&why));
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
                mirror.repair(schema, [keys_of(&drift), keys_of(&suspects)].concat()).await? as u64;
        }
        found.add(drift);
        Ok(())
    }

    /// Waits until nothing that was committed so far can still change the store.
    async fn caught_up(&self) -> Result<()> {
        let Reconciler { engine, mirror, .. } = self.reconciler;
        let wait = async {
            let loading = Lease::is_held(&engine.database, &self.reconciler.lease()).await?;
            ensure!(!loading, "it is being loaded");
            mirror.await_delivery(engine.transport.as_ref()).await?;
            if mirror.await_cascades().await? {
                mirror.await_delivery(engine.transport.as_ref()).await?;
            }
            mirror.await_put_off_keys().await?;
            // A view answers some changes with a reconcile, so they are on their way until that ends.
            let (database, mut pause) = (&engine.database, Pause::new());
            let is_live_view =
                mirror.projection.as_table().is_none() && mirror.name().predecessor().is_none();
            while is_live_view
                && sinks::state(database, mirror.name()).await?.is_owed()
                && Lease::is_held(database, Lease::SUPERVISOR).await?
            {
                pause.take().await;
            }
            Ok(())
        };
        let late = |_| anyhow!("it did not catch up within {:?}", self.patience);
        timeout(self.patience, wait).await.map_err(late)?
    }
}
