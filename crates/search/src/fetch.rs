//! Reads documents by id as they are right now, whether or not they are searchable yet.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use backon::{ConstantBuilder, Retryable};
use rowrelay_change::{Row, Version};
use serde::Deserialize;
use serde_json::json;

use crate::Client;
use crate::page_size::PageSize;
use crate::reply::{Cause, Reply};

/// One document, or its absence.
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

/// The leading documents, as many as fit in one answer.
pub async fn leading(
    client: &Client,
    alias: &str,
    ids: &[&str],
    size: &PageSize,
) -> Result<Vec<Fetched>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let (path, request) = (format!("{alias}/_mget"), |count| json!({ "ids": ids[..count] }));
    patiently(|| async {
        let (count, reply) = size.post(client, &path, (1, ids.len()), request).await?;
        size.learn(count, &reply);
        parse(&reply, count)
    })
    .await
}

async fn fetch(client: &Client, path: &str, ids: &[&str]) -> Result<Vec<Fetched>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    patiently(|| async { parse(&client.post(path, &json!({ "ids": ids })).await?, ids.len()) })
        .await
}

/// Unlike a write, a read does not wait for the shards of an index that another process has just made.
async fn patiently<F: Future<Output = Result<Vec<Fetched>>>>(
    read: impl FnMut() -> F,
) -> Result<Vec<Fetched>> {
    let starting = ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(15);
    let has_no_shard =
        |error: &anyhow::Error| error.to_string().ends_with("no_shard_available_action_exception");
    read.retry(starting).sleep(tokio::time::sleep).when(has_no_shard).await
}

fn parse(reply: &Reply, asked: usize) -> Result<Vec<Fetched>> {
    #[derive(Deserialize)]
    struct Found {
        docs: Vec<Fetched>,
    }
    let Found { docs } = reply.json()?;
    // A shard that is down says so for each document. That is not the same as "absent".
    if let Some(error) = docs.iter().find_map(|document| document.error.as_ref()) {
        // The error of one document has no status, and only its type tells a block or a privilege.
        error.refuse_if_lasting(403)?;
        bail!("the search server could not read a document: {}", error.r#type);
    }
    ensure!(docs.len() == asked, "the search server did not answer for every document");
    Ok(docs)
}
