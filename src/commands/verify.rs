//! `rowrelay verify`.

mod outages;
mod report;

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::{Result, ensure};
use rowrelay_change::TableName;
use rowrelay_engine::{Comparison, Depth, Engine, Mirror, Reconciler, Remedy, Sink};
use rowrelay_runtime::explain;
use rowrelay_state::parked::{self, Cause};
use rowrelay_state::sinks;

use self::outages::Outages;
use self::report::{Failed, Report, Summary, Verified};
use crate::commands::output::{Output, Verdict, print};
use crate::commands::progress;
use crate::commands::target::Target;
use crate::system::System;

/// The arguments of `rowrelay verify`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A table or a view of the config [default: all]
    name: Option<TableName>,
    #[command(flatten)]
    target: Target,
    /// Repair what is found. Exits 0 if all of it was repaired
    #[arg(long)]
    repair: bool,
    /// Rely on an index's digests, as most sweeps do, and read only new or differing documents
    #[arg(long)]
    quick: bool,
    /// Compare every row, even if an earlier run was killed and could be resumed
    #[arg(long)]
    from_start: bool,
    #[command(flatten)]
    limit: progress::Limit,
    /// How long a sink may take to catch up before it is reported as behind
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    wait: u32,
    #[command(flatten)]
    output: Output,
}

/// It takes one sink at a time, so that comparing everything loads the servers no more than one table does.
pub async fn run(system: &System, arguments: Arguments) -> Result<Verdict> {
    let engine = &system.engine(system.plan()?)?;
    let named = arguments.name.as_ref().map(|name| system.projection_named(name)).transpose()?;
    let mirrors = arguments.target.mirrors(system, named).await?;
    let (mut verified, mut failed, mut outages) = (Vec::new(), Vec::new(), Outages::default());
    for (done, mirror) in mirrors.iter().enumerate() {
        let (sink, place) = (mirror.name().clone(), format!("{} of {}", done + 1, mirrors.len()));
        if named.is_none() && !stderr().is_terminal() {
            tracing::info!(%sink, "comparing sink {place}");
        }
        let attempt = async {
            outages.check(mirror).await?;
            verify(engine, mirror, format!("{place}: {sink}"), &arguments).await
        };
        match attempt.await {
            Ok(result) => {
                if !arguments.output.is_json() {
                    print(&result)?;
                }
                verified.push(result);
            }
            Err(error) if named.is_some() => return Err(error),
            // One table or view that is at fault must not hide the state of the others.
            Err(error) => {
                outages.suspect(sink.kind());
                let (table, error) = (mirror.projection.name().clone(), explain(&error));
                failed.push(Failed { sink, table, error });
            }
        }
    }
    let report = Report::new(verified, failed);
    if named.is_none() || arguments.output.is_json() {
        arguments.output.print(&report)?;
    }
    let Summary { sinks, drift, failed, .. } = report.summary;
    ensure!(failed == 0, "{failed} of {sinks} sinks could not be compared");
    Ok(Verdict::fine_if(drift == 0))
}

async fn verify(
    engine: &Engine,
    mirror: &Mirror,
    label: String,
    arguments: &Arguments,
) -> Result<Verified> {
    let remedy = if arguments.repair { Remedy::Repair } else { Remedy::Report };
    let patience = Duration::from_secs(arguments.wait.into());
    let depth = if arguments.quick { Depth::Quick } else { Depth::Full };
    let comparison = Comparison { remedy, depth, patience, from_start: arguments.from_start };
    let pace = &arguments.limit.pace();
    let reconciler = Reconciler { engine, mirror, pace };
    let found = progress::show_as(label, mirror, pace, reconciler.verify(comparison)).await?;
    // Rows that the store refuses have a finding of their own.
    let parked = parked::count(&engine.database, mirror.name().as_str(), Cause::Refused).await?;
    let unexplained = found.unrepaired.unwrap_or(found.drifted_rows()).saturating_sub(parked);
    if unexplained > 0 || found.behind.is_none() {
        sinks::note_drift(&engine.database, mirror.name(), unexplained).await?;
    }
    let state = match (found.has_drift(), found.unrepaired) {
        (true, Some(0)) => "repaired",
        (true, _) => "drift",
        (false, _) if found.behind.is_some() => "behind",
        (false, _) => "clean",
    };
    Ok(Verified {
        sink: mirror.name().clone(),
        table: mirror.projection.name().clone(),
        state,
        found,
    })
}
