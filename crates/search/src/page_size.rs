//! Keeps answers within [`READ_BYTES`]. The server cannot be asked for that, and does not tell the
//! size of a document beforehand, so a request whose answer is too large is made again for fewer.
//!
//! An answer that does not tell its length can only be read whole, so there the requests grow slowly.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use elasticsearch::http::Method;
use rowrelay_engine::READ_BYTES;
use serde_json::Value;

use crate::Client;
use crate::client::TooLarge;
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
            let limit = (size > least).then_some(READ_BYTES);
            let body = Some(request(size).to_string().into());
            let TooLarge { bytes } =
                match client.send_within(Method::Post, path, body, limit).await? {
                    Ok(reply) => return Ok((size, reply)),
                    Err(too_large) => too_large,
                };
            // A few of the documents may hold all the bytes, so the cut is never a small one.
            size = least.max(size / bytes.div_ceil(READ_BYTES / 2).max(8));
            self.0.store(size, Ordering::Relaxed);
        }
    }

    /// Learns from an answer. It aims at half the limit, so that few requests are wasted.
    pub fn learn(&self, documents: usize, reply: &Reply) {
        if let Some(each) = reply.body.len().checked_div(documents) {
            let step = if reply.told_length { documents } else { documents.div_ceil(4) };
            let grown = self.0.load(Ordering::Relaxed).max(documents + step).min(LARGEST);
            self.0.store((READ_BYTES / 2 / each.max(1)).clamp(1, grown), Ordering::Relaxed);
        }
    }
}
