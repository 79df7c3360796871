//! Each store knows how it spells its keys, so that a delete under another spelling finds them.

use reqwest::Method;
use serde_json::Value;

use super::{load_words, words};
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

const IN_MYSQL: &str = "SELECT COUNT(*) FROM rowrelay_spellings";
const LEDGER: &str = "{name}-{name}-words-ledger";
const IN_REDIS: &str = "{name}:{name}-words:spellings:*";

/// Deletes the row of `key`, announces that in capitals, and waits until both stores lack it.
async fn delete_in_capitals(world: &World, key: &str) {
    let held = async || {
        let document = format!("{{name}}-words/_doc/{key}");
        let (status, _) = world.search_call(Method::GET, &document, None).await;
        (status, world.hash(&format!("{{name}}-words:{key}")).await.len())
    };
    assert_eq!(held().await, (200, 2));
    let capitals = key.to_uppercase();
    world
        .commit(&format!(
            "DELETE FROM words WHERE k = '{capitals}';
             INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('words', '{capitals}');"
        ))
        .await;
    until_eq(&format!("{key} is gone"), (404, 0), held).await;
}

/// How many of the ledger's documents are records of spellings, and how many of those will expire.
async fn records(world: &World) -> (usize, usize) {
    let documents = world.documents(LEDGER).await.unwrap();
    let records = documents.values().filter(|document| document["spellings"].is_array());
    (records.clone().count(), records.filter(|record| record["deleted_at"].is_i64()).count())
}

#[tokio::test]
async fn keys_with_capitals_leave_nothing_in_mysql_and_are_still_found_after_a_reindex() {
    let world = World::new().await;
    load_words(&world, &words(300)).await;
    assert_eq!(world.number(IN_MYSQL).await, 0);
    let _rowrelay = world.run();
    delete_in_capitals(&world, "Word1").await;

    world.rowrelay(&["reindex", "words"]).finish().await.expect_code(0);
    assert_eq!(world.number(IN_MYSQL).await, 0);
    delete_in_capitals(&world, "Word2").await;

    until_eq("the deleted rows' records will expire", (300, 2), async || records(&world).await)
        .await;
    let mut in_redis = 0;
    for key in world.redis_keys(IN_REDIS).await {
        in_redis += world.hash(&key).await.len();
    }
    assert_eq!(in_redis, 298);
}

#[tokio::test]
async fn spellings_that_an_earlier_release_kept_in_mysql_move_into_the_stores_despite_a_kill() {
    let world = World::new().await;
    load_words(&world, &words(700)).await;
    // This leaves the stores and MySQL as the earlier release would have.
    let entries = world.documents(LEDGER).await.unwrap();
    for id in entries.keys().filter(|id| id.starts_with("sha256:spellings:")) {
        world.search_ok(Method::DELETE, &format!("{LEDGER}/_doc/{id}"), Value::Null).await;
    }
    let unlink = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end";
    world.redis_call::<()>(&["EVAL", unlink, "0", IN_REDIS]).await;
    for (sink, keys) in [
        ("cache.{name}-words", "TRUE"),
        ("search.{name}-words", "k != 'Word2'"),
        ("next.search.{name}-words", "k LIKE 'Word2%'"),
        ("search.another", "k LIKE 'Word_'"),
    ] {
        let digest = |key| format!("UNHEX(LEFT(SHA2(CONCAT('{sink}', x'00', {key}), 256), 32))");
        let (plain, exact) = (digest("LOWER(k)"), digest("k"));
        let rows = format!("SELECT {plain}, {exact}, k, 1 FROM words WHERE {keys}");
        world.sql(&format!("INSERT INTO rowrelay_spellings {rows}")).await;
    }
    assert_eq!(records(&world).await, (0, 0));

    let killed = world.role("sinks").freeze_at("spellings.before_delete", 1).spawn();
    killed.struck().await;
    killed.kill();
    let _rowrelay = world.run();
    until_eq("only the other sink's are left", 9, async || world.number(IN_MYSQL).await).await;
    assert_eq!(records(&world).await, (700, 0));
    for key in ["Word1", "Word2", "Word700"] {
        delete_in_capitals(&world, key).await;
    }
}

#[tokio::test]
async fn the_reconcile_after_a_lost_ledger_records_the_spellings_again() {
    let world = World::new().await;
    load_words(&world, &words(20)).await;
    world.search_ok(Method::DELETE, &format!("{LEDGER}-1"), Value::Null).await;
    world.set_automatic(true);
    let _rowrelay = world.run();
    until("there is a new ledger", async || world.documents(LEDGER).await.is_ok()).await;
    until_eq("it has every spelling", (20, 0), async || records(&world).await).await;
    delete_in_capitals(&world, "Word7").await;
}
