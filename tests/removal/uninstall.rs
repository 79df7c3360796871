//! All that an installation made goes, and the application goes on writing.

use super::*;
use crate::support::proxy::Link;
use crate::support::servers::Server;

#[tokio::test]
async fn all_goes_but_the_outbox_and_what_is_not_rowrelays() {
    let world = shop(&[ORDERS, MEMBER, FEED]).await;
    world.install_triggers().await;
    world.sql("CREATE TABLE rowrelay_notes (id INT PRIMARY KEY)").await;
    let rowrelay = run_loaded(&world, 6).await;
    world.sql("INSERT INTO member VALUES (4, 'di', 'Rome')").await;
    world.cache_counts("m", 4).await;
    let tables = async || texts(&world, "SHOW TABLES").await;
    let witness = witness(&world);
    let parts = [
        "",
        ".owner",
        ".trace",
        ".mark",
        ".search.{name}-m",
        ".cache.{name}-m2",
        ".subscription.feed.member",
        &witness,
        "-feed",
        "-inbox",
    ];
    until_eq("the broker has it all", parts.to_vec(), async || on_broker(&world, &parts).await)
        .await;
    let held = async || (tables().await, indices(&world).await, keys(&world, "{name}-*").await);
    let before = held().await;

    // One table has left the config earlier, and goes as well.
    configure(&world, &[MEMBER, FEED]);
    let listed = command(&world, "uninstall").await.expect_code(0);
    assert_says(
        &world,
        &listed,
        &[
            "cache.{name}-m2: would remove 2 entries",
            "{name}.trace: would remove the queue",
            "rowrelay_sinks: would remove the table",
            "DROP TABLE `{name}`.`rowrelay_outbox`;",
            "Stop every Rowrelay process",
        ],
    );
    command(&world, "uninstall --yes").await.expect_error("still running");
    assert_eq!(held().await, before);
    assert_eq!(on_broker(&world, &parts).await, parts);
    stop(&world, rowrelay).await;

    // While a server is down, the tables stay and say what is left.
    let redis = world.proxy(Server::Redis).await;
    redis.set(Link::Cut);
    let cut_off = world.rowrelay(&["uninstall", "--yes"]).via(&redis).finish().await;
    cut_off.expect_error(&world.fill("could not be removed: cache.{name}-j"));
    assert_eq!(held().await, (before.0, Vec::new(), before.2));

    command(&world, "uninstall --yes").await.expect_code(0);
    assert_eq!(tables().await, ["member", "orders", "rowrelay_notes", "rowrelay_outbox"]);
    assert_eq!(keys(&world, "{name}*").await, [""; 0]);
    assert_eq!(on_broker(&world, &[&parts[..], &[".core"]].concat()).await, ["-feed", "-inbox"]);
    assert_eq!(triggered(&world).await, [""; 0]);
    let write = "INSERT INTO member VALUES (5, 'ed', NULL);
        INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('member', 5)";
    world.commit(write).await;
    let again = command(&world, "uninstall --yes").await.expect_code(0);
    assert_says(&world, &again, &["There is nothing to remove."]);

    world.migrate().await;
    let _rowrelay = run_loaded(&world, 4).await;
    world.cache_counts("m", 5).await;
    remove_feed(&world).await;
}
