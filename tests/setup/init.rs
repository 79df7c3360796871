use serde_json::json;
use toml::Table;

use crate::support::private_mysql::PrivateMysql;
use crate::support::process::Finished;
use crate::support::wait::until_eq;
use crate::support::world::World;

async fn run_init(world: &World, arguments: &[&str]) -> Finished {
    world.rowrelay(&[&["init"], arguments].concat()).finish().await
}

async fn init(world: &World, arguments: &[&str]) -> String {
    run_init(world, arguments).await.expect_code(0)
}

fn parsed(text: &str) -> Table {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn enabled(text: &str) -> Vec<String> {
    let tables = parsed(text).remove("table").unwrap_or(toml::Value::Array(Vec::new()));
    let names = tables.as_array().unwrap().iter().map(|table| table["name"].as_str().unwrap());
    names.map(String::from).collect()
}

/// Under the world's own name, so that its queues are removed with it. No prefix may equal that.
async fn adopt(world: &World, text: &str) {
    world.write_config(&text.replace(&world.fill("prefix = \"{name}\""), "prefix = '{name}-row'"));
    world.edit_config(|config| config["name"] = "{name}".into());
    world.migrate().await;
}

#[tokio::test]
async fn any_table_name_gives_a_config_that_doctor_passes() {
    let world = World::new().await;
    let long = "订".repeat(30);
    for name in ["{name} A", "{name}-a", "_{name}.\"b\"", "$$", &long] {
        let columns = "id INT PRIMARY KEY, `a\n\"b` INT, `token\nname = 1` INT";
        world.sql(&format!("CREATE TABLE `{name}` ({columns})")).await;
    }
    world
        .sql(
            "CREATE TABLE `key\nless` (id INT); CREATE VIEW seen AS SELECT 1;
             CREATE TABLE old (id INT PRIMARY KEY) ENGINE = MyISAM",
        )
        .await;

    let text = init(&world, &[]).await;
    assert!(text.contains("no primary key") && text.contains("not InnoDB"), "{text}");
    assert_eq!(enabled(&text).len(), 5);
    world.write_config(&text);
    world.migrate().await;
    world.rowrelay(&["doctor"]).finish().await.expect_code(0);
    assert_eq!(enabled(&init(&world, &[]).await), enabled(&text), "Rowrelay's own are listed");
    run_init(&world, &["--table", "old"]).await.expect_error("not InnoDB");
}

#[tokio::test]
async fn what_looks_secret_and_what_is_added_later_stay_in_mysql() {
    let world = World::new().await;
    #[rustfmt::skip]
    let secret = [
        "password_hash", "userPwd", "PASSWD", "salt", "reset_token", "api_key", "clientSecret",
        "card_number", "cvv2", "otp", "recovery_codes", "登录密码",
    ];
    let plain = ["shipping", "secretary", "passenger", "hashtag", "sort_key", "postal_code"];
    let columns =
        secret.iter().chain(&plain).map(|name| format!("{name} VARCHAR(20) DEFAULT '{name}'"));
    let columns = Vec::from_iter(columns).join(", ");
    world
        .sql(&format!(
            "CREATE TABLE {{name}} (id INT PRIMARY KEY, {columns}, password_changed_at DATETIME);
             CREATE TABLE {{name}}_resets (token CHAR(32) PRIMARY KEY)"
        ))
        .await;

    let text = init(&world, &[]).await;
    assert_eq!(enabled(&text), [world.name.as_str()], "a key that looks secret is copied");
    let remark = text.lines().find(|line| line.starts_with("# Left out, as they look secret"));
    assert!(secret.iter().all(|name| remark.unwrap().contains(name)), "{text}");
    adopt(&world, &text).await;
    let _rowrelay = world.run();
    world.sql("ALTER TABLE {name} ADD added_later VARCHAR(20) DEFAULT 'later'").await;
    let write = "INSERT INTO {name} (id) VALUES (1);
                 INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('{name}', 1)";
    world.commit(&world.fill(write)).await;

    let mut document = json!({ "id": 1, "password_changed_at": null });
    plain.iter().for_each(|name| document[name] = json!(name));
    until_eq("the index has the row", Some(document), async || world.document(1).await).await;
    let hash = plain.iter().map(|name| (*name, *name)).chain([("id", "1")]);
    let hash = hash.map(|(field, value)| (field.to_owned(), value.to_owned())).collect();
    until_eq("the cache has the row", hash, async || world.hash("{name}-row:1").await).await;
}

#[tokio::test]
async fn among_many_tables_only_those_that_are_asked_for_are_enabled() {
    let world = World::new().await;
    for name in ["a", "b", "c", "d", "e", "f", "_a_new", "_a_gho"] {
        world.sql(&format!("CREATE TABLE {name} (id INT PRIMARY KEY, password TEXT)")).await;
    }
    let unasked = run_init(&world, &[]).await;
    assert!(unasked.stderr.contains("--table"), "{}", unasked.stderr);
    let text = unasked.expect_code(0);
    assert!(enabled(&text).is_empty() && !text.contains("_a_"), "{text}");
    // A section that the user uncomments is as safe as one that was asked for.
    let last = text[text.rfind("# [[table]]").unwrap()..].replace("\n#", "\n");
    let uncommented = parsed(&last[1..]);
    assert_eq!(uncommented["table"][0]["columns"], vec!["id"].into());

    let qualified = world.fill("{name}.b");
    let text = init(&world, &["--table", "e", "--table", &qualified, "--table", "b"]).await;
    assert_eq!(enabled(&text), ["b", "e"]);
    for absent in ["g", "_a_new"] {
        run_init(&world, &["--table", absent]).await.expect_error(&format!("`{absent}`"));
    }
}

#[tokio::test]
async fn each_database_gets_a_name_of_its_own_and_keeps_it() {
    let (mut world, other) = (World::new().await, World::new().await);
    let name = async |world: &World| {
        world.sql("CREATE TABLE IF NOT EXISTS {name} (id INT PRIMARY KEY)").await;
        parsed(&init(world, &[]).await)["name"].as_str().unwrap().to_owned()
    };
    let first = name(&world).await;
    assert_ne!(first, name(&other).await);
    world.use_private_mysql(PrivateMysql::start(&[]).await).await;
    assert_ne!(first, name(&world).await, "two servers have a database of this name");

    adopt(&other, &init(&other, &[]).await).await;
    let _relay = other.start_relay().await;
    assert_eq!(name(&other).await, other.name);
}

#[tokio::test]
async fn a_config_for_the_binlog_follows_plain_writes_in_the_servers_zone() {
    let mut world = World::new().await;
    world.use_private_mysql(PrivateMysql::start(&["--default-time-zone=+05:45"]).await).await;
    world.sql("CREATE TABLE {name} (id INT PRIMARY KEY, at DATETIME)").await;
    let text = init(&world, &["--capture", "binlog"]).await;
    assert!(!text.contains("rowrelay_outbox"), "{text}");
    adopt(&world, &text).await;
    let rowrelay = world.run();
    rowrelay.logged("reading the binlog").await;

    world.sql("INSERT INTO {name} VALUES (1, '2026-01-31 08:30')").await;
    let wanted = json!({ "id": 1, "at": "2026-01-31T08:30:00+05:45" });
    until_eq("the index has the row", Some(wanted), async || world.document(1).await).await;
}

#[tokio::test]
async fn the_sinks_follow_the_servers_that_are_named() {
    let world = World::new().await;
    world.rowrelay(&["init"]).finish().await.expect_error("--schema");
    world.sql("CREATE TABLE items (id INT PRIMARY KEY)").await;
    for (unset, wanted) in [
        (&[][..], (true, true)),
        (&["REDIS_URL"], (true, false)),
        (&["ELASTICSEARCH_URL"], (false, true)),
        (&["ELASTICSEARCH_URL", "REDIS_URL", "AMQP_URL"], (true, false)),
    ] {
        let launch =
            unset.iter().fold(world.rowrelay(&["init"]), |launch, name| launch.env(name, ""));
        let text = launch.finish().await.expect_code(0);
        assert_eq!((text.contains("[table.search]"), text.contains("[table.cache]")), wanted);
    }
}

#[tokio::test]
async fn without_a_broker_the_config_is_direct_and_runs_as_printed() {
    let world = World::new().await;
    world.sql("CREATE TABLE {name} (id INT PRIMARY KEY)").await;
    assert!(!parsed(&init(&world, &[]).await).contains_key("transport"));
    let without_broker = |arguments| world.rowrelay(arguments).env("AMQP_URL", "");
    let hotel = without_broker(&["init", "--example", "hotel"]).finish().await.expect_code(0);
    assert!(!parsed(&hotel).contains_key("transport"));

    let text = without_broker(&["init"]).finish().await.expect_code(0);
    assert_eq!(parsed(&text).get("transport"), Some(&"direct".into()), "{text}");
    adopt(&world, &text).await;
    without_broker(&["doctor"]).finish().await.expect_code(0);
    let _rowrelay = without_broker(&["run"]).spawn();
    let write = "INSERT INTO {name} (id) VALUES (1);
                 INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('{name}', 1)";
    world.commit(&world.fill(write)).await;
    until_eq("the index has the row", Some(json!({ "id": 1 })), async || world.document(1).await)
        .await;
}

#[tokio::test]
async fn a_config_that_needs_a_broker_and_has_none_is_told_of_the_direct_transport() {
    let world = World::new().await;
    world.sql("CREATE TABLE {name} (id INT PRIMARY KEY)").await;
    adopt(&world, &init(&world, &[]).await).await;
    world.rowrelay(&["run"]).env("AMQP_URL", "").exits_naming(r#"transport = "direct""#).await;
}
