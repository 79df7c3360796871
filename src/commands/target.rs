//! The table and sinks that a command works on.

use anyhow::{Result, ensure};
use rowrelay_change::TableName;
use rowrelay_engine::{Mirror, Sink};

use crate::system::System;

/// The table and the sinks that a command is for.
#[derive(clap::Args)]
pub struct Target {
    /// A table of the config
    pub table: TableName,
    /// Only this sink [default: all of the table's]
    #[arg(long, value_parser = ["search", "cache"])]
    sink: Option<String>,
}

impl Target {
    pub async fn mirrors(&self, system: &System) -> Result<Vec<Mirror>> {
        let table = system.table_named(&self.table)?;
        system.check_migrations().await?;
        let mut mirrors = system.mirrors_of(table)?;
        mirrors.retain(|mirror| {
            self.sink.as_ref().is_none_or(|kind| mirror.name().kind().as_str() == kind)
        });
        let wanted = match &self.sink {
            Some(kind) => format!("[table.{kind}]"),
            None => "[table.search] or [table.cache]".to_owned(),
        };
        ensure!(!mirrors.is_empty(), "table `{}` has no {wanted}", table.name);
        Ok(mirrors)
    }
}
