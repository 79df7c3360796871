//! What a cache has in Redis, found without its section of the config or its table.
//!
//! An entry is deleted only if a record says that Rowrelay wrote it, and never by a pattern. The keys
//! that an application writes under `format = "invalidate"` have no such record.

mod neighbours;

use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use redis::Cmd;
use rowrelay_runtime::{failpoint, refuse};
use uuid::Uuid;

pub use self::neighbours::Neighbours;
use crate::Client;
use crate::layout::{BUCKETS, Layout, Place};
use crate::record::{self, Record};
use crate::scripts::{self, With};
use crate::store::{FORMATS, Name, SCRIPT_ROWS, call_on};

const HASHES_AT_ONCE: usize = 64;

type Fields = Vec<(Vec<u8>, String)>;

/// The entries, counts and bookkeeping of one cache.
pub struct Remains {
    client: Client,
    layout: Layout,
    meta: HashMap<String, String>,
}

/// How many of a cache's entries there are.
#[derive(Default)]
pub struct Entries {
    pub own: u64,
    /// Another cache has these names now, so they stay.
    pub ceded: u64,
}

impl Remains {
    /// `owner` is the config's `name`.
    pub async fn find(client: Client, owner: &str, prefix: &str) -> Result<Remains> {
        let layout = Layout::new(&client, owner, prefix);
        let meta: HashMap<String, String> =
            client.query(Cmd::hgetall(layout.named("meta"))).await?;
        if let Some(format) = meta.get("format").filter(|it| !FORMATS.contains(&it.as_str())) {
            refuse!(
                "the keys under `{}` have format {format}, which this release does not know; upgrade Rowrelay",
                layout.public
            );
        }
        Ok(Remains { client, layout, meta })
    }

    /// Whether another installation of the same `name` has filled it.
    pub fn is_foreign(&self, installation: Uuid) -> bool {
        self.meta.get("installation").is_some_and(|stamp| *stamp != installation.to_string())
    }

    pub fn has_counts(&self) -> bool {
        self.meta.contains_key("published")
    }

    /// Deletes the counts that readers get. Nothing may be writing the cache.
    pub async fn withdraw_counts(&self) -> Result<()> {
        let layout = &self.layout;
        let columns = self.meta.get("count_by").map_or("[]", String::as_str);
        let columns: Vec<String> = serde_json::from_str(columns)?;
        let groups = columns.iter().flat_map(|it| [layout.groups(it), layout.public_groups(it)]);
        self.unlink(groups.chain([layout.total()]).collect()).await?;
        self.client.query(Cmd::hdel(layout.named("meta"), "published")).await
    }

    /// Returns `None` if Redis has nothing of the cache.
    pub async fn count(&self, neighbours: &Neighbours) -> Result<Option<Entries>> {
        self.walk(neighbours, false).await
    }

    /// Deletes it all, and returns what [`Remains::count`] would have.
    pub async fn remove(&self, neighbours: &Neighbours) -> Result<Option<Entries>> {
        // If this is cut short and the cache is configured again, it is rebuilt.
        let generation = self.meta.get("generation").map_or("", String::as_str);
        let spoil = self.layout.call(&scripts::AMEND, []).with((generation, "unsound", 1));
        self.client.query::<()>(spoil).await?;
        self.withdraw_counts().await?;
        let entries = self.walk(neighbours, true).await?;
        self.unlink(self.layout.all_buckets().collect()).await?;
        // Meta is among these. It goes last, since it says whose the others are.
        self.client.query::<()>(Cmd::unlink(Vec::from_iter(self.layout.usual_keys()))).await?;
        Ok(entries)
    }

