//! Changes to aliases. The server makes a list of them in one step.

use anyhow::Result;
use serde_json::{Value, json};

use crate::Client;
use crate::index::Index;

pub async fn change(client: &Client, actions: &[Value]) -> Result<()> {
    if actions.is_empty() {
        return Ok(());
    }
    client.post("_aliases", &json!({ "actions": actions })).await?.succeeded()
}

pub fn add(index: &str, alias: &str) -> Value {
    json!({ "add": { "index": index, "alias": alias } })
}

pub fn remove(index: &str, alias: &str) -> Value {
    json!({ "remove": { "index": index, "alias": alias } })
}

/// Takes every alias but `kept` off an index that readers must not find. A template may have put
/// theirs on it.
pub async fn keep_only(client: &Client, index: &Index, kept: &str) -> Result<()> {
    let others = index.aliases.keys().filter(|alias| *alias != kept);
    let mut actions: Vec<_> = others.map(|alias| remove(&index.name, alias)).collect();
    actions.extend((!index.has_alias(kept)).then(|| add(&index.name, kept)));
    change(client, &actions).await
}
