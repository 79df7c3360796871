//! `rowrelay prune`: lists, or removes, what Rowrelay made and no configured sink uses any more.

use std::fmt;

use anyhow::{Result, ensure};
use rowrelay_change::SinkKind;
use rowrelay_engine::Sink;
use rowrelay_runtime::explain;
use serde::Serialize;

use crate::commands::output::Output;
use crate::system::System;

/// The arguments of `rowrelay prune`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Remove them. Without this, only list what would be removed
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    /// Whether what is listed has been removed.
    done: bool,
    unused: Vec<Unused>,
    failed: Vec<Failed>,
}

/// Something that no configured sink uses.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Unused {
    /// The entries that a cache wrote under names that it no longer gives.
    Leftovers { name: String, entries: u64 },
}

/// A place that could not be looked through, or not be cleared.
#[derive(Serialize)]
struct Failed {
    name: String,
    error: String,
}

pub async fn run(system: &System, Arguments { yes, output }: Arguments) -> Result<()> {
    system.check_migrations().await?;
    let mut report = Report { done: yes, unused: Vec::new(), failed: Vec::new() };
    leftovers(system, yes, &mut report).await?;
    output.print(&report)?;
    let failed = Vec::from_iter(report.failed.iter().map(|failed| failed.name.as_str()));
    ensure!(failed.is_empty(), "these could not be {}: {}", report.work(), failed.join(", "));
    Ok(())
}

/// One cache that is at fault does not keep the others from being pruned.
async fn leftovers(system: &System, remove: bool, report: &mut Report) -> Result<()> {
    let engine = &system.engine(system.plan()?)?;
    let plan = engine.plan();
    let caches = plan.mirrors.iter().filter(|mirror| mirror.name().kind() == SinkKind::Cache);
    for cache in caches.filter(|cache| !plan.dropped.contains(cache.projection.name())) {
        let name = cache.name().to_string();
        match cache.leftovers(engine, remove).await {
            Ok(0) => {}
            Ok(entries) => report.unused.push(Unused::Leftovers { name, entries }),
            Err(error) => report.failed.push(Failed { name, error: explain(&error) }),
        }
    }
    Ok(())
}

impl Report {
    fn work(&self) -> &'static str {
        if self.done { "pruned" } else { "checked" }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.done { "removed" } else { "would remove" };
        for unused in &self.unused {
            match unused {
                Unused::Leftovers { name, entries } => writeln!(
                    f,
                    "{name}: {verb} {entries} entries with names that it no longer uses"
                )?,
            }
        }
        for Failed { name, error } in &self.failed {
            writeln!(f, "{name}: not {}: {error}", self.work())?;
        }
        match (self.unused.is_empty(), self.done) {
            (true, _) if self.failed.is_empty() => writeln!(f, "No cache has leftovers."),
            (false, false) => writeln!(
                f,
                "Nothing was removed. Once nothing reads these any more, run `rowrelay prune --yes`."
            ),
            _ => Ok(()),
        }
    }
}
