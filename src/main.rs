//! The binary: its commands, the config, and the wiring that builds the parts from the config.

mod commands;
mod config;
mod identity;
mod migrations;
mod roles;
mod system;
mod tables;

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use clap::Parser;
use rowrelay_runtime::explain;
use tracing_subscriber::EnvFilter;

use crate::commands::{Cli, LogFormat, Verdict};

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
                LogFormat::Text => eprintln!("error: {}", explain(&error)),
                LogFormat::Json => tracing::error!("{}", explain(&error)),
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
