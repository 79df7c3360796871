//! `rowrelay count`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use rowrelay_change::{SinkKind, TableName};
use serde::Serialize;

use crate::commands::output::{Output, Verdict};
use crate::commands::target::Target;
use crate::system::System;
use crate::tables::ProjectionConfig;

/// The arguments of `rowrelay count`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A table or a view that has a cache
    name: TableName,
    #[command(flatten)]
    target: Target,
    /// One of the cache's `count_by` columns
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
struct Report {
    /// It is `None` while it is withheld.
    count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<BTreeMap<String, u64>>,
    /// The rows where the column is NULL.
    #[serde(skip_serializing_if = "Option::is_none")]
    null: Option<u64>,
}

pub async fn run(system: &System, arguments: Arguments) -> Result<Verdict> {
    let Arguments { name, target, by, output } = arguments;
    let counter = system.counter(choose(system.projection_named(&name)?, &target, by.as_ref())?)?;
    let report = match by {
        None => Report { count: counter.total().await?, ..Report::default() },
        Some(column) => {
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

/// The one cache that can answer. Two may hold different rows, so it never guesses.
fn choose<'a>(
    projection: &'a ProjectionConfig,
    target: &Target,
    by: Option<&String>,
) -> Result<&'a rowrelay_cache::Settings> {
    target.require(projection, &[SinkKind::Cache])?;
    let mut caches = Vec::from_iter(&projection.cache);
    caches.retain(|cache| target.includes(&cache.sink_name()));
    caches.retain(|cache| by.is_none_or(|column| cache.count_by.contains(column)));
    let first = caches.first().with_context(|| {
        format!("`{}` is not in the `count_by` of {projection}", by.map_or("", String::as_str))
    })?;
    ensure!(
        caches.len() == 1,
        "{projection} has several caches; choose one with `--sink`: {}",
        Vec::from_iter(caches.iter().map(|cache| cache.prefix.as_str())).join(", ")
    );
    Ok(first)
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
