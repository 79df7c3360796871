//! Faults in a Redis Cluster, or in a primary that sentinels watch. One comes at a time, and ends
//! only when every node is back and in step.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::faults::PATIENCE;
use super::layout::{Format, Store};
use super::note;
use super::plant::Plant;
use crate::support::deployment::{Deployment, Kind, MASTER, Node, slot_of};
use crate::support::servers::Server;
use crate::support::wait::until;

const SLOTS_IN_A_MOVE: u32 = 4;
const BETWEEN_CUTS: Duration = Duration::from_millis(70);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shake {
    /// Kills a primary that has writes which its replica lacks.
    LoseTail,
    /// Freezes a primary until its replica has taken over, and wakes it.
    Depose,
    PlannedFailover,
    /// With all its data, and with no failover.
    RestartPrimary,
    /// With no failover.
    FreezePrimary,
    KillReplica,
    /// Rowrelay learns the nodes' addresses from Redis, so no proxy can stand in between.
    CutConnections,
    /// The slots of entries that are being written.
    MoveEntries,
    /// The slot of one cache's versions and counts.
    MoveBookkeeping,
}

/// The times during which Redis gives no reading, or one that proves nothing.
#[derive(Default)]
pub struct Upheavals {
    begun: Cell<usize>,
    ended: Cell<usize>,
}

impl Upheavals {
    /// How many are over, unless one is under way.
    pub fn ended(&self) -> Option<usize> {
        (self.begun == self.ended).then(|| self.ended.get())
    }

    async fn during<T>(&self, upheaval: impl Future<Output = T>) -> T {
        self.begun.update(|count| count + 1);
        let outcome = upheaval.await;
        self.ended.update(|count| count + 1);
        outcome
    }
}

impl Shake {
    pub fn is_failover(self) -> bool {
        matches!(self, Shake::LoseTail | Shake::Depose | Shake::PlannedFailover)
    }

    pub fn is_resharding(self) -> bool {
        matches!(self, Shake::MoveEntries | Shake::MoveBookkeeping)
    }

    /// Whether every cache is owed a reconcile after it. After any other, none may be.
    pub fn owes_a_reconcile(self) -> bool {
        self.is_failover() || self == Shake::RestartPrimary
    }

    fn is_an_upheaval(self) -> bool {
        self.owes_a_reconcile() || matches!(self, Shake::MoveBookkeeping | Shake::FreezePrimary)
    }

    fn stops_a_node(self) -> bool {
        !self.is_resharding() && self != Shake::CutConnections
    }

    fn may_lose_writes(self, kind: Kind) -> bool {
        self.is_failover() && (self, kind) != (Shake::PlannedFailover, Kind::Cluster)
    }
}

/// Failovers are off but for the faults that want one, so that a busy machine causes none.
pub async fn allow_failovers(redis: &Deployment, allowed: bool) {
    let patience_ms = if allowed { "2000" } else { "600000" };
    let words: &[&str] = match redis.kind {
        Kind::Cluster => &["CONFIG", "SET", "cluster-node-timeout", patience_ms],
        Kind::Sentinel => &["SENTINEL", "SET", MASTER, "down-after-milliseconds", patience_ms],
    };
    for node in redis.seeds() {
        node.call::<()>(words).await;
    }
}

/// On a thread of its own, since it waits for scripts, and the soak's clients must go on meanwhile.
pub async fn heal(redis: &Arc<Deployment>) {
    let (redis, runtime) = (redis.clone(), Handle::current());
    let heal = move || {
        runtime.block_on(redis.heal());
        runtime.block_on(allow_failovers(&redis, false));
    };
    spawn_blocking(heal).await.unwrap();
}

impl Plant {
    /// Returns whether it is known to have struck.
    pub async fn shake(&self, shake: Shake, hold: Duration, mut rng: Rng) -> bool {
        let _turn = self.servers[&Server::Redis].lock().await;
        let redis = self.world.deployment().unwrap();
        let primary = rng.choice(redis.primaries().await).unwrap();
        if shake.owes_a_reconcile() {
            self.note_redis_loss();
            self.lost_tail.update(|lost| lost || shake.may_lose_writes(redis.kind));
        }
        let strike = async {
            if !shake.is_resharding() {
                note(&format!("{shake:?} is aimed at the primary {primary:?}"));
            }
            let struck = Box::pin(self.strike_redis(shake, redis, &primary, hold, rng)).await;
            if shake.stops_a_node() {
                heal(redis).await;
            }
            struck
        };
        match shake.is_an_upheaval() {
            true => self.upheavals.during(strike).await,
            false => strike.await,
        }
    }

