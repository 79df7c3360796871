//! Hands changes to `lua/apply.lua`.

use anyhow::{Context, Result};
use rowrelay_change::{Change, Row};
use rowrelay_engine::{Outcome, Spelling};
use rowrelay_runtime::{failpoint, refuse};
use rowrelay_schema::Schema;
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use super::{CacheStore, SCRIPT_ROWS, spellings};
use crate::{Settings, entry, layout, scripts};

/// Redis takes a script whole or not at all, so it can exceed `maxmemory` by this much and a row.
const SCRIPT_BYTES: usize = 128 << 10;

pub(super) const FULL: &str = "Redis has reached its `maxmemory`, so only deletes are applied. \
    Other changes wait until you raise the limit or free some memory";

impl CacheStore {
    pub(super) async fn write(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>> {
        let mut letters = Vec::with_capacity(changes.len());
        let mut rest = changes;
        while !rest.is_empty() {
            let mut call = self.layout.call(&scripts::APPLY);
            call.arg(&self.config_hash).arg(self.take_arguments(schema, &mut rest)?);
            failpoint("cache.before_write");
            let answer: Option<Vec<u8>> = self.client.invoke(&call).await?;
            letters.extend(answer.context(
                "Redis was wiped or has lost keys, a write to it was cut short, or a process with another config has reset the cache",
            )?);
        }
        // Only now, so that every delete has had its turn. A change that must be read again may be
        // a delete too, and then those that found no room are read again with it.
        if letters.contains(&b'F') && !letters.contains(&b'U') {
            refuse!("{FULL}");
        }
        Ok(letters.into_iter().map(outcome).collect())
    }

    /// A JSON array of as many changes as suit one script, which are taken off the front.
    fn take_arguments(&self, schema: &Schema, changes: &mut &[Change]) -> Result<Vec<u8>> {
        let (mut json, mut rows) = (Vec::new(), 0);
        while rows < SCRIPT_ROWS
            && json.len() < SCRIPT_BYTES
            && let Some(change) = changes.split_off_first()
        {
            json.push(if rows == 0 { b'[' } else { b',' });
            serde_json::to_writer(&mut json, &Arguments(&self.settings, schema, change))?;
            rows += 1;
        }
        json.push(b']');
        Ok(json)
    }
}

fn outcome(letter: u8) -> Outcome {
    match letter {
        b'A' => Outcome::Applied,
        b'D' => Outcome::Duplicate,
        b'U' | b'F' => Outcome::Unsure,
        _ => Outcome::Refused(
            "its Redis key holds something that Rowrelay did not write. Delete that key, \
             or replace every hash under the prefix with `rowrelay backfill --sink cache --take-over`"
                .to_owned(),
        ),
    }
}

/// What the script's `apply` takes for one change. Numbers go as text, which Lua would round to
/// 14 digits on its way back to a string.
struct Arguments<'a>(&'a Settings, &'a Schema, &'a Change);

impl Serialize for Arguments<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Arguments(settings, schema, change) = self;
        let mut list = serializer.serialize_seq(None)?;
        list.serialize_element(&change.key)?;
        list.serialize_element(&format_args!("{}", layout::bucket(&change.key)))?;
        list.serialize_element(&format_args!("{}", change.version))?;
        let spelling = Spelling::of(schema, &change.key, change.version);
        list.serialize_element(
            &spelling.map(|it| spellings::place(&it.plain)).unwrap_or_default(),
        )?;
        if let Some(row) = change.after() {
            list.serialize_element(&entry::groups(&settings.count_by, row))?;
            if settings.rows && entry::fields(row).next().is_some() {
                list.serialize_element(&Words(row))?;
            }
        }
        list.end()
    }
}

/// Each field of a row's hash, followed by its value.
struct Words<'a>(&'a Row);

impl Serialize for Words<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let words = entry::fields(self.0).flat_map(|(column, text)| [column.into(), text]);
        serializer.collect_seq(words)
    }
}
