//! Reads documents by id as they are right now, whether or not they are searchable yet.

use anyhow::{Result, bail, ensure};
use rowrelay_change::{Row, Version};
use serde::Deserialize;
use serde_json::json;

use crate::Client;
use crate::reply::Cause;

#[derive(Deserialize)]
pub struct Fetched {
    #[serde(rename = "_version")]
    pub version: Option<Version>,
    #[serde(rename = "_source")]
    pub source: Option<Row>,
    error: Option<Cause>,
}

pub async fn versions(client: &Client, alias: &str, ids: &[&str]) -> Result<Vec<Option<Version>>> {
    let fetched = fetch(client, &format!("{alias}/_mget?_source=false"), ids).await?;
    Ok(fetched.into_iter().map(|document| document.version).collect())
}

pub async fn documents(client: &Client, alias: &str, ids: &[&str]) -> Result<Vec<Fetched>> {
    fetch(client, &format!("{alias}/_mget"), ids).await
}

async fn fetch(client: &Client, path: &str, ids: &[&str]) -> Result<Vec<Fetched>> {
    #[derive(Deserialize)]
    struct Found {
        docs: Vec<Fetched>,
    }
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let Found { docs } = client.post(path, &json!({ "ids": ids })).await?.json()?;
    // A shard that is down says so for each document. That is not the same as "absent".
    if let Some(error) = docs.iter().find_map(|document| document.error.as_ref()) {
        // The error of one document has no status, and only its type tells a block or a privilege.
        error.refuse_if_lasting(403)?;
        bail!("the search server could not read a document: {}", error.r#type);
    }
    ensure!(docs.len() == ids.len(), "the search server did not answer for every document");
    Ok(docs)
}
