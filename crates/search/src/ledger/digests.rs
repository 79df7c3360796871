//! The digests of an index's documents: one ledger document for each sheet of them.

use anyhow::Result;
use chrono::Utc;
use elasticsearch::http::Method;
use rowrelay_change::{Key, Version};
use rowrelay_engine::{Digest, READ_BYTES};
use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::bulk::Bulk;

/// The documents that one shard had in a range of sequence numbers. It can lose some of them, but
/// can neither gain nor change one, so a sheet is never wrong, whoever wrote it and when.
#[derive(Deserialize, Serialize)]
pub struct Sheet {
    pub generation: String,
    pub from: u64,
    /// The first number past the range.
    pub until: u64,
    pub digests: Vec<(Key, Digest)>,
}

impl Ledger {
    /// One that cannot be understood is as good as none.
    pub async fn sheet(&self, shard: usize, place: usize) -> Result<Option<Sheet>> {
        let path = format!("{}/_source/{}", self.alias, id(shard, place));
        // The limit also spares the server from compressing the answer.
        match self.client.send_within(Method::Get, &path, None, Some(READ_BYTES)).await? {
            Ok(reply) if reply.is_success() => Ok(reply.json().ok()),
            Ok(reply) if reply.status != 404 => reply.json(),
            _ => Ok(None),
        }
    }

    pub async fn keep_sheet(&self, shard: usize, place: usize, sheet: &Sheet) -> Result<()> {
        let mut bulk = Bulk::default();
        bulk.index(&id(shard, place), now(), sheet)?;
        self.write(bulk).await
    }

    /// Deletes so many of a shard's first sheets.
    pub async fn drop_sheets(&self, shard: usize, count: usize) -> Result<()> {
        let mut bulk = Bulk::default();
        (0..count).try_for_each(|place| bulk.delete(&id(shard, place), now()))?;
        self.write(bulk).await
    }
}

/// The id holds the version of this format. No row's document has an id that starts this way.
fn id(shard: usize, place: usize) -> String {
    format!("sha256:digests:v1:{shard}:{place}")
}

/// A write that loses to a faster clock only has its documents read once more.
fn now() -> Version {
    Version(Utc::now().timestamp_micros().unsigned_abs())
}
