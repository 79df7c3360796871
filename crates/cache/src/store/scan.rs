//! Lists every key that has a version, and then, during a take-over, every hash that has none.

use std::collections::VecDeque;

use anyhow::Result;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowrelay_change::Key;
use rowrelay_engine::Page;
use rowrelay_schema::Schema;
use serde::{Deserialize, Serialize};

use super::CacheStore;
use crate::layout::BUCKETS;
use crate::scripts;

const CURSOR_FORMAT: u32 = 1;

/// A place in the order of a scan.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    /// The keys of a bucket come in their own order, and this is the last one that was dealt with.
    Versions { bucket: u32, after: Option<Key> },
    /// The server's cursor for the step of a SCAN that is next, or that is under way.
    Strays(u64),
}

#[derive(Deserialize, Serialize)]
struct Cursor {
    format: u32,
    generation: String,
    place: Place,
}

struct Scan<'a> {
    store: &'a CacheStore,
    schema: &'a Schema,
    rows: usize,
    generation: String,
    /// Where the listing goes on, or `None` at its end.
    unlisted: Option<Place>,
    /// The keys that are still to be read, each with the place to resume from once it has been.
    listed: VecDeque<(Key, Place)>,
}

pub fn pages<'a>(
    store: &'a CacheStore,
    schema: &'a Schema,
    rows: usize,
    from: Option<String>,
) -> BoxStream<'a, Result<Page>> {
    let begin = async move {
        let generation = store.meta_field("generation").await?.unwrap_or_default();
        let cursor = from.and_then(|cursor| serde_json::from_str::<Cursor>(&cursor).ok());
        let place = cursor
            .filter(|cursor| cursor.format == CURSOR_FORMAT && cursor.generation == generation)
            .map_or(Place::Versions { bucket: 0, after: None }, |cursor| cursor.place);
        let (rows, unlisted, listed) = (rows.max(1), Some(place), VecDeque::new());
        let scan = Scan { store, schema, rows, generation, unlisted, listed };
        anyhow::Ok(stream::try_unfold(scan, async |mut scan| {
            Ok(scan.next().await?.map(|page| (page, scan)))
        }))
    };
    stream::once(begin).try_flatten().boxed()
}

impl Scan<'_> {
    async fn next(&mut self) -> Result<Option<Page>> {
        while self.listed.len() < self.rows
            && let Some(place) = self.unlisted.take()
        {
            self.unlisted = match place {
                Place::Versions { bucket, after } => self.list_versions(bucket, after).await?,
                Place::Strays(cursor) => self.list_strays(cursor).await?,
            };
        }
        let keys = Vec::from_iter(self.listed.iter().take(self.rows).map(|(key, _)| key.clone()));
        let held = self.store.read_rows(&keys).await?;
        let Some((_, place)) = self.listed.drain(..held.len()).next_back() else { return Ok(None) };
        let cursor = Cursor { format: CURSOR_FORMAT, generation: self.generation.clone(), place };
        let rows = keys.into_iter().zip(held).collect();
        Ok(Some(Page { rows, cursor: serde_json::to_string(&cursor)? }))
    }

    async fn list_versions(&mut self, first: u32, after: Option<Key>) -> Result<Option<Place>> {
        let mut list = self.store.layout.call(&scripts::LIST);
        list.arg(first).arg(BUCKETS).arg(self.rows - self.listed.len());
        let (next, buckets): (u32, Vec<(u32, Vec<String>)>) =
            self.store.client.invoke(&list).await?;
        for (bucket, mut keys) in buckets {
            keys.sort_unstable();
            let done = after.as_ref().filter(|_| bucket == first);
            for key in keys.into_iter().map(Key::new).filter(|key| Some(key) > done) {
                self.listed.push_back((key.clone(), Place::Versions { bucket, after: Some(key) }));
            }
        }
        Ok(Some(match next < BUCKETS {
            true => Place::Versions { bucket: next, after: None },
            false => Place::Strays(0),
        }))
    }

    /// A name that could not be one of the table's keys, such as `order:stats`, is not ours.
    async fn list_strays(&mut self, cursor: u64) -> Result<Option<Place>> {
        let (store, prefix) = (self.store, &self.store.layout.rows);
        if !store.settings.rows || store.meta_field("taking_over").await?.is_none() {
            return Ok(None);
        }
        let (next, names) = store.client.scan_step(prefix.as_bytes(), cursor).await?;
        let key = |name| Some(Key::new(String::from_utf8(name).ok()?.strip_prefix(prefix)?));
        let keys: Vec<_> =
            names.into_iter().filter_map(key).filter(|key| self.schema.is_key(key)).collect();
        let versioned = store.have_versions(&keys).await?;
        let strays = keys.into_iter().zip(versioned).filter(|(_, versioned)| !versioned);
        self.listed.extend(strays.map(|(key, _)| (key, Place::Strays(cursor))));
        Ok((next != 0).then_some(Place::Strays(next)))
    }
}
