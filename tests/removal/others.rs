//! What another installation made stays, however alike the names are.

use super::*;
use crate::support::servers::Server;

async fn holdings(world: &World) -> (Vec<String>, Vec<String>) {
    (indices(world).await, keys(world, "{name}*").await)
}

#[tokio::test]
async fn staging_removes_nothing_of_production() {
    let production = shop(&[DIRECT, MEMBER]).await;
    command(&production, "backfill member").await.expect_code(0);
    let before = holdings(&production).await;
    assert_eq!(before.0.len(), 2);

    // Staging has a dump of production's tables, and at first its config too.
    let staging = shop(&[DIRECT]).await;
    for table in ["rowrelay_installation", "rowrelay_identity", "rowrelay_sinks"] {
        staging.sql(&format!("REPLACE {table} SELECT * FROM {}.{table}", production.name)).await;
    }
    std::fs::copy(production.config_path(), staging.config_path()).unwrap();
    command(&staging, "uninstall --yes").await.expect_error("is a copy");
    // On another server a copy can have the same name.
    staging.sql("UPDATE rowrelay_identity SET database_name = DATABASE(), server = 'other'").await;
    staging.write_config(&production.fill(&format!("name = '{{name}}'\n{DIRECT}")));
    for line in ["prune --yes", "uninstall --yes"] {
        command(&staging, line).await.expect_error("another server");
    }

    // With an id of its own it is another installation, of the same `name`.
    command(&staging, "take-over --yes").await.expect_code(0);
    let pruned = command(&staging, "prune --yes").await.expect_code(0);
    let kept = ["{name}-{name}-m-1: stays: another", "cache.{name}-m: stays: another"];
    assert_says(&production, &pruned, &kept);
    assert_eq!(leftovers(&staging).await, None);
    std::fs::copy(production.config_path(), staging.config_path()).unwrap();
    command(&staging, "uninstall --yes").await.expect_code(0);
    assert_eq!(holdings(&production).await, before);
    command(&production, "verify member").await.expect_code(0);
}

#[tokio::test]
async fn a_table_that_has_moved_to_another_installation_keeps_its_entries_and_triggers() {
    let member = "[[table]]\nname = 'member'\ncache.prefix = '{name}-m'";
    let old = shop(&[DIRECT, member]).await;
    old.install_triggers().await;
    command(&old, "backfill member").await.expect_code(0);
    let new = World::new().await;
    configure(&new, &[DIRECT, &old.fill(&member.replace("'member'", "'{name}.member'"))]);
    new.migrate().await;
    new.install_triggers().await;
    command(&new, &old.fill("backfill {name}.member --take-over")).await.expect_code(0);
    assert_eq!(triggered(&old).await, ["member 6"]);

    command(&old, "uninstall --yes").await.expect_code(0);
    assert_eq!(keys(&old, "{name}*").await, ["N-m:1", "N-m:2", "N-m:3"]);
    old.sql("DELETE FROM member WHERE id = 1").await;
    assert_eq!((old.outbox_rows().await, new.outbox_rows().await), (0, 1));

    command(&new, "uninstall --yes").await.expect_code(0);
    assert_eq!(keys(&old, "{name}*").await, [""; 0]);
    assert_eq!(triggered(&old).await, [""; 0]);
}

#[tokio::test]
async fn queues_of_the_same_name_that_another_database_feeds_stay() {
    let member = "[[table]]\nname = 'member'\ncache.prefix = '{name}-m'";
    let first = shop(&[member]).await;
    stop(&first, run_loaded(&first, 1).await).await;
    let second = shop(&[]).await;
    std::fs::copy(first.config_path(), second.config_path()).unwrap();
    command(&second, "prune --yes").await.expect_error("another MySQL database");
    let uninstall = second.rowrelay(&["uninstall", "--yes"]);
    uninstall.env(Server::Search.variable(), "").finish().await.expect_code(0);
    let parts = ["", ".owner", ".cache.{name}-m"];
    assert_eq!(on_broker(&first, &parts).await, parts);
    assert_eq!(keys(&first, "{name}-*").await.len(), 3);
}
