//! Reads a whole index, by ranges of the sequence number that a shard gives to each write.
//!
//! The server keeps no cursor for us, so there is none to expire, leak or run out of, and a request
//! that is repeated skips nothing. A document that is written again moves to a higher number and
//! may be passed over, so the scan goes from the newest down, and meets the busy documents first.

mod digests;
mod reader;

use anyhow::{Result, ensure};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowrelay_engine::Page;
use serde::{Deserialize, Serialize};

use self::reader::{Hits, Order, Reader};
use crate::{Client, index};

const CURSOR_FORMAT: u32 = 1;

/// How far a scan has come. The numbers mean something only in one generation of the index.
#[derive(Deserialize, Serialize)]
struct Cursor {
    format: u32,
    generation: String,
    /// The highest number that is still to be read, or `None` at the end.
    through: Option<u64>,
    /// How many numbers the next request covers. It bounds the server's work, which would otherwise
    /// grow with all that is left.
    width: u64,
}

struct Scan<'a> {
    reader: Reader<'a>,
    rows: usize,
    cursor: Cursor,
}

pub fn pages<'a>(
    client: &'a Client,
    alias: &'a str,
    rows: usize,
    from: Option<String>,
) -> BoxStream<'a, Result<Page>> {
    let begin = async move {
        let reader = Reader::open(client, alias).await?;
        index::refresh(client, &reader.index.name).await?;
        let (generation, all) = (reader.index.generation(), i64::MAX.unsigned_abs());
        let cursor = from
            .and_then(|cursor| serde_json::from_str::<Cursor>(&cursor).ok())
            .filter(|cursor| cursor.format == CURSOR_FORMAT && cursor.generation == generation)
            .unwrap_or(Cursor {
                format: CURSOR_FORMAT,
                generation,
                through: Some(all),
                width: all,
            });
        let scan = Scan { reader, rows, cursor };
        anyhow::Ok(stream::try_unfold(scan, async |mut scan| {
            Ok(scan.next().await?.map(|page| (page, scan)))
        }))
    };
    stream::once(begin).try_flatten().boxed()
}

impl Scan<'_> {
    async fn next(&mut self) -> Result<Option<Page>> {
        let largest = self.reader.largest();
        // The last number of a full page is read again, so a page of one would lead nowhere.
        let mut least = largest.min(2);
        while let Some(through) = self.cursor.through {
            let mut from = through.saturating_sub(self.cursor.width);
            let sizes = (least, self.rows.min(largest));
            let Hits { total, mut hits } =
                self.reader.search(from..=through, Order::Newest, sizes).await?;
            if let [first, .., last] | [first @ last] = &hits[..]
                && total.value > hits.len()
            {
                // Shards count on their own, so the page may end among several of one number.
                let ([highest], [cut]) = (first.sort, last.sort);
                if highest == cut {
                    ensure!(
                        hits.len() < largest,
                        "`index.max_result_window` is too small for a scan"
                    );
                    least = largest.min(hits.len() * 2);
                    continue;
                }
                hits.retain(|hit| hit.sort > [cut]);
                (from, self.cursor.width) = (cut + 1, (highest - cut).saturating_mul(2));
            } else {
                self.cursor.width = self.cursor.width.saturating_mul(2);
            }
            self.cursor.through = from.checked_sub(1);
            if !hits.is_empty() {
                let rows =
                    hits.into_iter().map(|hit| self.reader.held(hit)).collect::<Result<_>>()?;
                return Ok(Some(Page { rows, cursor: serde_json::to_string(&self.cursor)? }));
            }
        }
        self.reader.check_not_replaced().await.map(|()| None)
    }
}
