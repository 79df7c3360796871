//! `rowrelay count`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use rowrelay_change::TableName;
use serde::Serialize;

use crate::commands::output::{Output, Verdict};
use crate::system::System;

/// The arguments of `rowrelay count`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A table with a [table.cache]
    table: TableName,
    /// One of the table's `count_by` columns
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
struct Report {
    /// `None` while it is withheld.
    count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<BTreeMap<String, u64>>,
    /// The rows where the column is NULL.
    #[serde(skip_serializing_if = "Option::is_none")]
    null: Option<u64>,
}

pub async fn run(system: &System, Arguments { table, by, output }: Arguments) -> Result<Verdict> {
    let settings = system.table_named(&table)?.cache.as_ref();
    let settings = settings
        .with_context(|| format!("table `{table}` has no [table.cache], so it is not counted"))?;
    let counter = system.counter(settings)?;
    let report = match by {
        None => Report { count: counter.total().await?, ..Report::default() },
        Some(column) => {
            ensure!(
                settings.count_by.contains(&column),
                "`{column}` is not in the `count_by` of table `{table}`"
            );
            counter.by(&column).await?.map_or_else(Report::default, |(total, groups)| Report {
                count: Some(total),
                null: Some(total.saturating_sub(groups.values().sum())),
                groups: Some(groups),
            })
        }
    };
    output.print(&report)?;
    Ok(Verdict::fine_if(report.count.is_some()))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.count, &self.groups) {
            (None, _) => writeln!(
                f,
                "no count: it is withheld until the table is loaded; see `rowrelay status`"
            ),
            (Some(count), None) => writeln!(f, "{count}"),
            (_, Some(groups)) => {
                for (value, size) in groups {
                    writeln!(f, "{size}\t{}", value.escape_debug())?;
                }
                match self.null {
                    Some(size @ 1..) => writeln!(f, "{size}\t(NULL)"),
                    _ => Ok(()),
                }
            }
        }
    }
}
