mod addresses;
mod backfill;
mod cli;
mod config;
mod console;
mod count;
mod dead_letters;
mod doctor;
mod identity;
mod init;
mod migrate;
mod progress;
mod reindex;
mod report;
mod run;
mod status;
mod system;
mod tables;
mod tail;
mod take_over;
mod target;
mod trace;
mod verify;

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::cli::{Cli, LogFormat};
use crate::report::Verdict;

/// Rows are many small strings, which the system allocator frees slowly across threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    let log_format = cli.log_format;
    start_logging(log_format);
    match Box::pin(cli.execute()).await {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Finding) => ExitCode::from(1),
        Err(error) => {
            match log_format {
                LogFormat::Text => eprintln!("error: {error:#}"),
                LogFormat::Json => tracing::error!("{error:#}"),
            }
            ExitCode::from(2)
        }
    }
}

fn start_logging(format: LogFormat) {
    // Libraries stay quiet: their messages may hold addresses and values, and ours repeat the cause.
    let filter =
        EnvFilter::try_from_env("ROWRELAY_LOG").unwrap_or_else(|_| EnvFilter::new("rowrelay=info"));
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(stderr);
    match format {
        LogFormat::Text => log.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}
