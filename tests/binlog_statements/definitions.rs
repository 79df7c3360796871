//! DDL.

use super::*;
use crate::subscriptions::finish;

/// `#` stands for a number, so that each can be run twice.
const HARMLESS: &[&str] = &[
    "ALTER TABLE t ADD INDEX i# (v), ADD UNIQUE KEY k# (id, v), ALGORITHM = COPY",
    "ALTER TABLE t DROP KEY k#, ALTER label SET DEFAULT 'DROP #'",
    "CREATE INDEX j# ON t (label); DROP INDEX j# ON t",
    "ALTER TABLE t COMMENT 'it''s #' AUTO_INCREMENT = #00",
    "ALTER TABLE t MODIFY label varchar(20) COMMENT 'note #', CHANGE v v INT(11) NOT NULL DEFAULT #",
    "/*!40000 ALTER TABLE t DISABLE KEYS */; ALTER TABLE t ENGINE = InnoDB",
    "CREATE TABLE IF NOT EXISTS t (id INT PRIMARY KEY)",
    "CREATE TABLE other# (id INT); ALTER TABLE other# ADD t INT, ADD FOREIGN KEY (t) REFERENCES t (id)",
    "RENAME TABLE other# TO gone#; DROP TABLE gone#; CREATE TABLE like# LIKE t",
    "ALTER TABLE parent ADD INDEX p# (name), COMMENT '#'",
    "CREATE VIEW v# AS SELECT id FROM t; DROP VIEW v#",
    "CREATE TRIGGER g# BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 1; DROP TRIGGER g#",
    "CREATE USER u#; GRANT SELECT ON t TO u#; ANALYZE TABLE t",
    "BEGIN; INSERT INTO u VALUES (#0, 0); SAVEPOINT s; INSERT INTO u VALUES (#1, 0); ROLLBACK TO s; COMMIT",
    "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'; ALTER TABLE \"t\" COMMENT 'C:\\', ADD INDEX \"DROP #\" (v)",
    "OPTIMIZE TABLE lone, u, t",
];
const HARMLESS_ON_MARIADB: &str = "SET STATEMENT lock_wait_timeout = 9 FOR ALTER TABLE IF EXISTS t NOWAIT
    ADD INDEX IF NOT EXISTS m (v), DROP INDEX IF EXISTS absent; CREATE OR REPLACE INDEX m ON t (label)";

#[tokio::test]
async fn harmless_ddl_costs_nothing_even_when_it_is_read_late() {
    let world = prepare("DO 0").await;
    let rowrelay = start(&world).await;
    let before = requests(&world).await;
    for statement in HARMLESS {
        assert_eq!(cost(&world, &statement.replace('#', "1")).await, "", "{statement}");
    }
    if world.is_mariadb().await {
        assert_eq!(cost(&world, HARMLESS_ON_MARIADB).await, "");
    }
    ages_are_seen(&world, "t").await;
    assert_calm(&world, &rowrelay).await;

    rowrelay.kill();
    for statement in HARMLESS {
        world.sql(&statement.replace('#', "2")).await;
    }
    let rowrelay = start(&world).await;
    assert_eq!(cost_since(&world, &before).await, "");
    cache_agrees(&world, "u").await;
    assert_calm(&world, &rowrelay).await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn ddl_that_can_change_rows_costs_only_the_sinks_that_it_concerns() {
    let world = prepare("DO 0").await;
    let rowrelay = start(&world).await;
    let children = if world.logs_cascades().await { "" } else { "all.t cache.t" };
    for (statement, sinks) in [
        ("ALTER TABLE lone ADD empty_one INT COMMENT 'no row has a value'", ""),
        ("ALTER TABLE lone ADD filled INT DEFAULT 7", "all.lone"),
        ("SET sql_mode = ''; ALTER TABLE lone MODIFY v TINYINT", "all.lone"),
        ("SET sql_mode = ''; ALTER TABLE lone MODIFY v TINYINT NOT NULL", "all.lone"),
        ("ALTER TABLE parent DROP name", children),
        ("SET NAMES gbk; ALTER TABLE lone COMMENT '中\\', DROP filled, COMMENT '中\\'", "all.lone"),
        ("DROP TABLE u", "all.u cache.u"),
    ] {
        assert_eq!(cost(&world, statement).await, sinks, "{statement}");
    }
    if world.is_mariadb().await {
        for statement in [
            "SET STATEMENT lock_wait_timeout = 9 FOR TRUNCATE lone",
            "ALTER TABLE lone COMMENT 'a' /*M!100500 , DROP v */",
            "CREATE OR REPLACE TABLE lone (id INT PRIMARY KEY)",
        ] {
            assert_eq!(cost(&world, statement).await, "all.lone", "{statement}");
        }
    }
    let fed = "SELECT COUNT(feed) FROM rowrelay_sinks WHERE sink LIKE '%-u'";
    until_eq("the dropped table's stores are no longer fed", 0, async || world.number(fed).await)
        .await;
    world
        .sql(
            "CREATE TABLE IF NOT EXISTS u (id INT PRIMARY KEY, v INT); INSERT INTO u VALUES (5, 5)",
        )
        .await;
    until_eq("they are fed again", 2, async || world.number(fed).await).await;
    cache_agrees(&world, "u").await;

    // A rebuild that the binlog does not show may be a restore.
    world.sql("SET sql_log_bin = 0; UPDATE t SET v = 9; ALTER TABLE t ENGINE = InnoDB").await;
    rowrelay.logged("the table was restored or altered").await;
    cache_agrees(&world, "t").await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_column_that_is_changed_back_costs_again_when_both_changes_are_read_late() {
    let world = prepare("DO 0").await;
    start(&world).await.kill();
    let gaps = async || requests(&world).await[&world.fill("subscription.all.lone")];
    let before = gaps().await;
    // The rows put the two statements into different batches.
    world
        .sql(&format!(
            "ALTER TABLE lone MODIFY v DECIMAL(10, 2); INSERT INTO lone SELECT n, 1.25 FROM {};
             ALTER TABLE lone MODIFY v INT",
            crate::support::tables::numbers(7000)
        ))
        .await;
    let rowrelay = world.run();
    is_read(&world).await;
    assert_eq!(gaps().await, before + 2);
    finish(&world, rowrelay).await;
}
