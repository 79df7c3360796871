//! `doctor` and `run` agree on what kind of fault each one is.

use crate::support::items::Outbox::KeyOnly;
use crate::support::servers::Server;
use crate::support::world::World;

const SOUND: &str = "name = '{name}'\n[[table]]\nname = 'items'\nsearch.index = '{name}'\n";

#[tokio::test]
async fn a_file_that_is_wrong_fails_doctor_and_keeps_run_from_starting() {
    let world = World::new().await.with_items().await;
    for (config, cause) in [
        (String::new(), "nothing to run"),
        (format!("{SOUND}[hotel_api]"), "no table `tb_hotel`"),
        (format!("{SOUND}[console]\nlisten = '0.0.0.0:1'"), "without a token"),
        (format!("{SOUND}columns = ['id']\nexclude = ['label']"), "both `columns` and `exclude`"),
    ] {
        world.write_config(&config);
        world.doctor_faults(cause).await;
        world.rowrelay(&["run"]).exits_naming(cause).await;
    }
}

#[tokio::test]
async fn a_sink_that_cannot_work_fails_doctor_and_waits_while_the_others_run() {
    let world = World::new().await.with_items().await;
    world
        .sql("CREATE TABLE keyless (id INT); CREATE TABLE old (id INT PRIMARY KEY) ENGINE = MyISAM")
        .await;
    world.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a").await;
    let faulty = [
        (
            "[[table]]\nname = 'a'\nsearch = { index = '{name}-a', fields = { a = 'lable' } }",
            "store_down",
            "`lable`",
        ),
        (
            "[[table]]\nname = 'b'\ncache = { prefix = '{name}-b', count_by = ['colour'] }",
            "store_down",
            "`colour`",
        ),
        (
            "[[table]]\nname = 'keyless'\nsearch.index = '{name}-keyless'",
            "store_down",
            "no primary key",
        ),
        ("[[table]]\nname = 'old'\nsearch.index = '{name}-old'", "failing", "engine MyISAM"),
        (
            "[[subscription]]\nname = 's'\ntables = ['items']\nexchange = '{name}-s'\nwhere = 'row.stauts == 1'",
            "failing",
            "`row.stauts`",
        ),
    ];
    world.write_config(&format!("{SOUND}{}", faulty.map(|(section, ..)| section).join("\n")));
    let _rowrelay = world.run();
    world.commit(&KeyOnly.put(1, "undisturbed")).await;
    world.items_agree().await;
    for (_, kind, cause) in faulty {
        world.doctor_faults(cause).await;
        world.reports(kind, cause).await;
    }
}

#[tokio::test]
async fn doctor_tries_a_subscription_on_real_rows() {
    let subscription =
        "[[subscription]]\nname = 's'\nexchange = '{name}-s'\nrouting_key = '{{ row.label }}'";
    let world = World::new().await.with_items_and(subscription).await;
    world.commit(&KeyOnly.put(1, "short")).await;
    world.rowrelay(&["doctor"]).finish().await.expect_code(0);
    world.commit(&KeyOnly.put(2, &"long".repeat(70))).await;
    world.doctor_faults("would park 1 of the first 2 rows").await;
}

#[tokio::test]
async fn a_load_that_keeps_failing_is_a_finding_until_it_succeeds() {
    let world = World::new().await.with_items().await;
    world.set_automatic(true);
    world.commit(&crate::support::items::Outbox::Nothing.put_all(1..=3, "to load")).await;
    let refuse = "CREATE TRIGGER no_loads BEFORE UPDATE ON rowrelay_sinks FOR EACH ROW
        IF NEW.served > OLD.served THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'loads may not end'; END IF";
    world.sql(refuse).await;
    let _rowrelay = world.run();
    world.reports("failing", "loads may not end").await;
    world.sql("DROP TRIGGER no_loads").await;
    world.is_well().await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_parameter_of_a_url_is_honoured_or_refused() {
    let world = World::new().await.with_items_and("[table.cache]\nprefix = '{name}-row'").await;
    let with = |server: Server, query: &str, command| {
        world.rowrelay(&[command]).env(server.variable(), format!("{}?{query}", world.url(server)))
    };
    // The server's certificate is its own, so a connection that is really verified fails.
    for query in ["sslMode=VERIFY_IDENTITY", "ssl_mode=verify-ca"] {
        let report = with(Server::Mysql, query, "doctor").finish().await.expect_code(1);
        assert!(report.contains("certificate"), "{report}");
    }
    with(Server::Mysql, "sslMode=REQUIRED&charset=utf8mb4", "doctor").finish().await.expect_code(0);
    for (server, query, named) in [
        (Server::Mysql, "verifyServerCertificate=true", "`verifyServerCertificate`"),
        (Server::Mysql, "ssl-cert=client.pem", "`ssl-key`"),
        (Server::Rabbitmq, "verify=verify_peer", "`verify`"),
        (Server::Redis, "ssl=true", "`ssl`"),
        (Server::Redis, "db=3", "`db`"),
        (Server::Search, "verify_certs=true", "`verify_certs`"),
    ] {
        with(server, query, "run").exits_naming(named).await;
    }
}
