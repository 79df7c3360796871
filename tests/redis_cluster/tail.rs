//! The loss of a primary whose replica lacks its latest writes, on a cluster or under Sentinel.

use serde_json::Value;
use sqlx::Row;

use super::shop::{Shop, document};
use crate::support::deployment::Node;
use crate::support::items::change;
use crate::support::process::Process;
use crate::support::wait::until_eq;

/// Lets `primary` acknowledge every kind of change, and then loses those. Returns an upsert for
/// each row as it was before them, with a version between the replica's and the lost one.
pub async fn lose_tail(shop: &Shop, primary: &Node) -> Vec<Value> {
    let deployment = shop.deployment().unwrap();
    deployment.hold_back_replica(primary).await;
    let (before, version) = (shop.item_hashes().await, unused_version(shop).await);
    shop.change_rows().await;
    shop.agrees("the changes that will be lost").await;
    deployment.fail_over(primary).await;

    let after = shop.item_hashes().await;
    let changed = before.iter().filter(|(id, row)| after.get(*id) != Some(row));
    let upserts = changed.map(|(id, row)| {
        let mut upsert = change(id.parse().unwrap(), version, Some(""));
        upsert["row"] = document(row);
        upsert
    });
    upserts.collect()
}

/// With nothing automatic, the loss is reported and the counts are withheld. A process that may
/// reconcile then mends it, and is returned.
pub async fn is_reported_and_mended(shop: &Shop, rowrelay: Process) -> Process {
    for &cache in shop.caches {
        let counts = async || shop.redis_keys(&format!("{}*", cache.count())).await;
        until_eq("the counts are withheld", Vec::<String>::new(), counts).await;
    }
    let finding = shop.reports("pass_due", "").await;
    assert!(finding.to_string().contains("replaced or restarted"), "{finding}");
    shop.change_rows().await;
    shop.outbox_drains().await;

    rowrelay.kill();
    shop.set_automatic(true);
    let rowrelay = shop.start().await;
    shop.agrees("the reconcile").await;
    rowrelay
}

/// Delivers the upserts, and stops Rowrelay once it has dealt with them.
pub async fn late_duplicates_change_nothing(shop: &Shop, upserts: &[Value], rowrelay: Process) {
    shop.nothing_is_owed().await;
    let repairs = shop.repairs().await;
    for cache in shop.caches {
        shop.publish(&cache.sink(), upserts).await;
    }
    shop.stays_right_once_drained(rowrelay, "the late duplicates").await;
    shop.assert_no_repair_since(&repairs).await;
}

async fn unused_version(shop: &Shop) -> u64 {
    let draw = "BEGIN; INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('items', 1);
        ROLLBACK; SELECT LAST_INSERT_ID()";
    shop.rows(draw).await[0].get_unchecked(0)
}
