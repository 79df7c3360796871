//! `rowrelay prune`: lists, or removes, what Rowrelay made and no configured sink uses any more.
//!
//! MySQL's records say what there is to look for, and each store's stamp says whose it is. A record
//! goes only after all that it leads to, so a run that is cut short can be repeated.

mod queues;
mod removal;
mod report;
mod stores;
mod triggers;

use anyhow::{Result, ensure};
use rowrelay_canal::Destination;
use rowrelay_change::{Capture, SinkKind};
use rowrelay_engine::Sink;
use rowrelay_mysql::Lease;
use rowrelay_state::unused::{self, Unused};
use rowrelay_state::{checkpoint, installation, sinks};

pub use self::removal::{Removal, Scope};
pub use self::report::{Item, Report};
use crate::commands::output::Output;
use crate::identity;
use crate::system::System;

/// The arguments of `rowrelay prune` and `rowrelay uninstall`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Remove them. Without this, only list what would be removed
    #[arg(long)]
    pub yes: bool,
    /// These servers no longer exist, so do not look for anything on them
    #[arg(long, value_name = "SERVER", value_delimiter = ',')]
    pub gone: Vec<Server>,
    #[command(flatten)]
    pub output: Output,
}

/// A server other than MySQL, by the name of its hop.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Server {
    Search,
    Redis,
    Broker,
}

pub async fn run(system: &System, arguments: Arguments) -> Result<()> {
    system.check_migrations().await?;
    // This refuses a copy on another server, which `establish` might take for a failover.
    installation::current(&system.database).await?;
    let system = &system.discover().await?;
    identity::establish(system).await?;
    let unused = Unused::find(&system.database, &system.configured()).await?;
    let (removal, mut report) =
        (Removal::new(system, Scope::Unused, &arguments), Report::default());
    // The records of the sinks name the tables that may have triggers.
    let tables = unused::outbox_tables(&system.database).await?;
    removal.sinks(&unused.sinks, &mut report).await?;
    removal.triggers(tables, &mut report).await;
    for name in &unused.destinations {
        let result = destination(&removal, name, &mut report).await;
        report.check(Destination::hop_of(name), result);
    }
    let result = binlog_place(&removal, &unused, &mut report).await;
    report.check(Lease::BINLOG, result);
    if arguments.yes && report.is_whole() && !unused.sinks.is_empty() {
        unused::forget_tables(&system.database, |name| system.tables.is_asked_for(name)).await?;
    }
    old_entry_names(system, arguments.yes, &mut report).await?;
    report.finish(Scope::Unused, &arguments)
}

async fn destination(removal: &Removal<'_>, name: &str, report: &mut Report) -> Result<()> {
    let (database, hop) = (&removal.system.database, Destination::hop_of(name));
    ensure!(
        !Lease::is_held(database, &hop).await?,
        "a process that has it in its config still serves it; stop or restart that first"
    );
    if removal.yes {
        unused::forget_destination(database, name, &hop).await?;
    }
    report.add(Item::Cursor { name: hop });
    Ok(())
}

/// A table that got binlog capture much later would otherwise be replayed from the old place.
async fn binlog_place(removal: &Removal<'_>, unused: &Unused, report: &mut Report) -> Result<()> {
    let (system, database) = (removal.system, &removal.system.database);
    if system.captures(Capture::Binlog) || checkpoint::load(database).await?.is_none() {
        return Ok(());
    }
    let mut fed = sinks::states(database).await?;
    // A sink that could not be removed may be configured again, and must then miss nothing.
    fed.retain(|sink, _| removal.yes || !unused.sinks.contains(sink));
    if fed.values().any(|state| state.captures.contains(&Capture::Binlog))
        || Lease::is_held(database, Lease::BINLOG).await?
    {
        return Ok(());
    }
    if removal.yes {
        unused::forget_checkpoint(database, Lease::BINLOG).await?;
    }
    report.add(Item::Cursor { name: Lease::BINLOG.to_owned() });
    Ok(())
}

/// The entries that the configured caches wrote under names that they no longer give.
async fn old_entry_names(system: &System, remove: bool, report: &mut Report) -> Result<()> {
    if !system.config.has_cache() {
        return Ok(());
    }
    let (plan, states) = (system.plan()?, sinks::states(&system.database).await?);
    for cache in plan.mirrors.iter().filter(|mirror| mirror.name().kind() == SinkKind::Cache) {
        let was_opened = states.get(cache.name()).is_some_and(|state| state.generation.is_some());
        if was_opened && !plan.dropped.contains(cache.projection.name()) {
            let name = cache.name().to_string();
            match cache.leftovers(remove).await {
                Ok(0) => {}
                Ok(entries) => report.add(Item::Leftovers { name, entries }),
                Err(error) => report.check(name, Err(error)),
            }
        }
    }
    Ok(())
}
