//! A preview as people read it.

use std::fmt::{self, Display, Formatter};

use rowrelay_cache::Format;
use rowrelay_view::{Explanation, Followed};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Entry, InStore, Report};

const HIDDEN: &str = "`where` hides this row";

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => writeln!(f, "{} {}", self.name, key.as_str().escape_debug())?,
            None => writeln!(f, "{}", self.name)?,
        }
        if let Some(why) = &self.absent {
            writeln!(f, "  {why}")?;
        }
        if let Some(row) = self.row.as_ref().filter(|_| self.stores.is_empty()) {
            part(f, "row", row)?;
        }
        self.stores.iter().try_for_each(|store| store.fmt(f))?;
        self.view.iter().try_for_each(|view| explain(f, view))
    }
}

impl Display for InStore {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{}", self.sink)?;
        match &self.entry {
            Entry::Search(index) => {
                if index.hidden {
                    writeln!(f, "  no document: {HIDDEN}")?;
                } else if let Some((id, document)) = index.id.as_ref().zip(index.document.as_ref())
                {
                    part(f, &format!("document {}", id.escape_debug()), document)?;
                }
                mapping(f, &index.mappings)
            }
            Entry::Cache(cache) if cache.hidden => writeln!(f, "  no entry: {HIDDEN}"),
            Entry::Cache(cache) => entry(f, cache),
        }
    }
}

fn entry(f: &mut Formatter<'_>, cache: &rowrelay_cache::Preview) -> fmt::Result {
    if let Some(name) = cache.key.as_deref().map(str::escape_debug) {
        match cache.format {
            Format::Hash => part(f, &format!("hash {name}"), &cache.fields)?,
            Format::Json => part(f, &format!("string {name}"), &cache.json)?,
            Format::Invalidate => writeln!(f, "  a change deletes {name}, and nothing is written")?,
        }
    }
    if let Some(seconds) = cache.ttl_seconds {
        writeln!(f, "  expires {seconds} s after each write")?;
    }
    if cache.counts.iter().len() > 0 {
        part(f, "counted under", &cache.counts)?;
    }
    Ok(())
}

/// It has a line for each field, since the whole of it would push the rest off the screen.
fn mapping(f: &mut Formatter<'_>, mappings: &Map<String, Value>) -> fmt::Result {
    writeln!(f, "  mapping of the fields (--json has the rest)")?;
    let mut fields = mappings.get("properties").and_then(Value::as_object).into_iter().flatten();
    fields.try_for_each(|(name, mapping)| writeln!(f, "    {}: {mapping}", name.escape_debug()))
}

fn explain(f: &mut Formatter<'_>, view: &Explanation) -> fmt::Result {
    writeln!(f, "\nfollows")?;
    for Followed { table, alias, path, columns } in &view.follows {
        let alias = if *alias == table.table { String::new() } else { format!(" AS {alias}") };
        writeln!(f, "  {table}{alias}: {path}\n    reads {}", columns.join(", "))?;
    }
    for (title, lines) in [("missing indexes", &view.missing_indexes), ("notes", &view.notes)] {
        if !lines.is_empty() {
            writeln!(f, "\n{title}\n  {}", lines.join("\n  "))?;
        }
    }
    Ok(())
}

fn part(f: &mut Formatter<'_>, title: &str, content: &impl Serialize) -> fmt::Result {
    let json = serde_json::to_string_pretty(content).map_err(|_| fmt::Error)?;
    writeln!(f, "  {title}\n    {}", json.replace('\n', "\n    "))
}
