//! The command line, with a module for each command.

mod backfill;
mod completions;
mod count;
mod dead_letters;
mod doctor;
mod help;
mod init;
mod migrate;
mod output;
mod preview;
mod progress;
mod prune;
mod reindex;
mod run;
mod seek;
mod tail;
mod take_over;
mod target;
mod triggers;
mod uninstall;
mod verify;

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueHint};
use rowrelay_diagnosis::{Health, Status, Trace};

pub use self::output::Verdict;
use self::output::{Output, print};
use crate::config::{self, Config};
use crate::roles::Role;
use crate::system::System;
use crate::{identity, migrations};

// The doc comments of these types are the text of `--help`.
#[derive(Parser)]
#[command(version, about, help_template = help::template(), after_help = help::FOOTER)]
pub struct Cli {
    /// The config file [default: that of ROWRELAY_CONFIG, or else rowrelay.toml]
    #[arg(short, long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    /// How to write the log, on standard error
    #[arg(long, global = true, env = "ROWRELAY_LOG_FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

/// How the log is written.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    // An empty variable counts as unset.
    #[value(alias = "")]
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Print a config for the tables found in MySQL
    Init(init::Arguments),
    /// Create or upgrade Rowrelay's tables
    Migrate {
        /// Print the SQL instead of running it
        #[arg(long)]
        print: bool,
    },
    /// Check servers, grants and settings, and give the fix for each fault
    Doctor(Output),
    /// Show what the stores would get for one row, and what a view follows; writes nothing
    Preview(preview::Arguments),
    /// Print SQL for triggers that write the outbox rows; writes nothing
    Triggers(triggers::Arguments),
    /// Keep the sinks in step with MySQL, until stopped
    Run {
        /// Run only these roles [default: all that are configured]
        #[arg(long, value_delimiter = ',')]
        role: Vec<Role>,
    },
    /// Show each hop from MySQL to the sinks, and what is wrong with it
    Status(Output),
    /// Show one row's recent changes, what each store holds, and where it is stuck
    Trace {
        /// A table or a view of the config
        name: rowrelay_change::TableName,
        /// The row's key; a JSON array if it has several columns
        #[arg(allow_hyphen_values = true)]
        key: String,
        #[command(flatten)]
        output: Output,
    },
    /// Print changes as they are published
    Tail(tail::Arguments),
    /// Print the exact count of a table or a view, from Redis
    Count(count::Arguments),
    /// Copy every row of a table or a view into its sinks, or finish a copy that was cut short
    Backfill(backfill::Arguments),
    /// Compare tables and views with their sinks by content, and list the rows that differ
    Verify(verify::Arguments),
    /// Build a new index with the current config, and swap it in with no gap for readers
    Reindex(reindex::Arguments),
    /// List, or remove, what no configured sink uses any more
    Prune(prune::Arguments),
    /// List, or remove, all that this installation made
    Uninstall(prune::Arguments),
    /// After a move, rename or restore of MySQL, make the queues and stores this database's
    TakeOver(take_over::Arguments),
    /// Move a Canal destination's cursor, and so choose what its client gets next
    Seek(seek::Arguments),
    /// Changes that could not be applied
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Print the script that lets a shell complete commands and options
    Completions { shell: clap_complete::Shell },
    /// Fill an empty hotel table with invented hotels
    #[command(hide = true)]
    SampleHotels,
}

impl Cli {
    pub async fn execute(self) -> Result<Verdict> {
        let system = OnceLock::new();
        let result = Box::pin(self.dispatch(&system)).await;
        if let Some(system) = system.get() {
            system.close().await;
        }
        result
    }

    /// Leaves the system in `built`, if the command needs one, so that it can be closed.
    async fn dispatch(self, built: &OnceLock<System>) -> Result<Verdict> {
        let file = config::locate(self.config);
        let system = || {
            let system = System::new(Config::load(&file)?)?;
            anyhow::Ok(built.get_or_init(|| system))
        };
        let discovered = async || system()?.discover().await;
        // The commands that write to a store or a queue need this.
        let established = async || {
            let system = discovered().await?;
            identity::establish(&system).await?;
            system.tables.remember_columns(&system.database).await?;
            anyhow::Ok(system)
        };
        match self.command {
            Command::Init(arguments) => init::run(arguments).await?,
            Command::Migrate { print: false } => migrate::apply(system()?).await?,
            Command::Migrate { print: true } => {
                print(migrations::script(&Config::load_if_present(&file)?))?;
            }
            Command::Doctor(output) => {
                let report = doctor::examine(Config::load(&file)?).await;
                output.print(&report)?;
                return Ok(Verdict::fine_if(report.faults() == 0));
            }
            Command::Preview(arguments) => {
                return preview::run(&system()?.discover_unmigrated().await?, arguments).await;
            }
            Command::Triggers(arguments) => {
                triggers::run(&system()?.discover_unmigrated().await?, arguments).await?
            }
            Command::Run { role } => run::run(system()?, &role).await?,
            Command::Status(output) => {
                let status = Status::gather(&system()?.current_setup().await?).await;
                output.print(&status)?;
                return Ok(Verdict::fine_if(status.health == Health::Fine));
            }
            Command::Count(arguments) => return count::run(&discovered().await?, arguments).await,
            Command::Backfill(arguments) => {
                return backfill::run(&established().await?, arguments).await;
            }
            Command::Verify(arguments) => {
                return verify::run(&established().await?, arguments).await;
            }
            Command::Reindex(arguments) => reindex::run(&established().await?, arguments).await?,
            Command::Prune(arguments) => prune::run(system()?, arguments).await?,
            Command::Uninstall(arguments) => uninstall::run(system()?, arguments).await?,
            Command::TakeOver(arguments) => {
                return take_over::run(&discovered().await?, arguments).await;
            }
            Command::DeadLetters(command) => {
                return dead_letters::run(&established().await?, command).await;
            }
            Command::Trace { name, key, output } => {
                let trace = Trace::gather(&system()?.current_setup().await?, &name, &key).await?;
                output.print(&trace)?;
                return Ok(Verdict::fine_if(trace.findings.is_empty()));
            }
            Command::Seek(arguments) => seek::run(system()?, arguments).await?,
            Command::Tail(arguments) => tail::run(system()?, arguments).await?,
            Command::Completions { shell } => completions::run(shell)?,
            Command::SampleHotels => {
                let count = rowrelay_hotel::load_samples(&system()?.database).await?;
                print(format_args!("added {count} sample hotels\n"))?;
            }
        }
        Ok(Verdict::Fine)
    }
}
