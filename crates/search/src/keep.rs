//! Keeps a clone of an index that a take-over must delete. It may hold values that MySQL lacks.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backon::{ConstantBuilder, Retryable};
use elasticsearch::http::Method;
use serde_json::{Value, json};

use crate::index::{self, Index};
use crate::{Client, aliases};

const WRITE_BLOCK: &str = "index.blocks.write";
const POLL: Duration = Duration::from_secs(1);
/// A clone takes this long only where the server must copy files, and cannot link them.
const POLLS: usize = 1800;

/// Clones `source` as `name`, and then makes the alias changes that delete it. In between it is
/// blocked for writes, so that it gains nothing that the clone lacks.
pub async fn clone_and_swap(
    client: &Client,
    source: &Index,
    name: &str,
    actions: &[Value],
) -> Result<()> {
    let index = &source.name;
    tracing::info!(index, "setting `{WRITE_BLOCK}` until the swap");
    let swapped = async {
        let cloned = block_and_clone(client, source, name).await;
        cloned.with_context(|| format!("could not clone it as `{name}`"))?;
        aliases::change(client, actions).await.with_context(|| format!("`{name}` is a clone of it"))
    };
    let Err(error) = swapped.await else { return Ok(()) };
    // A block from before may be the operator's, or that of a run that was killed.
    let lifted = !source.is_on("blocks.write")
        && source.change_settings(client, &json!({ WRITE_BLOCK: null })).await.is_ok();
    Err(error.context(match lifted {
        true => format!("the take-over of `{index}` failed, and it takes writes again"),
        false => format!(
            "the take-over of `{index}` failed, and it may still be blocked for writes. Run this \
             again, or set its `{WRITE_BLOCK}` to false"
        ),
    }))
}

async fn block_and_clone(client: &Client, source: &Index, name: &str) -> Result<()> {
    // Unlike the setting, this call waits for the writes in flight.
    client.send(Method::Put, &format!("{}/_block/write", source.name), None).await?.succeeded()?;
    let mut settings = json!({ WRITE_BLOCK: null });
    // A lifecycle policy might delete the clone.
    if source.setting("lifecycle.name").is_some() {
        settings["index.lifecycle.name"] = Value::Null;
    }
    let path = format!("{}/_clone/{name}?timeout=20s", source.name);
    client.post(&path, &json!({ "settings": settings })).await?.succeeded()?;
    // Each shard is copied from the source's, which must outlive that.
    let copying = ConstantBuilder::new().with_delay(POLL).with_max_times(POLLS);
    let cloned = (|| count(client, name)).retry(copying).sleep(tokio::time::sleep).await?;
    let wanted = count(client, &source.name).await?;
    ensure!(cloned == wanted, "the clone has {cloned} of {wanted} documents");
    tracing::info!(index = source.name, clone = name, "kept a clone");
    Ok(())
}

async fn count(client: &Client, name: &str) -> Result<u64> {
    index::refresh(client, name).await?;
    let counted: Value = client.get(&format!("{name}/_count")).await?.json()?;
    let shards = &counted["_shards"];
    let count = counted["count"].as_u64().filter(|_| shards["successful"] == shards["total"]);
    count.with_context(|| format!("part of `{name}` is not available"))
}
