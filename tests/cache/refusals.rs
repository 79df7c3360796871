//! A Redis or a prefix that cannot hold an exact copy is refused, and left as it was. The index goes on.

use super::with_cache;
use crate::support::items::Outbox::Payload;
use crate::support::port::Port;
use crate::support::world::World;

async fn is_refused(world: &World, naming: &str) {
    world.commit(&Payload.put(1, "ours")).await;
    world.set_automatic(true);
    world.rowrelay(&["backfill", "items", "--sink", "cache"]).finish().await.expect_error(naming);
    let _rowrelay = world.run();
    world.item_shows(1, Some("ours")).await;
    world.reports("store_down", naming).await;
}

async fn a_server_is_refused(settings: &[&str], naming: &str) {
    let mut world = with_cache(World::new().await, "").await;
    world.use_private_redis(settings).await;
    is_refused(&world, naming).await;
    assert_eq!(world.redis_call::<u64>(&["DBSIZE"]).await, 0);
}

#[tokio::test]
async fn a_prefix_that_holds_foreign_keys_is_refused() {
    let world = with_cache(World::new().await, "").await;
    world.redis_call::<()>(&["HSET", "{name}-row:1", "owner", "someone else"]).await;
    is_refused(&world, "Choose another `prefix`").await;
    assert_eq!(world.redis_keys("{name}*").await, [world.fill("{name}-row:1")]);
    assert_eq!(world.hash("{name}-row:1").await, super::hash(&[("owner", "someone else")]));
}

#[tokio::test]
async fn a_policy_that_evicts_any_key_is_refused() {
    a_server_is_refused(&["--maxmemory-policy", "allkeys-lru"], "maxmemory-policy noeviction")
        .await;
}

#[tokio::test]
async fn a_node_of_a_cluster_is_refused_as_a_single_server() {
    // The bus's default port, 10,000 above the server's, may be taken or out of range.
    let bus = Port::reserve();
    let settings = ["--cluster-enabled", "yes", "--cluster-port", &bus.to_string()];
    a_server_is_refused(&settings, "redis+cluster://").await;
}

#[tokio::test]
async fn counting_by_a_column_that_does_not_exist_is_refused() {
    let world = with_cache(World::new().await, r#"count_by = ["colour"]"#).await;
    is_refused(&world, "`colour`").await;
    assert!(world.redis_keys("{name}*").await.is_empty());
}
