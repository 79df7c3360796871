//! `rowrelay backfill`.

use std::fmt;

use anyhow::{Context, Result};
use rowrelay_change::SinkName;
use rowrelay_engine::Sink;
use rowrelay_mysql::parked::{self, Cause};
use serde::Serialize;

use crate::progress;
use crate::report::{Output, Verdict};
use crate::system::System;
use crate::target::Target;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Accept a Redis prefix that another tool filled, and replace its hashes one by one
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
    if let Some(name) = &arguments.subscription {
        return to_subscription(system, name, &arguments).await;
    }
    let mut sinks = Vec::new();
    for mirror in arguments.target.mirrors(system).await? {
        if arguments.take_over {
            mirror.store.take_over(&mirror.origin().await?).await?;
        }
        let pace = arguments.limit.pace();
        progress::show(&mirror, &pace, mirror.backfill(&pace)).await?;
        let parked =
            parked::count(&system.database, mirror.name().as_str(), Cause::Refused).await?;
        sinks.push(Filled { sink: mirror.name().clone(), rows: pace.rows_done(), parked });
    }
    let verdict = Verdict::fine_if(sinks.iter().all(|filled| filled.parked == 0));
    arguments.output.print(&Report { sinks })?;
    Ok(verdict)
}

async fn to_subscription(system: &System, name: &str, arguments: &Arguments) -> Result<Verdict> {
    let table = system.table_named(&arguments.target.table)?;
    let sink = SinkName::of_subscription(name, &table.name);
    let subscription = system
        .subscriptions_of(table)?
        .into_iter()
        .find(|subscription| *subscription.name() == sink);
    let subscription = subscription
        .with_context(|| format!("no subscription named `{name}` has table `{}`", table.name))?;
    let pace = arguments.limit.pace();
    if arguments.dismiss {
        subscription.dismiss_gap().await?;
    } else {
        let route = system.route(table);
        progress::show(&subscription, &pace, subscription.backfill(&route, &pace)).await?;
    }
    let filled = Filled { sink, rows: pace.rows_done(), parked: 0 };
    arguments.output.print(&Report { sinks: vec![filled] })?;
    Ok(Verdict::Fine)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sinks.iter().try_for_each(|Filled { sink, rows, parked }| {
            writeln!(f, "{sink}: {rows} rows, {parked} parked")
        })
    }
}
