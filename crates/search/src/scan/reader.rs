//! Reads the documents in a range of sequence numbers.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use rowrelay_change::{Key, Row, Version};
use rowrelay_engine::Held;
use rowrelay_runtime::{Failure, refuse};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::index::{self, Index};
use crate::page_size::{self, PageSize};
use crate::{Client, document};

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
pub struct Hits {
    pub total: Total,
    pub hits: Vec<Hit>,
}

#[derive(Deserialize)]
pub struct Total {
    pub value: usize,
}

#[derive(Deserialize)]
pub struct Hit {
    _id: String,
    _version: Version,
    _routing: Option<String>,
    #[serde(default)]
    _source: Row,
    /// Its sequence number.
    pub sort: [u64; 1],
}

/// Which of a range's documents come first.
#[derive(Clone, Copy)]
pub enum Order {
    Newest,
    /// The documents of other shards do not come at all.
    OldestOfShard(usize),
}

/// Reads the index that was behind an alias when it was opened.
pub struct Reader<'a> {
    client: &'a Client,
    alias: &'a str,
    pub index: Index,
    size: PageSize,
}

pub fn numbered(numbers: &RangeInclusive<u64>) -> Value {
    json!({ "range": { "_seq_no": { "gte": numbers.start(), "lte": numbers.end() } } })
}

impl<'a> Reader<'a> {
    pub async fn open(client: &'a Client, alias: &'a str) -> Result<Reader<'a>> {
        let index = index::only(index::all(client, alias).await?, alias)?;
        let index = index.context("the index is gone")?;
        Ok(Reader { client, alias, index, size: PageSize::default() })
    }

    /// Fails if what was read may have come from two indices.
    pub async fn check_not_replaced(&self) -> Result<()> {
        let now = Reader::open(self.client, self.alias).await?.index;
        ensure!(now.generation() == self.index.generation(), "the index was replaced meanwhile");
        Ok(())
    }

    /// The most documents that the server gives at once.
    pub fn largest(&self) -> usize {
        self.index.number("max_result_window").unwrap_or(page_size::LARGEST)
    }

    /// The path of a search of the whole index, or of one shard.
    pub fn path(&self, shard: Option<usize>) -> String {
        let mut path = format!("{}/_search?request_cache=false", self.index.name);
        // OpenSearch can filter and rewrite the hits of an index.
        if self.index.setting("search.default_pipeline").is_some() {
            path += "&search_pipeline=_none";
        }
        if let Some(shard) = shard {
            path += &format!("&preference=_shards:{shard}");
            // A replica that copies segments is still behind after a refresh.
            if self.index.setting("replication.type") == Some("SEGMENT") {
                path += "%7C_primary";
            }
        }
        path
    }

    /// The first documents of a range. Fails unless the answer accounts for all of them.
    pub async fn search(
        &self,
        numbers: RangeInclusive<u64>,
        order: Order,
        sizes: (usize, usize),
    ) -> Result<Hits> {
        let name = &self.index.name;
        let (direction, path) = match order {
            Order::Newest => ("desc", self.path(None)),
            Order::OldestOfShard(shard) => ("asc", self.path(Some(shard))),
        };
        let search = |size| {
            json!({
                "query": numbered(&numbers), "sort": [{ "_seq_no": direction }],
                "size": size, "version": true, "track_total_hits": true,
            })
        };
        let (size, reply) = self.size.post(self.client, &path, sizes, search).await?;
        let page: Answer = reply.json()?;
        self.size.learn(page.hits.hits.len(), &reply);
        ensure!(page._shards.successful == page._shards.total, "part of `{name}` is not available");
        if page.timed_out {
            let text = format!("a search of `{name}` timed out, so it could not be read whole");
            return Err(Failure::store_call(text, true));
        }
        ensure!(
            page.hits.hits.len() == page.hits.total.value.min(size),
            "a search of `{name}` left documents out, so it could not be read whole"
        );
        Ok(page.hits)
    }

    /// Refuses a document that its key does not lead to, which could be neither judged nor deleted.
    pub fn held(&self, hit: Hit) -> Result<(Key, Held)> {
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
