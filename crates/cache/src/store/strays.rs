//! Finds the entries to which no row's record leads.
//!
//! A primary that has lost its last writes leaves some, and so does a change of `key`. During a
//! take-over they also include all that another program has written under the cache's names.

use std::collections::VecDeque;

use anyhow::Result;
use redis::Cmd;
use rowrelay_change::{Key, Version};
use rowrelay_engine::{Generation, Removal, Strays};
use rowrelay_schema::Schema;

use super::place::{Name, call_on};
use super::placement::Placement;
use super::{CacheStore, SCRIPT_ROWS};
use crate::layout::BUCKETS;
use crate::record::{self, Record};
use crate::scripts::{self, With};

const BUCKETS_AT_ONCE: usize = 64;
const LISTED: usize = 100;

type Fields = Vec<(Vec<u8>, String)>;

/// A placed entry, as the record of its name has it.
struct Recorded {
    name: Name,
    key: Key,
    version: Version,
    /// As TYPE gives it.
    kind: &'static str,
}

impl CacheStore {
    pub(super) async fn find_strays(
        &self,
        schema: &Schema,
        generation: &Generation,
        removal: Removal,
    ) -> Result<Strays> {
        let (placement, mut strays) = (self.read_placement().await?, Strays::default());
        let buckets = if placement == Placement::Placed { 0..BUCKETS } else { 0..0 };
        let mut unread = VecDeque::from_iter(buckets.map(|bucket| (bucket, 0)));
        while !unread.is_empty() {
            let unused = self.unused_names(&mut unread).await?;
            let (leftovers, others) =
                unused.into_iter().partition(|it| self.is_leftover(schema, &it.name));
            let others = self.outlast_releases(schema, others).await?;
            strays.count += others.len() as u64;
            strays
                .keys
                .extend(others.iter().map(|it| it.key.clone()).take(LISTED - strays.keys.len()));
            let leftovers = self.cede(leftovers, removal).await?;
            let (leftovers, expired) = self.split_by_presence(leftovers).await?;
            strays.leftovers += leftovers.len() as u64;
            let doomed = match removal {
                Removal::Nothing => continue,
                Removal::Strays => others,
                Removal::Leftovers => leftovers,
            };
            // In a new generation the rows' records may be yet to come.
            let doomed =
                doomed.into_iter().chain(expired).map(|it| (it.name, Version(it.version.0 + 1)));
            let doomed = Vec::from_iter(doomed);
            if !doomed.is_empty() && self.is_generation(generation).await? {
                self.release(&doomed).await?;
            }
        }
        if removal == Removal::Strays {
            self.evict_foreign(schema, generation, placement).await?;
        }
        let has_entries = self.settings.keeps_entries()
            || (strays.leftovers > 0 && removal != Removal::Leftovers);
        if !has_entries && removal != Removal::Nothing {
            // The entries of any earlier config are gone, so their names are free again.
            self.client
                .query::<()>(self.layout.call(&scripts::DISOWN, []).with(&generation.0))
                .await?;
        }
        if self.invalidates() {
            // The process that has reconciled may end right afterwards.
            self.invalidation.finish().await?;
        }
        Ok(strays)
    }

    /// Takes a step in the first of these hashes of names, which each have their cursor, and returns
    /// the names that are not their rows'. A hash tag in `key` can put all rows in one of them.
    async fn unused_names(&self, unread: &mut VecDeque<(u32, u64)>) -> Result<Vec<Recorded>> {
        let steps = Vec::from_iter(unread.drain(..BUCKETS_AT_ONCE.min(unread.len())));
        let hashes = Vec::from_iter(steps.iter().map(|&(bucket, _)| self.layout.names(bucket)));
        let scan =
            |(hash, (_, cursor))| redis::cmd("HSCAN").with((hash, cursor, "COUNT", SCRIPT_ROWS));
        let pages: Vec<(u64, Fields)> =
            self.client.query_all(hashes.iter().zip(steps.clone()).map(scan).collect()).await?;
        let (cursors, contents): (Vec<_>, Vec<_>) = pages.into_iter().unzip();
        unread.extend(
            steps.iter().map(|&(bucket, _)| bucket).zip(cursors).filter(|&(_, cursor)| cursor != 0),
        );
        // With an expiry, a key would vanish, or be evicted under a volatile-* policy.
        let present = hashes.iter().zip(&contents).filter(|(_, content)| !content.is_empty());
        self.client.query_all::<()>(present.map(|(hash, _)| Cmd::persist(hash)).collect()).await?;
        let recorded = |(field, text): (Vec<u8>, String)| {
            let (Record { version, mark, note, .. }, name) =
                (Record::parse(&text), self.layout.name_in(&field)?);
            let key = Key::new(note.strip_prefix('\n').or(self.settings.key_in(&name))?);
            let name =
                Name { place: self.layout.record_of(&name), text: name, note: note.to_owned() };
            Some(Recorded { name, key, version, kind: record::type_of(mark) })
        };
        let mut names = Vec::from_iter(contents.into_iter().flatten().filter_map(recorded));
        let places = Vec::from_iter(names.iter().map(|it| self.layout.version_of(&it.key)));
        let mut rows = self.records(places).await?.into_iter();
        names.retain(|it| {
            let text = rows.next().flatten();
            let row = text.as_deref().map(Record::parse).filter(|row| row.mark == record::PLACED);
            row.is_none_or(|row| Name::of(&self.layout, &it.key, row.note).text != it.name.text)
        });
        Ok(names)
    }

