//! `rowrelay backfill`.

use std::fmt;

use anyhow::{Result, ensure};
use rowrelay_change::{SinkName, TableName};
use rowrelay_engine::{Engine, Reconciler, Sink};
use rowrelay_state::parked::{self, Cause};
use serde::Serialize;

use crate::commands::output::{Output, Verdict};
use crate::commands::progress;
use crate::commands::target::Target;
use crate::system::System;

/// The arguments of `rowrelay backfill`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A table or a view of the config
    name: TableName,
    #[command(flatten)]
    target: Target,
    /// Accept Redis keys that another tool filled: replace those of rows, and delete those of no row
    #[arg(long)]
    take_over: bool,
    /// Send the rows to this subscription, as updates, and to no other sink
    #[arg(long, value_name = "NAME", conflicts_with_all = ["sink", "take_over"])]
    subscription: Option<String>,
    /// Send nothing, and only dismiss the finding of a gap in the subscription's history
    #[arg(long, requires = "subscription")]
    dismiss: bool,
    #[command(flatten)]
    limit: progress::Limit,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    sinks: Vec<Filled>,
}

#[derive(Serialize)]
struct Filled {
    sink: SinkName,
    rows: u64,
    parked: u64,
}

pub async fn run(system: &System, arguments: Arguments) -> Result<Verdict> {
    let engine = &system.engine(system.plan()?)?;
    if let Some(name) = &arguments.subscription {
        return to_subscription(system, engine, name, &arguments).await;
    }
    let mut sinks = Vec::new();
    let projection = system.projection_named(&arguments.name)?;
    for mirror in arguments.target.mirrors(system, Some(projection)).await? {
        if arguments.take_over {
            mirror.store.take_over(&mirror.origin().await?).await?;
        }
        let pace = arguments.limit.pace();
        let reconciler = Reconciler { engine, mirror: &mirror, pace: &pace };
        match system.tables.dropped.contains(&projection.name) {
            true => mirror.empty_if_dropped().await?,
            false => progress::show(&mirror, &pace, reconciler.backfill()).await?,
        }
        let parked =
            parked::count(&system.database, mirror.name().as_str(), Cause::Refused).await?;
        sinks.push(Filled { sink: mirror.name().clone(), rows: pace.rows_done(), parked });
    }
    let verdict = Verdict::fine_if(sinks.iter().all(|filled| filled.parked == 0));
    arguments.output.print(&Report { sinks })?;
    Ok(verdict)
}

async fn to_subscription(
    system: &System,
    engine: &Engine,
    name: &str,
    arguments: &Arguments,
) -> Result<Verdict> {
    // A shard can be named too, since each has its own history with the subscribers.
    let tables = match system.tables.find(&arguments.name) {
        Some(table) => vec![table],
        None => system.tables.read_by(system.projection_named(&arguments.name)?).collect(),
    };
    let mut sinks = Vec::new();
    for table in tables {
        let sink = SinkName::of_subscription(name, &table.name);
        let mut subscriptions = system.subscriptions_of(table)?.into_iter();
        let Some(subscription) = subscriptions.find(|known| *known.name() == sink) else {
            continue;
        };
        let pace = arguments.limit.pace();
        if arguments.dismiss {
            engine.dismiss_gap(&sink).await?;
        } else {
            let route = system.route(table);
            subscription.check().await?;
            progress::show(
                &subscription,
                &pace,
                engine.backfill_subscription(&route, &sink, &pace),
            )
            .await?;
        }
        sinks.push(Filled { sink, rows: pace.rows_done(), parked: 0 });
    }
    ensure!(!sinks.is_empty(), "no subscription named `{name}` has table `{}`", arguments.name);
    arguments.output.print(&Report { sinks })?;
    Ok(Verdict::Fine)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sinks.iter().try_for_each(|Filled { sink, rows, parked }| {
            writeln!(f, "{sink}: {rows} rows, {parked} parked")
        })
    }
}
