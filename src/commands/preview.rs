//! `rowrelay preview`: what the stores would get for one row. It asks only MySQL, and writes nothing.

mod text;

use anyhow::{Result, bail};
use rowrelay_change::{Key, Row, SinkName, TableName};
use rowrelay_engine::Projection;
use rowrelay_schema::Schema;
use rowrelay_view::Explanation;
use serde::Serialize;

use crate::commands::output::{Output, Verdict};
use crate::system::System;

/// The search for a first row goes through this many keys at a time, and gives up after so many pages.
const PAGE_KEYS: usize = 500;
const PAGES: usize = 100;

/// The arguments of `rowrelay preview`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A table or a view of the config
    name: TableName,
    /// The row's key; a JSON array if it has several columns [default: the first row's]
    #[arg(allow_negative_numbers = true)]
    key: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    name: TableName,
    key: Option<Key>,
    row: Option<Row>,
    /// Why there is no row.
    absent: Option<String>,
    stores: Vec<InStore>,
    #[serde(flatten)]
    view: Option<Explanation>,
}

#[derive(Serialize)]
struct InStore {
    sink: SinkName,
    #[serde(flatten)]
    entry: Entry,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Entry {
    Search(rowrelay_search::Preview),
    Cache(rowrelay_cache::Preview),
}

/// A row with its key, or why there is none.
type Found = Result<(Key, Row), String>;

pub async fn run(system: &System, Arguments { name, key, output }: Arguments) -> Result<Verdict> {
    let config = system.projection_named(&name)?;
    let projection = &*system.projection(config)?;
    let schema = &projection.schema().await?;
    let asked = key.map(|key| schema.parse_key(&key)).transpose()?;
    let found = match &asked {
        Some(key) => {
            let found = first_among(projection, schema, vec![key.clone()]).await?;
            found.ok_or_else(|| format!("{config} has no row with this key"))
        }
        None => first(projection, schema).await?,
    };
    let (row, mut stores) = (found.as_ref().ok().map(|(key, row)| (key, row)), Vec::new());
    for search in &config.search {
        let entry = Entry::Search(search.preview(schema, row)?);
        stores.push(InStore { sink: search.sink_name(), entry });
    }
    for cache in &config.cache {
        if cache.has_template() {
            cache.check_key(schema, &projection.unique_keys(schema).await?)?;
        }
        let entry = Entry::Cache(cache.preview(schema, row)?);
        stores.push(InStore { sink: cache.sink_name(), entry });
    }
    let view = match system.view(config) {
        Some(view) => Some(view.explain().await?),
        None => None,
    };
    let verdict = Verdict::fine_if(asked.is_none() || row.is_some());
    output.print(&Report {
        name: config.name.clone(),
        key: row.map(|(key, _)| key.clone()).or(asked),
        row: row.map(|(_, row)| schema.present(row).into_owned()),
        absent: found.err(),
        stores,
        view,
    })?;
    Ok(verdict)
}

/// A view lists keys that its query may then leave out.
async fn first(projection: &dyn Projection, schema: &Schema) -> Result<Found> {
    let mut after = None;
    for _ in 0..PAGES {
        let keys = projection.keys(schema, after, 0..PAGE_KEYS).await?;
        after = keys.last().cloned();
        // The very first key usually has a row, and then no other need be read.
        let Some((one, others)) = keys.split_first() else {
            return Ok(Err("there are no rows yet".to_owned()));
        };
        for keys in [vec![one.clone()], others.to_vec()] {
            if let Some(found) = first_among(projection, schema, keys).await? {
                return Ok(Ok(found));
            }
        }
    }
    Ok(Err(format!("none of the first {} keys has a row; give a KEY", PAGES * PAGE_KEYS)))
}

/// Fails if that row would be parked.
async fn first_among(
    projection: &dyn Projection,
    schema: &Schema,
    keys: Vec<Key>,
) -> Result<Option<(Key, Row)>> {
    let place = |key: &Key| keys.iter().position(|listed| listed == key);
    let (mut reading, mut first) = (projection.read(schema, keys.clone()), None);
    while let Some(rows) = reading.next().await? {
        let rows = rows.into_iter().filter_map(|(key, row)| Some((key, row?)));
        first = rows.chain(first).min_by_key(|(key, _)| place(key));
    }
    if let Some((key, reason)) = reading.unreadable.iter().min_by_key(|(key, _)| place(key))
        && first.as_ref().is_none_or(|(first, _)| place(key) < place(first))
    {
        bail!("the key {:?} would be parked: {reason}", key.as_str());
    }
    Ok(first)
}
