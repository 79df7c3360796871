//! Checks, hides and shows the counts.

use anyhow::Result;
use async_trait::async_trait;
use redis::Cmd;
use rowrelay_engine::{Counts, Generation, WrongCount};

use super::CacheStore;
use crate::layout::{BUCKETS, Window};
use crate::scripts::{self, Script, With};

/// The tally field, right size and published size of a count that is wrong.
type Difference = (String, String, String);

#[async_trait]
impl Counts for CacheStore {
    async fn wrong(&self, generation: &Generation) -> Result<Vec<WrongCount>> {
        let wrong = |(field, right, published): Difference| {
            let group =
                field.split_once('\0').map(|(column, value)| (column.to_owned(), value.to_owned()));
            WrongCount { group, right, published }
        };
        let miscounted = self.recount(generation, "compare").await?.into_iter().map(wrong);
        Ok(miscounted.chain(self.wrong_copies().await?).collect())
    }

    async fn withhold(&self) -> Result<()> {
        self.client.query::<()>(self.call_on_counts(&scripts::WITHHOLD).await?).await?;
        self.copy_counts().await
    }

    async fn publish(&self, generation: &Generation) -> Result<()> {
        if self.meta_field("published").await?.is_none() {
            self.recount(generation, "publish").await?;
            tracing::info!(sink = %self.name, "published the counts");
        }
        Ok(())
    }
}

impl CacheStore {
    pub(super) fn groups_keys(&self) -> Vec<String> {
        self.settings.count_by.iter().map(|column| self.layout.groups(column)).collect()
    }

    /// A call that also declares the groups which another config has published.
    pub(super) async fn call_on_counts(&self, script: &Script) -> Result<Cmd> {
        let counted = self.meta_field("count_by").await?;
        let counted: Vec<String> = serde_json::from_str(counted.as_deref().unwrap_or("[]"))?;
        let keys = counted.iter().map(|column| self.layout.groups(column));
        Ok(self.layout.call(script, keys.chain(self.groups_keys())))
    }

    async fn recount(&self, generation: &Generation, then: &str) -> Result<Vec<Difference>> {
        let (layout, mut window) = (&self.layout, Window::at(0));
        let has_spellings = self.meta_field("has_spellings").await?.is_some();
        loop {
            let versions = window.0.clone().map(|bucket| layout.versions(bucket));
            let spellings =
                window.0.clone().filter(|_| has_spellings).map(|it| layout.spellings(it));
            let step =
                layout.call(&scripts::RECOUNT, versions.chain(spellings).chain(self.groups_keys()));
            let step = step.with((window.bounds(), BUCKETS, &generation.0, then, has_spellings));
            let (next, differences) = self.client.query(step).await?;
            window.move_to(next);
            if window.is_at_end() {
                self.copy_counts().await?;
                return self.check_recount().await.map(|()| differences);
            }
        }
    }
}
