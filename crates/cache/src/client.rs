//! One server, the primary that sentinels name, or a cluster, behind one interface.
//!
//! A primary that has been replaced may go on answering, and what it takes is lost. So a reply counts
//! only if its server was still named a primary at most [`LEASE`] before it came. A reconcile that
//! starts that long after a failover therefore comes after every write that the old primary took.

mod address;
mod node;
mod reply;
mod route;
pub(crate) mod slot;
mod topology;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use redis::{Cmd, FromRedisValue};
use rowrelay_runtime::{Failure, Refusal, Scope};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use self::address::Address;
pub(crate) use self::address::Deployment;
pub(crate) use self::node::Node;
pub(crate) use self::reply::FULL;
pub(crate) use self::topology::Topology;
use crate::keyspace::Probes;

pub(crate) const LEASE: Duration = Duration::from_secs(1);

/// All clones share one connection to each server.
#[derive(Clone)]
pub struct Client {
    address: Arc<Address>,
    /// The topology of one server never changes.
    single: Option<Arc<Topology>>,
    known: Arc<Mutex<Known>>,
    pub(crate) probes: Arc<Probes>,
}

/// What came of asking for the primaries. All who wait share a failure, so that none waits for many.
#[derive(Default)]
struct Known {
    asked_at: Option<Instant>,
    topology: Option<Arc<Topology>>,
    failure: Option<anyhow::Error>,
}

impl Client {
    /// `ca`, in PEM, signs the certificates of servers that are reached with TLS.
    pub fn new(url: &str, ca: Option<&str>) -> Result<Client> {
        let address = Address::parse(url, ca)?;
        let single = address.listed.first().filter(|_| address.deployment == Deployment::Single);
        let single = single.cloned().map(Topology::single).map(Arc::new);
        Ok(Client {
            address: address.into(),
            single,
            known: Arc::default(),
            probes: Arc::default(),
        })
    }

    pub(crate) fn deployment(&self) -> &Deployment {
        &self.address.deployment
    }

    pub(crate) fn is_cluster(&self) -> bool {
        self.address.deployment == Deployment::Cluster
    }

    /// Runs a command whose keys are all in one slot.
    pub(crate) async fn query<T: FromRedisValue>(&self, command: Cmd) -> Result<T> {
        self.query_all(vec![command]).await?.pop().context("Redis did not answer")
    }

    /// Runs such commands in any order, and returns their replies in the order given.
    pub(crate) async fn query_all<T: FromRedisValue>(&self, commands: Vec<Cmd>) -> Result<Vec<T>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        let topology = self.topology().await?;
        let replies = self.while_current(&topology, self.route(&topology, commands)).await?;
        replies.into_iter().map(reply::parse).collect()
    }

    /// Fails unless the primaries are still these when the call ends. It does not wait for a silent
    /// one that has been replaced.
    pub(crate) async fn while_current<T>(
        &self,
        topology: &Topology,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.single.is_some() {
            return call.await;
        }
        let failover = async {
            loop {
                sleep(LEASE).await;
                if self.topology().await.is_ok_and(|now| now.roster != topology.roster) {
                    break;
                }
            }
        };
        let result = tokio::select! {
            biased;
            result = call => Some(result?),
            () = failover => None,
        };
        let is_current = self.topology_within(LEASE).await?.roster == topology.roster;
        result.filter(|_| is_current).context("Redis's primaries have changed")
    }

    /// Deals the places of these keys into groups of at most `most`, each of which one script may take.
    pub(crate) fn by_slot<'a>(
        &self,
        keys: impl Iterator<Item = &'a str>,
        most: usize,
    ) -> Vec<Vec<usize>> {
        let (mut groups, mut open) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (place, key) in keys.enumerate() {
            let slot = if self.is_cluster() { slot::of(key) } else { 0 };
            let group = open.entry(slot).or_insert(groups.len());
            match groups.get_mut(*group).filter(|group| group.len() < most) {
                Some(group) => group.push(place),
                None => {
                    *group = groups.len();
                    groups.push(vec![place]);
                }
            }
        }
        groups
    }

    pub(crate) async fn topology(&self) -> Result<Arc<Topology>> {
        self.topology_within(LEASE / 2).await
    }

    /// Makes the next calls connect again, for a caller that gave up waiting on a connection that
    /// may be half open.
    pub(crate) fn disconnect(&self) {
        let known = self.known.try_lock().ok().and_then(|known| known.topology.clone());
        self.single.iter().chain(&known).flat_map(|it| &it.primaries).for_each(Node::disconnect);
    }

    /// The primaries as they were at most this long ago.
    pub(crate) async fn topology_within(&self, age: Duration) -> Result<Arc<Topology>> {
        if let Some(single) = &self.single {
            return Ok(single.clone());
        }
        let called_at = Instant::now();
        let mut known = self.known.lock().await;
        let is_recent = known.asked_at.is_some_and(|asked_at| asked_at + age >= called_at);
        if !is_recent {
            let asked_at = Some(Instant::now());
            match Topology::discover(&self.address, known.topology.as_deref()).await {
                Ok(found) => (known.topology, known.failure) = (Some(found.into()), None),
                Err(error) => known.failure = Some(error),
            }
            known.asked_at = asked_at;
        }
        match &known.failure {
            Some(error) if error.is::<Refusal>() => {
                Err(Refusal { scope: Scope::Part, text: format!("{error:#}") }.into())
            }
            Some(error) => Err(Failure::of(error).into()),
            None => known.topology.clone().context("Redis has no primary"),
        }
    }
}
