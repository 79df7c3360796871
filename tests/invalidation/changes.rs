//! Which keys a change deletes.

use super::{INVALIDATE, deletes_end, fill, filled, only_these_stay};
use crate::cache_formats::members::{Members, Source, delete, insert, rename};
use crate::support::wait::until_eq;

async fn a_change_deletes_its_old_and_new_keys_and_no_other(source: Source) {
    let members = Members::new(source, INVALIDATE).await;
    if source != Source::View {
        members.set("exclude", vec!["visits"]);
    }
    // Keys from before the first load need no take-over, and those of rows go with it.
    fill(&members, "ann nobody").await;
    let _rowrelay = members.start().await;
    only_these_stay(&members, "nobody").await;

    fill(&members, "amy Ann ann:cart dan eve spare x* x1").await;
    members.redis_call::<()>(&["HSET", "{name}-member:ann", "id", "1"]).await;
    members.redis_call::<()>(&["RPUSH", "{name}-member:bob", "2"]).await;
    members.redis_call::<()>(&["SET", "{name}-member:cat", "3", "EX", "3600"]).await;
    members.redis_call::<()>(&["HSET", "{name}-row:1", "id", "1"]).await;
    if !source.has_every_state() {
        members.redis_call::<()>(&["DEL", "{name}-member:spare"]).await;
    }
    let changes = [
        rename(1, "spare"),
        rename(1, "amy"),
        delete(2),
        "UPDATE members SET visits = 1 WHERE id = 3;".into(),
        insert(5, "eve"),
        insert(6, "x*"),
    ];
    members.commit(&changes.concat()).await;
    only_these_stay(&members, "Ann ann:cart dan nobody x1 row:1").await;
    members.counts_agree().await;
    assert_eq!(members.parked_keys().await, []);
}

#[tokio::test]
async fn with_payloads() {
    a_change_deletes_its_old_and_new_keys_and_no_other(Source::Payloads).await;
}

#[tokio::test]
async fn with_key_only_outbox_rows() {
    a_change_deletes_its_old_and_new_keys_and_no_other(Source::KeysOnly).await;
}

#[tokio::test]
async fn with_the_binlog() {
    a_change_deletes_its_old_and_new_keys_and_no_other(Source::Binlog).await;
}

#[tokio::test]
async fn in_a_view() {
    a_change_deletes_its_old_and_new_keys_and_no_other(Source::View).await;
}

#[tokio::test]
async fn a_full_redis_still_has_its_keys_deleted() {
    let mut members = Members::new(Source::Payloads, INVALIDATE).await;
    members.use_private_redis(&[]).await;
    members.set_transport("rabbitmq");
    let _rowrelay = members.start().await;
    deletes_end(&members).await;
    fill(&members, "amy ann bob cat dan eve").await;
    members.limit_memory(1).await;

    members.commit(&(rename(1, "amy") + &delete(2) + &insert(5, "eve"))).await;
    until_eq("they are deleted", "cat dan".to_owned(), async || filled(&members).await).await;
    members.limit_memory(0).await;
    members.counts_agree().await;
    only_these_stay(&members, "cat dan").await;
}

#[tokio::test]
async fn a_row_that_came_and_went_unread_loses_the_key_that_its_id_gives() {
    for source in [Source::KeysOnly, Source::View] {
        let members =
            Members::new(source, "format = 'invalidate'\nkey = '{name}-member:{id}'").await;
        members.start().await.kill();
        members.commit(&insert(5, "eve")).await;
        fill(&members, "4 5").await;
        members.commit(&delete(5)).await;
        let _rowrelay = members.run();
        only_these_stay(&members, "4").await;
    }
}

#[tokio::test]
async fn a_row_that_comes_and_is_hidden_within_one_batch_has_its_key_deleted() {
    let cache = format!("{INVALIDATE}\nwhere = 'visits == 0'");
    let members = Members::new(Source::Payloads, &cache).await;
    members.start().await.kill();
    members.commit(&insert(5, "eve")).await;
    fill(&members, "eve nobody").await;
    members.commit("UPDATE members SET visits = 1 WHERE id = 5;").await;
    let _rowrelay = members.run();
    only_these_stay(&members, "nobody").await;
}
