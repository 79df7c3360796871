//! Fills the disks that `scripts/disks run` has given the servers, and waits for what each then does.

use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::sleep;

use super::plant::Plant;
use super::reader::Reader;
use crate::support::servers::{Server, servers};
use crate::support::wait::until;
use crate::support::world::World;

/// RabbitMQ and the search server stop taking writes while they still have this much room.
const RESERVE_KIB: u32 = 40 << 10;
const ONE_PAGE_KIB: u32 = 4;

pub fn are_small() -> bool {
    std::env::var_os("ROWRELAY_TEST_DISKS").is_some()
}

/// Where the soak's own MySQL servers keep their data.
pub async fn for_mysql() -> PathBuf {
    if are_small() { servers(&["dir", "mysql"]).await.trim().into() } else { std::env::temp_dir() }
}

/// The stacks' search servers otherwise ignore their disk. Ten seconds is the shortest interval.
pub async fn watch_search_disk(world: &World) {
    let settings = json!({ "persistent": {
        "cluster.info.update.interval": "10s",
        "cluster.routing.allocation.disk": {
            "threshold_enabled": true,
            "watermark": { "low": "100mb", "high": "80mb", "flood_stage": "60mb" },
        },
    }});
    world.search_ok(Method::PUT, "_cluster/settings", settings).await;
}

impl Plant {
    /// It returns only after the server has shown that it lacks room, and has got over that.
    pub async fn fill_disk(&self, server: Server, hold: Duration, mut rng: Rng) {
        let _turn = self.servers[&server].lock().await;
        match server {
            Server::Mysql => self.stall_mysql(hold, rng.u8(..4) == 0).await,
            Server::Redis if rng.bool() => self.make_redis_refuse(hold).await,
            Server::Redis => self.make_redis_exit().await,
            Server::Rabbitmq => {
                fill(server, RESERVE_KIB).await;
                self.broker_blocks_a_publisher().await;
                self.outage(server, hold).await;
                free(server).await;
            }
            Server::Search => {
                fill(server, RESERVE_KIB).await;
                until("the indices are blocked", async || is_flooded(&self.world).await).await;
                self.outage(server, hold).await;
                free(server).await;
                until("no index is blocked", async || !is_flooded(&self.world).await).await;
            }
        }
    }

    /// Its commits hang, and it looks for room again only after a minute. So most operators restart it.
    async fn stall_mysql(&self, hold: Duration, is_patient: bool) {
        let mut mysql = self.primary().server.lock().await;
        let complaints = |log: String| log.matches("No space left on device").count();
        let before = complaints(mysql.log());
        fill(Server::Mysql, ONE_PAGE_KIB).await;
        until("MySQL lacks room", async || complaints(mysql.log()) > before).await;
        sleep(hold).await;
        free(Server::Mysql).await;
        if is_patient {
            let enough = self.acknowledged() + 8;
            let is_over = async || self.acknowledged() > enough || mysql.has_ended();
            until("MySQL commits or ends", is_over).await;
        }
        if !is_patient || mysql.has_ended() {
            mysql.restart().await;
        }
    }

    /// With its default of one sync a second, Redis refuses writes until its log takes them again.
    async fn make_redis_refuse(&self, hold: Duration) {
        let world = &self.world;
        world.redis_call::<()>(&["CONFIG", "SET", "appendfsync", "everysec"]).await;
        fill(Server::Redis, ONE_PAGE_KIB).await;
        until("Redis refuses writes", async || {
            let persistence: String = world.redis_call(&["INFO", "persistence"]).await;
            !self.redis_takes_a_write().await && persistence.contains("aof_last_write_status:err")
        })
        .await;
        self.outage(Server::Redis, hold).await;
        free(Server::Redis).await;
        until("Redis takes writes", async || self.redis_takes_a_write().await).await;
        world.redis_call::<()>(&["CONFIG", "SET", "appendfsync", "always"]).await;
    }

    /// One that syncs every write exits instead.
    async fn make_redis_exit(&self) {
        fill(Server::Redis, ONE_PAGE_KIB).await;
        until("Redis exits", async || {
            !self.redis_takes_a_write().await && Server::Redis.pid().is_none()
        })
        .await;
        self.note_redis_loss();
        self.outage(Server::Redis, Duration::ZERO).await;
        free(Server::Redis).await;
        Server::Redis.start().await;
    }

    /// The write is larger than the room that a full disk has left.
    async fn redis_takes_a_write(&self) -> bool {
        let (key, mut write) = (self.world.fill("{name}-ballast"), redis::pipe());
        write.set(key, vec![0_u8; 16 << 10]);
        Reader::new(self).query::<()>(&write).await.is_some()
    }
}

async fn is_flooded(world: &World) -> bool {
    let path = "{name}*/_settings/index.blocks.read_only_allow_delete";
    world.search_ok(Method::GET, path, Value::Null).await.to_string().contains("\"true\"")
}

async fn fill(server: Server, left_kib: u32) {
    disks(&["fill", &server.name(), &left_kib.to_string()]).await;
}

async fn free(server: Server) {
    disks(&["free", &server.name()]).await;
}

async fn disks(arguments: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/disks");
    let output = Command::new(script).args(arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
