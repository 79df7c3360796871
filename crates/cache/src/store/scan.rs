//! Lists every key that has a version.

use std::collections::VecDeque;

use anyhow::Result;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowrelay_change::Key;
use rowrelay_engine::Page;
use serde::{Deserialize, Serialize};

use super::CacheStore;
use crate::layout::{self, Window};
use crate::scripts::{self, With};

const CURSOR_FORMAT: u32 = 2;

#[derive(Deserialize, Serialize)]
struct Cursor {
    format: u32,
    generation: String,
    /// Keys come by bucket, and in their own order within one. This is the last that was dealt with.
    after: Key,
}

struct Scan<'a> {
    store: &'a CacheStore,
    rows: usize,
    generation: String,
    after: Option<(u32, Key)>,
    /// Where the listing goes on.
    unlisted: Window,
    /// The keys that are still to be read.
    listed: VecDeque<Key>,
}

pub fn pages(store: &CacheStore, rows: usize, from: Option<String>) -> BoxStream<'_, Result<Page>> {
    let begin = async move {
        let generation = store.meta_field("generation").await?.unwrap_or_default();
        let cursor = from.and_then(|cursor| serde_json::from_str::<Cursor>(&cursor).ok());
        let after = cursor
            .filter(|cursor| cursor.format == CURSOR_FORMAT && cursor.generation == generation)
            .map(|cursor| (layout::bucket(&cursor.after), cursor.after));
        let unlisted = Window::at(after.as_ref().map_or(0, |&(bucket, _)| bucket));
        let scan =
            Scan { store, rows: rows.max(1), generation, after, unlisted, listed: VecDeque::new() };
        anyhow::Ok(stream::try_unfold(scan, async |mut scan| {
            Ok(scan.next().await?.map(|page| (page, scan)))
        }))
    };
    stream::once(begin).try_flatten().boxed()
}

impl Scan<'_> {
    async fn next(&mut self) -> Result<Option<Page>> {
        while self.listed.len() < self.rows && !self.unlisted.is_at_end() {
            self.list().await?;
        }
        let keys = Vec::from_iter(self.listed.iter().take(self.rows).cloned());
        let held = self.store.read_rows(&keys).await?;
        let Some(after) = self.listed.drain(..held.len()).next_back() else { return Ok(None) };
        let cursor = Cursor { format: CURSOR_FORMAT, generation: self.generation.clone(), after };
        let rows = keys.into_iter().zip(held).collect();
        Ok(Some(Page { rows, cursor: serde_json::to_string(&cursor)? }))
    }

    async fn list(&mut self) -> Result<()> {
        let layout = &self.store.layout;
        let list =
            layout.call(&scripts::LIST, self.unlisted.0.clone().map(|it| layout.versions(it)));
        let list = list.with((self.unlisted.bounds(), self.rows - self.listed.len()));
        let (next, buckets): (u32, Vec<(u32, Vec<String>)>) = self.store.client.query(list).await?;
        for (bucket, mut keys) in buckets {
            keys.sort_unstable();
            let done = self.after.as_ref().filter(|after| after.0 == bucket).map(|(_, key)| key);
            self.listed.extend(keys.into_iter().map(Key::new).filter(|key| Some(key) > done));
        }
        self.unlisted.move_to(next);
        Ok(())
    }
}
