//! Reads a whole index, by ranges of the sequence number that a shard gives to each write.
//!
//! The server keeps no cursor for us, so there is none to expire, leak or run out of, and a request
//! that is repeated skips nothing. A document that is written again moves to a higher number and
//! may be passed over, so the scan goes from the newest down, and meets the busy documents first.

use anyhow::{Context, Result, ensure};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowrelay_change::{Key, Row, Version};
use rowrelay_engine::{Held, Page};
use rowrelay_runtime::refuse;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::index::{self, Index};
use crate::page_size::{self, PageSize};
use crate::{Client, document};

const CURSOR_FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Answer {
    timed_out: bool,
    _shards: Shards,
    hits: Hits,
}

#[derive(Deserialize)]
struct Shards {
    total: u32,
    successful: u32,
}

#[derive(Deserialize)]
struct Hits {
    total: Total,
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Total {
    value: usize,
}

#[derive(Deserialize)]
struct Hit {
    _id: String,
    _version: Version,
    _routing: Option<String>,
    #[serde(default)]
    _source: Row,
    /// Its sequence number.
    sort: [u64; 1],
}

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
    client: &'a Client,
    alias: &'a str,
    index: Index,
    rows: usize,
    size: PageSize,
    cursor: Cursor,
}

pub fn pages<'a>(
    client: &'a Client,
    alias: &'a str,
    rows: usize,
    from: Option<String>,
) -> BoxStream<'a, Result<Page>> {
    let begin = async move {
        let index = behind(client, alias).await?;
        index::refresh(client, &index.name).await?;
        let (generation, all) = (index.generation(), i64::MAX.unsigned_abs());
        let cursor = from
            .and_then(|cursor| serde_json::from_str::<Cursor>(&cursor).ok())
            .filter(|cursor| cursor.format == CURSOR_FORMAT && cursor.generation == generation)
            .unwrap_or(Cursor {
                format: CURSOR_FORMAT,
                generation,
                through: Some(all),
                width: all,
            });
        let scan = Scan { client, alias, index, rows, size: PageSize::default(), cursor };
        anyhow::Ok(stream::try_unfold(scan, async |mut scan| {
            Ok(scan.next().await?.map(|page| (page, scan)))
        }))
    };
    stream::once(begin).try_flatten().boxed()
}

async fn behind(client: &Client, alias: &str) -> Result<Index> {
    index::only(index::all(client, alias).await?, alias)?.context("the index is gone")
}

impl Scan<'_> {
    async fn next(&mut self) -> Result<Option<Page>> {
        let largest = self.index.number("max_result_window").unwrap_or(page_size::LARGEST);
        // The last number of a full page is read again, so a page of one would lead nowhere.
        let mut least = largest.min(2);
        while let Some(through) = self.cursor.through {
            let mut from = through.saturating_sub(self.cursor.width);
            let sizes = (least, self.rows.min(largest));
            let Hits { total, mut hits } = self.search(from, through, sizes).await?;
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
                let rows = hits.into_iter().map(|hit| self.held(hit)).collect::<Result<_>>()?;
                return Ok(Some(Page { rows, cursor: serde_json::to_string(&self.cursor)? }));
            }
        }
        let now = behind(self.client, self.alias).await?;
        ensure!(now.generation() == self.index.generation(), "the index was replaced meanwhile");
        Ok(None)
    }

    /// The highest documents of a range. Fails unless the answer accounts for all of them.
    async fn search(&self, from: u64, through: u64, sizes: (usize, usize)) -> Result<Hits> {
        let name = &self.index.name;
        let search = |size| {
            json!({
                "query": { "range": { "_seq_no": { "gte": from, "lte": through } } },
                "sort": [{ "_seq_no": "desc" }], "size": size, "version": true, "track_total_hits": true,
            })
        };
        // OpenSearch can filter and rewrite the hits of an index.
        let unaltered =
            self.index.setting("search.default_pipeline").map(|_| "?search_pipeline=_none");
        let path = format!("{name}/_search{}", unaltered.unwrap_or_default());
        let (size, reply) = self.size.post(self.client, &path, sizes, search).await?;
        let page: Answer = reply.json()?;
        self.size.learn(page.hits.hits.len(), &reply);
        ensure!(page._shards.successful == page._shards.total, "part of `{name}` is not available");
        ensure!(!page.timed_out, "a search of `{name}` timed out, so it could not be read whole");
        ensure!(
            page.hits.hits.len() == page.hits.total.value.min(size),
            "a search of `{name}` left documents out, so it could not be read whole"
        );
        Ok(page.hits)
    }

    /// Refuses a document that its key does not lead to, which could be neither judged nor deleted.
    fn held(&self, hit: Hit) -> Result<(Key, Held)> {
        let key = document::key(hit._id.clone(), &hit._source);
        let is_routed = hit._routing.is_some() && self.index.number("number_of_shards") != Some(1);
        if is_routed || document::id(&key) != hit._id {
            refuse!(
                "another writer has put a document in index `{}` with a routing or an id that \
                 Rowrelay cannot address. Stop that writer, and run `rowrelay reindex`",
                self.index.name
            );
        }
        Ok((key, Held { version: hit._version, content: Some(hit._source) }))
    }
}
