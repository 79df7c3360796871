//! SIGKILL at each named step between two stores.

use super::history::Doubts;
use super::stage::{Part, Stage};

/// Kills the missing part once it has passed `failpoint` that many times.
async fn kill_at(stage: &Stage, failpoint: &str, passes: u32) {
    let process = stage.start_with(|launch| launch.freeze_at(failpoint, passes)).await;
    process.struck().await;
    process.kill();
}

async fn survives_a_kill_at(part: Part, failpoint: &str) -> Doubts {
    let mut stage = Stage::without(part).await;
    kill_at(&stage, failpoint, 20).await;
    stage.recover().await
}

#[tokio::test]
async fn a_relay_killed_after_reading_loses_nothing() {
    survives_a_kill_at(Part::Relay, "relay.after_read").await;
}

#[tokio::test]
async fn a_relay_killed_before_the_confirms_of_a_batch_loses_nothing() {
    let mut stage = Stage::without(Part::Relay).await;
    // Well over the 64 KiB of one message.
    stage.traffic.advance(250).await;
    kill_at(&stage, "publisher.after_send", 0).await;
    assert!(stage.world.outbox_rows().await >= 250, "rows of an unconfirmed batch were deleted");
    stage.recover().await;
}

#[tokio::test]
async fn a_relay_killed_after_the_confirms_and_before_the_delete_loses_nothing() {
    survives_a_kill_at(Part::Relay, "relay.after_confirms").await;
}

#[tokio::test]
async fn a_consumer_killed_before_the_write_loses_nothing() {
    survives_a_kill_at(Part::Consumer, "search.before_write").await;
}

#[tokio::test]
async fn a_consumer_killed_after_the_write_and_before_the_ack_loses_nothing() {
    survives_a_kill_at(Part::Consumer, "consumer.before_ack").await;
}

#[tokio::test]
async fn a_write_whose_api_is_killed_before_the_commit_reaches_no_store() {
    let doubts = survives_a_kill_at(Part::Api, "api.before_commit").await;
    assert!(doubts.rolled_back > 0, "{doubts:?}");
}

#[tokio::test]
async fn a_write_whose_api_is_killed_after_the_commit_reaches_the_index() {
    let doubts = survives_a_kill_at(Part::Api, "api.after_commit").await;
    assert!(doubts.committed > 0, "{doubts:?}");
}
