use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::config::{self, Config};
use crate::report::{Output, Verdict, print};
use crate::run::Role;
use crate::system::System;
use crate::{
    backfill, count, dead_letters, doctor, identity, init, migrate, reindex, run, status, tail,
    take_over, trace, verify,
};

#[derive(Parser)]
#[command(version, about, after_help = "Exit status: 0 fine, 1 a finding, 2 an error.")]
pub struct Cli {
    /// The config file
    #[arg(long, global = true, value_name = "FILE", default_value = config::DEFAULT_FILE)]
    config: PathBuf,
    /// How to write the log, on standard error
    #[arg(long, global = true, env = "ROWRELAY_LOG_FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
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
        table: rowrelay_change::TableName,
        /// The primary key; a JSON array if it has several columns
        #[arg(allow_hyphen_values = true)]
        key: String,
        #[command(flatten)]
        output: Output,
    },
    /// Print changes as they are published
    Tail(tail::Arguments),
    /// Print a table's exact count, from Redis
    Count(count::Arguments),
    /// Copy every row of a table into its sinks, or finish a copy that was cut short
    Backfill(backfill::Arguments),
    /// Compare a table with its sinks by content, and list the rows that differ
    Verify(verify::Arguments),
    /// Build a new index with the current config, and swap it in with no gap for readers
    Reindex(reindex::Arguments),
    /// After a move, rename or restore of MySQL, make the queues and stores this database's
    TakeOver(take_over::Arguments),
    /// Changes that could not be applied
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Fill an empty hotel table with invented hotels
    SampleHotels,
}

impl Cli {
    pub async fn execute(self) -> Result<Verdict> {
        let system = || System::new(Config::load(&self.config)?);
        let discovered = async || system()?.discover().await;
        // For the commands that write to a store or a queue.
        let established = async || {
            let system = discovered().await?;
            identity::establish(&system).await?;
            system.tables.remember_columns(&system.database).await?;
            anyhow::Ok(system)
        };
        match self.command {
            Command::Init(arguments) => init::run(arguments).await?,
            Command::Migrate { print: false } => migrate::apply(&system()?).await?,
            Command::Migrate { print: true } => {
                print(migrate::script(&Config::load_if_present(&self.config)?))?;
            }
            Command::Doctor(output) => {
                let report = doctor::examine(Config::load(&self.config)?).await;
                output.print(&report)?;
                return Ok(Verdict::fine_if(report.faults() == 0));
            }
            Command::Run { role } => run::run(&system()?, &role).await?,
            Command::Status(output) => {
                let status = status::gather(&system()?).await?;
                output.print(&status)?;
                return Ok(Verdict::fine_if(status.findings.is_empty()));
            }
            Command::Count(arguments) => return count::run(&discovered().await?, arguments).await,
            Command::Backfill(arguments) => {
                return backfill::run(&established().await?, arguments).await;
            }
            Command::Verify(arguments) => {
                return verify::run(&established().await?, arguments).await;
            }
            Command::Reindex(arguments) => reindex::run(&established().await?, arguments).await?,
            Command::TakeOver(arguments) => {
                return take_over::run(&discovered().await?, arguments).await;
            }
            Command::DeadLetters(command) => {
                return dead_letters::run(&established().await?, command).await;
            }
            Command::Trace { table, key, output } => {
                let trace = trace::gather(&system()?, &table, &key).await?;
                output.print(&trace)?;
                return Ok(Verdict::fine_if(trace.findings.is_empty()));
            }
            Command::Tail(arguments) => tail::run(&discovered().await?, arguments).await?,
            Command::SampleHotels => {
                let count = rowrelay_hotel::load_samples(&system()?.database).await?;
                print(format_args!("added {count} sample hotels\n"))?;
            }
        }
        Ok(Verdict::Fine)
    }
}
