//! Reads the search server directly, sharing no code with the product.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::servers::Server;
use super::world::World;

impl World {
    /// The status and body of one request. `{name}` in the path is the world's name, which is also its index.
    pub async fn search_call(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> (u16, Value) {
        let mut request =
            self.http.request(method, self.url(Server::Search).join(&self.fill(path)).unwrap());
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    }

    /// The body of a request that must succeed. `{name}` is replaced in the body too, and null
    /// stands for no body.
    pub async fn search_ok(&self, method: Method, path: &str, body: Value) -> Value {
        let filled = serde_json::from_str(&self.fill(&body.to_string())).unwrap();
        let (status, reply) = self.search_call(method, path, filled).await;
        assert!(status < 300, "{path}: {reply}");
        reply
    }

    /// The document's source right now, or `None` on a 404.
    pub async fn document(&self, id: impl ToString) -> Option<Value> {
        let mut url = self.url(Server::Search);
        url.path_segments_mut().unwrap().pop_if_empty().extend([
            &self.name,
            "_doc",
            &id.to_string(),
        ]);
        let (status, body) = self.search_call(Method::GET, url.as_str(), None).await;
        (status != 404).then(|| body["_source"].clone())
    }

    /// Every document by id. `Err` while the index is missing or recovering.
    pub async fn documents(&self, index: &str) -> Result<BTreeMap<String, Value>, String> {
        self.search_call(Method::POST, &format!("{index}/_refresh"), None).await;
        let first = json!({ "size": 10_000, "sort": ["_doc"] });
        let mut reply = self
            .search_call(Method::POST, &format!("{index}/_search?scroll=1m"), Some(first))
            .await;
        let mut documents = BTreeMap::new();
        loop {
            let (status, page) = reply;
            let hits = page["hits"]["hits"]
                .as_array()
                .filter(|_| status == 200 && page["_shards"]["failed"] == 0);
            let hits = hits.ok_or_else(|| format!("{status} {}", page["error"]["type"]))?;
            documents.extend(
                hits.iter()
                    .map(|hit| (hit["_id"].as_str().unwrap().to_owned(), hit["_source"].clone())),
            );
            let scroll = &page["_scroll_id"];
            if hits.len() < 10_000 {
                self.search_call(
                    Method::DELETE,
                    "_search/scroll",
                    Some(json!({ "scroll_id": scroll })),
                )
                .await;
                return Ok(documents);
            }
            reply = self
                .search_call(
                    Method::POST,
                    "_search/scroll",
                    Some(json!({ "scroll": "1m", "scroll_id": scroll })),
                )
                .await;
        }
    }
}

/// `Err` describes the first few differences.
pub fn same<V: PartialEq + std::fmt::Debug>(
    wanted: &BTreeMap<String, V>,
    seen: &BTreeMap<String, V>,
) -> Result<(), String> {
    let keys: std::collections::BTreeSet<_> = wanted.keys().chain(seen.keys()).collect();
    let differing: Vec<_> =
        keys.into_iter().filter(|key| wanted.get(*key) != seen.get(*key)).collect();
    let shown = differing
        .iter()
        .take(3)
        .map(|key| format!("{key}: wanted {:?}, saw {:?}", wanted.get(*key), seen.get(*key)));
    if differing.is_empty() {
        Ok(())
    } else {
        Err(format!("{} differ. {}", differing.len(), shown.collect::<Vec<_>>().join("; ")))
    }
}
