//! Which of a removed cache's names are Rowrelay's to delete.

use super::*;

fn cached(caches: &str) -> String {
    format!("{DIRECT}\n[[table]]\nname = 'member'\ncache = [{caches}]")
}

async fn load(world: &World, caches: &str, more: &str) {
    configure(world, &[&cached(caches)]);
    command(world, &format!("backfill member{more}")).await.expect_code(0);
}

#[tokio::test]
async fn the_keys_that_the_application_writes_stay() {
    let world = shop(&[DIRECT]).await;
    let caches = "{ prefix = '{name}-i', format = 'invalidate', key = '{name}-page:{nick}' },
        { prefix = '{name}-c', rows = false },
        { prefix = '{name}-h' },
        { prefix = '{name}-j', format = 'json', key = '{name}-user:{id}' }";
    load(&world, caches, "").await;
    world.redis_call::<()>(&["SET", "{name}-page:ann", "{}"]).await;
    world.redis_call::<()>(&["HSET", "{name}-c:1", "owner", "the application"]).await;
    world.redis_call::<()>(&["SET", "{name}-h:2", "the application's now"]).await;
    // The released build gave a row that it only counted the record of one that has a hash.
    for hash in world.redis_keys("{name}:{name}-c:*versions:*").await {
        for (field, record) in world.hash(&hash).await {
            world.redis_call::<()>(&["HSET", &hash, &field, &record.replace('!', "")]).await;
        }
    }
    let spelling = "INSERT INTO rowrelay_spellings
        VALUES (UNHEX(LEFT(SHA2('', 256), 32)), UNHEX(LEFT(SHA2(CONCAT('cache.{name}-h', CHAR(0), 'Ann'), 256), 32)), 'Ann', 1)";
    world.sql(spelling).await;

    // The application is to write the names of the JSON entries from now on.
    let invalidated = "{ prefix = '{name}-new', format = 'invalidate', key = '{name}-user:{id}' }";
    configure(&world, &[&cached(invalidated)]);
    let pruned = command(&world, "prune --yes").await.expect_code(0);
    assert_says(&world, &pruned, &["cache.{name}-h: removed 2 entries", "-j: stays: 3 of its"]);
    let theirs = ["N-c:1", "N-h:2", "N-page:ann", "N-user:1", "N-user:2", "N-user:3"];
    assert_eq!(keys(&world, "{name}*").await, theirs);
    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_spellings").await, 0);

    load(&world, invalidated, "").await;
    world.redis_call::<()>(&["SET", "{name}-user:1", "{}"]).await;
    command(&world, "uninstall --yes").await.expect_code(0);
    assert_eq!(keys(&world, "{name}*").await, theirs[..4]);
}

#[tokio::test]
async fn a_new_prefix_gets_the_old_names_by_a_prune_or_keeps_them_after_a_take_over() {
    let world = shop(&[DIRECT]).await;
    let under =
        |prefix| format!("{{ prefix = '{{name}}-{prefix}', key = '{{name}}-user:{{id}}' }}");
    load(&world, &under("a"), "").await;
    load(&world, &under("b"), " --take-over").await;
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(keys(&world, "{name}:{name}-a:*").await, [""; 0]);
    assert_eq!(keys(&world, "{name}-*").await, ["N-user:1", "N-user:2", "N-user:3"]);

    configure(&world, &[&cached(&under("c"))]);
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(keys(&world, "{name}*").await, [""; 0]);
    command(&world, "backfill member").await.expect_code(0);
}

#[tokio::test]
async fn the_cache_of_a_matched_table_that_cannot_be_followed_for_now_is_no_leftover() {
    let matched = "[[table]]\nmatch = '{name}\\.member'\ncapture = 'binlog'
        cache.prefix = '{name}-{table}'";
    let world = shop(&[DIRECT, matched]).await;
    command(&world, "backfill member").await.expect_code(0);
    world.sql("ALTER TABLE member DROP PRIMARY KEY, DROP INDEX nick").await;
    world.reports("table_skipped", "no primary key").await;
    assert_eq!(leftovers(&world).await, None);
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(keys(&world, "{name}-*").await.len(), 3);
}

#[tokio::test]
async fn nor_are_those_of_matched_tables_that_a_new_fixed_prefix_makes_clash() {
    let matched = |more: &str| {
        let own = "{ prefix = '{name}-{table}' }";
        format!("[[table]]\nmatch = '{{name}}\\.t.'\ncapture = 'binlog'\ncache = [{own}{more}]")
    };
    let world = shop(&[DIRECT, &matched("")]).await;
    for table in ["t1", "t2", "t3"] {
        world.create_table(table).await;
        command(&world, &format!("backfill {table}")).await.expect_code(0);
    }
    super::configure(&world, &[DIRECT, &matched(", { prefix = '{name}-fixed' }")]);
    world.reports("table_skipped", "t3").await;
    assert_eq!(leftovers(&world).await, None);
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(keys(&world, "{name}-t*").await.len(), 3);
}
