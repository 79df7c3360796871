//! The Redis sink: a hash for each row, and exact counts.

mod counts;
mod faults;
mod histories;
mod hotel_total;
mod lost_versions;
mod memory;
mod ownership;
mod refusals;
mod rights;

use crate::support::cache::{CACHE_CONFIG, Hash};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::process::Process;
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

pub const BY_LABEL: &str = r#"count_by = ["label"]"#;

/// `items` with an index and a cache, and nothing automatic. `more` continues `[table.cache]`.
pub async fn with_cache(world: World, more: &str) -> World {
    world.with_items_and(&format!("{CACHE_CONFIG}{more}\n")).await
}

/// Runs Rowrelay, with the cache loaded and its counts published.
async fn start_loaded(world: &World) -> [Process; 2] {
    let running = [world.start_relay().await, world.role("sinks").spawn()];
    load(world).await;
    running
}

async fn load(world: &World) {
    world.rowrelay(&["backfill", "items", "--sink", "cache"]).finish().await.expect_code(0);
}

fn set_cache(world: &World, key: &str, value: impl Into<toml::Value>) {
    world.edit_config(|config| {
        config["table"][0]["cache"].as_table_mut().unwrap().insert(key.into(), value.into());
    });
}

fn hash(fields: &[(&str, &str)]) -> Hash {
    fields.iter().map(|&(field, text)| (field.to_owned(), text.to_owned())).collect()
}

#[tokio::test]
async fn a_hash_holds_the_columns_that_are_not_null_and_goes_with_its_row() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.sql("ALTER TABLE items MODIFY label TEXT NULL").await;
    let _rowrelay = start_loaded(&world).await;
    let row = async || world.hash("{name}-row:42").await;

    world.commit(&Payload.put(42, "上海 a:b")).await;
    until_eq("the row is cached", hash(&[("id", "42"), ("label", "上海 a:b")]), row).await;
    world.cache_agrees(&["label"]).await;

    let clear = "UPDATE items SET label = NULL;
        INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('items', 42)";
    world.commit(clear).await;
    until_eq("the field is gone", hash(&[("id", "42")]), row).await;
    world.cache_agrees(&["label"]).await;

    world.commit(&KeyOnly.delete(42)).await;
    until_eq("the hash is gone", hash(&[]), row).await;
    world.cache_agrees(&["label"]).await;
}

#[tokio::test]
async fn without_rows_it_counts_and_leaves_the_prefix_to_others() {
    let world = with_cache(World::new().await, &format!("{BY_LABEL}\nrows = false")).await;
    world.redis_call::<()>(&["HSET", "{name}-row:1", "owner", "someone else"]).await;
    world.commit(&Nothing.put_all(1..=5, "old")).await;
    let _rowrelay = start_loaded(&world).await;

    world.commit(&(Payload.put_all(4..=7, "new") + &Payload.delete(1))).await;
    let rows = world.item_hashes().await;
    eventually("the counts are exact", async || world.counts_match(&rows, &["label"]).await).await;
    let foreign = ("1".to_owned(), hash(&[("owner", "someone else")]));
    assert_eq!(world.cached_rows().await, [foreign].into());
}

#[tokio::test]
async fn turning_rows_off_removes_the_hashes_and_turning_it_on_brings_them_back() {
    let world = with_cache(World::new().await, "").await;
    world.commit(&Nothing.put_all(1..=5, "old")).await;
    load(&world).await;

    set_cache(&world, "rows", false);
    load(&world).await;
    assert_eq!((world.cached_rows().await.len(), world.cached_count().await), (0, Some(5)));

    set_cache(&world, "rows", true);
    load(&world).await;
    world.cache_agrees(&[]).await;
}

#[tokio::test]
async fn turning_rows_off_also_removes_the_hash_of_a_row_that_was_locked_meanwhile() {
    let world = with_cache(World::new().await, "").await;
    world.commit(&Nothing.put_all(1..=5, "old")).await;
    load(&world).await;

    set_cache(&world, "rows", false);
    let served = "SELECT CAST(SUM(served) AS SIGNED) FROM rowrelay_sinks";
    let (before, writer) = (world.number(served).await, world.begin(&Nothing.put(3, "new")).await);
    let mut loader = world.rowrelay(&["backfill", "items", "--sink", "cache"]).spawn();
    until_eq("the reconcile ends", true, async || world.number(served).await > before).await;
    writer.commit().await;
    assert!(loader.exited().await.success());
    assert_eq!((world.cached_rows().await.len(), world.cached_count().await), (0, Some(5)));
}
