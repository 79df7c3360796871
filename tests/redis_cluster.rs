//! Caches on Redis Cluster.

mod failover;
mod monitor;
mod parity;
mod removal;
mod resharding;
pub mod shop;
pub mod tail;
mod uneven;
mod urls;
mod writers;

use std::sync::Arc;

use self::shop::Cache;
use crate::support::deployment::{Deployment, Kind, Node, Options, slot_of};
use crate::support::world::World;

/// Three primaries, none of which is ever replaced.
async fn steady_cluster() -> Arc<Deployment> {
    let options = Options { without_replicas: true, patient: true, ..Options::default() };
    Arc::new(Deployment::start(Kind::Cluster, options).await)
}

async fn world_on(deployment: &Arc<Deployment>) -> World {
    let mut world = World::new().await;
    world.use_deployment(deployment.clone());
    world
}

fn bookkeeping_slot(world: &World, cache: Cache) -> u16 {
    slot_of(world.fill(&cache.count()))
}

/// Puts the bookkeeping of both caches on one primary. Returns it, and a primary that has none.
async fn gather_bookkeeping(world: &World, cluster: &Deployment) -> (Node, Node) {
    let keeper = cluster.primary_of_slot(bookkeeping_slot(world, Cache::Hashes)).await;
    cluster.move_slots([bookkeeping_slot(world, Cache::Json)], &keeper).await;
    let other = cluster.primaries().await.into_iter().find(|node| *node != keeper).unwrap();
    (keeper, other)
}
