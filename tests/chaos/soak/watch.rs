//! Reads the busiest rows from each store all the time, for a wrong state that would not last.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::FutureExt;
use futures::future::select_all;
use serde_json::{Value, json};

use super::accounts::ROLLED_BACK;
use super::layout::{Format, Store};
use super::plant::Plant;
use super::reader::Reader;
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
    let by_id = pairs.map(|(traffic, store)| watch(plant, traffic, store).boxed_local());
    let by_username = Store::of(Format::Json).map(|store| usernames(plant, store).boxed_local());
    select_all(by_id.chain(by_username)).await.0
}

async fn watch(plant: &Plant, traffic: &Traffic, store: Store) -> Infallible {
    let (mut rows, mut redis) = (HashMap::<u64, Progress>::new(), Reader::new(plant));
    let mut losses = plant.redis_losses.get();
    loop {
        tokio::time::sleep(EVERY).await;
        traffic.assert_writing();
        let ids = Vec::from(traffic.history().recent.clone());
        let sightings = match store.format {
            Format::Index => documents(&plant.world, store, &ids).await,
            _ => hashes(plant, &mut redis, store, &ids).await,
        };
        // A killed server may have shown a write that it had not yet confirmed, and a failover may
        // lose one that it had. Through a resharding, nothing may go back.
        let forgets = match plant.world.deployment().filter(|_| store.is_cache()) {
            Some(_) => std::mem::replace(&mut losses, plant.redis_losses.get()) != losses,
            None => sightings.is_none(),
        };
        if forgets {
            rows.clear();
        }
        let Some(sightings) = sightings else { continue };
        // A refresh may read ahead of the changes that follow it, and a binlog reader may replay.
        let in_order = traffic.route.has_payloads() && !plant.refreshed.borrow().contains(&store);
        // This index forgets deletes at once, so a late duplicate may show until the ledger is asked.
        let versioned = store != Store::ITEM_INDEX;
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

/// An entry is its own username's, and was committed.
async fn usernames(plant: &Plant, store: Store) -> Infallible {
    let mut redis = Reader::new(plant);
    loop {
        tokio::time::sleep(EVERY).await;
        let (usernames, mut reads) = (plant.accounts.busy_usernames(store.table), redis::pipe());
        usernames.iter().for_each(|username| _ = reads.get(store.key(&plant.world, username)));
        let entries: Vec<Option<String>> = redis.steady(&reads).await.unwrap_or_default();
        plant.sightings.update(|count| count + entries.len());
        for (username, entry) in usernames.iter().zip(entries) {
            let Some(row) = entry.map(|entry| entry.parse::<Value>().unwrap()) else { continue };
            assert_eq!(row["username"], *username, "{store:?} shows a row under another's name");
            assert_ne!(row["name"], ROLLED_BACK, "{store:?} shows {row}");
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

async fn hashes(
    plant: &Plant,
    redis: &mut Reader<'_>,
    store: Store,
    ids: &[u64],
) -> Option<Vec<Sighting>> {
    let (world, bookkeeping) = (&plant.world, &plant.bookkeeping[&store]);
    let (mut reads, mut names) = (redis::pipe(), redis::pipe());
    let at_once = store.is_written_at_once(world);
    for id in ids {
        let bucket = crc32fast::hash(id.to_string().as_bytes()) % 16_384;
        reads.hget(format!("{bookkeeping}versions:{bucket}"), id);
        reads.zscore(format!("{bookkeeping}deleted"), id);
    }
    // On a cluster the hashes are in other slots, and are written after their versions.
    let with_names = if at_once { &mut reads } else { &mut names };
    ids.iter().for_each(|id| _ = with_names.hget(store.key(world, &id.to_string()), "name"));
    if ids.is_empty() {
        return Some(Vec::new());
    }
    let mut replies: Vec<Option<String>> = redis.steady(reads.atomic()).await?;
    if !at_once {
        replies.extend(redis.steady::<Vec<_>>(&names).await?);
    }
    let (versions, names) = replies.split_at(2 * ids.len());
    let sighting = |(version, name): (&[Option<String>], &Option<String>)| {
        let together = name.is_some() == version[0].is_some();
        assert!(together || !at_once, "a hash and its version go together");
        let entry = version[0].as_deref().or(version[1].as_deref()).unwrap_or("0");
        let version = entry.split(|c: char| !c.is_ascii_digit()).next().unwrap();
        (name.clone(), Some(version.parse().unwrap()))
    };
    Some(versions.chunks(2).zip(names).map(sighting).collect())
}
