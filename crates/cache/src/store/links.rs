//! The parents of each row, which `lua/home/link.lua` writes.

use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use redis::Cmd;
use rowrelay_change::{Key, Version};
use rowrelay_engine::{Generation, Linked, Links, TAG_DIGITS, Tag};
use serde_json::json;

use super::{CacheStore, SCRIPT_ROWS};
use crate::layout::{self, BUCKETS};
use crate::scripts::{self, With};

const PAGE_KEYS: usize = 1000;
const BUCKETS_AT_ONCE: usize = 64;

#[async_trait]
impl Links for CacheStore {
    async fn generation(&self) -> Result<Generation> {
        Ok(Generation(self.meta_field("generation").await?.unwrap_or_default()))
    }

    async fn write(&self, linked: &[Linked]) -> Result<()> {
        for chunk in linked.chunks(SCRIPT_ROWS) {
            let arguments = |Linked { key, version, tags }: &Linked| {
                json!([key, layout::bucket(key).to_string(), version.to_string(), tags.concat()])
            };
            let json = serde_json::Value::from_iter(chunk.iter().map(arguments)).to_string();
            let has_no_tags = chunk.iter().all(|linked| linked.tags.is_empty());
            let hashes = chunk.iter().map(|linked| self.layout.links(layout::bucket(&linked.key)));
            let sets =
                chunk.iter().flat_map(|linked| &linked.tags).map(|tag| self.layout.children(tag));
            let (mut keys, mut undeclared) = (BTreeSet::new(), Vec::from_iter(hashes.chain(sets)));
            while !undeclared.is_empty() {
                keys.extend(undeclared);
                let call = self.layout.call(&scripts::LINK, keys.iter().cloned());
                undeclared = self.client.query(call.with((&json, has_no_tags))).await?;
            }
        }
        Ok(())
    }

    async fn read(&self, keys: &[Key]) -> Result<Vec<Vec<Tag>>> {
        let ask = |key: &Key| Cmd::hget(self.layout.links(layout::bucket(key)), key.as_str());
        let entries: Vec<Option<String>> =
            self.client.query_all(keys.iter().map(ask).collect()).await?;
        Ok(entries.iter().map(|entry| parse(entry.as_deref().unwrap_or_default()).1).collect())
    }

    fn find<'a>(&'a self, tags: &'a [Tag]) -> BoxStream<'a, Result<Vec<Key>>> {
        let page = move |(mut tags, mut from): (&'a [Tag], Option<String>)| async move {
            let mut keys = Vec::new();
            while let Some(tag) = tags.first().filter(|_| keys.len() < PAGE_KEYS) {
                let start =
                    from.take().map_or_else(|| format!("[{tag}"), |last| format!("({last}"));
                // No key has this byte, as UTF-8 never does.
                let end = [b"(", tag.as_bytes(), b"\xff"].concat();
                let mut range = redis::cmd("ZRANGE");
                range
                    .arg(self.layout.children(tag))
                    .arg(start)
                    .arg(end)
                    .arg(&["BYLEX", "LIMIT", "0"]);
                let members: Vec<String> = self.client.query(range.with(PAGE_KEYS)).await?;
                keys.extend(
                    members.iter().filter_map(|member| member.get(TAG_DIGITS..)).map(Key::new),
                );
                from = members.get(PAGE_KEYS - 1).cloned();
                tags = &tags[usize::from(from.is_none())..];
            }
            Ok((!keys.is_empty()).then_some((keys, (tags, from))))
        };
        stream::try_unfold((tags, None), page).boxed()
    }

    fn older(&self, than: Version) -> BoxStream<'_, Result<Vec<Key>>> {
        let page = move |first: u32| async move {
            let ask = (first..BUCKETS)
                .take(BUCKETS_AT_ONCE)
                .map(|it| Cmd::hgetall(self.layout.links(it)));
            let hashes: Vec<Vec<(String, String)>> = self.client.query_all(ask.collect()).await?;
            let older = hashes.into_iter().flatten().filter(|(_, entry)| parse(entry).0 < than);
            Ok(older.map(|(key, _)| Key::new(key)).collect())
        };
        stream::iter((0..BUCKETS).step_by(BUCKETS_AT_ONCE)).then(page).boxed()
    }
}

fn parse(entry: &str) -> (Version, Vec<Tag>) {
    let (version, tags) = entry.split_once(' ').unwrap_or_default();
    let tags =
        tags.as_bytes().chunks(TAG_DIGITS).map(|tag| String::from_utf8_lossy(tag).into_owned());
    (Version(version.parse().unwrap_or_default()), tags.collect())
}
