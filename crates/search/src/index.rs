//! An index as the server describes it, with the settings and the mapping that are in effect.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use elasticsearch::http::Method;
use rowrelay_runtime::refuse;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Client;
use crate::stamp::Stamp;

/// One index, as the server describes it.
#[derive(Clone, Deserialize)]
pub struct Index {
    #[serde(skip)]
    pub name: String,
    /// Each with its options, such as a filter.
    pub aliases: BTreeMap<String, Value>,
    pub mappings: Value,
    /// Only those that are set, under their whole names.
    settings: Map<String, Value>,
}

/// Every index that answers to one of these names or patterns. None, if a plain name is unknown.
pub async fn all(client: &Client, names: &str) -> Result<Vec<Index>> {
    let path = format!("{names}?flat_settings=true&expand_wildcards=open,closed");
    let reply = client.get(&path).await?;
    if reply.status == 404 {
        return Ok(Vec::new());
    }
    let found: BTreeMap<String, Index> = reply.json()?;
    Ok(found.into_iter().map(|(name, index)| Index { name, ..index }).collect())
}

/// The index behind `name`, or `None` if there is none. Refuses one that `wanted` may not write.
pub async fn find(client: &Client, name: &str, wanted: &Stamp) -> Result<Option<Index>> {
    let found = all(client, name).await?;
    found.iter().try_for_each(|index| wanted.check(index).map(drop))?;
    only(found, name)
}

/// Refuses several indices where there must be one.
pub fn only(mut found: Vec<Index>, alias: &str) -> Result<Option<Index>> {
    // An index that was restored under its own name is older than the one that had replaced it.
    found.sort_by_key(|index| (index.is_restored_copy(), Reverse(index.number("creation_date"))));
    if let [first, .., last] = &found[..] {
        let (first, last) = (&first.name, &last.name);
        refuse!(
            "the aliases of `{alias}` are on both `{first}` and `{last}`, as after a restore, \
             so rows can be found twice and none can be written. Remove every alias \
             from the copy: DELETE /{last}/_alias/*"
        );
    }
    Ok(found.pop())
}

/// Makes all that was written so far searchable.
pub async fn refresh(client: &Client, name: &str) -> Result<()> {
    let reply: Value =
        client.send(Method::Post, &format!("{name}/_refresh"), None).await?.json()?;
    ensure!(reply["_shards"]["failed"] == 0, "part of `{name}` is not available");
    Ok(())
}

pub async fn delete(client: &Client, name: &str) -> Result<()> {
    let reply = client.send(Method::Delete, name, None).await?;
    if reply.status == 404 { Ok(()) } else { reply.succeeded() }
}

impl Index {
    pub fn stamp(&self) -> Option<Stamp> {
        Stamp::deserialize(&self.mappings["_meta"]["rowrelay"]).ok()
    }

    /// `name` is without `index.`.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(&format!("index.{name}"))?.as_str()
    }

    pub fn number(&self, setting: &str) -> Option<usize> {
        self.setting(setting)?.parse().ok()
    }

    pub fn is_on(&self, setting: &str) -> bool {
        self.setting(setting) == Some("true")
    }

    pub fn has_alias(&self, alias: &str) -> bool {
        self.aliases.contains_key(alias)
    }

    pub fn properties(&self) -> Map<String, Value> {
        self.mappings["properties"].as_object().cloned().unwrap_or_default()
    }

    /// A restore under another name keeps the stamp, and also the name that the index was made with.
    pub fn is_restored_copy(&self) -> bool {
        self.setting("provided_name").is_some_and(|name| name != self.name)
    }

    /// Changes when the index is made anew, or when its content can no longer be trusted.
    pub fn generation(&self) -> String {
        format!("{}{}", self.setting("uuid").unwrap_or_default(), self.history())
    }

    /// Empty, unless the index was restored in place or has had its epoch raised.
    pub fn history(&self) -> String {
        let restored = self.setting("history.uuid").map(|uuid| format!("/{uuid}"));
        let epoch = self.stamp().map(|stamp| stamp.epoch).filter(|&epoch| epoch > 0);
        restored.into_iter().chain(epoch.map(|epoch| format!("+{epoch}"))).collect()
    }

    pub async fn change_settings(&self, client: &Client, settings: &Value) -> Result<()> {
        client.put(&format!("{}/_settings", self.name), settings).await?.succeeded()
    }

    /// Gives the index a new generation, which calls for a reconcile.
    pub async fn raise_epoch(&mut self, client: &Client) -> Result<()> {
        let stamp = self.stamp().context("the index has no stamp")?;
        self.restamp(client, &stamp.in_next_epoch()).await
    }

    /// Keeps whatever else is under `_meta`, which the server replaces whole.
    pub async fn restamp(&mut self, client: &Client, stamp: &Stamp) -> Result<()> {
        self.mappings["_meta"]["rowrelay"] = json!(stamp);
        let meta = json!({ "_meta": self.mappings["_meta"] });
        client.put(&format!("{}/_mapping", self.name), &meta).await?.succeeded()
    }
}
