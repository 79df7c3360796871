//! Slots move between primaries. That loses nothing, so it costs no reconcile.

use std::collections::BTreeSet;

use super::shop::{BOTH, Cache, Shop};
use super::{bookkeeping_slot, steady_cluster, world_on};
use crate::support::deployment::{Deployment, Node, slot_of};

async fn another_primary(cluster: &Deployment, slot: u16) -> Node {
    let owner = cluster.primary_of_slot(slot).await;
    cluster.primaries().await.into_iter().find(|node| *node != owner).unwrap()
}

/// Checks that the caches are right, and that `verify` finds every entry where it now is.
async fn is_whole(shop: &Shop, after: &str) {
    shop.agrees(after).await;
    let report = shop.rowrelay(&["verify", "items", "--json"]).finish().await.json();
    for sink in report["sinks"].as_array().unwrap() {
        assert_eq!(sink["state"], "clean", "{report}");
    }
}

#[tokio::test]
async fn resharding_under_writes_and_a_new_primary_lose_nothing_and_owe_no_reconcile() {
    let cluster = steady_cluster().await;
    let shop = Shop::new(world_on(&cluster).await, BOTH, "direct", 2).await;
    let _rowrelay = shop.run_loaded().await;
    let repairs = shop.repairs().await;

    // These rows are in the block that is being written, or in the one that is changed afterwards.
    let names =
        (70..90).flat_map(|id| [format!("{{name}}-row:{id}"), format!("{{name}}-user:n{id}")]);
    let slots = BTreeSet::from_iter(names.map(|name| slot_of(shop.fill(&name))));
    shop.under_writes(async {
        let counts = bookkeeping_slot(&shop, Cache::Hashes);
        cluster.move_slots([counts], &another_primary(&cluster, counts).await).await;
        let new = cluster.add_primary().await;
        cluster.move_slots(slots, &new).await;
        cluster.move_slots([bookkeeping_slot(&shop, Cache::Json)], &new).await;
        cluster.move_slots([slot_of(shop.fill(&(Cache::Json.count() + ":label")))], &new).await;
    })
    .await;
    shop.change_rows().await;
    is_whole(&shop, "the resharding").await;
    shop.assert_no_repair_since(&repairs).await;
    shop.is_well().await;
}

#[tokio::test]
async fn changes_wait_for_a_migration_that_was_left_half_done_and_then_follow() {
    let cluster = steady_cluster().await;
    let shop = Shop::new(world_on(&cluster).await, BOTH, "rabbitmq", 1).await;
    let _rowrelay = shop.run_loaded().await;
    let repairs = shop.repairs().await;

    // One cache has its bookkeeping split, and the other the slot of an entry that is to go.
    let mut migrations = Vec::new();
    let slots = [bookkeeping_slot(&shop, Cache::Hashes), slot_of(shop.fill("{name}-user:n2"))];
    for slot in BTreeSet::from(slots) {
        let migration = cluster.begin_migration(slot, &another_primary(&cluster, slot).await).await;
        assert_eq!(migration.move_keys(1).await, 1);
        migrations.push(migration);
    }
    shop.change_rows().await;
    shop.reports("failing", "is being migrated, and changes wait").await;

    for migration in migrations {
        migration.finish().await;
    }
    is_whole(&shop, "the migrations").await;
    shop.assert_no_repair_since(&repairs).await;
    shop.is_well().await;
}
