//! A store that holds no rows, and deletes the copies that an application has made of them.

use anyhow::Result;
use async_trait::async_trait;
use rowrelay_change::Change;
use rowrelay_schema::Schema;

/// A copy may have been made of any column at any moment, so no change to a row passes it by.
#[async_trait]
pub trait Invalidator: Send + Sync {
    /// Takes all of a batch's changes, before the newest of each key is applied.
    async fn notice(&self, schema: &Schema, changes: &[Change]) -> Result<()>;
}
