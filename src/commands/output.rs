//! How commands print, and what they exit with.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;

/// How a command that met no error ended.
pub enum Verdict {
    Fine,
    /// The command worked, and found something wrong.
    Finding,
}

/// Whether a command prints text or JSON.
#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Verdict {
    pub fn fine_if(fine: bool) -> Verdict {
        if fine { Verdict::Fine } else { Verdict::Finding }
    }
}

impl Output {
    pub fn is_json(self) -> bool {
        self.json
    }

    pub fn print(self, report: &(impl Serialize + Display)) -> Result<()> {
        if self.json {
            print(format!("{}\n", serde_json::to_string_pretty(report)?))
        } else {
            print(report)
        }
    }
}

/// Unlike `print!`, this does not panic when `head` has seen enough.
pub fn print(text: impl Display) -> Result<()> {
    match write!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
