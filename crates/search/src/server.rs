//! Whether the server is one that Rowrelay works with.

use anyhow::Result;
use rowrelay_runtime::refuse;
use serde_json::Value;

use crate::Client;

const OLDEST_ELASTICSEARCH: [u32; 2] = [7, 12];
/// The first with `unsigned_long`.
const OLDEST_OPENSEARCH: [u32; 2] = [2, 8];
/// The Lucene of that OpenSearch.
const OLDEST_LUCENE: [u32; 2] = [9, 6];

impl Client {
    /// Describes the server. One that is too old, or that refuses the sign-in, is a refusal; any
    /// other error is a server that is down.
    pub async fn check_server(&self) -> Result<String> {
        let reply = self.get("/").await?;
        // `run` needs neither this call nor the cluster privilege that it takes.
        if matches!(reply.status, 403 | 405) {
            return Ok("answers, but does not show its version to this user".to_owned());
        }
        describe(&reply.json()?)
    }
}

fn describe(banner: &Value) -> Result<String> {
    let text = |name: &str| banner["version"][name].as_str().unwrap_or_default();
    let (number, lucene) = (text("number"), text("lucene_version"));
    let is_opensearch = text("distribution") == "opensearch"
        || banner["tagline"].as_str().is_some_and(|tagline| tagline.contains("OpenSearch"));
    let (server, version, oldest) = match (is_opensearch, number) {
        (_, "") => refuse!("ELASTICSEARCH_URL leads to something other than a search server"),
        // It can be set to report this version to old clients. Its Lucene still tells its age.
        (true, "7.10.2") => {
            (format!("OpenSearch on Lucene {lucene} (it reports 7.10.2)"), lucene, OLDEST_LUCENE)
        }
        (true, _) => (format!("OpenSearch {number}"), number, OLDEST_OPENSEARCH),
        (false, _) => (format!("Elasticsearch {number}"), number, OLDEST_ELASTICSEARCH),
    };
    let parts: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if parts.as_slice() < oldest.as_slice() {
        refuse!("{server} is too old. Use Elasticsearch 7.12, OpenSearch 2.8, or later");
    }
    Ok(server)
}
