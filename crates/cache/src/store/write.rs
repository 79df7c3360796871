//! Hands changes to `lua/home/apply.lua`, and does what must follow in other slots.

use anyhow::{Result, bail};
use redis::Cmd;
use rowrelay_change::{Change, Key, Row};
use rowrelay_engine::{Outcome, Spelling};
use rowrelay_runtime::{failpoint, refuse};
use rowrelay_schema::Schema;

use super::placement::Placement;
use super::{CacheStore, SCRIPT_ROWS, invalidation, spellings};
use crate::client::FULL;
use crate::entry::{self, Entry};
use crate::scripts::{self, With};
use crate::{Format, layout, record};

/// Redis takes a script whole or not at all, so it can exceed `maxmemory` by this much and a row.
pub(super) const SCRIPT_BYTES: usize = 128 << 10;

const TAKEN: &str = "its Redis key holds something that Rowrelay did not write. Delete that key, \
    or replace all such keys with `rowrelay backfill --sink cache --take-over`";

/// One change, as the scripts take it.
pub(super) struct Write<'a> {
    pub change: &'a Change,
    groups: String,
    /// The end of the row's record.
    pub note: String,
    pub body: Vec<u8>,
    /// What the scripts have said of it so far.
    pub letter: u8,
}

/// What is to be done once the versions are written.
#[derive(Default)]
pub(super) struct FollowUp {
    /// The one in which the first of them were written.
    pub generation: Option<String>,
    pub is_taking_over: bool,
    has_releases: bool,
    has_copies: bool,
    invalidated: Vec<String>,
}

/// What `lua/home/apply.lua` returns.
type Applied = (Vec<u8>, String, bool, bool, bool, Vec<String>);

