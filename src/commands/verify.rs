//! `rowrelay verify`.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use rowrelay_change::{SinkName, TableName};
use rowrelay_engine::{
    Comparison, Engine, Mirror, Reconciler, Remedy, Sink, Verification, WrongCount,
};
use rowrelay_state::parked::{self, Cause};
use rowrelay_state::sinks;
use serde::Serialize;

use crate::commands::output::{Output, Verdict};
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

#[derive(Default, Serialize)]
struct Report {
    sinks: Vec<Verified>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failed: Vec<Failed>,
}

/// A sink that could not be compared.
#[derive(Serialize)]
struct Failed {
    sink: SinkName,
    error: String,
}

#[derive(Serialize)]
struct Verified {
    sink: SinkName,
    /// `clean`, `behind`, `drift` or `repaired`.
    state: &'static str,
    #[serde(flatten)]
    found: Verification,
}

pub async fn run(system: &System, arguments: Arguments) -> Result<Verdict> {
    let engine = &system.engine(system.plan()?)?;
    let named = arguments.name.as_ref().map(|name| system.projection_named(name)).transpose()?;
    let mut report = Report::default();
    for mirror in &arguments.target.mirrors(system, named).await? {
        match verify(engine, mirror, &arguments).await {
            Ok(verified) => report.sinks.push(verified),
            Err(error) if named.is_some() => return Err(error),
            // One table or view that is at fault must not hide the state of the others.
            Err(error) => report
                .failed
                .push(Failed { sink: mirror.name().clone(), error: format!("{error:#}") }),
        }
    }
    arguments.output.print(&report)?;
    let failed = Vec::from_iter(report.failed.iter().map(|failed| failed.sink.as_str()));
    ensure!(failed.is_empty(), "these could not be compared: {}", failed.join(", "));
    Ok(Verdict::fine_if(report.sinks.iter().all(|verified| verified.state != "drift")))
}

async fn verify(engine: &Engine, mirror: &Mirror, arguments: &Arguments) -> Result<Verified> {
    let remedy = if arguments.repair { Remedy::Repair } else { Remedy::Report };
    let patience = Duration::from_secs(arguments.wait.into());
    let comparison = Comparison { remedy, patience, from_start: arguments.from_start };
    let pace = &arguments.limit.pace();
    let reconciler = Reconciler { engine, mirror, pace };
    let found = progress::show(mirror, pace, reconciler.verify(comparison)).await?;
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
    Ok(Verified { sink: mirror.name().clone(), state, found })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sinks.iter().try_for_each(|verified| verified.fmt(f))?;
        let mut failed = self.failed.iter();
        failed.try_for_each(|Failed { sink, error }| writeln!(f, "{sink}: not compared: {error}"))
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verified { sink, state, found } = self;
        let Verification { rows, missing, stale, extra, .. } = found;
        writeln!(
            f,
            "{sink}: {state}. {rows} rows; {missing} missing, {stale} stale, {extra} extra"
        )?;
        if let Some(rows) = found.resumed_after {
            writeln!(
                f,
                "  resumed after {rows} rows that an earlier run compared; --from-start compares them again"
            )?;
        }
        for difference in &found.differences {
            let fault = format!("{:?}", difference.fault).to_lowercase();
            let key = difference.key.as_str().escape_debug();
            let line = format!("  {fault:<7} {key}  {}", difference.fields.join(", "));
            writeln!(f, "{}", line.trim_end())?;
        }
        let unlisted = found.drifted_rows().saturating_sub(found.differences.len() as u64);
        if unlisted > 0 {
            writeln!(f, "  and {unlisted} more")?;
        }
        let fields = found.differences.iter().flat_map(|difference| &difference.fields);
        rowrelay_diagnosis::legend(fields).try_for_each(|line| writeln!(f, "  {line}"))?;
        for WrongCount { group, right, published } in &found.wrong_counts {
            let group = match group {
                Some((column, value)) => format!("{column} = {value:?}"),
                None => "total".to_owned(),
            };
            writeln!(f, "  count   {group} is {published:?}, and should be {right}")?;
        }
        if !found.uncompared.is_empty() {
            let fields = found.uncompared.join(", ");
            writeln!(f, "  not compared, since the store does not give them back: {fields}")?;
        }
        if let entries @ 1.. = found.leftovers {
            writeln!(
                f,
                "  {entries} leftovers have names that it no longer uses. They are not drift; see `rowrelay prune`"
            )?;
        }
        if let Some(why) = &found.behind {
            writeln!(f, "  {} rows differ, but may only be late: {why}", found.unjudged)?;
        }
        if let Some(left @ 1..) = found.unrepaired {
            writeln!(f, "  {left} could not be mended; see `rowrelay dead-letters list`")?;
        }
        Ok(())
    }
}
