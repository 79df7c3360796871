//! What a rebuild of a store would change, read from the servers themselves.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::json;
use sqlx::Row;

use crate::support::search::same;
use crate::support::world::World;

/// The identity of each index, the passes that each sink was ever owed, and the version of each row.
pub struct Witness(BTreeMap<String, String>);

impl Witness {
    /// `untouched` picks, by key, the rows that the test will not write again.
    pub async fn of(world: &World, untouched: impl Fn(&str) -> bool) -> Witness {
        let mut facts = BTreeMap::new();
        for sink in world.rows("SELECT sink, requested, served FROM rowrelay_sinks").await {
            let passes: [u64; 2] = [sink.get_unchecked(1), sink.get_unchecked(2)];
            let name: &str = sink.get_unchecked(0);
            facts.insert(format!("passes of {name}"), format!("{passes:?}"));
        }
        let indices = world.search_call(Method::GET, "{name}*/_settings", None).await.1;
        for (index, about) in indices.as_object().unwrap() {
            facts.insert(format!("index {index}"), about["settings"]["index"]["uuid"].to_string());
        }
        for (row, version) in search_versions(world).await.chain(cache_versions(world).await) {
            if untouched(row.rsplit_once(' ').unwrap().1) {
                facts.insert(format!("version in {row}"), version);
            }
        }
        Witness(facts)
    }

    /// How many rows' versions it holds, over all stores.
    pub fn rows(&self) -> usize {
        self.versions().count()
    }

    /// How many of its rows have another version now.
    pub async fn rows_changed(&self, world: &World) -> usize {
        let Witness(now) = Witness::of(world, |_| true).await;
        self.versions().filter(|(row, version)| now.get(*row) != Some(version)).count()
    }

    fn versions(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().filter(|(fact, _)| fact.starts_with("version in "))
    }

    /// Fails if any fact has changed. Today's build may add indices and rows of its own.
    pub async fn still_holds(&self, world: &World) {
        let Witness(mut now) = Witness::of(world, |_| true).await;
        now.retain(|fact, _| self.0.contains_key(fact));
        same(&self.0, &now).expect("a store was rebuilt");
    }
}

async fn search_versions(world: &World) -> impl Iterator<Item = (String, String)> {
    world.search_call(Method::POST, "{name}*/_refresh", None).await;
    let all = json!({ "size": 10_000, "version": true, "_source": false });
    let (status, page) = world.search_call(Method::POST, "{name}*/_search", Some(all)).await;
    assert_eq!(status, 200, "{page}");
    let mut versions = Vec::new();
    for hit in page["hits"]["hits"].as_array().unwrap() {
        let [index, id] = ["_index", "_id"].map(|field| hit[field].as_str().unwrap());
        // The ledger's numbers move with every change.
        if !index.contains("-ledger-") {
            versions.push((format!("{index} {id}"), hit["_version"].to_string()));
        }
    }
    versions.into_iter()
}

async fn cache_versions(world: &World) -> Vec<(String, String)> {
    let mut versions = Vec::new();
    for (bucket, entries) in world.hashes("{name}:*:versions:*").await {
        versions.extend(entries.into_iter().map(|(key, entry)| (format!("{bucket} {key}"), entry)));
    }
    versions
}
