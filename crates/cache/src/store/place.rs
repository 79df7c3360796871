//! Writes and deletes placed entries, each beside the record of its name.
//!
//! For one name, as for one key, a higher version is newer: a row can take a unique value only after
//! the row that had it has given it up. So rows that swap names need no order among themselves.

use anyhow::{Context, Result};
use redis::Cmd;
use rowrelay_change::{Key, Version};
use rowrelay_runtime::failpoint;
use rowrelay_schema::Schema;

use super::placement::Placement;
use super::write::{FollowUp, SCRIPT_BYTES, Write};
use super::{CacheStore, SCRIPT_ROWS};
use crate::backlog::Backlog;
use crate::layout::{self, Layout, Place, RELEASING};
use crate::record::{self, Record};
use crate::scripts::{self, Script, With};

/// The name of one row's placed entry.
pub struct Name {
    pub text: String,
    pub place: Place,
    /// What the name's record says of its row.
    pub note: String,
}

impl Name {
    /// `note` is that of the row's record.
    pub fn of(layout: &Layout, key: &Key, note: &str) -> Name {
        let own = note.strip_prefix('\n');
        let text = own.map_or_else(|| layout.default_name(key.as_str()), String::from);
        Name { place: layout.record_of(&text), text, note: record::note(own.map(|_| key.as_str())) }
    }
}

impl CacheStore {
    /// Writes the entry of each change whose version was taken, and changes its letter if that fails.
    pub(super) async fn place(&self, writes: &mut [Write<'_>], follow_up: &FollowUp) -> Result<()> {
        if self.placement() != Placement::Placed || !self.settings.keeps_entries() {
            // No entry is owed for these.
            writes.iter_mut().filter(|write| write.letter == b'L').for_each(|it| it.letter = b'D');
            return Ok(());
        }
        failpoint("cache.before_entries");
        let is_due = |write: &&mut Write| write.letter == b'A' && write.change.after().is_some();
        let mut due = Vec::from_iter(writes.iter_mut().filter(is_due));
        let name = |write: &&mut Write| Name::of(&self.layout, &write.change.key, &write.note);
        let names = Vec::from_iter(due.iter().map(name));
        let widest = due.iter().map(|write| write.body.len()).max().unwrap_or_default();
        let most = (SCRIPT_BYTES / widest.max(1)).clamp(1, SCRIPT_ROWS);
        let groups = self.client.by_slot(names.iter().map(|name| name.text.as_str()), most);
        let (mark, lifetime) = (self.settings.format.mark(), self.settings.lifetime());
        let call = |group: &Vec<usize>| {
            let mut call = call_on(&scripts::PLACE, group.iter().map(|&at| &names[at]));
            call.arg((mark, &lifetime, follow_up.is_taking_over));
            for &at in group {
                let (name, write) = (&names[at], &due[at]);
                call.arg((&name.place.field, write.change.version.0, &name.note, &write.body));
            }
            call
        };
        let letters: Vec<Vec<u8>> =
            self.client.query_all(groups.iter().map(call).collect()).await?;
        for (&at, letter) in groups.iter().flatten().zip(letters.into_iter().flatten()) {
            due[at].letter = letter;
        }
        // This writer may have been held up while Redis lost what would have kept a deleted row out.
        if !due.is_empty() && self.meta_field("generation").await? != follow_up.generation {
            let just_after = due.iter().map(|write| Version(write.change.version.0 + 1));
            self.release(&Vec::from_iter(names.into_iter().zip(just_after))).await?;
            due.iter_mut().for_each(|write| write.letter = b'U');
        }
        let mut late = Vec::from_iter(writes.iter_mut().filter(|write| write.letter == b'L'));
        let keys = Vec::from_iter(late.iter().map(|write| write.change.key.clone()));
        for (write, is_placed) in late.iter_mut().zip(self.are_placed(&keys).await?) {
            write.letter = if is_placed { b'D' } else { b'U' };
        }
        Ok(())
    }

    /// Whether each key has a version, and the entry that goes with it has been written.
    pub(super) async fn are_placed(&self, keys: &[Key]) -> Result<Vec<bool>> {
        let records = self.records(keys.iter().map(|key| self.layout.version_of(key))).await?;
        let mut placed = Vec::from_iter(records.iter().map(Option::is_some));
        let (mut asked, mut places) = (Vec::new(), Vec::new());
        for (at, record) in records.iter().enumerate() {
            if let Some(row) =
                record.as_deref().map(Record::parse).filter(|it| it.mark == record::PLACED)
            {
                asked.push((at, row.version));
                places.push(Name::of(&self.layout, &keys[at], row.note).place);
            }
        }
        for ((at, version), name) in asked.into_iter().zip(self.records(places).await?) {
            placed[at] = name.is_some_and(|name| Record::parse(&name).version >= version);
        }
        Ok(placed)
    }

    /// Deletes the entries under the names that rows have left. Those of an earlier config stay.
    pub(super) async fn release_left_names(&self, schema: &Schema) -> Result<()> {
        let mut backlog = Backlog::new(&self.client, &self.layout, RELEASING, &self.config_hash);
        while let Some(members) = backlog.next().await? {
            let mut left = Vec::new();
            for member in members {
                // The parser's own message may quote a key.
                let (key, version, note): (Key, String, String) =
                    serde_json::from_str(&member).ok().with_context(|| {
                        format!("another writer has changed `{}`", self.layout.named(RELEASING))
                    })?;
                left.push((Name::of(&self.layout, &key, &note), Version(version.parse()?)));
            }
            left.retain(|(name, _)| !self.is_leftover(schema, name));
            self.release(&left).await?;
        }
        Ok(())
    }

    /// Whether readers of this config would never look there.
    pub(super) fn is_leftover(&self, schema: &Schema, name: &Name) -> bool {
        let is_default = name.note.is_empty() && !self.settings.has_template();
        !is_default && !self.settings.fits(schema, &name.text)
    }

    /// Deletes each entry that its row wrote below the version.
    pub(super) async fn release(&self, left: &[(Name, Version)]) -> Result<()> {
        let groups =
            self.client.by_slot(left.iter().map(|(name, _)| name.text.as_str()), SCRIPT_ROWS);
        let call = |group: Vec<usize>| {
            let start = call_on(&scripts::RELEASE, group.iter().map(|&at| &left[at].0));
            let left = group.into_iter().map(|at| &left[at]);
            left.fold(start, |call, (name, version)| {
                call.with((&name.place.field, version.0, &name.note))
            })
        };
        self.client.query_all::<()>(groups.into_iter().map(call).collect()).await.map(drop)
    }
}

/// A call that declares the hash of each one's record, and its entry.
pub fn call_on<'a>(script: &Script, names: impl Iterator<Item = &'a Name>) -> Cmd {
    let mut keys = Vec::from_iter(names.flat_map(|name| [&name.place.hash, &name.text]));
    let absent = keys.first().map(|hash| layout::absent_beside(hash));
    keys.extend(&absent);
    script.call(&keys)
}
