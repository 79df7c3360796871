use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use rowrelay_runtime::within;

use crate::layout::Layout;
use crate::scripts::{self, With};
use crate::{Client, Settings};

/// Reads one table's published counts. They are absent while they may not be exact.
#[derive(Clone)]
pub struct Counter {
    client: Client,
    layout: Layout,
}

impl Counter {
    pub fn new(client: Client, owner: &str, settings: &Settings) -> Counter {
        Counter { layout: Layout::new(&client, owner, &settings.prefix), client }
    }

    pub async fn total(&self) -> Result<Option<u64>> {
        self.client.query(redis::Cmd::get(self.layout.total())).await
    }

    /// For a caller with a slower way to the same answer.
    pub async fn total_within(&self, limit: Duration) -> Option<u64> {
        within(limit, "Redis", self.total()).await.inspect_err(|_| self.client.disconnect()).ok()?
    }

    /// The total and each group's size, at one moment. Rows where the column is NULL are in no group.
    pub async fn by(&self, column: &str) -> Result<Option<(u64, BTreeMap<String, u64>)>> {
        let read = self.layout.call(&scripts::GROUPS, [self.layout.groups(column)]).with(column);
        let (counted, total, groups): (Option<String>, Option<u64>, _) =
            self.client.query(read).await?;
        // The column may have joined `count_by` after these counts were made.
        let counted: Vec<String> = serde_json::from_str(counted.as_deref().unwrap_or("[]"))?;
        Ok(total.filter(|_| counted.iter().any(|name| name == column)).map(|total| (total, groups)))
    }
}
