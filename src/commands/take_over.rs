//! `rowrelay take-over`: after a move, rename or restore, makes the queues and stores this database's.

use std::fmt;

use anyhow::{Result, bail, ensure};
use rowrelay_change::SinkName;
use rowrelay_engine::{Mirror, Sink, Surplus};
use rowrelay_mysql::Lease;
use rowrelay_runtime::{Refusal, explain};
use rowrelay_state::installation::Installation;
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::sinks;
use serde::Serialize;

use crate::commands::output::{Output, Verdict};
use crate::identity;
use crate::system::System;
use rowrelay_diagnosis::Seen;

/// The arguments of `rowrelay take-over`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Do it. Without this, only list what would be deleted
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    done: bool,
    #[serde(skip)]
    has_queues: bool,
    stores: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    sink: SinkName,
    #[serde(flatten)]
    surplus: Seen<Surplus>,
    /// Why it was not taken over.
    refused: Option<String>,
}

pub async fn run(system: &System, Arguments { yes, output }: Arguments) -> Result<Verdict> {
    system.check_migrations().await?;
    let mirrors = system.mirrors()?;
    let mut stores = Vec::new();
    for mirror in &mirrors {
        let surplus = async { mirror.surplus(&mirror.projection.schema().await?).await }.await;
        stores.push(Listed { sink: mirror.name().clone(), surplus: surplus.into(), refused: None });
    }
    if yes {
        take_database(system, &mirrors).await?;
        for (mirror, listed) in mirrors.iter().zip(&mut stores) {
            listed.refused = take_store(mirror).await.err().map(|error| explain(&error));
        }
    }
    let verdict = Verdict::fine_if(stores.iter().all(|listed| listed.refused.is_none()));
    output.print(&Report { done: yes, has_queues: system.has_broker(), stores })?;
    Ok(verdict)
}

async fn take_database(system: &System, mirrors: &[Mirror]) -> Result<()> {
    let database = &system.database;
    let installation = Installation::read(database).await?;
    let is_foreign = |checked: Result<()>| checked.is_err_and(|error| Refusal::stops_all(&error));
    let is_renamed = is_foreign(installation.check());
    let mut has_foreign_parts = is_renamed || installation.has_moved();
    has_foreign_parts |= is_foreign(identity::check_queues(system, &installation).await);
    for mirror in mirrors {
        has_foreign_parts |=
            is_foreign(async { mirror.store.check(&mirror.origin().await?).await }.await);
    }
    if !has_foreign_parts {
        return Ok(());
    }
    ensure!(
        !is_renamed || !Lease::is_held(database, Lease::RELAY).await?,
        "a Rowrelay of another `name` is running on this database; stop it first"
    );
    if let Some(sink) = identity::sink_in_use(system).await {
        bail!(
            "a running Rowrelay still writes `{sink}`. Stop it first, or choose another `name`, indices, prefixes and exchanges"
        );
    }
    // The database must not change its id while the queues cannot follow.
    if system.has_broker() {
        system.broker()?.connect().await?;
    }
    installation.found_anew(database).await?;
    system.transport()?.take_over(Installation::read(database).await?.fingerprint()).await
}

async fn take_store(mirror: &Mirror) -> Result<()> {
    let origin = mirror.origin().await?;
    mirror.store.adopt(&origin).await?;
    mirror.store.check(&origin).await?;
    sinks::request_reconcile(mirror.database(), mirror.name(), "it was taken over").await?;
    memos::remove(mirror.database(), Kind::Moved, Some(mirror.name().as_str())).await
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.done { "will" } else { "would" };
        for Listed { sink, surplus, refused } in &self.stores {
            match (refused, surplus) {
                (Some(why), _) => writeln!(f, "{sink}: not taken over: {why}")?,
                (None, Seen::Up(Surplus { held, extra })) => {
                    writeln!(f, "{sink}: {extra} of its {held} rows {verb} be deleted")?
                }
                (None, Seen::Down { error }) => {
                    writeln!(f, "{sink}: not made yet, or not readable: {error}")?
                }
            }
        }
        match self.done {
            true => writeln!(
                f,
                "What was taken over is this database's now, and `rowrelay run` brings it level."
            ),
            false => writeln!(
                f,
                "Nothing was changed. With --yes, {}these stores become this database's.",
                if self.has_queues { "the queues and " } else { "" }
            ),
        }
    }
}