impl CacheStore {
    pub(super) async fn write(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>> {
        let (mut writes, mut outcomes) = (Vec::with_capacity(changes.len()), Vec::new());
        for change in changes {
            let write = self.prepare(schema, change).map(|write| writes.push(write));
            outcomes.push(write.err().map(|error| unwritable(schema, change, &error)));
        }
        let mut follow_up = FollowUp::default();
        let mut rest = &mut writes[..];
        while let Some(some) = rest.split_off_mut(..script_length(rest)).filter(|it| !it.is_empty())
        {
            self.write_versions(schema, some, &mut follow_up).await?;
        }
        let placed = self.place(&mut writes, &follow_up).await;
        self.invalidation.delete(&follow_up.invalidated).await?;
        failpoint("cache.before_follow_up");
        // A full Redis takes no entries, and still has to give up the deleted ones.
        if follow_up.has_releases {
            self.release_left_names(schema).await?;
        }
        if follow_up.has_copies {
            self.copy_counts().await?;
        }
        placed?;
        // Only now, so that every delete has had its turn. A change that must be read again may be
        // a delete too, and then those that found no room are read again with it.
        let has = |letter| writes.iter().any(|write| write.letter == letter);
        if has(b'F') && !has(b'U') {
            refuse!("{FULL}");
        }
        let mut written = writes.iter().map(|write| outcome(write.letter));
        Ok(outcomes.into_iter().filter_map(|outcome| outcome.or_else(|| written.next())).collect())
    }

    fn prepare<'a>(&self, schema: &Schema, change: &'a Change) -> Result<Write<'a>> {
        let (groups, note, body) = Default::default();
        let (mut write, settings) =
            (Write { change, groups, note, body, letter: 0 }, &self.settings);
        let Some(row) = change.after() else {
            // The row may have come and gone unseen, and its key may be enough to name its entry.
            let row = self.invalidates().then(|| schema.key_columns(&change.key).ok()).flatten();
            let note =
                |row: Row| self.invalidated_note(schema, &change.key, &schema.present(&row)).ok();
            write.note = row.and_then(note).unwrap_or_default();
            return Ok(write);
        };
        write.groups = entry::groups(&settings.count_by, row);
        if self.invalidates() {
            write.note = self.invalidated_note(schema, &change.key, row)?;
        } else if settings.rows {
            write.note = record::note(settings.own_name(schema, &change.key, row)?.as_deref());
            write.body = Entry::of(settings, schema, row)?.body(settings.format)?;
        }
        Ok(write)
    }

    fn invalidated_note(&self, schema: &Schema, key: &Key, row: &Row) -> Result<String> {
        let name = self.settings.own_name(schema, key, row)?.unwrap_or_default();
        Ok(record::note(Some(&(entry::digest(row) + &name))))
    }

    async fn write_versions(
        &self,
        schema: &Schema,
        writes: &mut [Write<'_>],
        follow_up: &mut FollowUp,
    ) -> Result<()> {
        // Nothing can open the store of a dropped table, and so put new primaries on record.
        let topology = self.client.topology().await?;
        let roster = if schema.key.is_empty() { "" } else { &topology.roster };
        loop {
            let placement = self.placement();
            let call = self.apply_call(schema, writes, placement, roster)?;
            failpoint("cache.before_write");
            let applied: Option<Applied> = self.client.query(call).await?;
            if let Some((
                letters,
                generation,
                is_taking_over,
                has_releases,
                has_copies,
                invalidated,
            )) = applied
            {
                writes.iter_mut().zip(letters).for_each(|(write, letter)| write.letter = letter);
                follow_up.generation.get_or_insert(generation);
                follow_up.is_taking_over |= is_taking_over;
                follow_up.has_releases |= has_releases;
                follow_up.has_copies |= has_copies;
                follow_up.invalidated.extend(invalidated);
                return Ok(());
            }
            if self.read_placement().await? == placement {
                bail!(
                    "Redis was wiped, has lost keys or has other primaries, a write to it was cut short, \
                     or a process with another config has reset the cache"
                );
            }
        }
    }

    fn apply_call(
        &self,
        schema: &Schema,
        writes: &[Write<'_>],
        placement: Placement,
        roster: &str,
    ) -> Result<Cmd> {
        let (layout, is_inline) = (&self.layout, placement == Placement::Inline);
        let (mut keys, mut more_keys) = (Vec::with_capacity(2 * writes.len()), self.groups_keys());
        let mut json = Vec::with_capacity(48 * writes.len());
        for Write { change, groups, note, .. } in writes {
            let (key, bucket) = (&change.key, layout::bucket(&change.key));
            keys.push(layout.versions(bucket));
            keys.extend(is_inline.then(|| layout.default_name(key.as_str())));
            let plain = Spelling::of(schema, key, change.version).map(|spelling| spelling.plain);
            more_keys.extend(plain.iter().map(|plain| layout.spellings(layout::bucket(plain))));
            // A version goes as text, which Lua would round to 14 digits on its way back to a string.
            let mut digits = itoa::Buffer::new();
            let (version, spelling) =
                (digits.format(change.version.0), plain.as_ref().map(spellings::place));
            let spelling = spelling.as_deref().unwrap_or_default();
            json.push(if json.is_empty() { b'[' } else { b',' });
            match change.after() {
                Some(_) => serde_json::to_writer(
                    &mut json,
                    &(key, bucket, version, spelling, note, groups),
                ),
                None => serde_json::to_writer(&mut json, &(key, bucket, version, spelling, note)),
            }?;
        }
        json.push(b']');
        let mark = match (self.settings.format, placement) {
            (Format::Invalidate, _) => record::INVALIDATED,
            _ if !self.settings.rows => record::NO_ENTRY,
            (_, Placement::Placed) => record::PLACED,
            _ => self.settings.format.mark(),
        };
        let mut call = layout
            .call(&scripts::APPLY, keys.into_iter().chain(more_keys))
            .with((&self.config_hash, placement.as_str(), roster))
            .with((mark, self.settings.lifetime(), &layout.rows, invalidation::again_at(), json));
        writes.iter().filter(|_| is_inline).for_each(|write| _ = call.arg(&write.body));
        Ok(call)
    }
}

/// How many of the leading writes suit one script.
fn script_length(writes: &[Write<'_>]) -> usize {
    let mut bytes = 0;
    let fits = |write: &&Write| {
        let had_room = bytes < SCRIPT_BYTES;
        bytes += write.body.len() + write.groups.len() + write.note.len();
        had_room
    };
    writes.iter().take(SCRIPT_ROWS).take_while(fits).count()
}

/// A change that was written before a column was added says nothing about the row as it is.
fn unwritable(schema: &Schema, change: &Change, error: &anyhow::Error) -> Outcome {
    let is_whole = |row: &Row| schema.columns.iter().all(|column| row.get(&column.name).is_some());
    match change.after().is_some_and(is_whole) {
        true => Outcome::Refused(format!("{error:#}")),
        false => Outcome::Unsure,
    }
}

fn outcome(letter: u8) -> Outcome {
    match letter {
        b'A' => Outcome::Applied,
        b'D' => Outcome::Duplicate,
        b'T' => Outcome::Refused(TAKEN.to_owned()),
        _ => Outcome::Unsure,
    }
}
