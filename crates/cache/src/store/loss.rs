//! Notices that versions are gone. Their entries can then no longer be told from another's, so
//! neither a change nor a reconcile may touch them, and only a take-over repairs the cache.

use anyhow::Result;
use rowrelay_engine::{Counts, Origin};
use rowrelay_runtime::refuse;

use super::CacheStore;
use super::claim::Inspection;
use crate::server::Servers;

impl CacheStore {
    /// Stops changes and counts under a policy that may evict our keys, and remembers that it was set.
    pub(super) async fn note_policy(&self, servers: &Servers, origin: &Origin) -> Result<()> {
        if servers.evict_any_key()
            && self.meta_field("installation").await? == Some(origin.installation.to_string())
        {
            self.raise_field("may_evict", 1).await?;
            self.withhold().await?;
        }
        Ok(())
    }

    /// Call under a safe policy, whose victims are not ours.
    pub(super) async fn excuse_evictions(&self, seen: &Inspection) -> Result<()> {
        if seen.servers.evictions() > seen.excused_evictions() {
            self.raise_field("evictions", seen.servers.evictions()).await?;
        }
        Ok(())
    }

    pub(super) fn check_versions(&self, seen: &Inspection) -> Result<()> {
        let evicted = !seen.field("may_evict").is_empty()
            && seen.servers.evictions() != seen.excused_evictions();
        let cause = if evicted {
            "Redis evicted keys under an allkeys-* policy, and Rowrelay's versions may be among them"
        } else if !seen.field("versions_lost").is_empty() {
            "some of Rowrelay's versions were deleted from Redis, or evicted"
        } else {
            return Ok(());
        };
        // Where no entries are kept, a reconcile writes the versions again.
        if self.settings.keeps_entries() {
            refuse!(
                "{cause}, so stale and deleted rows under `{}` cannot be told from another's keys. \
                 Run `rowrelay backfill {} --sink cache --take-over`",
                self.settings.key_start(),
                seen.field("table")
            );
        }
        Ok(())
    }

    /// Refuses if the recount that has just ended found that versions were lost.
    pub(super) async fn check_recount(&self) -> Result<()> {
        self.check_versions(&self.look(self.client.check_server().await?).await?)
    }
}

impl Inspection {
    fn excused_evictions(&self) -> u64 {
        self.field("evictions").parse().unwrap_or_default()
    }
}
