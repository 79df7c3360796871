//! The counts that some stores publish beside their rows.

use anyhow::Result;
use async_trait::async_trait;

use super::Generation;

/// A published count that disagrees with the rows that its store has.
#[derive(Debug, serde::Serialize)]
pub struct WrongCount {
    /// The column and value; `None` for the total.
    pub group: Option<(String, String)>,
    pub right: String,
    pub published: String,
}

/// Counts of a store's rows, which readers see only while they are exact.
#[async_trait]
pub trait Counts: Send + Sync {
    /// Counts the rows again, and returns the published counts that disagree.
    async fn wrong(&self, generation: &Generation) -> Result<Vec<WrongCount>>;

    /// Hides the counts from readers, because the store may lack changes.
    async fn withhold(&self) -> Result<()>;

    /// Shows the counts to readers, because this generation has been given every row.
    async fn publish(&self, generation: &Generation) -> Result<()>;
}
