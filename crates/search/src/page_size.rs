//! Keeps answers within [`READ_BYTES`]. The server cannot be asked for that, and does not tell the
//! size of a document beforehand, so a request whose answer is too large is made again for fewer.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use reqwest::Method;
use rowrelay_engine::READ_BYTES;
use serde_json::Value;

use crate::Client;
use crate::reply::Reply;

/// The server builds an answer whole, so it is asked for many only once a few have proved small.
const FIRST: usize = 128;
/// The server's default for `index.max_result_window`.
pub const LARGEST: usize = 10_000;

/// How many of one index's documents are likely to fit in an answer.
pub struct PageSize(AtomicUsize);

impl Default for PageSize {
    fn default() -> PageSize {
        PageSize(FIRST.into())
    }
}

impl PageSize {
    /// Posts the `request` for `least` to `most` documents, and returns how many it asked for.
    /// The answer for `least` is taken whatever its size.
    pub async fn post(
        &self,
        client: &Client,
        path: &str,
        (least, most): (usize, usize),
        request: impl Fn(usize) -> Value,
    ) -> Result<(usize, Reply)> {
        let mut size = self.0.load(Ordering::Relaxed).min(most).max(least);
        loop {
            let limit = if size == least { usize::MAX } else { READ_BYTES };
            let body = Some(request(size).to_string().into());
            if let Some(reply) = client.send_within(Method::POST, path, body, limit).await? {
                return Ok((size, reply));
            }
            size = least.max(size / 8);
            self.0.store(size, Ordering::Relaxed);
        }
    }

    /// Learns from an answer. It aims at half the limit, so that few requests are wasted.
    pub fn learn(&self, documents: usize, reply: &Reply) {
        if let Some(each) = reply.body.len().checked_div(documents) {
            let grown = self.0.load(Ordering::Relaxed).max(documents * 2).min(LARGEST);
            self.0.store((READ_BYTES / 2 / each.max(1)).clamp(1, grown), Ordering::Relaxed);
        }
    }
}
