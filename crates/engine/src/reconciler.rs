//! The one reconciler. Every load, backfill, sweep and `verify` is one of its runs.

mod judge;
mod run;
mod steps;
mod subscription;
mod verification;

use std::time::Duration;

use anyhow::{Result, ensure};
use rowrelay_change::{Key, SinkName};
use rowrelay_mysql::{Lease, catalog, versions};
use rowrelay_schema::Schema;
use rowrelay_state::progress::{Bookmark, Progress, Work};
use rowrelay_state::sinks::{self, Phase};

use self::judge::Judge;
use self::run::{Mode, Notes, Run};
pub use self::verification::Verification;
use crate::mirror::Current;
use crate::{Engine, Generation, Mirror, Note, Pace, Removal, Sink, refresh};

/// Brings one store level with its projection, or compares the two, while writes go on.
#[derive(Clone, Copy)]
pub struct Reconciler<'a> {
    pub engine: &'a Engine,
    pub mirror: &'a Mirror,
    pub pace: &'a Pace,
}

/// How to compare.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub remedy: Remedy,
    pub depth: Depth,
    /// How long to wait for the sink to catch up before calling it behind.
    pub patience: Duration,
    /// Whether to ignore the progress of one that was killed.
    pub from_start: bool,
}

/// How much of the store to read. Every row is read from MySQL either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Full,
    /// It relies on the store's digests, and reads what differs from them. A store that has none, or
    /// is owed a reconcile, is compared in full.
    Quick,
}

/// What to do about drift.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    Report,
    Repair,
}

