//! Sections leave the config, are pruned, and come back.

use serde_json::json;

use super::*;
use crate::support::canal::destination;

const CITIES: &str = "
    [[view]]
    name = 'cities'
    key = ['id']
    query = 'SELECT id, city FROM member'
    search.index = '{name}-cities'";

#[tokio::test]
async fn what_has_left_the_config_is_reported_listed_and_removed_and_can_come_back() {
    let world = shop(&[ORDERS, MEMBER, CITIES, FEED]).await;
    world.install_triggers().await;
    let _canal = world.add_canal(&destination("old", "member"));
    let old = run_loaded(&world, 7).await;
    old.reads_for(1).await;
    world.cache_counts("m", 3).await;
    assert_eq!(leftovers(&world).await, None);
    let witness = witness(&world);
    let going = [
        ".search.{name}-m",
        ".cache.{name}-m",
        ".cache.{name}-j",
        ".search.{name}-cities",
        ".subscription.feed.member",
        &witness,
    ];
    let staying = ["", ".owner", ".search.{name}-m-2", ".cache.{name}-m2", "-feed", "-inbox"];
    // The application has things of its own with like names.
    world.redis_call::<()>(&["HSET", "{name}-m:9", "owner", "the application"]).await;
    world.redis_call::<()>(&["SET", "{name}-user:zed", "{}"]).await;
    world.redis_call::<()>(&["SET", "{name}:{name}-m:notes", "mine"]).await;
    world.search_ok(Method::PUT, "{name}-{name}-m-7", json!({})).await;
    world
        .sql("CREATE TRIGGER rowrelay_mine BEFORE INSERT ON member FOR EACH ROW SET @seen = 1")
        .await;

    configure(&world, &[ORDERS]);
    let finding = leftovers(&world).await.unwrap();
    assert_says(&world, &finding, &["cache.{name}-m", "count", "canal.old", "rowrelay prune"]);
    assert!(!finding.contains("-m2"), "{finding}");

    // The process that runs still has them all.
    let before = (indices(&world).await, keys(&world, "{name}-*").await);
    let early = command(&world, "prune --yes").await;
    let refusals = ["cache.{name}-m: not pruned: a process", "canal.old: not pruned: a process"];
    assert_says(&world, &early.stdout, &refusals);
    early.expect_error("could not be pruned");
    assert_eq!(triggered(&world).await, ["member 4", "orders 3"]);
    assert_eq!(on_broker(&world, &going).await, going);

    // Once it has gone, no reader can take the old counts for true ones.
    let new = world.run();
    drop(old);
    let counts = async || keys(&world, "{name}:*:count*").await;
    until_eq("the stale counts are gone", vec!["N:N-m2:count".to_owned()], counts).await;
    let listed = crate::support::wait::eventually("nothing uses them", async || {
        let listed = command(&world, "prune").await;
        if listed.code == 0 { Ok(listed.stdout) } else { Err(listed.stdout) }
    });
    assert_says(
        &world,
        &listed.await,
        &[
            "{name}-{name}-m-1: would remove the index, which readers find as `{name}-all`, `{name}-m`",
            "cache.{name}-j: would remove 3 entries",
            "{name}.cache.{name}-m: would remove the queue",
            "canal.old: would remove its place",
            "{name}-{name}-m-7: stays: Rowrelay did not make it",
            "{name}-inbox: stays",
            "Nothing was removed",
        ],
    );
    assert_eq!((indices(&world).await, keys(&world, "{name}-*").await), before);
    assert_eq!(on_broker(&world, &going).await, going);
    assert!(leftovers(&world).await.is_some());

    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(indices(&world).await, ["N-N-m-2-1", "N-N-m-2-ledger-1", "N-N-m-7"]);
    assert_eq!(world.documents("{name}-all").await.unwrap().len(), 2);
    assert_eq!(keys(&world, "{name}-*").await, ["N-m2:1", "N-m2:2", "N-m:9", "N-user:zed"]);
    assert_eq!(keys(&world, "{name}:{name}-[mj]:*").await, ["N:N-m:notes"]);
    assert_eq!(on_broker(&world, &[&going[..], &staying].concat()).await, staying);
    assert_eq!(triggered(&world).await, ["member 1", "orders 3"]);
    let on_record = "SELECT sink FROM rowrelay_sinks UNION SELECT sink FROM rowrelay_inputs
        UNION SELECT sink FROM rowrelay_progress UNION SELECT sink FROM rowrelay_deliveries
        UNION SELECT destination FROM rowrelay_cursors UNION SELECT reader FROM rowrelay_definitions
        UNION SELECT hop FROM rowrelay_activity WHERE hop LIKE '%.%'
        UNION SELECT subject FROM rowrelay_memos WHERE subject <> 'orders'";
    assert_eq!(texts(&world, on_record).await, ["cache.N-m2", "search.N-m-2"]);
    world.sql("INSERT INTO orders VALUES (3, 'rug'); DELETE FROM member WHERE id = 2").await;
    world.cache_counts("m2", 3).await;
    world.is_well().await;
    assert_eq!(command(&world, "prune").await.expect_code(0), "There is nothing to remove.\n");

    stop(&world, new).await;
    world.redis_call::<()>(&["DEL", "{name}-m:9"]).await;
    world.redis_call::<()>(&["DEL", "{name}-user:zed"]).await;
    configure(&world, &[ORDERS, MEMBER, FEED]);
    let _again = run_loaded(&world, 6).await;
    world.cache_counts("m", 2).await;
    assert_eq!(keys(&world, "{name}-user:*").await, ["N-user:ann", "N-user:cy"]);
    assert_eq!(Vec::from_iter(world.documents("{name}-m").await.unwrap().keys()), ["1", "3"]);
    world.is_well().await;
    remove_feed(&world).await;
}

#[tokio::test]
async fn a_dropped_table_is_no_finding_and_a_broker_or_a_binlog_that_is_no_longer_used_is_pruned() {
    let matched = "[[table]]\nmatch = '{name}\\.(orders|member)'\ncapture = 'binlog'
        cache.prefix = '{name}-{table}'";
    let world = shop(&[matched]).await;
    let rowrelay = run_loaded(&world, 2).await;
    rowrelay.logged("reading the binlog").await;
    world.sql("UPDATE orders SET note = 'traced'; DROP TABLE member").await;
    let queue = async || on_broker(&world, &[".cache.{name}-member"]).await.len();
    until_eq("its sink has ended", 0, queue).await;
    world.is_well().await;
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(keys(&world, "{name}*member*").await, [""; 0]);
    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_checkpoint").await, 1);
    stop(&world, rowrelay).await;

    let parts = ["", ".owner", ".trace", ".cache.{name}-orders"];
    assert_eq!(on_broker(&world, &parts).await, parts);
    configure(&world, &[DIRECT, "[[table]]\nname = 'orders'\ncache.prefix = '{name}-orders'"]);
    let unnamed = world.rowrelay(&["prune", "--yes"]).env("AMQP_URL", "").finish().await;
    assert_says(&world, &unnamed.expect_code(2), &["--gone broker", "AMQP_URL"]);
    let _direct = run_loaded(&world, 1).await;
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(on_broker(&world, &parts).await, [""; 0]);
    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_checkpoint").await, 0);
    assert_eq!(keys(&world, "{name}-*").await, ["N-orders:1", "N-orders:2"]);
    world.is_well().await;
}
