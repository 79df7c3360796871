//! What MySQL, the stores, `status` and the logs show during a pause.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;
use sqlx::Row;

use super::accounts::ROW;
use super::canal;
use super::layout::{FOLLOWED, Store, Transport};
use super::plant::Plant;
use crate::chaos::traffic::{PAYMENTS, SHARDS};
use crate::support::cache::Hash;
use crate::support::world::World;

/// The columns that writes change, by key.
pub type Rows = BTreeMap<String, Hash>;

const TTL_MS: i64 = 24 * 3600 * 1000;

/// The stores that the direct transport has left behind. With RabbitMQ none may be.
pub async fn owed(plant: &Plant) -> HashSet<Store> {
    if plant.transport == Transport::Rabbitmq {
        return HashSet::new();
    }
    let rows = plant.world.rows("SELECT sink FROM rowrelay_sinks WHERE requested > served").await;
    let sinks: Vec<String> = rows.iter().map(|row| row.get_unchecked(0)).collect();
    Store::ALL.into_iter().filter(|&store| sinks.contains(&sink(&plant.world, store))).collect()
}

/// Whether a fault has ended the snapshot by which a `TRUNCATE` of the view's tables is noticed.
/// Rowrelay then cannot rule one out, and asks for a comparison.
pub async fn view_was_unwatched(world: &World) -> bool {
    let since_last_check = format!(
        "SELECT COUNT(*) FROM rowrelay_memos m JOIN rowrelay_sinks s ON m.subject = s.sink
         WHERE m.kind = 'replaced' AND s.sink = '{}' AND m.noted_at > s.checked_at",
        sink(world, Store::VIEW)
    );
    world.number(&since_last_check).await > 0
}

pub async fn findings_due(plant: &Plant, doubted: &HashSet<Store>) -> BTreeSet<String> {
    let world = &plant.world;
    // The hotel example's `core` reads `changed`, and the SQL writers give no old values.
    let mut findings = BTreeSet::from(["old_values_unknown relay".to_owned()]);
    if world.number("SELECT COUNT(*) FROM rowrelay_parked WHERE cause = 'refused'").await > 0 {
        findings.insert(world.fill("parked search.{name}-item"));
    }
    findings.extend(doubted.iter().map(|&store| format!("pass_due {}", sink(world, store))));
    if plant.failover.get().is_some() {
        findings.insert(format!("history_gap canal.{}", canal::NAME));
        if plant.transport == Transport::Rabbitmq {
            findings.extend(FOLLOWED.map(|table| format!("history_gap subscription.all.{table}")));
        }
    }
    findings
}

pub async fn table(world: &World, table: &str) -> Rows {
    let select = |table| format!("SELECT CAST(id AS CHAR), name, city FROM {table}");
    let rows = match table {
        PAYMENTS => world.rows(&SHARDS.map(select).join(" UNION ALL ")).await,
        _ => world.rows(&select(table)).await,
    };
    rows.iter()
        .map(|row| (row.get_unchecked(0), columns(|column| row.get_unchecked(column))))
        .collect()
}

pub async fn held(world: &World, store: Store) -> Result<Rows, String> {
    if store.is_cache() {
        let hashes = world.hashes(&format!("{}:[0-9]*", store.name())).await.into_iter();
        return Ok(hashes.map(|(id, hash)| (id, columns(|column| hash[column].clone()))).collect());
    }
    let documents = world.documents(store.name()).await?.into_iter();
    Ok(documents
        .map(|(id, row)| (id, columns(|column| row[column].as_str().unwrap().to_owned())))
        .collect())
}

pub async fn accounts_by_username(world: &World, table: &str) -> BTreeMap<String, Value> {
    let rows = world.rows(&format!("SELECT username, {ROW} FROM {table}")).await;
    let json = |text: &str| text.parse().unwrap();
    rows.iter().map(|row| (row.get_unchecked(0), json(row.get_unchecked(1)))).collect()
}

/// A cache's strings, by username.
pub async fn strings(world: &World, store: Store) -> BTreeMap<String, String> {
    let values = ask_of_each::<Option<String>>(world, store, "GET").await.into_iter();
    values.filter_map(|(username, value)| Some((username, value?))).collect()
}

/// Whether each entry expires as its cache's `ttl` says, or never if there is none.
pub async fn expiries_match(world: &World, store: Store) -> Result<(), String> {
    let allowed = if store.has_ttl() { 1..=TTL_MS } else { -1..=-1 };
    let mut left = ask_of_each::<i64>(world, store, "PTTL").await.into_iter();
    match left.find(|(_, left)| !allowed.contains(left)) {
        Some((row, left)) => Err(format!("the PTTL of {row} is {left}")),
        None => Ok(()),
    }
}

async fn ask_of_each<T: redis::FromRedisValue>(
    world: &World,
    store: Store,
    command: &str,
) -> Vec<(String, T)> {
    let (keys, mut reads) = (world.redis_keys(&store.key(world, "[0-9]*")).await, redis::pipe());
    if keys.is_empty() {
        return Vec::new();
    }
    keys.iter().for_each(|key| _ = reads.cmd(command).arg(key));
    let replies: Vec<T> = reads.query_async(&mut world.redis_client().await).await.unwrap();
    keys.iter().map(|key| key.split_once(':').unwrap().1.to_owned()).zip(replies).collect()
}

pub fn columns(value: impl Fn(&str) -> String) -> Hash {
    ["name", "city"].map(|column| (column.to_owned(), value(column))).into()
}

pub fn sink(world: &World, store: Store) -> String {
    world.fill(&format!("{}.{}", store.kind(), store.name()))
}

pub async fn passes(world: &World) -> BTreeMap<String, u64> {
    let rows = world.rows("SELECT sink, serving FROM rowrelay_sinks").await;
    rows.iter().map(|row| (row.get_unchecked(0), row.get_unchecked(1))).collect()
}

/// Each cache's generation, which changes when Rowrelay believes that Redis may have lost writes.
pub async fn generations(world: &World) -> BTreeMap<String, String> {
    let select = "SELECT sink, generation FROM rowrelay_sinks WHERE sink LIKE 'cache.%'";
    world
        .rows(select)
        .await
        .iter()
        .map(|row| (row.get_unchecked(0), row.get_unchecked(1)))
        .collect()
}

/// Each as its kind and hop.
pub async fn findings_of(world: &World) -> BTreeSet<String> {
    let status = world.status().await;
    let text = |finding: &serde_json::Value| {
        ["kind", "hop"].map(|field| finding[field].as_str().unwrap()).join(" ")
    };
    status["findings"].as_array().unwrap().iter().map(text).collect()
}

/// The API answers a deadlock as it does a lock that its frozen twin holds. Only its log tells.
pub fn assert_logs_are_clean(world: &World) {
    for file in std::fs::read_dir(world.directory.path()).unwrap() {
        let path = file.unwrap().path();
        let log = std::fs::read_to_string(&path).unwrap();
        let bad =
            log.lines().find(|line| line.contains("panicked") || line.contains("mysql_error=1213"));
        assert_eq!(bad, None, "in {}", path.display());
    }
}