impl Reconciler<'_> {
    /// Copies every row into the store, or finishes a reconcile that was cut short.
    pub async fn backfill(self) -> Result<()> {
        let (database, sink) = (&self.engine.database, self.mirror.name());
        let backfill = async {
            if self.mirror.ensure_current(self.engine).await?.state.phase() != Phase::Reconciling {
                sinks::request_reconcile(database, sink, "a backfill was asked for").await?;
                sinks::request_rewrite(database, sink).await?;
            }
            self.serve_to_the_end().await
        };
        Lease::acquire(database, &self.lease()).await?.during(backfill).await
    }

    /// Runs the reconcile that is owed, if one is, and waits for the keys that it puts off.
    pub async fn serve(self) -> Result<()> {
        Lease::acquire(&self.engine.database, &self.lease())
            .await?
            .during(self.serve_to_the_end())
            .await
    }

    /// Compares in both directions. It goes on from where one that was killed had come.
    pub async fn verify(self, mut comparison: Comparison) -> Result<Verification> {
        let (database, sink) = (&self.engine.database, self.mirror.name());
        let work =
            if comparison.remedy == Remedy::Repair { Work::VerifyAndRepair } else { Work::Verify };
        // The progress of one that is still running is not ours to go on from.
        let Some(lease) = Lease::try_acquire(database, &format!("verify of {sink}")).await? else {
            comparison.from_start = true;
            return self.compare(comparison, work).await;
        };
        lease.during(self.compare(comparison, work)).await
    }

    /// Compares one row, and repairs nothing.
    pub async fn verify_key(
        self,
        schema: &Schema,
        key: Key,
        patience: Duration,
    ) -> Result<Verification> {
        let mut found = Verification::default();
        let suspects = self.mirror.compare(schema, vec![key]).await?;
        Judge { reconciler: self, schema, patience }.judge(suspects, &mut found).await?;
        Ok(found)
    }

    /// Whoever runs the reconcile that a sink is owed holds the lease of this name.
    pub fn lease_of(sink: &SinkName) -> String {
        format!("pass of {sink}")
    }

    pub(crate) fn lease(self) -> String {
        Reconciler::lease_of(self.mirror.name())
    }

    /// Begins the reconcile that is owed, or resumes it. The caller holds its lease.
    pub(crate) async fn reconcile(self, schema: &Schema) -> Result<()> {
        let (database, sink) = (&self.engine.database, self.mirror.name());
        let state = sinks::begin_reconcile(database, sink).await?;
        if !state.is_owed() {
            return Ok(());
        }
        ensure!(
            state.schema_hash == Some(self.mirror.schema_hash(schema)),
            "the columns have changed again"
        );
        // A row that seems equal may differ in a field that cannot be compared.
        let rewrite = state.rewrite || !self.mirror.store.uncompared(schema).await?.is_empty();
        let bookmark = Bookmark { database, sink, work: Work::Owed, serving: state.serving };
        let saved = bookmark.load().await?;
        tracing::info!(%sink, reason = state.reason, resumed = saved.is_some(), "loading the table");
        if saved.is_none() {
            self.raise_floor().await?;
        }
        self.link(schema, state.serving, saved.is_none()).await?;
        let mode = if rewrite { Mode::Rewrite } else { Mode::Load };
        let run = Run {
            sink: self.mirror,
            mirror: Some(self.mirror),
            schema,
            pace: self.pace,
            mode,
            digests: None,
            bookmark,
        };
        let Progress { rows, notes: Notes { copied, .. }, .. } =
            run.finish(saved.unwrap_or_default()).await?;
        let generation = Generation(state.generation.unwrap_or_default());
        self.mirror.strays(schema, &generation, Removal::Strays).await?;
        sinks::finish_reconcile(database, sink, state.serving, rows).await?;
        run.bookmark.remove().await?;
        if state.served > 0 && !rewrite {
            sinks::note_repaired(database, sink, copied).await?;
        }
        tracing::info!(%sink, rows, copied, "loaded the table");
        Ok(())
    }

    pub(crate) async fn compare(self, comparison: Comparison, work: Work) -> Result<Verification> {
        let (mirror, database, sink) = (self.mirror, &self.engine.database, self.mirror.name());
        let repairs = comparison.remedy == Remedy::Repair;
        // A mere report on a new store need not wait for its writers to settle.
        if !repairs && sinks::state(database, sink).await?.generation.is_none() {
            mirror.open_or_start_over(self.engine).await?;
        }
        let Current { schema, generation, state } = mirror.ensure_current(self.engine).await?;
        let may_be_quick = comparison.depth == Depth::Quick && !state.is_owed();
        let digests = mirror.store.digests().filter(|_| may_be_quick);
        let tables = Vec::from_iter(mirror.projection.tables().iter().map(|table| &table.name));
        let created = catalog::creation_times(database, &tables)
            .await?
            .into_values()
            .reduce(u64::saturating_add);
        // What a comparison has found no longer holds once someone else has repaired rows.
        let repaired = (!repairs).then_some(state.repaired);
        let subject = format!(
            "{:?}",
            (&generation.0, &state.schema_hash, created, state.requested, repaired)
        );
        let bookmark = Bookmark { database, sink, work, serving: state.serving };
        let saved = bookmark.load::<Notes>().await?;
        let saved = saved.filter(|saved| {
            !comparison.from_start
                && saved.notes.subject == subject
                && saved.notes.found.quick == digests.is_some()
                && saved.notes.found.behind.is_none()
        });
        let resumed_after = saved.as_ref().map(|saved| saved.rows);
        if let Some(rows) = resumed_after {
            tracing::info!(%sink, resumed = true, rows, "comparing with the table");
        }
        if repairs {
            mirror.refuse_mass_delete(&schema).await?;
            if state.is_owed() && saved.is_none() {
                self.raise_floor().await?;
            }
        }
        let mut progress = saved.unwrap_or_default();
        (progress.notes.subject, progress.notes.restores_spellings) =
            (subject, repairs && state.is_owed());
        progress.notes.found.unrepaired = progress.notes.found.unrepaired.or(repairs.then_some(0));
        progress.notes.found.quick = digests.is_some();
        let mode = Mode::Compare(Judge {
            reconciler: self,
            schema: &schema,
            patience: comparison.patience,
        });
        let run = Run {
            sink: mirror,
            mirror: Some(mirror),
            schema: &schema,
            pace: self.pace,
            mode,
            digests,
            bookmark,
        };
        let ended = run.finish(progress).await;
        // Whoever has met an error may change anything before asking again.
        let removed =
            if ended.is_ok() || work != Work::Sweep { run.bookmark.remove().await } else { Ok(()) };
        let mut found = Verification { resumed_after, ..ended?.notes.found };
        removed?;
        let removal = if repairs { Removal::Strays } else { Removal::Nothing };
        let strays = mirror.strays(&schema, &generation, removal).await?;
        if repairs && strays.count > 0 {
            sinks::note_repaired(database, sink, usize::try_from(strays.count)?).await?;
        }
        found.add_strays(strays);
        mirror.store.check_readable(&mirror.origin().await?).await?;
        found.uncompared = mirror.store.uncompared(&schema).await?;
        if let Some(counts) = mirror.store.counts() {
            found.wrong_counts = counts.wrong(&generation).await?;
        }
        if repairs {
            // Whatever changed these rows unseen may have given them other parents.
            if found.drifted_rows() > found.unrepaired.unwrap_or_default() {
                let plan = self.engine.plan();
                // Any store of a table may answer for the others, and one that lacks the column sees no drift.
                let is_sibling =
                    |other: &&Mirror| other.projection.name() == mirror.projection.name();
                for sink in plan.mirrors.iter().filter(is_sibling).map(Sink::name).chain([sink]) {
                    rowrelay_state::links::distrust(database, sink).await?;
                }
            }
            if !found.wrong_counts.is_empty() {
                tracing::info!(%sink, counts = found.wrong_counts.len(), "repaired");
                sinks::note_repaired(database, sink, found.wrong_counts.len()).await?;
                mirror.withhold_counts().await?;
            }
            // That is all that a reconcile would have done, unless it has fields to write that
            // cannot be compared.
            let served = if found.uncompared.is_empty() { state.requested } else { state.served };
            if !found.quick {
                sinks::note_checked(database, sink, served).await?;
            }
            mirror.publish_counts(&generation).await?;
        }
        Ok(found)
    }

    async fn serve_to_the_end(self) -> Result<()> {
        let mirror = self.mirror;
        let Current { schema, generation, state } = mirror.ensure_current(self.engine).await?;
        if state.is_owed() {
            mirror.refuse_mass_delete(&schema).await?;
            self.reconcile(&schema).await?;
        }
        // The keys of a successor never stop coming, and its own consumer takes them.
        if mirror.name().predecessor().is_none() {
            refresh::finish(mirror, &schema).await?;
        }
        // The reconcile may have written rows that were parked before.
        let mut after = mirror.clear_superseded(0).await?;
        while after > 0 {
            after = mirror.clear_superseded(after).await?;
        }
        mirror.publish_counts(&generation).await
    }

    /// A queued change may be followed by one that was lost. So if it lands after the comparison,
    /// its row must be read again.
    async fn raise_floor(self) -> Result<()> {
        if rowrelay_runtime::taken_out("floors") {
            return Ok(());
        }
        self.mirror.store.raise(Note::Floor, versions::draw(&self.engine.database).await?).await
    }
}
