//! `rowrelay status` while parts are missing.

use super::stage::complaint;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

async fn until_fine(world: &World) {
    until("status exits 0", async || world.rowrelay(&["status"]).finish().await.code == 0).await;
}

#[tokio::test]
async fn status_exits_1_until_every_role_is_running() {
    let world = World::new().await.with_hotels().await;
    world.sql("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('tb_hotel', '1')").await;
    let report = world.rowrelay(&["status"]).finish().await.expect_code(1);
    assert!(report.contains("1 change waits in the outbox"), "{report}");
    assert_eq!(world.findings().await, ["no_relay"]);

    let _rowrelay = world.run();
    until_fine(&world).await;
}

#[tokio::test]
async fn status_names_the_one_server_that_is_down() {
    let world = World::new().await.with_hotels().await;
    let _rowrelay = world.run();
    until_fine(&world).await;

    for (server, kind) in [
        (Server::Mysql, "mysql_down"),
        (Server::Rabbitmq, "broker_down"),
        (Server::Search, "store_down"),
        (Server::Redis, "store_down"),
    ] {
        let proxy = world.proxy(server).await;
        proxy.set(Link::Cut);
        let finished = world.rowrelay(&["status", "--json"]).via(&proxy).finish().await;
        let status = finished.json();
        finished.expect_code(1);
        let [finding] = status["findings"].as_array().unwrap().as_slice() else {
            panic!("{status}")
        };
        assert_eq!(finding["kind"], kind);
        assert!(finding["problem"].as_str().unwrap().contains(complaint(server)), "{finding}");
    }
}
