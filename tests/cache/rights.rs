//! A Redis that does not let Rowrelay do all that it needs to.

use super::{BY_LABEL, load, set_cache, with_cache};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::port::Port;
use crate::support::servers::Server;
use crate::support::world::World;

/// Makes the user `relay` anew with these rules, and returns its URL.
async fn user(world: &World, rules: &str) -> String {
    let words = ["ACL", "SETUSER", "relay", "reset", "on", ">secret"];
    world
        .redis_call::<()>(&Vec::from_iter(words.into_iter().chain(rules.split_whitespace())))
        .await;
    world.url(Server::Redis).as_str().replace("//", "//relay:secret@")
}

/// The rules of the manual's `ACL SETUSER`, with this world's names.
fn documented_rules() -> String {
    let page = include_str!("../../docs/redis.md");
    let rules = page.split_once(">PASSWORD").unwrap().1.split_once("```").unwrap().0;
    rules.replace(['\\', '\''], "").replace("~rowrelay", "~{name}").replace("~order", "~{name}-row")
}

async fn doctor_faults(world: &World, url: &str, naming: &str) {
    let report = world.rowrelay(&["doctor"]).env("REDIS_URL", url).finish().await.expect_code(1);
    assert!(report.contains(naming), "`{naming}` is not in: {report}");
    assert_eq!(world.redis_call::<u64>(&["DBSIZE"]).await, 0, "{naming}");
}

#[tokio::test]
async fn doctor_names_each_right_that_is_missing_and_the_documented_ones_are_enough() {
    let mut world = with_cache(World::new().await, BY_LABEL).await;
    world.use_private_redis(&[]).await;
    for (rules, naming) in [
        ("~* +@all -@scripting", "'script|load'"),
        ("~* +@all -evalsha", "'evalsha'"),
        ("~* +@all -@dangerous", "'info'"),
        ("~* +@all -hincrby", "HINCRBY"),
        ("~* +@all -@write", "DEL"),
        ("~{name}:* +@all", "-row:*`"),
        ("~{name}-row:* +@all", "ACL SETUSER"),
    ] {
        doctor_faults(&world, &user(&world, rules).await, naming).await;
    }

    let url = user(&world, &documented_rules()).await;
    let limited = |arguments: &[&str]| world.rowrelay(arguments).env("REDIS_URL", &url);
    limited(&["doctor"]).finish().await.expect_code(0);
    assert_eq!(world.redis_call::<u64>(&["DBSIZE"]).await, 0);
    world.commit(&Nothing.put_all(1..=3, "old")).await;
    world.set_automatic(true);
    let _rowrelay = limited(&["run"]).spawn();
    world.cache_agrees(&["label"]).await;
    world.commit(&(Payload.put(4, "new") + &Payload.delete(1))).await;
    world.cache_agrees(&["label"]).await;
    limited(&["verify", "items", "--sink", "cache"]).finish().await.expect_code(0);
    limited(&["count", "items", "--by", "label"]).finish().await.expect_code(0);
}

#[tokio::test]
async fn doctor_faults_a_replica_a_renamed_command_and_a_primary_that_takes_no_writes() {
    let mut world = with_cache(World::new().await, "").await;
    let nobody = Port::reserve();
    for (settings, naming) in [
        (&["--replicaof", "127.0.0.1", &nobody.to_string()][..], "is a replica"),
        (&["--rename-command", "ZPOPMIN", "other"], "ZPOPMIN"),
        (&["--min-replicas-to-write", "1"], "NOREPLICAS"),
    ] {
        world.use_private_redis(settings).await;
        doctor_faults(&world, world.url(Server::Redis).as_str(), naming).await;
    }
}

#[tokio::test]
async fn a_right_that_is_taken_away_in_the_middle_of_a_write_leaves_no_wrong_count() {
    let mut world = with_cache(World::new().await, BY_LABEL).await;
    world.use_private_redis(&[]).await;
    world.commit(&Nothing.put_all(1..=3, "old")).await;
    load(&world).await;
    world.set_automatic(true);
    let rowrelay = world.run();
    world.commit(&Payload.put(1, "new")).await;
    world.cache_agrees(&["label"]).await;
    crate::tables::loaded(&world, 1).await;

    world.redis_call::<()>(&["ACL", "SETUSER", "default", "-hincrby"]).await;
    world.commit(&Payload.put(4, "new")).await;
    rowrelay.logged("will be tried again").await;
    world.redis_call::<()>(&["ACL", "SETUSER", "default", "+hincrby"]).await;
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn braces_in_a_prefix_that_stand_for_nothing_are_an_error_in_the_file() {
    let world = with_cache(World::new().await, "").await;
    set_cache(&world, "prefix", "{name}-order:{id}");
    let backfill = world.rowrelay(&["backfill", "items", "--sink", "cache"]);
    backfill.finish().await.expect_error("only `{schema}` and `{table}` may stand in braces");
    assert!(world.redis_keys("{name}*").await.is_empty());
}
