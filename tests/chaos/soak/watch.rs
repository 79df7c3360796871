//! Reads the busiest rows from each store all the time, for a wrong state that would not last.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::future::select_all;
use serde_json::{Value, json};

use super::layout::Store;
use super::plant::Plant;
use crate::chaos::history::State;
use crate::chaos::traffic::Traffic;
use crate::support::servers::Server;
use crate::support::world::World;

const EVERY: Duration = Duration::from_millis(300);

/// What a store shows of a row, with its version if it tells.
type Sighting = (State, Option<u64>);

/// The furthest that a row was seen to have come.
#[derive(Default)]
struct Progress {
    version: u64,
    /// In the list of its states.
    place: usize,
}

pub async fn stores(plant: &Plant) -> Infallible {
    let pairs = plant.traffic.iter().flat_map(|traffic| Store::ALL.map(|store| (traffic, store)));
    let pairs = pairs.filter(|(traffic, store)| traffic.route.table() == store.table);
    select_all(pairs.map(|(traffic, store)| Box::pin(watch(plant, traffic, store)))).await.0
}

async fn watch(plant: &Plant, traffic: &Traffic, store: Store) -> Infallible {
    let mut rows = HashMap::<u64, Progress>::new();
    loop {
        tokio::time::sleep(EVERY).await;
        traffic.assert_writing();
        let ids = Vec::from(traffic.history().recent.clone());
        let sightings = match store.server {
            Server::Search => documents(&plant.world, store, &ids).await,
            _ => hashes(&plant.world, store, &ids).await,
        };
        let Some(sightings) = sightings else {
            // A killed server may have shown a write that it had not yet confirmed.
            rows.clear();
            continue;
        };
        // A refresh may read ahead of the changes that follow it, and a binlog reader may replay.
        let in_order = traffic.route.has_payloads() && !plant.refreshed.borrow().contains(&store);
        // This index forgets deletes at once, so a late duplicate may show until the ledger is asked.
        let versioned = (store.table, store.server) != ("items", Server::Search);
        let history = traffic.history();
        plant.sightings.update(|count| count + ids.len());
        for (id, (state, version)) in ids.into_iter().zip(sightings) {
            let (states, seen) = (history.states(id), rows.entry(id).or_default());
            let row = format!("row {id} in {store:?}");
            assert!(states.contains(&state), "{row} shows {state:?}, which was never committed");
            if let Some(version) = version.filter(|_| versioned) {
                assert!(version >= seen.version, "{row} fell from {} to {version}", seen.version);
                seen.version = version;
            }
            if in_order {
                let ahead = states[seen.place..].iter().position(|later| *later == state);
                let before = &states[seen.place];
                seen.place +=
                    ahead.unwrap_or_else(|| panic!("{row} went back from {before:?} to {state:?}"));
            }
        }
    }
}

async fn documents(world: &World, store: Store, ids: &[u64]) -> Option<Vec<Sighting>> {
    let path = world.fill(&format!("{}/_mget?_source=name", store.name()));
    let request = world.http.post(world.url(Server::Search).join(&path).unwrap());
    let ids = Vec::from_iter(ids.iter().map(u64::to_string));
    let reply: Value = request.json(&json!({ "ids": ids })).send().await.ok()?.json().await.ok()?;
    let sighting = |document: &Value| {
        // It is missing while the shard recovers.
        document.get("found")?;
        Some((
            document["_source"]["name"].as_str().map(str::to_owned),
            document["_version"].as_u64(),
        ))
    };
    reply["docs"].as_array()?.iter().map(sighting).collect()
}

async fn hashes(world: &World, store: Store, ids: &[u64]) -> Option<Vec<Sighting>> {
    let (prefix, mut reads) = (world.fill(store.name()), redis::pipe());
    let books = format!("{}:{prefix}", world.name);
    for id in ids {
        let bucket = crc32fast::hash(id.to_string().as_bytes()) % 16_384;
        reads.hget(format!("{prefix}:{id}"), "name");
        reads.hget(format!("{books}:versions:{bucket}"), id).zscore(format!("{books}:deleted"), id);
    }
    let client = redis::Client::open(world.url(Server::Redis).as_str()).unwrap();
    let mut connection = client.get_multiplexed_async_connection().await.ok()?;
    let replies: Vec<Option<String>> = reads.atomic().query_async(&mut connection).await.ok()?;
    let sighting = |row: &[Option<String>]| {
        assert_eq!(row[0].is_some(), row[1].is_some(), "a hash and its version go together");
        let entry = row[1].as_deref().or(row[2].as_deref()).unwrap_or("0");
        let version = entry.split(|c: char| !c.is_ascii_digit()).next().unwrap();
        (row[0].clone(), Some(version.parse().unwrap()))
    };
    Some(replies.chunks(3).map(sighting).collect())
}
