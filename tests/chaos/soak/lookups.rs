//! An application that fills the keys of the invalidated caches itself, absent rows included.
//!
//! It puts a lease in a key before it reads MySQL, and fills the key only if the lease is still
//! there. So it never stores a value after the delete that was meant for it, however late it is,
//! and a key that stays stale is Rowrelay's fault.

use std::cell::Cell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use fastrand::Rng;
use futures::future::select_all;
use redis::Cmd;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};

use super::accounts::{self, ROW};
use super::layout::{Format, Store};
use super::plant::Plant;
use super::reader::Reader;
use super::readings::{accounts_by_username, strings};
use crate::support::search::same;
use crate::support::servers::Server;
use crate::support::world::World;

const EVERY: Duration = Duration::from_millis(60);
const LEASE: &str = "lease ";
const FILL: &str = "
    if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
    redis.call('SET', KEYS[1], ARGV[2])
    return 1";

#[derive(Default)]
pub struct Lookups {
    pub fills: Cell<usize>,
    /// How often a key that had been filled was gone.
    pub invalidations: Cell<usize>,
}

struct Application<'a> {
    plant: &'a Plant,
    store: Store,
    redis: Reader<'a>,
    mysql: Option<MySqlConnection>,
    /// Whether each key held a value when it was last seen.
    filled: HashMap<String, bool>,
}

pub async fn keep_reading(plant: &Plant, mut rng: Rng) -> Infallible {
    let applications = Store::of(Format::Invalidate).map(|store| {
        let (redis, filled) = (Reader::new(plant), HashMap::new());
        Box::pin(Application { plant, store, redis, mysql: None, filled }.run(rng.fork()))
    });
    select_all(applications).await.0
}

impl Application<'_> {
    async fn run(mut self, mut rng: Rng) -> Infallible {
        let accounts = &self.plant.accounts;
        loop {
            tokio::time::sleep(EVERY).await;
            let _working = accounts.turn().await;
            let username = rng.choice(accounts.busy_usernames(self.store.table)).unwrap();
            self.look_up(&username).await;
        }
    }

    /// It gives up if a server is away.
    async fn look_up(&mut self, username: &str) -> Option<()> {
        let (key, lookups) = (self.store.key(&self.plant.world, username), &self.plant.lookups);
        let (held,): (Option<String>,) = self.redis.query(redis::pipe().get(&key)).await?;
        if held.is_some_and(|held| !held.starts_with(LEASE)) {
            return Some(());
        }
        let was_filled = self.filled.insert(key.clone(), false).unwrap_or(false);
        lookups.invalidations.update(|count| count + usize::from(was_filled));

        let lease = format!("{LEASE}{}", uuid::Uuid::new_v4());
        self.redis.query::<()>(redis::pipe().set(&key, &lease)).await?;
        let row = self.select(username).await.ok()?.unwrap_or(Value::Null.to_string());
        let mut fill = redis::pipe();
        fill.cmd("EVAL").arg(FILL).arg(1).arg(&key).arg(lease).arg(row);
        let (filled,): (bool,) = self.redis.query(&fill).await?;
        lookups.fills.update(|count| count + usize::from(filled));
        self.filled.insert(key, filled);
        Some(())
    }

    async fn select(&mut self, username: &str) -> sqlx::Result<Option<String>> {
        let mut mysql = match self.mysql.take() {
            Some(mysql) => mysql,
            None => MySqlConnection::connect(self.plant.world.url(Server::Mysql).as_str()).await?,
        };
        let select =
            format!("SELECT {ROW} FROM {} WHERE username = '{username}'", self.store.table);
        let row = sqlx::query(AssertSqlSafe(select)).fetch_optional(&mut mysql).await?;
        self.mysql = Some(mysql);
        Ok(row.map(|row| sqlx::Row::get_unchecked(&row, 0)))
    }
}

/// Whether each key that is filled holds what MySQL has now.
pub async fn are_fresh(world: &World, store: Store) -> Result<(), String> {
    let rows = accounts_by_username(world, store.table).await;
    let mut cached = strings(world, store).await;
    cached.retain(|username, value| {
        let is_known =
            rows.contains_key(username) || accounts::is_always_told(store.table, username);
        is_known && !value.starts_with(LEASE)
    });
    let row = |username| rows.get(username).cloned().unwrap_or_default();
    let wanted = cached.keys().map(|username| (username.clone(), row(username))).collect();
    let seen = cached.iter().map(|(username, value)| (username.clone(), value.parse().unwrap()));
    same::<Value>(&wanted, &seen.collect())
}

/// Deletes the keys that are no row's. A reconcile cannot know them, and no entry has to expire here.
pub async fn forget_former_usernames(world: &World, store: Store) {
    let rows = accounts_by_username(world, store.table).await;
    let former = strings(world, store).await.into_keys().filter(|name| !rows.contains_key(name));
    let keys = Vec::from_iter(former.map(|username| store.key(world, &username)));
    if !keys.is_empty() {
        Cmd::del(keys).exec_async(&mut world.redis_client().await).await.unwrap();
    }
}
