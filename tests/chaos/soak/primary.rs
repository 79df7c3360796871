//! MySQL as a primary that is replaced by a real replica, behind addresses that move with it.
//!
//! A lost tail takes acknowledged writes with it, so each route's history notes which rows it may
//! have undone. Every other row is judged as strictly as before.

use std::path::PathBuf;
use std::time::Duration;

use sqlx::Row;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use url::Url;

use super::faults::PATIENCE;
use super::layout::Store;
use super::plant::Plant;
use super::{baskets, disks, note};
use crate::support::dump::load;
use crate::support::private_mysql::PrivateMysql;
use crate::support::proxy::{Link, Proxy};
use crate::support::servers::{STACK, Server, is_on};
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

/// A replica with a worker would spend its time on handing each transaction over.
const OPTIONS: [&str; 4] = [
    "--max-connections=1000",
    "--innodb-buffer-pool-size=128M",
    "--innodb-redo-log-capacity=64M",
    "--replica-parallel-workers=0",
];

/// More could be a tenth of a young table, which only an operator may delete.
const WRITES_IN_A_TAIL: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failover {
    /// The primary is made read-only, and keeps its connections for a while after its replica has taken over.
    Switchover,
    /// The primary is killed with acknowledged writes that its replica lacks.
    LoseTail,
}

pub struct Primary {
    pub server: Mutex<PrivateMysql>,
    /// There is one only in a round that is going to promote it.
    replica: Mutex<Option<PrivateMysql>>,
    /// The address of the application, and of the checks.
    front: Proxy,
    disk: PathBuf,
}

/// The short soak has no time for it, and the replica is built from MySQL's kind of GTIDs.
pub fn is_replaceable() -> bool {
    *STACK == "chaos" && !is_on("mariadb")
}

impl Primary {
    /// Moves the world's database, which must still be empty, to a server of its own.
    pub async fn start(world: &mut World) -> Primary {
        let disk = disks::for_mysql().await;
        let server = PrivateMysql::start_on(&disk, &OPTIONS).await;
        server.sql(&world.fill("CREATE DATABASE {name}")).await;
        let front = Proxy::new(Server::Mysql, database_on(&server, world)).await;
        world.mysql_url = Some(front.url.clone());
        Primary { server: server.into(), replica: Mutex::default(), front, disk }
    }

    /// Rowrelay's own proxies lead here, so that they can outlast the application's.
    pub async fn url(&self, world: &World) -> Url {
        database_on(&*self.server.lock().await, world)
    }
}

impl Plant {
    pub fn primary(&self) -> &Primary {
        self.primary.as_ref().unwrap()
    }

    /// Builds a replica from a dump, as an operator would.
    pub async fn add_replica(&self) {
        let (primary, world) = (self.primary(), &self.world);
        let replica = PrivateMysql::start_on(&primary.disk, &OPTIONS).await;
        let backup = {
            // A dump begins by locking all tables, which would hinder the writers.
            let _paused = self.pause().await;
            world.dump(&["--set-gtid-purged=ON"]).await
        };
        replica.sql(&world.fill("SET sql_log_bin = 0; CREATE DATABASE {name}")).await;
        load(&database_on(&replica, world), &backup).await;
        std::fs::remove_file(backup).unwrap();
        replica.follow(&*primary.server.lock().await).await;
        // Its binlog lacks all that the dump holds.
        let is_past_dump = world.fill(
            "SELECT MIN(GTID_SUBSET(@@gtid_purged, gtids)) FROM
                (SELECT gtids FROM {name}.rowrelay_checkpoint UNION ALL SELECT gtids FROM {name}.rowrelay_cursors) places",
        );
        until("both readers have passed the dump", async || holds(&replica, &is_past_dump).await)
            .await;
        *primary.replica.lock().await = Some(replica);
        note("a replica follows MySQL");
    }

    /// Returns whether it is known to have struck.
    pub async fn fail_over(&self, failover: Failover, hold: Duration) -> bool {
        let _turn = self.servers[&Server::Mysql].lock().await;
        let primary = self.primary();
        let mut server = primary.server.lock().await;
        let replica = primary.replica.lock().await.take().unwrap();
        self.refreshed.borrow_mut().extend(Store::ALL);
        self.failover.set(Some(failover));
        let struck = match failover {
            Failover::Switchover => {
                primary.front.set(Link::Cut);
                server.sql("SET GLOBAL super_read_only = ON").await;
                catch_up(&replica, &server).await;
                true
            }
            Failover::LoseTail => self.lose_tail(&mut server, &replica).await,
        };
        replica.sql("STOP REPLICA; RESET REPLICA ALL").await;
        let links = self.links.iter().filter(|((_, server), _)| *server == Server::Mysql);
        let proxies = links.flat_map(|(_, links)| &links.proxies);
        proxies.chain([&primary.front]).for_each(|proxy| proxy.aim(&replica.url));
        primary.front.set(Link::Open);
        let _demoted = std::mem::replace(&mut *server, replica);
        sleep(hold).await;
        struck
    }

    /// It has struck if writes were acknowledged after the replica had stopped.
    async fn lose_tail(&self, server: &mut PrivateMysql, replica: &PrivateMysql) -> bool {
        let paused = self.pause().await;
        catch_up(replica, server).await;
        replica.sql("STOP REPLICA").await;
        self.traffic.iter().for_each(|traffic| traffic.history().begin_tail());
        let enough = self.acknowledged() + WRITES_IN_A_TAIL;
        drop(paused);
        let writes = until("the tail is written", async || self.acknowledged() >= enough);
        let struck = timeout(PATIENCE, writes).await.is_ok();
        server.kill();
        // The answer to a write may still be on its way.
        let _paused = self.pause().await;
        let mut client = self.canal_copy.borrow_mut();
        for traffic in &self.traffic {
            client.excuse(traffic.history().lose_tail());
        }
        client.excuse([baskets::BESTSELLER]);
        struck
    }

    /// Waits until Rowrelay has dealt with a failover, and so has asked for the reconciles.
    pub async fn follows_new_primary(&self) {
        let unaware =
            "SELECT COUNT(*) FROM rowrelay_sinks WHERE NOT BINARY server <=> BINARY @@server_uuid";
        until_eq("Rowrelay has noticed the failover", 0, async || self.world.number(unaware).await)
            .await;
        // A replica's tables have times of creation of their own, which it notices some seconds later.
        let noticed = "SELECT COUNT(*) FROM rowrelay_memos
            WHERE kind = 'replaced' AND subject NOT LIKE 'subscription.%' AND noted_at >=
                (SELECT MAX(create_time) FROM information_schema.tables WHERE table_schema = DATABASE())";
        let stores = Store::ALL.len() as i64;
        until_eq("Rowrelay has noticed the new tables", stores, async || {
            self.world.number(noticed).await
        })
        .await;
    }
}

fn database_on(server: &PrivateMysql, world: &World) -> Url {
    server.url.join(&world.name).unwrap()
}

/// It writes nothing, so the source may be read-only.
async fn catch_up(replica: &PrivateMysql, source: &PrivateMysql) {
    let executed: String = source.sql("SELECT @@gtid_executed").await[0].get_unchecked(0);
    let has_all = format!("SELECT GTID_SUBSET('{executed}', @@gtid_executed)");
    until("the replica has caught up", async || holds(replica, &has_all).await).await;
}

async fn holds(server: &PrivateMysql, select: &str) -> bool {
    server.sql(select).await[0].get_unchecked::<i64, _>(0) == 1
}