    async fn walk(&self, neighbours: &Neighbours, remove: bool) -> Result<Option<Entries>> {
        let (layout, mut entries) = (&self.layout, Entries::default());
        let versions = self.occupied(|bucket| layout.versions(bucket)).await?;
        let names = self.occupied(|bucket| layout.names(bucket)).await?;
        if self.meta.is_empty() && versions.is_empty() && names.is_empty() {
            return Ok(None);
        }
        // In format 1, a row's record looks the same whether or not the cache keeps entries.
        let may_have_inline = self.meta.is_empty() || self.meta.contains_key("owns_rows");
        for hashes in versions.chunks(HASHES_AT_ONCE).filter(|_| may_have_inline) {
            let pages = self.client.query_all(hashes.iter().map(Cmd::hgetall).collect()).await?;
            let found = hashes.iter().zip(pages).flat_map(|(hash, page)| self.named(hash, page));
            self.take(found.collect(), neighbours, remove, &mut entries).await?;
        }
        // A hash tag in `key` can put all names in one hash, so these are read in steps.
        let mut unread = VecDeque::from_iter(names.iter().map(|hash| (hash, 0)));
        while !unread.is_empty() {
            let steps = Vec::from_iter(unread.drain(..HASHES_AT_ONCE.min(unread.len())));
            let scan = |&(hash, cursor): &(&String, u64)| {
                redis::cmd("HSCAN").with((hash, cursor, "COUNT", SCRIPT_ROWS))
            };
            let pages: Vec<(u64, Fields)> =
                self.client.query_all(steps.iter().map(scan).collect()).await?;
            let mut found = Vec::new();
            for ((hash, _), (cursor, page)) in steps.into_iter().zip(pages) {
                unread.extend((cursor != 0).then_some((hash, cursor)));
                found.extend(self.named(hash, page));
            }
            self.take(found, neighbours, remove, &mut entries).await?;
        }
        Ok(Some(entries))
    }

    /// The entries that these records stand for, each with its type.
    fn named(&self, hash: &str, records: Fields) -> Vec<(Name, &'static str)> {
        let named = |(field, text): (Vec<u8>, String)| {
            let mark = Some(Record::parse(&text).mark).filter(|mark| record::has_entry(mark))?;
            let (text, place) = (self.layout.name_in(&field)?, Place { hash: hash.into(), field });
            Some((Name { text, place, note: String::new() }, record::type_of(mark)))
        };
        records.into_iter().filter_map(named).collect()
    }

    /// Counts those of these entries that are still as they were written, and deletes them if asked.
    async fn take(
        &self,
        recorded: Vec<(Name, &'static str)>,
        neighbours: &Neighbours,
        remove: bool,
        entries: &mut Entries,
    ) -> Result<()> {
        let ask = recorded.iter().map(|(name, _)| redis::cmd("TYPE").with(&name.text));
        let kinds: Vec<String> = self.client.query_all(ask.collect()).await?;
        let present = recorded.into_iter().zip(kinds).filter(|((_, written), now)| written == now);
        let mut names = Vec::from_iter(present.map(|((name, _), _)| name));
        let present = names.len();
        neighbours.take_out_theirs(&self.client, &mut names).await?;
        entries.own += names.len() as u64;
        entries.ceded += (present - names.len()) as u64;
        if remove {
            let call = |group: Vec<usize>| {
                let start = call_on(&scripts::ERASE, group.iter().map(|&at| &names[at]));
                group.into_iter().fold(start, |call, at| call.with(&names[at].place.field))
            };
            let groups = self.client.by_slot(names.iter().map(|it| it.text.as_str()), SCRIPT_ROWS);
            self.client.query_all::<()>(groups.into_iter().map(call).collect()).await?;
            failpoint("cache.after_erase");
        }
        Ok(())
    }

    async fn occupied(&self, hash: impl Fn(u32) -> String) -> Result<Vec<String>> {
        self.client.existing((0..BUCKETS).map(hash).collect()).await
    }

    async fn unlink(&self, keys: Vec<String>) -> Result<()> {
        let groups = self.client.by_slot(keys.iter().map(String::as_str), SCRIPT_ROWS);
        let unlink =
            |group: Vec<usize>| Cmd::unlink(Vec::from_iter(group.iter().map(|&at| &keys[at])));
        self.client.query_all::<()>(groups.into_iter().map(unlink).collect()).await.map(drop)
    }
}
