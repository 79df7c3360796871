//! Tells what an index holds, and reads only the documents that were written since the last time.
//!
//! Every write, by anyone, takes a new sequence number in its shard, so the document under a number
//! never changes. The ledger keeps the digests of those that were read, in a row of sheets for each
//! shard. Nothing is added to a document, and writes cost nothing more.

use std::collections::HashMap;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowrelay_change::Key;
use rowrelay_engine::{Digest, DigestPage, Digests};
use rowrelay_schema::Schema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reader::{Hits, Order, Reader, numbered};
use crate::ledger::Sheet;
use crate::{Client, SearchStore, document, index};

const CURSOR_FORMAT: u32 = 1;
/// A sheet is full at this many documents, or at this many bytes of keys.
const SHEET_DOCUMENTS: usize = 2000;
const SHEET_BYTES: usize = 256 << 10;
/// A sheet is made anew once it has lost one in this many, as each lost document costs a look-up.
const WORN_AT_ONE_IN: usize = 16;
/// A shard's sheets are dropped, to be made anew, once they are this many times as many as it needs.
const MOST_WASTE: usize = 4;

/// How far a scan has come.
#[derive(Default, Deserialize, Serialize)]
struct Cursor {
    format: u32,
    generation: String,
    shard: usize,
    /// The place of the next sheet in the shard's row, and its first number.
    place: usize,
    from: u64,
    /// The weight of the shard's sheets so far, in which a full one has [`SHEET_BYTES`].
    weight: usize,
}

/// The highest numbers of a shard, or -1.
#[derive(Clone, Copy, Deserialize)]
struct Head {
    max_seq_no: i64,
    /// Every copy has every write up to this one, and no failover takes it back.
    global_checkpoint: i64,
}

struct Scan<'a> {
    store: &'a SearchStore,
    reader: Reader<'a>,
    uncompared: Vec<String>,
    heads: Vec<Head>,
    cursor: Cursor,
    /// How many numbers the next request covers, which bounds the server's work.
    width: u64,
}

#[async_trait]
impl Digests for SearchStore {
    fn scan<'a>(
        &'a self,
        schema: &'a Schema,
        from: Option<String>,
    ) -> BoxStream<'a, Result<DigestPage>> {
        let begin = async move {
            let reader = Reader::open(&self.client, &self.write_alias).await?;
            // The heads come first, so that the refresh shows every write below them.
            let heads = heads(&self.client, &reader.index).await?;
            index::refresh(&self.client, &reader.index.name).await?;
            let generation = reader.index.generation();
            let cursor = from
                .and_then(|cursor| serde_json::from_str::<Cursor>(&cursor).ok())
                .filter(|cursor| cursor.format == CURSOR_FORMAT && cursor.generation == generation)
                .unwrap_or(Cursor { format: CURSOR_FORMAT, generation, ..Cursor::default() });
            let (uncompared, width) =
                (self.uncompared_fields(schema).await?, SHEET_DOCUMENTS as u64);
            let scan = Scan { store: self, reader, uncompared, heads, cursor, width };
            anyhow::Ok(stream::try_unfold(scan, async |mut scan| {
                Ok(scan.next().await?.map(|page| (page, scan)))
            }))
        };
        stream::once(begin).try_flatten().boxed()
    }

    async fn holds_all(&self, keys: &[Key]) -> Result<bool> {
        let ids = Vec::from_iter(keys.iter().map(document::id));
        let path = format!("{}/_search?request_cache=false", self.write_alias);
        Ok(count(&self.client, &path, json!({ "terms": { "_id": ids } })).await? == keys.len())
    }
}

