//! Changes that Rowrelay did not hear of.

use sqlx::Row;

use super::{fill, only_these_stay, started};
use crate::cache_formats::members::{Source, delete, insert, relocate, rename};
use crate::support::wait::until;

#[tokio::test]
async fn after_a_gap_every_key_goes_that_a_row_has_or_had() {
    let (members, rowrelay) = started(Source::Binlog).await;
    rowrelay.kill();
    fill(&members, "amy ann bob cat dan eve nobody").await;
    // Row 3 ends as it began, but a reader may have seen it in between.
    let changes =
        [rename(1, "amy"), delete(2), relocate(3, "Bern"), relocate(3, "Rome"), insert(5, "eve")];
    members.sql(&(changes.concat() + "FLUSH BINARY LOGS")).await;
    // MySQL keeps a file that a reader still has open.
    until("the changes are purged", async || {
        let last: String = members.rows("SHOW BINARY LOGS").await.pop().unwrap().get_unchecked(0);
        members.sql(&format!("PURGE BINARY LOGS TO '{last}'")).await;
        members.rows("SHOW BINARY LOGS").await.len() == 1
    })
    .await;

    let rowrelay = members.run_and_reconcile().await;
    rowrelay.logged("purged before it was read").await;
    only_these_stay(&members, "nobody").await;
    members.counts_agree().await;
}

#[tokio::test]
async fn verify_and_sweeps_delete_only_the_keys_of_rows_that_changed_unseen() {
    let (members, rowrelay) = started(Source::Payloads).await;
    fill(&members, "amy ann bob cat dan eve").await;
    assert!(members.verify(0).await.contains("clean. 4 rows"));
    assert!(members.repair().await.contains("clean. 4 rows"));
    only_these_stay(&members, "amy ann bob cat dan eve").await;

    members.commit_unseen(&(rename(1, "amy") + &delete(2) + &insert(5, "eve"))).await;
    let report = members.verify(1).await;
    assert!(report.contains("1 missing, 1 stale, 1 extra"), "{report}");
    only_these_stay(&members, "amy ann bob cat dan eve").await;
    members.repair().await;
    only_these_stay(&members, "cat dan").await;
    members.counts_agree().await;

    rowrelay.kill();
    fill(&members, "amy").await;
    members.commit_unseen("UPDATE members SET visits = 1 WHERE id = 3").await;
    let _rowrelay = members.run_and_sweep().await;
    only_these_stay(&members, "amy dan").await;
}
