//! Resharding, step by step as `redis-cli --cluster` does it.

use redis::Cmd;

use super::{Deployment, Node};
use crate::support::wait::{until, until_eq};

/// As the specification of Redis Cluster defines it: CRC-16/XMODEM of the hash tag, or of the key.
pub fn slot_of(key: impl AsRef<[u8]>) -> u16 {
    let key = key.as_ref();
    let tag = key.iter().position(|byte| *byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|byte| *byte == b'}')?]).filter(|tag| !tag.is_empty())
    });
    let shift = |crc: u16, _| if crc & 0x8000 == 0 { crc << 1 } else { (crc << 1) ^ 0x1021 };
    let add = |crc: u16, byte: &u8| (0..8).fold(crc ^ (u16::from(*byte) << 8), shift);
    tag.unwrap_or(key).iter().fold(0, add) % 16384
}

/// A slot on its way from one primary to another.
#[must_use = "the slot stays half moved until `finish`"]
pub struct Migration<'a> {
    cluster: &'a Deployment,
    slot: u16,
    pub from: Node,
    pub to: Node,
}

impl Deployment {
    pub async fn slots_of(&self, primary: &Node) -> Vec<u16> {
        let owners = self.owners().await.into_iter();
        owners.filter(|(_, owner)| owner == primary).flat_map(|(slots, _)| slots).collect()
    }

    /// Marks the slot as migrating and importing, and moves no key yet.
    pub async fn begin_migration(&self, slot: u16, to: &Node) -> Migration<'_> {
        let (from, number) = (self.primary_of_slot(slot).await, slot.to_string());
        to.call::<()>(&["CLUSTER", "SETSLOT", &number, "IMPORTING", &id(&from).await]).await;
        from.call::<()>(&["CLUSTER", "SETSLOT", &number, "MIGRATING", &id(to).await]).await;
        Migration { cluster: self, slot, from, to: to.clone() }
    }

    /// Moves the slots one by one, with their keys. Those that `to` has already are skipped.
    pub async fn move_slots(&self, slots: impl IntoIterator<Item = u16>, to: &Node) {
        for slot in slots {
            if self.primary_of_slot(slot).await != *to {
                self.begin_migration(slot, to).await.finish().await;
            }
        }
    }

    /// Adds a primary with no slots and no replica to a private cluster.
    pub async fn add_primary(&self) -> Node {
        let (others, address) = (self.nodes(), self.add_nodes(1).await.remove(0));
        let (new, (port, bus)) = (self.nodes().pop().unwrap(), address.split_once(':').unwrap());
        let mut met = Vec::new();
        for other in others {
            if other.try_call::<()>(&["CLUSTER", "MEET", "127.0.0.1", port, bus]).await.is_ok() {
                met.push(other);
            }
        }
        for other in &met {
            for (node, known) in [(other, id(&new).await), (&new, id(other).await)] {
                let knows =
                    async || node.call::<String>(&["CLUSTER", "NODES"]).await.contains(&known);
                until("the nodes have met", knows).await;
            }
        }
        self.cluster_serves().await;
        new
    }
}

impl Migration<'_> {
    /// Moves at most this many keys, and returns how many it moved.
    pub async fn move_keys(&self, most: usize) -> usize {
        let list = ["CLUSTER", "GETKEYSINSLOT", &self.slot.to_string(), &most.to_string()];
        let keys: Vec<Vec<u8>> = self.from.call(&list).await;
        if !keys.is_empty() {
            let mut migrate = Cmd::new();
            migrate.arg(&["MIGRATE", "127.0.0.1", &self.to.port().to_string(), "", "0", "30000"]);
            migrate.arg(&["AUTH2", "operator", "any", "KEYS"]).arg(&keys);
            migrate.exec_async(&mut self.from.connect().await.unwrap()).await.unwrap();
        }
        keys.len()
    }

    /// Moves the remaining keys, and waits until every node knows the slot's new primary.
    pub async fn finish(self) {
        while self.move_keys(1000).await > 0 {}
        let assign = ["CLUSTER", "SETSLOT", &self.slot.to_string(), "NODE", &id(&self.to).await];
        self.to.call::<()>(&assign).await;
        // The others learn it anyway. A replica refuses the command, as does a node that is down.
        for node in self.cluster.nodes().iter().filter(|node| **node != self.to) {
            node.try_call::<()>(&assign).await.ok();
        }
        let owner = async || self.cluster.primary_of_slot(self.slot).await;
        until_eq("the slot has moved", self.to.clone(), owner).await;
    }
}

async fn id(node: &Node) -> String {
    node.call(&["CLUSTER", "MYID"]).await
}
