//! Checks, hides and shows the counts.

use anyhow::Result;
use async_trait::async_trait;
use rowrelay_engine::{Counts, Generation, WrongCount};

use super::CacheStore;
use crate::layout::BUCKETS;
use crate::scripts;

#[async_trait]
impl Counts for CacheStore {
    async fn wrong(&self, generation: &Generation) -> Result<Vec<WrongCount>> {
        let wrong = |(field, right, published): (String, _, _)| {
            let group =
                field.split_once('\0').map(|(column, value)| (column.to_owned(), value.to_owned()));
            WrongCount { group, right, published }
        };
        Ok(self.recount(generation, "compare").await?.into_iter().map(wrong).collect())
    }

    async fn withhold(&self) -> Result<()> {
        self.client.invoke(&self.layout.call(&scripts::WITHHOLD)).await
    }

    async fn publish(&self, generation: &Generation) -> Result<()> {
        let published: bool =
            self.client.query(&redis::Cmd::hexists(self.layout.named("meta"), "published")).await?;
        if !published {
            self.recount(generation, "publish").await?;
            tracing::info!(sink = %self.name, "published the counts");
        }
        Ok(())
    }
}

impl CacheStore {
    /// Returns the tally field, right size and published size of each count that is wrong.
    async fn recount(
        &self,
        generation: &Generation,
        then: &str,
    ) -> Result<Vec<(String, String, String)>> {
        let mut step = self.layout.call(&scripts::RECOUNT);
        step.arg(&generation.0).arg(BUCKETS).arg(then);
        loop {
            if let Some(differences) = self.client.invoke(&step).await? {
                self.check_recount().await?;
                return Ok(differences);
            }
        }
    }
}
