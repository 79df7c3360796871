//! Whether these servers can hold an exact copy.

use std::fmt;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use redis::InfoDict;
use rowrelay_runtime::refuse;
use tokio::time::Instant;

use crate::Client;
use crate::client::{Deployment, LEASE, Node};

/// What `INFO` says of each primary.
pub struct Servers {
    deployment: Deployment,
    primaries: Vec<Primary>,
    pub(crate) roster: String,
    /// From then on, no write to an earlier primary can still count as done.
    pub(crate) settled_at: Instant,
}

struct Primary {
    name: String,
    info: InfoDict,
}

impl Client {
    /// Refuses servers that cannot hold an exact copy.
    pub async fn check_server(&self) -> Result<Servers> {
        let servers = self.servers().await?;
        servers.check().map(|()| servers)
    }

    pub(crate) async fn servers(&self) -> Result<Servers> {
        let (topology, deployment) = (self.topology().await?, self.deployment().clone());
        let mut info = redis::cmd("INFO");
        info.arg(self.is_cluster().then_some(&["default", "commandstats"]));
        let ask = async |node: &Node| {
            anyhow::Ok(Primary { name: node.name.clone(), info: node.query(&info).await? })
        };
        let asked = try_join_all(topology.primaries.iter().map(ask));
        let primaries = self.while_current(&topology, asked).await?;
        let settled_at = match deployment {
            Deployment::Single => topology.since,
            _ => topology.since + LEASE,
        };
        Ok(Servers { deployment, primaries, roster: topology.roster.clone(), settled_at })
    }
}

impl Servers {
    pub(crate) fn check(&self) -> Result<()> {
        let is_single = self.deployment == Deployment::Single;
        for primary in &self.primaries {
            if primary.is_in_mode("sentinel") {
                refuse!(
                    "this Redis is a sentinel. Write REDIS_URL as redis+sentinel://HOST:PORT,HOST:PORT/MASTER"
                );
            }
            if primary.is_in_mode("cluster") && self.deployment != Deployment::Cluster {
                refuse!(
                    "this is a node of Redis Cluster. Write REDIS_URL as redis+cluster://HOST:PORT,HOST:PORT"
                );
            }
            // Even one that takes writes drops them when it next copies its primary.
            if primary.field("role") == "slave" && is_single {
                refuse!(
                    "this Redis is a replica, which is read-only. Point REDIS_URL at its primary"
                );
            } else if primary.field("role") == "slave" {
                bail!("Redis at {} is no longer a primary", primary.name);
            }
            if primary.evicts_any_key() {
                refuse!(
                    "the maxmemory-policy of Redis at {} is {}, so it may evict rows and versions in silence. \
                     Run: CONFIG SET maxmemory-policy noeviction (a volatile-* policy is fine too)",
                    primary.name,
                    primary.field("maxmemory_policy")
                );
            }
        }
        Ok(())
    }

    /// A word for each primary, which a restart changes. So does a flush on a cluster, since that
    /// may spare the slot in which it would otherwise show.
    pub(crate) fn runs(&self) -> String {
        let run = |primary: &Primary| {
            let flushes = ["cmdstat_flushall", "cmdstat_flushdb"].map(|name| primary.field(name));
            let calls = flushes.iter().filter_map(|stats| stats.split([',', '=']).nth(1));
            let calls = calls.filter(|&calls| calls != "0");
            calls.fold(primary.field("run_id"), |run, calls| format!("{run}-{calls}"))
        };
        Vec::from_iter(self.primaries.iter().map(run)).join(" ")
    }

    /// A word for each primary that has been a replica. It shows a failover there and back.
    pub(crate) fn promotions(&self) -> String {
        let mut ids = Vec::from_iter(self.primaries.iter().map(|it| it.field("master_replid2")));
        ids.retain(|id| self.deployment != Deployment::Single && id.contains(|c| c != '0'));
        ids.join(" ")
    }

    pub(crate) fn are_same_as(&self, earlier: &Servers) -> bool {
        self.runs() == earlier.runs() && self.promotions() == earlier.promotions()
    }

    /// Whether they still have all that was written to the primaries with these runs and promotions.
    pub(crate) fn have_kept(&self, runs: &str, promotions: &str) -> bool {
        let is_among = |words: &str, all: &str| {
            words.split_whitespace().all(|word| all.split(' ').any(|other| other == word))
        };
        !runs.is_empty() && is_among(runs, &self.runs()) && is_among(&self.promotions(), promotions)
    }

    pub(crate) fn evict_any_key(&self) -> bool {
        self.primaries.iter().any(Primary::evicts_any_key)
    }

    /// How many keys they have evicted since they started.
    pub(crate) fn evictions(&self) -> u64 {
        self.primaries.iter().map(|primary| primary.number("evicted_keys")).sum()
    }

    pub(crate) fn is_any_full(&self) -> bool {
        self.primaries.iter().any(Primary::is_full)
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.primaries.first() else { return Ok(()) };
        match first.info.get::<String>("valkey_version") {
            Some(version) => write!(f, "Valkey {version}")?,
            None => write!(f, "Redis {}", first.field("redis_version"))?,
        }
        match (&self.deployment, self.primaries.len()) {
            (Deployment::Single, _) => Ok(()),
            (Deployment::Sentinel { .. }, _) => write!(f, ", at {} through Sentinel", first.name),
            (Deployment::Cluster, 1) => write!(f, ", a cluster of 1 primary"),
            (Deployment::Cluster, count) => write!(f, ", a cluster of {count} primaries"),
        }
    }
}

impl Primary {
    /// Valkey has another name for the field.
    fn is_in_mode(&self, mode: &str) -> bool {
        ["redis_mode", "server_mode"].iter().any(|name| self.field(name) == mode)
    }

    fn evicts_any_key(&self) -> bool {
        self.field("maxmemory_policy").starts_with("allkeys")
    }

    /// Whether it has reached `maxmemory`. One that evicts stays at the limit while it still can.
    fn is_full(&self) -> bool {
        let (used, limit) = (self.number("used_memory"), self.number("maxmemory"));
        let counted = used.saturating_sub(self.number("mem_not_counted_for_evict"));
        let evicts = self.field("maxmemory_policy") != "noeviction";
        limit > 0 && counted > if evicts { limit + limit / 100 } else { limit - limit / 100 }
    }

    fn field(&self, name: &str) -> String {
        self.info.get(name).unwrap_or_default()
    }

    fn number(&self, name: &str) -> u64 {
        self.info.get(name).unwrap_or_default()
    }
}
