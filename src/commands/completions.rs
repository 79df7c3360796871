//! `rowrelay completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use super::output::print;

pub fn run(shell: Shell) -> Result<()> {
    // The generator panics if it cannot write, as it could not to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    print(String::from_utf8(script)?)
}
