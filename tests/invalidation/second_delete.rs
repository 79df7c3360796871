//! The second delete takes what a reader filled from a row that it had read before the change.

use super::{fill, filled, only_these_stay, started};
use crate::cache_formats::members::{Source, delete, relocate, rename};

#[tokio::test]
async fn what_a_racing_reader_filled_is_deleted_even_after_a_kill() {
    let (members, rowrelay) = started(Source::KeysOnly).await;
    rowrelay.kill();
    fill(&members, "amy ann bob cat dan").await;
    members.commit(&(rename(1, "amy") + &delete(2))).await;
    let rowrelay = members.rowrelay(&["run"]).freeze_at("cache.before_follow_up", 0).spawn();
    rowrelay.struck().await;
    assert_eq!(filled(&members).await, "cat dan");
    fill(&members, "amy ann bob").await;
    rowrelay.wake();
    only_these_stay(&members, "cat dan").await;

    rowrelay.kill();
    members.commit(&relocate(3, "Bern")).await;
    let doomed = members.rowrelay(&["run"]).freeze_at("cache.before_follow_up", 0).spawn();
    doomed.struck().await;
    doomed.kill();
    assert_eq!(filled(&members).await, "dan");
    fill(&members, "cat").await;
    // The change must not come again, so that only the record in Redis can lead to the key.
    members.sql("DELETE FROM rowrelay_outbox").await;
    let reconciles = members.reconciles().await;
    let _rowrelay = members.run();
    only_these_stay(&members, "dan").await;
    assert_eq!(members.reconciles().await, reconciles);
}