    async fn strike_redis(
        &self,
        shake: Shake,
        redis: &Deployment,
        primary: &Node,
        hold: Duration,
        mut rng: Rng,
    ) -> bool {
        match shake {
            Shake::LoseTail => return lose_tail(redis, primary, hold).await,
            Shake::Depose => {
                let slot = redis.slots_of(primary).await[0];
                allow_failovers(redis, true).await;
                primary.freeze().await;
                redis.successor(primary, slot).await;
                self.outage(Server::Redis, hold).await;
            }
            Shake::PlannedFailover => {
                // For some node timeouts after it has won an election, a node starts no other. It
                // takes the old votes instead, and their epoch is by then too low.
                allow_failovers(redis, redis.kind == Kind::Cluster).await;
                redis.switch_over(primary).await;
            }
            Shake::RestartPrimary => {
                primary.kill();
                self.outage(Server::Redis, Duration::ZERO).await;
            }
            Shake::FreezePrimary => {
                primary.freeze().await;
                self.outage(Server::Redis, hold).await;
            }
            Shake::KillReplica => {
                redis.replica_of(primary).await.kill();
                sleep(hold).await;
            }
            Shake::CutConnections => return cut_connections(primary, hold).await,
            Shake::MoveEntries => {
                let key = |rng: &mut Rng| self.busy_key(rng);
                return move_slots(redis, SLOTS_IN_A_MOVE, key, hold, rng).await;
            }
            Shake::MoveBookkeeping => {
                let store = rng.choice(Vec::from_iter(Store::caches())).unwrap();
                return move_slots(redis, 1, |_| store.count(&self.world), hold, rng).await;
            }
        }
        true
    }

    fn busy_key(&self, rng: &mut Rng) -> String {
        let store = rng.choice(Vec::from_iter(Store::caches())).unwrap();
        if store.format != Format::Hash {
            let username = rng.choice(self.accounts.busy_usernames(store.table)).unwrap();
            return store.key(&self.world, &username);
        }
        let writers = self.traffic.iter().filter(|traffic| traffic.route.table() == store.table);
        let newest = writers.flat_map(|traffic| traffic.history().recent.front().copied());
        let id = rng.choice(Vec::from_iter(newest)).unwrap_or_default();
        store.key(&self.world, &id.to_string())
    }
}

async fn lose_tail(redis: &Deployment, primary: &Node, hold: Duration) -> bool {
    allow_failovers(redis, true).await;
    redis.hold_back_replica(primary).await;
    // Only Rowrelay writes hashes.
    let writes = async || statistic(primary, "hset", "calls").await;
    let before = writes().await;
    let written = timeout(PATIENCE, until("Rowrelay writes", async || writes().await > before));
    let (written, ()) = tokio::join!(written, sleep(hold));
    let end: u64 = primary.info("master_repl_offset").await.unwrap();
    let successor = redis.fail_over(primary).await;
    let first_lost: u64 = successor.info("second_repl_offset").await.unwrap();
    let lost = (end + 1).saturating_sub(first_lost);
    note(&format!("{successor:?} has taken over, and lacks at least {lost} bytes of writes"));
    written.is_ok() && lost > 0
}

/// Again and again, so that some requests are carried out and never answered.
async fn cut_connections(primary: &Node, hold: Duration) -> bool {
    let (started, mut cut) = (Instant::now(), 0);
    while started.elapsed() < hold {
        cut += primary.call::<usize>(&["CLIENT", "KILL", "USER", "default"]).await;
        sleep(BETWEEN_CUTS).await;
    }
    cut > 0
}

/// Leaves each slot half moved for a while. It has struck if one of Rowrelay's scripts was turned away.
async fn move_slots(
    redis: &Deployment,
    count: u32,
    key: impl Fn(&mut Rng) -> String,
    hold: Duration,
    mut rng: Rng,
) -> bool {
    let primaries = redis.primaries().await;
    let turned_away = async || {
        let mut calls = 0;
        for primary in &primaries {
            // The soak's own scripts go by EVAL.
            calls += statistic(primary, "evalsha", "rejected_calls").await;
        }
        calls
    };
    let before = turned_away().await;
    for moved in 0..3 * count {
        // Other faults may have stopped the flow, and a busy row soon goes quiet.
        if moved >= count && turned_away().await > before {
            break;
        }
        let key = key(&mut rng);
        let from = redis.primary_of(&key).await;
        let to = rng.choice(Vec::from_iter(primaries.iter().filter(|&to| *to != from))).unwrap();
        let slot = slot_of(&key);
        note(&format!("slot {slot}, of {key}, moves from {from:?} to {to:?}"));
        let migration = redis.begin_migration(slot, to).await;
        let keys: usize = from.call(&["CLUSTER", "COUNTKEYSINSLOT", &slot.to_string()]).await;
        migration.move_keys(rng.usize(1..keys.max(2))).await;
        sleep(hold / count).await;
        migration.finish().await;
    }
    turned_away().await > before
}

/// One figure of `INFO commandstats`, which counts the commands in scripts too.
async fn statistic(node: &Node, command: &str, figure: &str) -> u64 {
    let all: String = node.call(&["INFO", "commandstats"]).await;
    let line = all.lines().find_map(|line| line.strip_prefix(&format!("cmdstat_{command}:")));
    let mut figures = line.unwrap_or_default().split(',').filter_map(|pair| pair.split_once('='));
    figures.find(|(name, _)| *name == figure).map_or(0, |(_, value)| value.parse().unwrap())
}
