//! The primary that has an entry is in another state than the one that has the bookkeeping.

use rowrelay_cache::{CacheStore, Client};
use rowrelay_change::{Change, Key, Version};
use rowrelay_engine::{Outcome, Store};
use rowrelay_schema::{Column, Schema};
use serde_json::json;

use super::steady_cluster;
use crate::cache_formats::members::{Members, Source, delete, relocate};
use crate::support::deployment::{Node, slot_of};
use crate::support::wait::{until, until_eq};

const TAGGED: &str = "key = '{name}-member:{{all}}:{username}'";
const ANN: &str = "{name}-member:{all}:ann";

/// Returns the primary that has all the entries, and none of the bookkeeping.
async fn members_apart(format: &str) -> (Members, Node) {
    let mut members =
        Members::new(Source::Payloads, &format!("format = '{format}'\n{TAGGED}")).await;
    let cluster = steady_cluster().await;
    members.use_deployment(cluster.clone());
    let keeper = cluster.primary_of(&members.fill("{name}:{name}-row:count")).await;
    let other = cluster.primaries().await.into_iter().find(|node| *node != keeper).unwrap();
    if cluster.primary_of("all").await != other {
        cluster.move_slots([slot_of("all")], &other).await;
    }
    (members, other)
}

#[tokio::test]
async fn a_full_primary_takes_no_update_and_one_delete_holds_up_few_names_with_its_hash_tag() {
    let (members, primary) = members_apart("json").await;
    let rowrelay = members.start().await;
    let entry = async || members.redis_call::<String>(&["GET", ANN]).await;
    primary.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
    members.commit(&relocate(1, "Bergen")).await;
    rowrelay.logged("maxmemory").await;
    assert!(entry().await.contains("Oslo"));
    primary.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]).await;
    until("the update follows", async || entry().await.contains("Bergen")).await;
    rowrelay.kill();

    // A chunk of a load is overtaken by one delete.
    let settings =
        format!("prefix = '{{name}}-row'\ncount_by = ['city']\nformat = 'json'\n{TAGGED}");
    let client = Client::new(&members.redis_url(), None).unwrap();
    let store =
        CacheStore::new(client, &members.name, toml::from_str(&members.fill(&settings)).unwrap());
    let username = Column::new(
        "username".into(),
        "char(9)".into(),
        Some("ascii".into()),
        Some("ascii_bin".into()),
    );
    let id = Column::new("id".into(), "bigint".into(), None, None);
    let schema = Schema::new("members".parse().unwrap(), vec![id.clone(), username], vec![id]);
    let deleted = Change::observed(Key::new("1"), None, Version(2_000_000));
    assert_eq!(store.apply(&schema, &[deleted]).await.unwrap(), [Outcome::Applied]);
    let loaded = Vec::from_iter((100..300).map(|id: i64| {
        let row = [("id", json!(id)), ("username", json!(format!("u{id}")))].into_iter().collect();
        Change::observed(id.into(), Some(row), Version(1_000_000))
    }));
    let outcomes = store.apply(&schema, &loaded).await.unwrap();
    let applied = outcomes.iter().filter(|&outcome| *outcome == Outcome::Applied).count();
    assert!(applied > 150, "{applied} of 200");
}

#[tokio::test]
async fn a_deleted_rows_key_is_invalidated_again_if_its_primary_comes_back_with_it() {
    let (members, primary) = members_apart("invalidate").await;
    let _rowrelay = members.start().await;
    members.redis_call::<()>(&["SET", ANN, "read"]).await;
    primary.call::<()>(&["SAVE"]).await;
    members.commit(&delete(1)).await;
    let keys = async |pattern| members.redis_keys(pattern).await.len();
    until_eq("the key is deleted", 0, async || keys("{name}-member:*").await).await;
    until_eq("it is deleted again", 0, async || keys("{name}:*invalidating:*").await).await;

    primary.restart().await;
    until_eq("it is deleted once more", 0, async || keys("{name}-member:*").await).await;
}

#[tokio::test]
async fn a_hash_stays_whole_while_its_slot_is_migrated() {
    let (members, primary) = members_apart("hash").await;
    let rowrelay = members.start().await;
    let cluster = members.deployment().unwrap();
    let other = cluster.primaries().await.into_iter().find(|node| *node != primary).unwrap();
    let migration = cluster.begin_migration(slot_of("all"), &other).await;
    members.commit(&relocate(1, "Bergen")).await;
    rowrelay.logged("will be tried again").await;
    let city = async || members.hash(ANN).await.remove("city");
    assert_eq!(city().await.as_deref(), Some("Oslo"));

    migration.finish().await;
    until_eq("the update follows", Some("Bergen".to_owned()), city).await;
}
