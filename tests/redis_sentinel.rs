//! Caches on a primary that Sentinel watches.

use crate::redis_cluster::shop::{BOTH, Cache, Shop};
use crate::redis_cluster::tail::{
    is_reported_and_mended, late_duplicates_change_nothing, lose_tail,
};
use crate::support::deployment::{Deployment, Kind, Options};
use crate::support::world::World;

/// The sentinels start no failover of their own.
async fn patient_world() -> World {
    let (mut world, options) =
        (World::new().await, Options { patient: true, ..Options::default() });
    world.use_deployment(Deployment::start(Kind::Sentinel, options).await);
    world
}

#[tokio::test]
async fn the_lost_tail_of_the_primary_is_reported_and_mended() {
    let mut world = World::new().await;
    let sentinel = world.use_private_sentinel(&[]).await;
    let shop = Shop::new(world, BOTH, "rabbitmq", 3).await;
    let rowrelay = shop.run_loaded().await;

    let upserts = lose_tail(&shop, &sentinel.primary().await).await;
    for &cache in BOTH {
        assert!(shop.entries_match(cache).await.is_err(), "{cache:?} lost nothing");
    }
    let rowrelay = is_reported_and_mended(&shop, rowrelay).await;
    late_duplicates_change_nothing(&shop, &upserts, rowrelay).await;
}

#[tokio::test]
async fn what_a_deposed_primary_still_acknowledges_is_not_lost() {
    let shop = Shop::new(patient_world().await, BOTH, "direct", 2).await;
    let sentinel = shop.deployment().unwrap();
    // Of two sentinels one is enough, and for a while they name different primaries.
    let two = sentinel.url_of(&sentinel.sentinels()[..2]);
    let _rowrelay = shop.rowrelay(&["run"]).env("REDIS_URL", two).spawn();
    shop.agrees("the load").await;

    let old = sentinel.primary().await;
    shop.under_writes(sentinel.switch_over(&old)).await;
    shop.change_rows().await;
    shop.agrees("the switch").await;
    shop.is_well().await;
}

#[tokio::test]
async fn a_frozen_primary_that_wakes_after_it_was_replaced_loses_nothing() {
    let mut world = World::new().await;
    let sentinel = world.use_private_sentinel(&[]).await;
    let shop = Shop::new(world, BOTH, "direct", 1).await;
    let _rowrelay = shop.start().await;
    shop.agrees("the load").await;

    let old = sentinel.primary().await;
    sentinel.replica_of(&old).await;
    old.freeze().await;
    shop.change_rows().await;
    sentinel.successor(&old, 0).await;
    old.thaw();
    shop.agrees("the primary woke").await;
}

#[tokio::test]
async fn a_wrong_url_is_refused_with_the_right_form_and_two_sentinels_of_three_are_enough() {
    let shop = Shop::new(patient_world().await, &[Cache::Hashes], "direct", 2).await;
    let sentinel = shop.deployment().unwrap();
    let (sentinels, primary) = (sentinel.sentinels(), sentinel.primary().await.address());
    let backfill = async |url: &str| {
        shop.rowrelay(&["backfill", "items"]).env("REDIS_URL", url).finish().await
    };
    let one = sentinels[0].address();
    for (url, naming) in [
        (format!("redis://{one}"), "REDIS_URL as redis+sentinel://"),
        (format!("redis+sentinel://{one}"), "the master is not named"),
        (format!("redis+sentinel://{one}/another"), "knows no master"),
        (format!("redis+sentinel://{one}/main/first"), "must have the form"),
        (format!("redis+sentinel://{one}/main?sentinel_pasword=hunter2"), "`sentinel_pasword`"),
        (format!("redis+sentinel://{primary}/main"), "not a sentinel"),
        (format!("redis+cluster://{one}"), "REDIS_URL as redis+sentinel://"),
    ] {
        let refused = backfill(&url).await;
        assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
        refused.expect_error(naming);
    }
    assert_eq!(shop.redis_call::<u64>(&["DBSIZE"]).await, 0);

    sentinels[0].freeze().await;
    let _rowrelay = shop.run_loaded().await;
    let repairs = shop.repairs().await;
    sentinels[0].kill();
    shop.change_rows().await;
    shop.agrees("the loss of one sentinel").await;
    shop.assert_no_repair_since(&repairs).await;

    sentinels[1].kill();
    let refused = backfill(&sentinel.url()).await;
    refused.expect_error("2 of the 3 sentinels");
}