    /// A name that a row has only just left is on record to be released, and so is no stray.
    async fn outlast_releases(
        &self,
        schema: &Schema,
        mut names: Vec<Recorded>,
    ) -> Result<Vec<Recorded>> {
        if !names.is_empty() {
            self.release_left_names(schema).await?;
            let places =
                Vec::from_iter(names.iter().map(|it| self.layout.record_of(&it.name.text)));
            let mut records = self.records(places).await?.into_iter();
            names.retain(|it| {
                records
                    .next()
                    .flatten()
                    .is_some_and(|now| Record::parse(&now).version == it.version)
            });
        }
        Ok(names)
    }

    /// Takes out the leftovers whose names another cache has now, and forgets having written them.
    async fn cede(&self, mut names: Vec<Recorded>, removal: Removal) -> Result<Vec<Recorded>> {
        if names.is_empty() {
            return Ok(names);
        }
        let mut others = (self.neighbours)();
        others.retain(|other| other.rows && other.prefix != self.settings.prefix);
        let ceded =
            names.extract_if(.., |it| others.iter().any(|other| other.could_name(&it.name.text)));
        let forget =
            Vec::from_iter(ceded.map(|it| Cmd::hdel(it.name.place.hash, it.name.place.field)));
        if removal != Removal::Nothing {
            self.client.query_all::<()>(forget).await?;
        }
        Ok(names)
    }

    async fn split_by_presence(
        &self,
        names: Vec<Recorded>,
    ) -> Result<(Vec<Recorded>, Vec<Recorded>)> {
        let ask = names.iter().map(|it| redis::cmd("TYPE").with(&it.name.text));
        let mut kinds = self.client.query_all::<String>(ask.collect()).await?.into_iter();
        Ok(names.into_iter().partition(|it| kinds.next().is_some_and(|kind| kind == it.kind)))
    }

    /// Ends a take-over. A name that no row could have, such as `order:stats`, is not the cache's.
    async fn evict_foreign(
        &self,
        schema: &Schema,
        generation: &Generation,
        placement: Placement,
    ) -> Result<()> {
        if !self.settings.keeps_entries() || self.meta_field("taking_over").await?.is_none() {
            return Ok(());
        }
        let name = |bytes: Vec<u8>| {
            let text = String::from_utf8(bytes).ok().filter(|it| self.settings.fits(schema, it))?;
            let place = match placement {
                Placement::Placed => self.layout.record_of(&text),
                _ => self.layout.version_of(&Key::new(self.settings.key_in(&text)?)),
            };
            Some(Name { text, place, note: String::new() })
        };
        let mut scan = self.client.scan(self.settings.key_start().as_bytes()).await?;
        while let Some(found) = scan.next().await?
            && self.is_generation(generation).await?
        {
            let names = Vec::from_iter(found.into_iter().filter_map(name));
            let call = |group: Vec<usize>| {
                let start = call_on(&scripts::EVICT, group.iter().map(|&at| &names[at]));
                let start = start.with(self.settings.format.mark());
                group.into_iter().fold(start, |call, at| call.with(&names[at].place.field))
            };
            let groups =
                self.client.by_slot(names.iter().map(|name| name.text.as_str()), SCRIPT_ROWS);
            self.client.query_all::<()>(groups.into_iter().map(call).collect()).await?;
        }
        Ok(())
    }

    async fn is_generation(&self, generation: &Generation) -> Result<bool> {
        Ok(self.meta_field("generation").await?.as_ref() == Some(&generation.0))
    }
}
