//! Which node is a primary, and how another becomes one.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use redis::{RedisResult, Value, from_redis_value_ref};

use super::{Deployment, Kind, MASTER, Node, Role, slot_of};
use crate::support::wait::{eventually, until, until_eq};

/// The primary of each range of slots, in order. Under Sentinel, one has them all.
pub(super) type Owners = Vec<(RangeInclusive<u16>, Node)>;

impl Deployment {
    /// What one of the `seeds` believes.
    pub(super) async fn owners_according_to(&self, seed: &Node) -> RedisResult<Owners> {
        if self.kind == Kind::Sentinel {
            let (_host, port): (String, u16) =
                seed.try_call(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER]).await?;
            return Ok(vec![(0..=16383, self.node_at(port))]);
        }
        let number = |value: &Value| from_redis_value_ref::<u16>(value).unwrap();
        let mut ranges: Vec<Vec<Value>> = seed.try_call(&["CLUSTER", "SLOTS"]).await?;
        ranges.sort_by_key(|range| number(&range[0]));
        let owner = |range: &[Value]| self.node_at(number(&range[2].as_sequence().unwrap()[1]));
        Ok(ranges
            .iter()
            .map(|range| (number(&range[0])..=number(&range[1]), owner(range)))
            .collect())
    }

    /// What all the seeds that answer agree on. With no sentinel left, the nodes are asked.
    pub(super) async fn try_owners(&self) -> Result<Owners, String> {
        let mut views = Vec::new();
        for seed in self.seeds() {
            views.extend(self.owners_according_to(&seed).await);
        }
        if views.is_empty() && self.kind == Kind::Sentinel {
            let primaries =
                self.roles().await.into_iter().filter(|(_, role)| *role == Role::Primary);
            views.extend(primaries.map(|(node, _)| vec![(0..=16383, node)]));
        }
        views.dedup();
        if views.len() == 1 { Ok(views.remove(0)) } else { Err(format!("they say {views:?}")) }
    }

    pub(super) async fn owners(&self) -> Owners {
        eventually("the nodes agree on the primaries", async || self.try_owners().await).await
    }

    /// Every node, with what it takes itself for.
    pub async fn roles(&self) -> Vec<(Node, Role)> {
        let mut roles = Vec::new();
        for node in self.nodes() {
            let role = node.role().await;
            roles.push((node, role));
        }
        roles
    }

    /// Those that have slots, by their first. One that is down is listed until it is replaced.
    pub async fn primaries(&self) -> Vec<Node> {
        primaries_in(&self.owners().await)
    }

    /// The one that the sentinels name.
    pub async fn primary(&self) -> Node {
        assert_eq!(self.kind, Kind::Sentinel, "a cluster has several primaries");
        self.primary_of_slot(0).await
    }

    pub async fn primary_of(&self, key: &str) -> Node {
        self.primary_of_slot(slot_of(key)).await
    }

    pub async fn primary_of_slot(&self, slot: u16) -> Node {
        self.owners().await.into_iter().find(|(slots, _)| slots.contains(&slot)).unwrap().1
    }

    /// Waits until a replica has all that `primary` has now.
    pub async fn replica_of(&self, primary: &Node) -> Node {
        let written: u64 = primary.info("master_repl_offset").await.expect("a running primary");
        eventually("a replica is in step", async || {
            let roles = self.roles().await;
            for (node, _) in roles.iter().filter(|(_, role)| *role == Role::Replica(primary.port()))
            {
                if node.info::<String>("master_link_status").await.as_deref() == Some("up")
                    && node.info("slave_repl_offset").await >= Some(written)
                {
                    return Ok(node.clone());
                }
            }
            Err(roles)
        })
        .await
    }

    /// Freezes the replica of `primary` and cuts their link. The replica has every write from
    /// before this call, and none from after it if `fail_over` comes next.
    pub async fn hold_back_replica(&self, primary: &Node) -> Node {
        let replica = self.replica_of(primary).await;
        replica.freeze().await;
        primary.call::<()>(&["CLIENT", "KILL", "TYPE", "replica"]).await;
        replica
    }

    /// Kills `primary`, thaws every node, and returns the replica that has taken over.
    pub async fn fail_over(&self, primary: &Node) -> Node {
        let slot = self.slots_of(primary).await[0];
        primary.kill();
        self.nodes().iter().for_each(Node::thaw);
        self.successor(primary, slot).await
    }

    /// A planned failover, after which `primary` becomes a replica. A cluster loses no write in it.
    pub async fn switch_over(&self, primary: &Node) -> Node {
        let (slot, replica) = (self.slots_of(primary).await[0], self.replica_of(primary).await);
        let (asked, words) = match self.kind {
            Kind::Cluster => (replica, vec!["CLUSTER", "FAILOVER"]),
            Kind::Sentinel => (self.sentinels().remove(0), vec!["SENTINEL", "FAILOVER", MASTER]),
        };
        let ask = async || asked.try_call::<()>(&words).await;
        eventually("the failover starts", ask).await;
        // A cluster gives up after five seconds, as it does if the replica was still being synchronized.
        let ask_again = async {
            loop {
                tokio::time::sleep(Duration::from_secs(7)).await;
                if self.kind == Kind::Cluster {
                    ask().await.ok();
                }
            }
        };
        tokio::select! {
            new = self.successor(primary, slot) => new,
            never = ask_again => never,
        }
    }

    /// Waits until another node than `old` serves `slot`, which may be any under Sentinel.
    pub async fn successor(&self, old: &Node, slot: u16) -> Node {
        until("a replica takes over", async || self.primary_of_slot(slot).await != *old).await;
        let new = self.primary_of_slot(slot).await;
        until_eq("it knows", Role::Primary, async || new.role().await).await;
        if self.kind == Kind::Cluster {
            self.cluster_serves().await;
        }
        new
    }

    /// Thaws and starts every node, and waits until another failover would succeed.
    pub async fn heal(&self) {
        self.nodes().iter().for_each(Node::thaw);
        for node in self.nodes() {
            node.start().await;
        }
        eventually("every replica follows its primary", async || self.check_replicas().await).await;
        if self.kind == Kind::Cluster {
            self.cluster_serves().await;
        }
    }

    async fn check_replicas(&self) -> Result<(), String> {
        let primaries = primaries_in(&self.try_owners().await?);
        let mut replicas = 0;
        for node in self.data_nodes() {
            let linked = node.info::<String>("master_link_status").await.as_deref() == Some("up");
            match node.role().await {
                Role::Primary if primaries.contains(&node) => {}
                // It has been added, or emptied, and has no slots.
                Role::Primary if self.kind == Kind::Cluster && self.knows_no_slots(&node).await => {
                }
                Role::Replica(port) if linked && primaries.contains(&self.node_at(port)) => {
                    replicas += 1
                }
                role => return Err(format!("{node:?} is {role:?}")),
            }
        }
        for seed in self.seeds() {
            let sound = if self.kind == Kind::Cluster {
                let nodes: String = seed.call(&["CLUSTER", "NODES"]).await;
                !nodes.contains("fail") && nodes.matches("slave ").count() == replicas
            } else {
                let known: Vec<HashMap<String, String>> =
                    seed.call(&["SENTINEL", "REPLICAS", MASTER]).await;
                known.iter().any(|it| it["flags"] == "slave" && it["master-link-status"] == "ok")
            };
            if !sound {
                return Err(format!("{seed:?} does not trust every replica yet"));
            }
        }
        Ok(())
    }

    async fn knows_no_slots(&self, node: &Node) -> bool {
        self.owners_according_to(node)
            .await
            .is_ok_and(|owners| !primaries_in(&owners).contains(node))
    }

    pub(super) async fn cluster_serves(&self) {
        for node in self.nodes() {
            until("the cluster serves", async || {
                let state = node.try_call::<String>(&["CLUSTER", "INFO"]).await.ok();
                state.is_none_or(|state| state.contains("cluster_state:ok"))
            })
            .await;
        }
    }
}

pub(super) fn primaries_in(owners: &Owners) -> Vec<Node> {
    let mut primaries = Vec::new();
    for (_, node) in owners {
        if !primaries.contains(node) {
            primaries.push(node.clone());
        }
    }
    primaries
}
