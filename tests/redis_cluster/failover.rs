//! A primary is lost, deposed or emptied.

use super::shop::{BOTH, Shop};
use super::tail::{is_reported_and_mended, late_duplicates_change_nothing, lose_tail};
use super::{gather_bookkeeping, steady_cluster, world_on};
use crate::support::world::World;

#[tokio::test]
async fn the_lost_tail_of_a_primary_is_mended_whether_or_not_it_had_the_bookkeeping() {
    let mut world = World::new().await;
    let cluster = world.use_private_cluster(&[]).await;
    let (keeper, other) = gather_bookkeeping(&world, &cluster).await;
    let shop = Shop::new(world, BOTH, "rabbitmq", 4).await;
    let rowrelay = shop.run_loaded().await;

    let mut upserts = lose_tail(&shop, &other).await;
    for &cache in BOTH {
        assert!(shop.entries_match(cache).await.is_err(), "{cache:?} lost nothing");
    }
    let rowrelay = is_reported_and_mended(&shop, rowrelay).await;

    upserts.extend(lose_tail(&shop, &keeper).await);
    shop.agrees("the loss of the bookkeeping's primary").await;
    late_duplicates_change_nothing(&shop, &upserts, rowrelay).await;
}

#[tokio::test]
async fn a_frozen_primary_that_is_replaced_loses_nothing_even_if_it_is_promoted_again_unseen() {
    let mut world = World::new().await;
    let cluster = world.use_private_cluster(&[]).await;
    let (keeper, _) = gather_bookkeeping(&world, &cluster).await;
    let shop = Shop::new(world, BOTH, "direct", 3).await;
    let rowrelay = shop.start().await;
    shop.agrees("the load").await;

    let slot = cluster.slots_of(&keeper).await[0];
    cluster.replica_of(&keeper).await;
    shop.under_writes(async {
        keeper.freeze().await;
        shop.change_rows().await;
        cluster.successor(&keeper, slot).await;
        cluster.heal().await;
    })
    .await;
    shop.agrees("the primary woke").await;

    // The same process ends up as the primary, with its run id and without its tail.
    let primary = cluster.primary_of_slot(slot).await;
    let replica = cluster.hold_back_replica(&primary).await;
    shop.change_rows().await;
    shop.agrees("the changes that will be lost").await;
    rowrelay.kill();
    primary.freeze().await;
    replica.thaw();
    cluster.successor(&primary, slot).await;
    cluster.heal().await;
    assert_eq!(cluster.switch_over(&replica).await, primary);
    assert!(shop.matches().await.is_err(), "nothing was lost");
    let _rowrelay = shop.run();
    shop.agrees("the failover there and back").await;
}

#[tokio::test]
async fn a_flushed_primary_is_filled_again_whether_or_not_it_had_the_bookkeeping() {
    let cluster = steady_cluster().await;
    let world = world_on(&cluster).await;
    let (keeper, other) = gather_bookkeeping(&world, &cluster).await;
    let shop = Shop::new(world, BOTH, "direct", 2).await;
    let rowrelay = shop.start().await;
    shop.agrees("the load").await;

    other.call::<()>(&["FLUSHALL"]).await;
    shop.agrees("a flush of entries, with no change to show it").await;

    rowrelay.freeze();
    keeper.call::<()>(&["FLUSHALL"]).await;
    shop.change_rows().await;
    rowrelay.wake();
    shop.agrees("a flush of the bookkeeping").await;
    shop.is_well().await;
}
