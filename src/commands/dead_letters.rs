//! `rowrelay dead-letters`.

use std::fmt;

use anyhow::{Result, ensure};
use rowrelay_change::TableName;
use rowrelay_engine::Retried;
use rowrelay_state::parked::{self, Parked};
use serde::Serialize;

use crate::commands::output::{Output, Verdict};
use crate::system::System;

const PAGE: u32 = 500;

/// What to do with dead letters.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the parked changes, oldest first
    List {
        #[arg(long)]
        table: Option<TableName>,
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        limit: u32,
        #[command(flatten)]
        output: Output,
    },
    /// Read their rows from MySQL again, and apply those
    Retry(Choice),
    /// Forget them, and leave the sinks as they are
    Drop(Choice),
}

/// The dead letters that a command is for.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Choice {
    /// Ids from `list`
    #[arg(group = "which")]
    ids: Vec<u64>,
    /// All of one table's
    #[arg(long, group = "which")]
    table: Option<TableName>,
    /// All of them
    #[arg(long, group = "which")]
    all: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Listing {
    dead_letters: Vec<Parked>,
    more: bool,
}

#[derive(Serialize)]
#[serde(transparent)]
struct Cleared(Retried);

/// Walks the dead letters that match.
struct Pages<'a> {
    system: &'a System,
    ids: &'a [u64],
    table: Option<&'a TableName>,
    after: u64,
}

pub async fn run(system: &System, command: Command) -> Result<Verdict> {
    system.check_migrations().await?;
    let choice = match &command {
        Command::List { table, limit, output } => {
            return list(system, table.as_ref(), *limit as usize, *output).await;
        }
        Command::Retry(choice) | Command::Drop(choice) => choice,
    };
    let mut pages = Pages { system, ids: &choice.ids, table: choice.table.as_ref(), after: 0 };
    let mut total = Retried::default();
    let engine = match command {
        Command::Retry(_) => Some(system.engine(system.plan()?)?),
        _ => None,
    };
    while let Some(letters) = pages.next().await? {
        let done = match &engine {
            Some(engine) => engine.retry(letters).await?,
            None => Retried {
                cleared: parked::remove(&system.database, &letters).await?,
                still_parked: 0,
            },
        };
        total.cleared += done.cleared;
        total.still_parked += done.still_parked;
    }
    ensure!(
        choice.ids.is_empty() || total.cleared + total.still_parked > 0,
        "no dead letter has such an id"
    );
    let verdict = Verdict::fine_if(total.still_parked == 0);
    choice.output.print(&Cleared(total))?;
    Ok(verdict)
}

async fn list(
    system: &System,
    table: Option<&TableName>,
    limit: usize,
    output: Output,
) -> Result<Verdict> {
    let (mut pages, mut dead_letters) = (Pages { system, ids: &[], table, after: 0 }, Vec::new());
    while dead_letters.len() <= limit
        && let Some(letters) = pages.next().await?
    {
        dead_letters.extend(letters);
    }
    let (more, verdict) = (dead_letters.len() > limit, Verdict::fine_if(dead_letters.is_empty()));
    dead_letters.truncate(limit);
    output.print(&Listing { dead_letters, more })?;
    Ok(verdict)
}

impl Pages<'_> {
    async fn next(&mut self) -> Result<Option<Vec<Parked>>> {
        let database = &self.system.database;
        let mut letters = parked::dead_letters(database, self.after, PAGE).await?;
        let Some(last) = letters.last() else { return Ok(None) };
        self.after = last.id;
        let is_of = |letter: &Parked, table: &TableName| {
            letter.table.parse::<TableName>().is_ok_and(|name| {
                table.position_among([&name].into_iter(), database.name()).is_some()
            })
        };
        letters.retain(|letter| {
            (self.ids.is_empty() || self.ids.contains(&letter.id))
                && self.table.is_none_or(|table| is_of(letter, table))
        });
        Ok(Some(letters))
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Parked { id, sink, table, key, reason, parked_at, .. } in &self.dead_letters {
            // All of it is users' text, which must not drive the terminal.
            let subject = key.as_ref().map_or("a message".to_owned(), |key| {
                format!("{} {:?}", table.escape_debug(), key.as_str())
            });
            let reason = reason.replace(char::is_control, " ");
            writeln!(
                f,
                "{id}  {}  {sink}  {subject}\n    {reason}",
                parked_at.format("%Y-%m-%d %H:%M:%SZ")
            )?;
        }
        match (self.dead_letters.is_empty(), self.more) {
            (true, _) => writeln!(f, "no dead letters"),
            (_, true) => writeln!(f, "and more; raise --limit"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Cleared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} cleared, {} still parked", self.0.cleared, self.0.still_parked)
    }
}
