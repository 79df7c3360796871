//! What people really type either works, or gets a message that names the cause, once.

mod config;

use crate::support::cache::CACHE_CONFIG;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::world::World;

/// Fails if a line says any of its longer parts twice.
#[track_caller]
fn assert_no_repeat(text: &str) {
    for line in text.lines() {
        let parts = Vec::from_iter(line.split(": ").filter(|part| part.len() > 15));
        let repeats = (0..parts.len()).any(|place| parts[..place].contains(&parts[place]));
        assert!(!repeats, "{line}");
    }
}

#[tokio::test]
async fn a_slash_at_the_end_of_an_address_makes_no_difference() {
    let world = World::new().await.with_items_and(CACHE_CONFIG).await;
    let broker = world.url(Server::Rabbitmq);
    for path in ["/", "/%2f/", "/?heartbeat=9"] {
        let doctor = world.rowrelay(&["doctor"]).env("AMQP_URL", broker.join(path).unwrap());
        let doctor = doctor.env("DATABASE_URL", format!("{}/", world.url(Server::Mysql)));
        doctor.finish().await.expect_code(0);
    }
}

#[tokio::test]
async fn no_command_says_why_a_server_failed_twice_in_one_line() {
    let world = World::new().await.with_items_and(CACHE_CONFIG).await;
    let (search, broker) = (world.proxy(Server::Search).await, world.proxy(Server::Rabbitmq).await);
    search.set(Link::Cut);
    broker.set(Link::Cut);
    for command in [&["doctor"][..], &["status"], &["trace", "items", "1"], &["verify"], &["tail"]]
    {
        let finished = world.rowrelay(command).via(&search).via(&broker).finish().await;
        let said = finished.stdout + &finished.stderr;
        assert!(said.contains("cannot"), "{command:?}: {said}");
        assert_no_repeat(&said);
    }
    let rowrelay = world.rowrelay(&["run"]).via(&search).via(&broker).spawn();
    rowrelay.logged("will be tried again").await;
    assert_no_repeat(&rowrelay.log().replace('"', ": "));

    let unknown = world.url(Server::Rabbitmq).join(&world.name).unwrap();
    let report = world.rowrelay(&["doctor"]).env("AMQP_URL", unknown).finish().await.expect_code(1);
    assert_eq!(report.matches(&world.fill("vhost {name} not found")).count(), 1, "{report}");
}

#[tokio::test]
async fn a_fixed_name_under_a_pattern_is_one_fault_that_names_the_placeholders() {
    let world = World::new().await;
    let tables = (1..=8).map(|number| format!("CREATE TABLE w{number} (id INT PRIMARY KEY);"));
    world.sql(&String::from_iter(tables)).await;
    for (store, cause) in [
        ("cache.prefix = '{name}-w'", "table `w1` already writes to `cache.{name}-w`"),
        ("search.index = '{name}'", "table `w1` already writes to `search.{name}`"),
        ("cache.prefix = '{name}'", "the prefix `{name}` is the config's `name`"),
    ] {
        world.write_config(&format!(
            "name = '{{name}}'\n[[table]]\nmatch = '{{name}}\\.w.*'\ncapture = 'binlog'\n{store}"
        ));
        world.migrate().await;
        for command in ["doctor", "status"] {
            let report = world.rowrelay(&[command]).finish().await.expect_code(1);
            assert_eq!(report.matches(&world.fill(cause)).count(), 1, "{report}");
            assert!(report.contains(" more.") && report.contains("`{table}`"), "{report}");
        }
    }
}

#[tokio::test]
async fn a_column_that_grants_hide_is_not_taken_for_a_typo_and_the_fix_works() {
    let world = World::new().await;
    world
        .sql(
            "CREATE DATABASE {name}shop; CREATE TABLE {name}shop.member (id INT PRIMARY KEY, city TEXT, password TEXT);
             INSERT INTO {name}shop.member VALUES (1, 'Oslo', 'hunter2');
             CREATE USER '{name}'@'%'; GRANT ALL ON {name}.* TO '{name}'@'%';
             GRANT SELECT (id, city) ON {name}shop.member TO '{name}'@'%'",
        )
        .await;
    let mut url = world.url(Server::Mysql);
    url.set_username(&world.name).unwrap();
    let preview = async |table: &str, limit: &str| {
        world.write_config(&format!(
            "name = '{{name}}'\n[[table]]\n{table}\n{limit}\nsearch.index = '{{name}}'"
        ));
        world.rowrelay(&["preview", "member"]).env("DATABASE_URL", &url).finish().await
    };
    let named = "name = '{name}shop.member'";
    let sharded = "name = 'member'\nmatch = '{name}shop\\.member'\ncapture = 'binlog'";
    let fix = r#"columns = ["id", "city"]"#;
    for table in [named, sharded] {
        let refused = preview(table, "exclude = ['password']").await;
        assert!(refused.stderr.contains("may SELECT only some"), "{}", refused.stderr);
        refused.expect_error(fix);
        assert!(preview(table, fix).await.expect_code(0).contains("Oslo"));
    }
    preview(named, "columns = ['id', 'password']")
        .await
        .expect_error("Grant SELECT on that column");

    world.sql("GRANT SELECT ON {name}shop.member TO '{name}'@'%'").await;
    preview(named, "exclude = ['pasword']").await.expect_error("`pasword`, which is not a column");
    world.sql("DROP USER '{name}'@'%'; DROP DATABASE {name}shop").await;
}
