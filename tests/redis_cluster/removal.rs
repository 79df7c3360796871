//! `rowrelay prune` and `rowrelay uninstall` on a cluster, and behind sentinels.

use super::shop::{BOTH, Cache, Shop};
use crate::support::world::World;

#[tokio::test]
async fn a_removed_cache_leaves_no_key_in_any_slot() {
    let mut world = World::new().await;
    world.use_private_cluster(&[]).await;
    remove_each_cache(world).await;
}

#[tokio::test]
async fn a_removed_cache_leaves_no_key_behind_sentinels() {
    let mut world = World::new().await;
    world.use_private_sentinel(&[]).await;
    remove_each_cache(world).await;
}

async fn remove_each_cache(world: World) {
    let shop = Shop::new(world, BOTH, "direct", 2).await;
    shop.load().await;
    shop.redis_call::<()>(&["HSET", "{name}-row:9999", "owner", "the application"]).await;
    shop.edit_config(|config| drop(config["table"][0]["cache"].as_array_mut().unwrap().remove(0)));
    let pruned = shop.rowrelay(&["prune", "--yes"]).finish().await.expect_code(0);
    assert!(pruned.contains("removed 160 entries"), "{pruned}");
    let theirs = [shop.fill("{name}-row:9999")];
    assert_eq!(shop.redis_keys("*{name}-row:*").await, theirs);
    shop.entries_match(Cache::Json).await.unwrap();
    assert_eq!(shop.redis_call::<u64>(&["GET", &Cache::Json.count()]).await, 160);

    shop.rowrelay(&["uninstall", "--yes"]).finish().await.expect_code(0);
    assert_eq!(shop.redis_keys("*").await, theirs);
}
