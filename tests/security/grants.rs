use std::io::Write;
use std::process::{Command, Stdio};

use super::certificates::tool;
use crate::support::servers::Server;
use crate::support::world::World;

const PASSWORD: &str = "hunter2-secret";

/// The page's one block of SQL, with this world's names.
fn documented_grants() -> String {
    let page = include_str!("../../docs/security.md");
    let block = page.split_once("```sql").unwrap().1.split_once("```").unwrap().0;
    block
        .replace("'rowrelay'", "'{name}'")
        .replace("relay.", "{name}.")
        .replace("shop.", "{name}shop.")
}

fn pipe_to_mysql(world: &World, script: &str) {
    let port = format!("--port={}", world.url(Server::Mysql).port().unwrap());
    let mut client = Command::new(tool("mysql"));
    client.args(["--no-defaults", "--host=127.0.0.1", &port, "--user=root", &world.name]);
    let mut client = client.stdin(Stdio::piped()).spawn().unwrap();
    client.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert!(client.wait().unwrap().success());
}

#[tokio::test]
async fn the_printed_migration_and_the_documented_grants_are_enough() {
    let world = World::new().await;
    let script = world.rowrelay(&["migrate", "--print"]).env("DATABASE_URL", "").finish().await;
    pipe_to_mysql(&world, &script.expect_code(0).repeat(2));
    // The label is JSON, about which MariaDB tells an account less if it may only SELECT.
    world
        .sql(&format!(
            "CREATE DATABASE {{name}}shop; CREATE TABLE {{name}}shop.orders (id INT PRIMARY KEY, label JSON);
             INSERT INTO {{name}}shop.orders VALUES (1, JSON_QUOTE('loaded')), (2, JSON_QUOTE('doomed'));
             CREATE USER '{{name}}'@'%' IDENTIFIED BY '{PASSWORD}'; {}",
            documented_grants()
        ))
        .await;
    let mut url = world.url(Server::Mysql);
    url.set_username(&world.name).and(url.set_password(Some(PASSWORD))).unwrap();
    let limited = |arguments: &[&str]| {
        world.rowrelay(arguments).env("DATABASE_URL", &url).env("REDIS_URL", "")
    };

    let config =
        limited(&["init", "--schema", &world.fill("{name}shop")]).finish().await.expect_code(0);
    assert!(!config.contains(PASSWORD));
    world.write_config(&config.replace("\"orders\"", "\"{name}\""));
    world.edit_config(|config| config["name"] = "{name}".into());
    limited(&["doctor"]).finish().await.expect_code(0);

    let rowrelay = limited(&["run"]).spawn();
    world.item_shows(1, Some("loaded")).await;
    world.item_shows(2, Some("doomed")).await;
    world
        .commit(&world.fill(
            "INSERT INTO {name}shop.orders VALUES (3, JSON_QUOTE('live')); DELETE FROM {name}shop.orders WHERE id = 2;
             INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('{name}shop.orders', 2), ('{name}shop.orders', 3)",
        ))
        .await;
    world.item_shows(3, Some("live")).await;
    world.item_shows(2, None).await;
    world.outbox_drains().await;
    assert!(!rowrelay.log().contains("denied"), "{}", rowrelay.log());
    rowrelay.kill();

    // Each grant is missed, and what doctor prints restores it.
    for grant in [
        "SELECT ON {name}shop.orders",
        "SELECT ON {name}.*",
        "INSERT ON {name}.*",
        "UPDATE ON {name}.*",
        "DELETE ON {name}.*",
    ] {
        world.sql(&format!("REVOKE {grant} FROM '{{name}}'@'%'")).await;
        let report = limited(&["doctor"]).finish().await.expect_code(1);
        assert!(report.contains("1 fault"), "{report}");
        world.sql(report.split_once("fix: ").unwrap().1.lines().next().unwrap()).await;
    }
    limited(&["doctor"]).finish().await.expect_code(0);
    world.sql("DROP USER '{name}'@'%'; DROP DATABASE {name}shop").await;
}
