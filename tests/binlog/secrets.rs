//! Columns that must stay in MySQL, under a pattern.

use serde_json::json;

use super::READING;
use crate::support::process::Process;
use crate::support::wait::until_eq;
use crate::support::world::World;

const TABLES: &str = "CREATE TABLE users (id INT PRIMARY KEY, password TEXT); INSERT INTO users VALUES (1, 'hunter2');
    CREATE TABLE notes (id INT PRIMARY KEY); INSERT INTO notes VALUES (1)";
const PATTERN: &str = r#"
[[table]]
match = '{name}\..*'
capture = "binlog"
cache.prefix = "{name}-{table}"
"#;

async fn configured(options: &[&str], sections: &str) -> World {
    let world = World::on_private_mysql(options).await;
    world.sql(TABLES).await;
    world.write_config(&format!("name = '{{name}}'\n{sections}"));
    world.migrate().await;
    world
}

async fn start(world: &World) -> Process {
    let rowrelay = world.run();
    rowrelay.logged(READING).await;
    rowrelay
}

async fn has_only_its_id(world: &World, table: &str, id: u64) {
    let key = format!("{{name}}-{table}:{id}");
    until_eq("the row is cached", json!({ "id": id.to_string() }), async || {
        json!(world.hash(&key).await)
    })
    .await;
}

/// Once a later change has passed the reader, no hash may hold the password.
async fn nothing_leaks(world: &World, marker: u64) {
    world.sql(&format!("INSERT INTO notes VALUES ({marker})")).await;
    has_only_its_id(world, "notes", marker).await;
    for key in world.redis_keys("{name}-*").await {
        assert!(!world.hash(&key).await.values().any(|value| value == "hunter2"), "{key}");
    }
}

#[tokio::test]
async fn the_working_copies_of_an_online_schema_change_never_match() {
    let users = "[[table]]\nname = 'users'\ncapture = 'binlog'\nexclude = ['password']\ncache.prefix = '{name}-users'";
    let world = configured(&[], &format!("{users}{PATTERN}")).await;
    let _rowrelay = start(&world).await;
    for shadow in [
        "_users_gho",
        "_users_del",
        "_users_20270102030405_del",
        "_users_new",
        "__users_old",
        "lhmn_users",
    ] {
        world
            .sql(&format!(
                "CREATE TABLE {shadow} LIKE users; INSERT INTO {shadow} SELECT * FROM users"
            ))
            .await;
    }
    world
        .sql("CREATE TABLE users_new (id INT PRIMARY KEY); INSERT INTO users_new VALUES (1)")
        .await;
    has_only_its_id(&world, "users_new", 1).await;
    nothing_leaks(&world, 2).await;
    assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_sinks").await, 3);
}

#[tokio::test]
async fn a_matched_table_waits_while_its_excluded_column_has_another_name() {
    let world = configured(&[], &format!("{PATTERN}exclude = ['password']")).await;
    let rowrelay = start(&world).await;
    has_only_its_id(&world, "users", 1).await;

    world.sql("ALTER TABLE users RENAME COLUMN password TO secret; INSERT INTO users VALUES (2, 'hunter2')").await;
    nothing_leaks(&world, 2).await;
    rowrelay.kill();
    let _rowrelay = start(&world).await;
    world.sql("INSERT INTO users VALUES (3, 'hunter2')").await;
    world.reports("store_down", "`exclude` lists `password`").await;
    nothing_leaks(&world, 3).await;

    world.sql("ALTER TABLE users RENAME COLUMN secret TO password").await;
    has_only_its_id(&world, "users", 2).await;
    has_only_its_id(&world, "users", 3).await;
}

#[tokio::test]
async fn an_excluded_name_that_no_matched_table_has_is_a_fault_and_nothing_is_copied() {
    let world = configured(&[], &format!("{PATTERN}exclude = ['pasword']")).await;
    world.doctor_faults("`exclude` lists `pasword`").await;
    let rowrelay = start(&world).await;
    world.sql("INSERT INTO users VALUES (2, 'hunter2')").await;
    rowrelay.logged("its outbox rows wait").await;
    world.reports("store_down", "`exclude` lists `pasword`").await;
    assert_eq!(world.redis_keys("{name}-*").await, [""; 0]);
}

#[tokio::test]
async fn a_server_that_ignores_the_case_of_table_names_has_one_table_however_it_is_spelled() {
    let named = "[[table]]\nname = 'Users'\nexclude = ['password']\ncache.prefix = '{name}-named'";
    let world = configured(&["--lower-case-table-names=1"], &format!("{named}{PATTERN}")).await;
    let _rowrelay = start(&world).await;
    has_only_its_id(&world, "named", 1).await;
    for (id, spelling) in
        [(2, "users".to_owned()), (3, format!("{}.USERS", world.name.to_uppercase()))]
    {
        let announce = format!(
            "INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('{spelling}', {id})"
        );
        world.commit(&format!("INSERT INTO users VALUES ({id}, 'hunter2'); {announce}")).await;
        has_only_its_id(&world, "named", id).await;
    }
    assert_eq!(world.parked_keys().await, []);
    nothing_leaks(&world, 2).await;
}
