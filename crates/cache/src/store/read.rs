//! Reads back what Redis holds.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use redis::Cmd;
use rowrelay_change::{Key, Version};
use rowrelay_engine::{Held, READ_BYTES};

use super::place::{Name, call_on};
use super::placement::Placement;
use super::{CacheStore, SCRIPT_ROWS};
use crate::layout::Place;
use crate::record::{self, Record};
use crate::scripts::{self, With};

/// What `lua/slot/read.lua` returns for one entry.
type Reply = (Option<String>, usize, i64, Option<Vec<Vec<u8>>>);

/// An entry, with the record that is beside it.
#[derive(Default)]
pub(super) struct Stored {
    pub record: Option<String>,
    /// Negative if it does not expire.
    pub seconds_to_live: i64,
    /// The string, or the hash's fields and values. There are none if it is absent or another's.
    pub words: Vec<Vec<u8>>,
}

impl CacheStore {
    /// Reads the leading keys, until their rows fill [`READ_BYTES`].
    pub(super) async fn read_rows(&self, keys: &[Key]) -> Result<Vec<Held>> {
        let (mut held, mut room) = (Vec::with_capacity(keys.len()), READ_BYTES);
        let placement =
            if keys.is_empty() { self.placement() } else { self.read_placement().await? };
        while held.len() < keys.len() && room > 0 {
            let wave = &keys[held.len()..keys.len().min(held.len() + self.wave.load(Relaxed))];
            held.extend(match placement {
                Placement::Inline => self.read_inline(wave, &mut room).await?,
                _ => self.read_apart(wave, &mut room).await?,
            });
        }
        let mut unknown =
            Vec::from_iter(held.iter_mut().zip(keys).filter(|(it, _)| it.content.is_none()));
        let deleted = self.layout.named("deleted");
        let ask = unknown.iter().map(|(_, key)| Cmd::zscore(&deleted, key.as_str()));
        let versions: Vec<Option<f64>> = self.client.query_all(ask.collect()).await?;
        for ((held, _), version) in unknown.iter_mut().zip(versions) {
            held.version = Version(version.unwrap_or_default() as u64);
        }
        Ok(held)
    }

    /// An entry that awaits a take-over has no version, and so does not count as held.
    pub(super) async fn have_versions(&self, keys: &[Key]) -> Result<Vec<bool>> {
        let places = keys.iter().map(|key| self.layout.version_of(key));
        self.client.query_all(places.map(|it| Cmd::hexists(it.hash, it.field)).collect()).await
    }

    pub(super) async fn records(
        &self,
        places: impl IntoIterator<Item = Place>,
    ) -> Result<Vec<Option<String>>> {
        let ask = places.into_iter().map(|place| Cmd::hget(place.hash, place.field));
        self.client.query_all(ask.collect()).await
    }

    async fn read_inline(&self, keys: &[Key], room: &mut usize) -> Result<Vec<Held>> {
        let name = |key: &Key| Name {
            text: self.layout.default_name(key.as_str()),
            place: self.layout.version_of(key),
            note: String::new(),
        };
        let held = |stored: Stored| {
            let Some(row) = stored.record.as_deref().map(Record::parse) else {
                return Held::default();
            };
            let entry =
                [record::HASH, record::STRING].contains(&row.mark).then_some((row.mark, &stored));
            Held { version: row.version, content: Some(self.content(&row, entry)) }
        };
        let entries = self.read_entries(&Vec::from_iter(keys.iter().map(name)), room).await?;
        Ok(entries.into_iter().map(held).collect())
    }

    /// The rows' records come first, since they have the names.
    async fn read_apart(&self, keys: &[Key], room: &mut usize) -> Result<Vec<Held>> {
        let records = self.records(keys.iter().map(|key| self.layout.version_of(key))).await?;
        let rows = Vec::from_iter(records.iter().map(|it| it.as_deref().map(Record::parse)));
        let placed = keys.iter().zip(&rows).filter_map(|(key, row)| {
            let row = row.as_ref().filter(|row| row.mark == record::PLACED)?;
            Some(Name::of(&self.layout, key, row.note))
        });
        let names = Vec::from_iter(placed);
        let mut entries = names.iter().zip(self.read_entries(&names, room).await?);
        *room = room.saturating_sub(records.iter().flatten().map(String::len).sum());
        let held = rows.into_iter().map_while(|row| {
            let Some(row) = row else { return Some(Held::default()) };
            if row.mark != record::PLACED {
                return Some(Held {
                    version: row.version,
                    content: Some(self.content(&row, None)),
                });
            }
            let (name, stored) = entries.next()?;
            let own = stored.record.as_deref().map(Record::parse).filter(|it| it.note == name.note);
            // An entry that has expired is still wrong if its last write never came.
            let entry =
                own.as_ref().filter(|own| own.version >= row.version || !stored.words.is_empty());
            let content = self.content(&row, entry.map(|own| (own.mark, &stored)));
            Some(Held {
                version: own.map_or(row.version, |own| own.version),
                content: Some(content),
            })
        });
        Ok(held.collect())
    }

    /// Reads the leading entries until they fill the room, and at least one.
    ///
    /// Each script gets its share of the room, and gives only the size of an entry that passes it.
    async fn read_entries(&self, names: &[Name], room: &mut usize) -> Result<Vec<Stored>> {
        let call = |group: &[usize], room: usize| {
            let start = call_on(&scripts::READ, group.iter().map(|&at| &names[at])).with(room);
            group.iter().fold(start, |call, &at| call.with(&names[at].place.field))
        };
        let groups = self.client.by_slot(names.iter().map(|name| name.text.as_str()), SCRIPT_ROWS);
        let calls = groups.iter().map(|group| call(group, *room * group.len() / names.len()));
        let answers: Vec<Vec<Reply>> = self.client.query_all(calls.collect()).await?;
        let mut replies = vec![None; names.len()];
        for (group, answer) in groups.iter().zip(answers) {
            group.iter().zip(answer).for_each(|(&at, reply)| replies[at] = Some(reply));
        }
        let mut taken = Vec::with_capacity(names.len());
        for reply in replies.into_iter().map_while(|reply| reply) {
            *room = room.saturating_sub(reply.1);
            taken.push(reply);
            if *room == 0 {
                break;
            }
        }
        // Wide rows are asked for a few at a time, as Redis reads each in order to measure it.
        let bytes = taken.iter().map(|reply| reply.1).sum::<usize>().max(1);
        self.wave
            .store((2 * READ_BYTES * taken.len().max(1) / bytes).clamp(1, SCRIPT_ROWS), Relaxed);
        let wide = Vec::from_iter((0..taken.len()).filter(|&at| taken[at].3.is_none()));
        let calls = wide.iter().map(|&at| call(&[at], usize::MAX));
        let answers: Vec<Vec<Reply>> = self.client.query_all(calls.collect()).await?;
        wide.into_iter()
            .zip(answers.into_iter().flatten())
            .for_each(|(at, reply)| taken[at] = reply);
        let stored = |(record, _, seconds_to_live, words): Reply| Stored {
            record,
            seconds_to_live,
            words: words.unwrap_or_default(),
        };
        Ok(taken.into_iter().map(stored).collect())
    }
}
