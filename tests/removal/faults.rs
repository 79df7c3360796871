//! Removal while a server is down, a reindex runs or a right is missing, and removal that is killed.

use super::*;
use crate::support::proxy::Link;
use crate::support::servers::Server;

const BARE_ORDERS: &str = "[[table]]\nname = 'orders'";

#[tokio::test]
async fn a_server_that_cannot_be_asked_keeps_its_sinks_on_record() {
    let world = shop(&[MEMBER]).await;
    stop(&world, run_loaded(&world, 3).await).await;
    // This config has no index and no cache, and so needs neither server.
    configure(&world, &[BARE_ORDERS]);
    let on_record = async || texts(&world, "SELECT sink FROM rowrelay_sinks").await;
    let prune = || world.rowrelay(&["prune", "--yes"]);
    let (broker, search) = (world.proxy(Server::Rabbitmq).await, world.proxy(Server::Search).await);
    broker.set(Link::Cut);
    search.set(Link::Cut);

    prune().via(&broker).finish().await.expect_error("could not be pruned: broker");
    let blind = prune().via(&search).env("REDIS_URL", "").finish().await.expect_code(2);
    assert_says(&world, &blind, &["cannot reach the search server", "set REDIS_URL"]);
    assert_eq!(on_record().await, ["cache.N-j", "cache.N-m", "search.N-m"]);
    assert_eq!(keys(&world, "{name}-*").await.len(), 6);

    prune().via(&search).finish().await.expect_error(&world.fill("pruned: search.{name}-m\n"));
    assert_eq!(keys(&world, "{name}*").await, [""; 0]);
    assert_eq!(on_record().await, ["search.N-m"]);
    assert_says(&world, &leftovers(&world).await.unwrap(), &["search.{name}-m"]);

    command(&world, "prune --yes --gone search").await.expect_code(0);
    assert_eq!(leftovers(&world).await, None);
    assert_eq!(indices(&world).await, ["N-N-m-1", "N-N-m-ledger-1"]);
}

#[tokio::test]
async fn after_a_kill_the_table_can_come_back_or_the_next_run_finishes() {
    let member = "[[table]]\nname = 'member'\ncache = { prefix = '{name}-m', count_by = ['city'] }";
    let world = shop(&[DIRECT, member]).await;
    let many = crate::support::tables::numbers(300);
    world.sql(&format!("INSERT INTO member SELECT n + 3, n, 'Rome' FROM {many}")).await;
    command(&world, "backfill member").await.expect_code(0);
    let entries = async || keys(&world, "{name}-m:*").await.len();
    let kill_at = async |failpoint: &str| {
        configure(&world, &[DIRECT, BARE_ORDERS]);
        let prune = world.rowrelay(&["prune", "--yes"]).freeze_at(failpoint, 0).spawn();
        prune.struck().await;
        prune.kill();
        sessions_end(&world).await;
        assert_eq!(keys(&world, "{name}:*count*").await, [""; 0]);
        assert!(leftovers(&world).await.is_some());
    };

    kill_at("cache.after_erase").await;
    assert!((1..303).contains(&entries().await));
    configure(&world, &[DIRECT, member]);
    command(&world, "backfill member").await.expect_code(0);
    world.cache_counts("m", 303).await;
    assert_eq!(entries().await, 303);

    kill_at("cache.after_erase").await;
    kill_at("removal.after_store").await;
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(keys(&world, "{name}*").await, [""; 0]);
    assert_eq!(leftovers(&world).await, None);
}

#[tokio::test]
async fn a_reindex_holds_off_removal_and_goes_with_its_sink_once_it_is_killed() {
    let world = shop(&["[[table]]\nname = 'member'\nsearch.index = '{name}-m'"]).await;
    command(&world, "backfill member").await.expect_code(0);
    // At this rate, these rows keep it going until it is killed.
    let many = crate::support::tables::numbers(900);
    world.sql(&format!("INSERT INTO member SELECT n + 3, n, 'Rome' FROM {many}")).await;
    let reindex = world.rowrelay(&["reindex", "member", "--rate", "1"]).spawn();
    until_eq("the new index is there", 3, async || indices(&world).await.len()).await;
    let queue = [".next.search.{name}-m"];
    until_eq("and its queue", 1, async || on_broker(&world, &queue).await.len()).await;
    configure(&world, &[BARE_ORDERS]);
    assert_says(
        &world,
        &command(&world, "prune --yes").await.expect_code(2),
        &["is reindexing it"],
    );
    assert_eq!(indices(&world).await.len(), 3);

    reindex.kill();
    sessions_end(&world).await;
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(indices(&world).await, [""; 0]);
    assert_eq!(on_broker(&world, &queue).await, [""; 0]);
    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_sinks").await, 0);
}

#[tokio::test]
async fn triggers_that_cannot_be_dropped_now_are_named_and_hold_up_no_write() {
    let member = "[[table]]\nname = 'member'\ncache.prefix = '{name}-m'";
    let world = shop(&[DIRECT, member]).await;
    world.install_triggers().await;
    stop(&world, run_loaded(&world, 1).await).await;
    world
        .sql(
            "CREATE USER '{name}'@'%' IDENTIFIED BY 'Secret-1';
             GRANT SELECT, INSERT, UPDATE, DELETE ON {name}.* TO '{name}'@'%'",
        )
        .await;
    let mut url = world.url(Server::Mysql);
    url.set_username(&world.name).and(url.set_password(Some("Secret-1"))).unwrap();
    configure(&world, &[DIRECT, BARE_ORDERS]);
    for line in [&["uninstall", "--yes"], &["prune", "--yes"]] {
        let limited = world.rowrelay(line).env("DATABASE_URL", &url).finish().await;
        let printed = limited.expect_code(2);
        assert_eq!(printed.matches("DROP TRIGGER `").count(), 3, "{printed}");
    }
    world.sql("DROP USER '{name}'@'%'").await;

    let open = world.begin("SELECT * FROM member").await;
    assert_says(
        &world,
        &command(&world, "prune --yes").await.expect_code(2),
        &["open transaction"],
    );
    world.commit_unhindered("INSERT INTO member VALUES (4, 'di', NULL)").await;
    open.commit().await;
    assert_eq!(triggered(&world).await, ["member 3"]);
    command(&world, "prune --yes").await.expect_code(0);
    assert_eq!(triggered(&world).await, [""; 0]);
}

#[tokio::test]
async fn an_account_that_may_not_drop_the_tables_is_told_the_grant() {
    let world = shop(&[DIRECT, BARE_ORDERS]).await;
    let grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON {name}.* TO '{name}'@'%'";
    world.sql(&format!("CREATE USER '{{name}}'@'%' IDENTIFIED BY 'Secret-1'; {grant}")).await;
    let mut url = world.url(Server::Mysql);
    url.set_username(&world.name).and(url.set_password(Some("Secret-1"))).unwrap();
    let uninstall = || world.rowrelay(&["uninstall", "--yes"]).env("DATABASE_URL", &url).finish();
    assert_says(&world, &uninstall().await.expect_code(2), &["GRANT DROP ON `{name}`.* TO"]);

    world.sql("GRANT DROP ON {name}.* TO '{name}'@'%'").await;
    uninstall().await.expect_code(0);
    world.sql("DROP USER '{name}'@'%'").await;
}
