//! Finds or creates the ledger's index.

use anyhow::Result;
use rowrelay_runtime::{Refusal, refuse};
use serde_json::{Map, Value, json};

use super::{Ledger, PAGE};
use crate::conditions::configured;
use crate::index::{self, Index};
use crate::stamp::Stamp;
use crate::{aliases, create};

const COPIES: [&str; 2] = ["number_of_replicas", "auto_expand_replicas"];

impl Ledger {
    pub async fn find(&self, stamp: &Stamp) -> Result<Option<Index>> {
        let found = index::find(&self.client, &self.alias, stamp).await?;
        // Of all the defects, only this one keeps a ledger from working.
        if let Some(index) = &found
            && index.mappings["_routing"]["required"] == true
        {
            refuse!(
                "index `{}` requires `_routing`, so it holds nothing of Rowrelay's. Delete it, and \
                 it is made again",
                index.name
            );
        }
        Ok(found)
    }

    /// Puts back whatever was changed in the ledger's index.
    pub async fn prepare(&self, index: &mut Index) -> Result<()> {
        index.reset(&self.client, &Map::new()).await?;
        if index.number("max_result_window").is_some_and(|most| most < PAGE) {
            index
                .change_settings(&self.client, &json!({ "index.max_result_window": PAGE }))
                .await?;
        }
        aliases::keep_only(&self.client, index, &self.alias).await
    }

    /// `config` is the `search.settings` of the index that the ledger serves.
    pub async fn create(&self, stamp: &Stamp, config: &Map<String, Value>) -> Result<Index> {
        let name = format!("{}-1", self.alias);
        let mut definition = json!({
            "settings": { "number_of_shards": 1, "auto_expand_replicas": "0-1" },
            "mappings": { "dynamic": false, "_source": { "enabled": true, "includes": [], "excludes": [] }, "properties": {
                "id": { "type": "keyword" }, "version": { "type": "long" }, "deleted_at": { "type": "date" },
            } },
        });
        match create::index(&self.client, &name, stamp, &definition).await {
            // Some servers have their own rules for shards and copies, which the main index meets.
            Err(error) if error.is::<Refusal>() => {
                let copies = |name| Some((name, configured(config, name)?.clone()));
                definition["settings"] = COPIES.into_iter().filter_map(copies).collect();
                create::index(&self.client, &name, stamp, &definition).await
            }
            created => created,
        }
    }
}
