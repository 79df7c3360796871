//! Reads Redis directly, sharing no code with the product.

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, RedisResult};
use sqlx::{Column, Row};
use tempfile::TempDir;
use url::Url;

use super::deployment::RedisClient;
use super::port::Port;
use super::search::same;
use super::servers::{Server, servers};
use super::wait::eventually;
use super::world::World;

/// The sink that fills the cache.
pub const CACHE: &str = "cache.{name}-row";
/// For `with_items_and`. More of `[table.cache]` may follow.
pub const CACHE_CONFIG: &str = "\n[table.cache]\nprefix = \"{name}-row\"\n";
pub const COUNT: &str = "{name}:{name}-row:count";

pub type Hash = BTreeMap<String, String>;

impl World {
    /// What `REDIS_URL` is set to.
    pub fn redis_url(&self) -> String {
        match &self.deployment {
            Some(deployment) => deployment.url(),
            None => self.url(Server::Redis).into(),
        }
    }

    /// A connection to the only primary. A cluster needs `redis_client`.
    pub async fn redis(&self) -> MultiplexedConnection {
        let Some(deployment) = &self.deployment else {
            return connect(&self.url(Server::Redis)).await.unwrap();
        };
        eventually("the primary answers", async || deployment.primary().await.connect().await).await
    }

    /// Takes commands and pipelines wherever the keys are.
    pub async fn redis_client(&self) -> RedisClient {
        match &self.deployment {
            Some(deployment) => RedisClient::routed(deployment.clone()),
            None => RedisClient::Single(self.redis().await),
        }
    }

    /// One command. `{name}` is filled in.
    pub async fn redis_call<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let words: Vec<_> = words.iter().map(|word| self.fill(word)).collect();
        Cmd::new().arg(words).query_async(&mut self.redis_client().await).await.unwrap()
    }

    /// Empty if there is no such key.
    pub async fn hash(&self, key: &str) -> Hash {
        self.redis_call(&["HGETALL", key]).await
    }

    pub async fn redis_keys(&self, pattern: &str) -> Vec<String> {
        self.redis_call(&["KEYS", pattern]).await
    }

    /// The published total.
    pub async fn cached_count(&self) -> Option<u64> {
        self.redis_call(&["GET", COUNT]).await
    }

    /// Every row's hash, by the row's key.
    pub async fn cached_rows(&self) -> BTreeMap<String, Hash> {
        self.hashes("{name}-row:*").await
    }

    pub async fn hashes(&self, pattern: &str) -> BTreeMap<String, Hash> {
        let (keys, mut reads) = (self.redis_keys(pattern).await, redis::pipe());
        if keys.is_empty() {
            return BTreeMap::new();
        }
        keys.iter().for_each(|key| _ = reads.hgetall(key));
        let hashes: Vec<Hash> = reads.query_async(&mut self.redis_client().await).await.unwrap();
        keys.iter().map(|key| key.split_once(':').unwrap().1.to_owned()).zip(hashes).collect()
    }

    /// The hashes that `items` calls for, as long as its columns are integers and text.
    pub async fn item_hashes(&self) -> BTreeMap<String, Hash> {
        let rows = self.rows("SELECT * FROM items").await;
        let hashes = rows.iter().map(|row| {
            let fields = row.columns().iter().filter_map(|column| {
                let text: Option<String> = row.get_unchecked(column.ordinal());
                Some((column.name().to_owned(), text?))
            });
            fields.collect::<Hash>()
        });
        hashes.map(|hash| (hash["id"].clone(), hash)).collect()
    }

    /// Whether the total and the groups of these columns, and of no others, are those of `rows`.
    pub async fn counts_match(
        &self,
        rows: &BTreeMap<String, Hash>,
        count_by: &[&str],
    ) -> Result<(), String> {
        self.counts_at_match(COUNT, rows, count_by).await
    }

    /// The same, for the total at the key `count`.
    pub async fn counts_at_match(
        &self,
        count: &str,
        rows: &BTreeMap<String, Hash>,
        count_by: &[&str],
    ) -> Result<(), String> {
        let total: Option<u64> = self.redis_call(&["GET", count]).await;
        if total != Some(rows.len() as u64) {
            return Err(format!("the count is {total:?}, not {}", rows.len()));
        }
        let (mut wanted, mut seen) = (BTreeMap::new(), BTreeMap::new());
        for (column, value) in rows.values().flatten() {
            if count_by.contains(&column.as_str()) {
                *wanted.entry(format!("{column}={value}")).or_insert(0) += 1;
            }
        }
        for key in self.redis_keys(&format!("{count}:*")).await {
            let column = key.rsplit_once(':').unwrap().1;
            for (value, size) in self.hash(&key).await {
                seen.insert(format!("{column}={value}"), size.parse::<i64>().unwrap());
            }
        }
        same(&wanted, &seen)
    }

    /// Waits until the outbox is empty and the hashes and counts equal `items`.
    /// There are no counts before a first load, which is automatic or a `backfill`.
    pub async fn cache_agrees(&self, count_by: &[&str]) {
        self.outbox_drains().await;
        eventually("the cache equals the table", async || {
            let rows = self.item_hashes().await;
            self.counts_match(&rows, count_by).await?;
            same(&rows, &self.cached_rows().await)
        })
        .await;
    }

    pub(super) async fn remove_keys(&self) {
        let keys = self.redis_keys("{name}*").await;
        if !keys.is_empty() {
            Cmd::unlink(keys).exec_async(&mut self.redis_client().await).await.unwrap();
        }
    }

    /// From now on this world uses a Redis of its own, which it may reconfigure, flush or restart.
    /// `settings` are arguments of `redis-server`.
    pub async fn use_private_redis(&mut self, settings: &[&str]) {
        let program = format!("{}/bin/redis-server", servers(&["redis-prefix"]).await.trim());
        let port = Port::reserve();
        let (mut command, directory) = (Command::new(program), TempDir::new().unwrap());
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]);
        command.args(settings).current_dir(directory.path()).stdout(Stdio::null());
        let url = format!("redis://127.0.0.1:{port}").parse().unwrap();
        let mut redis =
            PrivateRedis { url, command, child: None, _port: port, _directory: directory };
        redis.start().await;
        (self.private_redis, self.deployment) = (Some(redis), None);
    }

    pub fn private_redis(&mut self) -> &mut PrivateRedis {
        self.private_redis.as_mut().expect("call `use_private_redis` first")
    }
}

/// Killed when dropped.
pub struct PrivateRedis {
    pub url: Url,
    command: Command,
    child: Option<Child>,
    _port: Port,
    _directory: TempDir,
}

impl PrivateRedis {
    /// On the same port, with the data of the last `SAVE`.
    pub async fn start(&mut self) {
        self.kill();
        self.child = Some(self.command.spawn().unwrap());
        let ping = async || Cmd::ping().exec_async(&mut connect(&self.url).await?).await;
        eventually("the private Redis answers", ping).await;
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}

impl Drop for PrivateRedis {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn connect(url: &Url) -> RedisResult<MultiplexedConnection> {
    let limit = Some(Duration::from_secs(60));
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(limit).set_response_timeout(limit);
    redis::Client::open(url.as_str())?.get_multiplexed_async_connection_with_config(&config).await
}
