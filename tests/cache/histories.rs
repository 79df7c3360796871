//! Random histories, delivered out of order and more than once, end as the model says.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use serde_json::Value;

use super::{BY_LABEL, hash, start_loaded, with_cache};
use crate::support::cache::CACHE;
use crate::support::items::Outbox::Nothing;
use crate::support::items::{SEARCH, change, item};
use crate::support::process::Process;
use crate::support::search::same;
use crate::support::wait::until;
use crate::support::world::World;

const LABELS: [&str; 4] = ["red", "green", "蓝", ""];
const KEYS_PER_SEED: u64 = 60;
const LAST_KEY: u64 = 1_000_000;

/// The label of each row that is present.
#[derive(Default)]
struct Model(BTreeMap<u64, &'static str>);

impl Model {
    /// One change for each version. Each seed has its own keys, so a wrong key names its seed.
    fn history(&mut self, seed: u64, versions: Range<u64>) -> Vec<Value> {
        let mut random = Rng::with_seed(seed);
        let step = |version| {
            let id = seed * 1000 + random.u64(..KEYS_PER_SEED);
            let label = random.choice(LABELS).filter(|_| random.u8(..3) > 0);
            match label {
                Some(label) => self.0.insert(id, label),
                None => self.0.remove(&id),
            };
            change(id, version, label)
        };
        versions.map(step).collect()
    }

    /// Stops the sinks first, so that no late change can undo what is checked.
    async fn check(mut self, world: &World, sinks: Process) {
        self.0.insert(LAST_KEY, "last");
        for sink in [SEARCH, CACHE] {
            world.publish(sink, &[change(LAST_KEY, 9_999, Some("last"))]).await;
        }
        world.item_shows(LAST_KEY, Some("last")).await;
        let key = format!("{{name}}-row:{LAST_KEY}");
        until("the last change is cached", async || !world.hash(&key).await.is_empty()).await;
        world.stop_drained(CACHE, sinks).await;

        let rows = || self.0.iter().map(|(&id, &label)| (id.to_string(), id, label));
        let documents = rows().map(|(key, id, label)| (key, item(id, label))).collect();
        same(&documents, &world.documents("{name}").await.unwrap()).unwrap();
        let hashes =
            rows().map(|(key, _, label)| (key.clone(), hash(&[("id", &key), ("label", label)])));
        let hashes = hashes.collect();
        same(&hashes, &world.cached_rows().await).unwrap();
        world.counts_match(&hashes, &["label"]).await.unwrap();
    }
}

/// Each sink gets every change one to three times, in an order of its own.
async fn deliver(world: &World, seed: u64, history: &[Value]) {
    let to = async |sink, mut random: Rng| {
        let copies = history.iter().flat_map(|change| vec![change.clone(); random.usize(1..=3)]);
        let mut copies: Vec<_> = copies.collect();
        random.shuffle(&mut copies);
        while !copies.is_empty() {
            let message = copies.split_off(copies.len().saturating_sub(random.usize(1..=80)));
            world.publish(sink, &message).await;
        }
    };
    let mut random = Rng::with_seed(seed);
    tokio::join!(to(SEARCH, random.fork()), to(CACHE, random.fork()));
}

async fn move_versions_to(world: &World, version: u64) {
    let draw = format!(
        "INSERT INTO rowrelay_outbox (id, table_name, row_key) VALUES ({version}, '', '');
         DELETE FROM rowrelay_outbox WHERE id = {version}"
    );
    world.commit(&draw).await;
}

#[tokio::test]
async fn both_sinks_end_with_the_newest_rows_and_exact_counts() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    let [_relay, sinks] = start_loaded(&world).await;
    move_versions_to(&world, 10_000).await;
    // The table has rows that no change gives, so that no refresh can cover for a sink.
    world.commit(&Nothing.put_all(1000..=4000 + KEYS_PER_SEED, "decoy")).await;
    let mut model = Model::default();
    for seed in 1..=4 {
        deliver(&world, seed, &model.history(seed, seed * 1000..seed * 1000 + 240)).await;
    }
    model.check(&world, sinks).await;
}

#[tokio::test]
async fn changes_from_before_the_cache_was_built_are_read_again_from_mysql() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    move_versions_to(&world, 200).await;
    let [_relay, sinks] = start_loaded(&world).await;
    move_versions_to(&world, 10_000).await;

    let mut model = Model::default();
    let history = model.history(5, 100..340);
    let rows: String = model.0.iter().map(|(&id, label)| Nothing.put(id, label)).collect();
    world.commit(&rows).await;
    deliver(&world, 5, &history).await;
    // This row's delete came before the cache was built, so Redis has no record of it.
    world.publish(CACHE, &[change(7, 50, Some("long deleted"))]).await;
    model.check(&world, sinks).await;
}
