//! `rowrelay reindex`: one more sink, which ends by taking the old one's place.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rowrelay_change::{SinkKind, TableName};
use rowrelay_engine::{Comparison, Depth, Engine, Mirror, Projection, Reconciler, Remedy, Sink};
use rowrelay_mysql::Lease;
use rowrelay_runtime::{failpoint, within};
use rowrelay_search::{Foreign, Reindex, SearchStore};
use rowrelay_state::parked::{self, Cause};
use rowrelay_state::sinks;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::commands::output::Output;
use crate::commands::progress;
use crate::commands::target::Target;
use crate::system::System;

const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(50);

/// The arguments of `rowrelay reindex`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A table or a view that has an index
    name: TableName,
    #[command(flatten)]
    target: Target,
    /// Replace an index that another tool filled. An index with the alias's own name is cloned, then deleted at the swap
    #[arg(long)]
    take_over: bool,
    #[command(flatten)]
    limit: progress::Limit,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    alias: String,
    index: String,
    /// Indices that hold what readers found before, and that Rowrelay will never delete.
    kept: Vec<String>,
}

/// Replaces the chosen indices one after another, and reports each as it is done.
pub async fn run(system: &System, arguments: Arguments) -> Result<()> {
    let (config, target) = (system.projection_named(&arguments.name)?, &arguments.target);
    target.require(config, &[SinkKind::Search])?;
    system.check_migrations().await?;
    let engine = &system.engine(system.plan()?)?;
    for settings in config.search.iter().filter(|search| target.includes(&search.sink_name())) {
        let report = rebuild(system, engine, system.projection(config)?, settings, &arguments);
        arguments.output.print(&report.await?)?;
    }
    Ok(())
}

async fn rebuild(
    system: &System,
    engine: &Engine,
    projection: Arc<dyn Projection>,
    settings: &rowrelay_search::Settings,
    arguments: &Arguments,
) -> Result<Report> {
    let store =
        || anyhow::Ok(SearchStore::new(system.search()?, &system.config.name, settings.clone()));
    let live = Mirror::new(projection, Arc::new(store()?));
    let pace = &arguments.limit.pace();
    let foreign = if arguments.take_over { Foreign::TakeOver } else { Foreign::Refuse };

    let lease = Lease::try_acquire(&system.database, &Engine::reindex_lease(live.name()))
        .await?
        .context("another `rowrelay reindex` of this table is running")?;
    let work = async {
        if foreign == Foreign::Refuse {
            live.refuse_mass_delete(&live.projection.schema().await?).await?;
        }
        let reindex = Reindex::begin(store()?, &live.origin().await?, foreign).await?;
        let next = Mirror::new(live.projection.clone(), reindex.store());
        let fed = Lease::acquire(&system.database, &Engine::successor_lease(live.name())).await?;
        fed.during(replace(&reindex, Reconciler { engine, mirror: &next, pace })).await?;
        drop(fed);
        reindex.finish().await?;
        sinks::forget(&system.database, next.name()).await?;
        // To the live sink this is a new store, so it is owed a reconcile. That one finds little to do.
        progress::show(&live, pace, Reconciler { engine, mirror: &live, pace }.serve()).await?;
        // A source may have put off a few more keys for it meanwhile.
        sinks::forget(&system.database, next.name()).await?;
        // This comes last, so that searches which began before the swap have had time to end.
        let kept = reindex.delete_previous().await?;
        Ok(Report { alias: settings.index.clone(), index: reindex.index, kept })
    };
    lease.during(work).await
}

async fn replace(reindex: &Reindex, reconciler: Reconciler<'_>) -> Result<()> {
    let Reconciler { engine, mirror: next, pace } = reconciler;
    // The queue is bound before the copy, so that no change falls between the two.
    engine.declare(next.name()).await?;
    let stop = CancellationToken::new();
    let consumer = tokio::spawn(engine.clone().consume_successor(next.clone(), stop.clone()));
    let stop = stop.drop_guard();

    if !reindex.swapped {
        progress::show(next, pace, reconciler.serve()).await?;
        let comparison = Comparison {
            remedy: Remedy::Repair,
            depth: Depth::Full,
            patience: PATIENCE,
            from_start: true,
        };
        progress::show(next, pace, reconciler.verify(comparison)).await?;
        // With no broker, a refused row that is written again is put off for a moment.
        for cause in [Cause::Busy, Cause::Refused, Cause::Busy] {
            refuse_losses(reindex, next, cause).await?;
        }
        drain(engine, next).await?;
        failpoint("reindex.before_swap");
        reindex.swap().await?;
        failpoint("reindex.after_swap");
    }
    // Until the swap, the live sink applied its copy of these changes to the old index.
    drain(engine, next).await?;
    drop(stop);
    consumer.await?;
    engine.transport.delete_queue(next.name()).await
}

async fn drain(engine: &Engine, next: &Mirror) -> Result<()> {
    let applied = async {
        if !engine.is_direct() {
            let transport = &engine.transport;
            // A run that resumes after the swap gets here before its consumer has subscribed.
            while transport.depth(next.name()).await?.is_none_or(|queue| queue.consumers == 0) {
                tokio::time::sleep(POLL).await;
            }
            transport.barrier(next.name()).await?;
        }
        next.await_put_off_keys().await
    };
    within(PATIENCE, "the new index's consumer", applied).await
}

/// Readers must not lose a document because the new mapping refuses it.
async fn refuse_losses(reindex: &Reindex, next: &Mirror, cause: Cause) -> Result<()> {
    const PAGE: u32 = 1000;
    let (schema, mut after) = (next.projection.schema().await?, Some(0));
    while let Some(id) = after {
        let page = parked::page(next.database(), next.name().as_str(), cause, id, PAGE).await?;
        after = page.get(PAGE as usize - 1).map(|last| last.id);
        let keys = page.into_iter().filter_map(|letter| letter.key).collect();
        if reindex.live_has_any(&next.refused_among(&schema, keys).await?).await? {
            bail!(
                "the new index refuses rows that the old one has, so nothing was swapped. See `rowrelay dead-letters list`"
            );
        }
    }
    Ok(())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "`{}` is now served by `{}`", self.alias, self.index)?;
        self.kept.iter().try_for_each(|kept| {
            writeln!(f, "Its earlier documents are kept in `{kept}`, which is yours to delete")
        })
    }
}