impl Scan<'_> {
    async fn next(&mut self) -> Result<Option<DigestPage>> {
        let Cursor { shard, place, from, .. } = self.cursor;
        let Some(&head) = self.heads.get(shard) else {
            return self.reader.check_not_replaced().await.map(|()| None);
        };
        let (ledger, end) = (&self.store.ledger, past(head.max_seq_no));
        let fits = |sheet: &Sheet| {
            sheet.generation == self.cursor.generation && sheet.from == from && sheet.until > from
        };
        let sheet = match ledger.sheet(shard, place).await?.filter(fits) {
            Some(kept) if !self.is_worn(&kept).await? => kept,
            worn => {
                let sheet = self.read(worn.as_ref().map_or(end, |worn| worn.until)).await?;
                // The last documents are read each time, until they fill a sheet.
                let is_complete = worn.is_some() || weight(&sheet.digests) >= SHEET_BYTES;
                if is_complete && sheet.until <= past(head.global_checkpoint) {
                    ledger.keep_sheet(shard, place, &sheet).await?;
                }
                sheet
            }
        };
        let cursor = &mut self.cursor;
        (cursor.place, cursor.from) = (place + 1, sheet.until);
        cursor.weight += weight(&sheet.digests);
        if sheet.until >= end {
            if cursor.place > MOST_WASTE * (cursor.weight / SHEET_BYTES + 1) {
                ledger.drop_sheets(shard, cursor.place).await?;
            }
            (cursor.shard, cursor.place, cursor.from, cursor.weight) = (shard + 1, 0, 0, 0);
        }
        Ok(Some(DigestPage { digests: sheet.digests, cursor: serde_json::to_string(cursor)? }))
    }

    async fn is_worn(&self, sheet: &Sheet) -> Result<bool> {
        let (path, had) = (self.reader.path(Some(self.cursor.shard)), sheet.digests.len());
        let has =
            count(&self.store.client, &path, numbered(&(sheet.from..=sheet.until - 1))).await?;
        Ok(!(had - had / WORN_AT_ONE_IN..=had).contains(&has))
    }

    /// Reads the documents that follow the cursor, until they fill a sheet or their numbers reach `end`.
    async fn read(&mut self, end: u64) -> Result<Sheet> {
        let Cursor { shard, from, .. } = self.cursor;
        let (mut until, mut digests) = (from, Vec::new());
        while until < end && weight(&digests) < SHEET_BYTES {
            let mut through = until.saturating_add(self.width).min(end - 1);
            let sizes = (1, (SHEET_DOCUMENTS - digests.len()).min(self.reader.largest()));
            let Hits { total, hits } =
                self.reader.search(until..=through, Order::OldestOfShard(shard), sizes).await?;
            if let Some(last) = hits.last().filter(|_| total.value > hits.len()) {
                [through] = last.sort;
            }
            let covered = through + 1 - until;
            (until, self.width) =
                (through + 1, covered.saturating_mul(2).max(SHEET_DOCUMENTS as u64));
            for hit in hits {
                let (key, held) = self.reader.held(hit)?;
                digests
                    .push((key, Digest::of(&held.content.unwrap_or_default(), &self.uncompared)?));
            }
        }
        Ok(Sheet { generation: self.cursor.generation.clone(), from, until, digests })
    }
}

fn past(number: i64) -> u64 {
    u64::try_from(number).map_or(0, |number| number + 1)
}

/// It reaches [`SHEET_BYTES`] when the digests fill a sheet in either way.
fn weight(digests: &[(Key, Digest)]) -> usize {
    let bytes = digests.iter().map(|(key, _)| key.as_str().len()).sum();
    (digests.len() * SHEET_BYTES / SHEET_DOCUMENTS).max(bytes)
}

/// One for each shard, in order.
async fn heads(client: &Client, index: &index::Index) -> Result<Vec<Head>> {
    #[derive(Deserialize)]
    struct ShardCopy {
        seq_no: Head,
    }
    let name = &index.name;
    let path = format!("{name}/_stats/docs?level=shards&filter_path=indices.*.shards.*.seq_no");
    let stats: Value = client.get(&path).await?.json()?;
    let shards = HashMap::<String, Vec<ShardCopy>>::deserialize(&stats["indices"][name]["shards"]);
    let shards = shards.unwrap_or_default();
    let head = |shard: usize| {
        let copies = shards.get(&shard.to_string())?.iter().map(|copy| copy.seq_no);
        copies.max_by_key(|head| (head.max_seq_no, head.global_checkpoint))
    };
    let heads: Option<_> = (0..index.number("number_of_shards").unwrap_or(1)).map(head).collect();
    heads.with_context(|| format!("part of `{name}` is not available"))
}

/// A search that fails in part counts too few, which only has the documents read instead.
async fn count(client: &Client, path: &str, query: Value) -> Result<usize> {
    #[derive(Deserialize)]
    struct Answer {
        hits: Hits,
    }
    let mut search = json!({ "size": 0, "track_total_hits": true });
    search["query"] = query;
    Ok(client.post(path, &search).await?.json::<Answer>()?.hits.total.value)
}
