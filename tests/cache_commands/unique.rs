//! Which templates give each row a name of its own.

use super::{assert_says, command, configure, preview};
use crate::support::world::World;

async fn shop() -> World {
    let world = World::new().await;
    world
        .sql(
            "CREATE TABLE team (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE);
             CREATE TABLE member (id INT PRIMARY KEY, username VARCHAR(40) NOT NULL UNIQUE,
                 email VARCHAR(40) UNIQUE, team_id INT NOT NULL, seat INT NOT NULL, bio VARCHAR(99) NOT NULL,
                 nick VARCHAR(40) NOT NULL, UNIQUE (team_id, seat), UNIQUE (bio(9)), KEY (nick));
             /*!80013 CREATE UNIQUE INDEX computed ON member (nick, (seat + 1)) */ /*M! DO 0 */;
             CREATE TABLE profile (member_id INT PRIMARY KEY, handle VARCHAR(40) NOT NULL UNIQUE);
             INSERT INTO team VALUES (7, 'red');
             INSERT INTO member VALUES (1, 'ann', 'a@b.c', 7, 3, 'hello', 'annie');
             INSERT INTO profile VALUES (1, 'a1')",
        )
        .await;
    world
}

/// `section` defines `it`. With no `entry`, the template must be refused.
async fn check(world: &World, section: &str, template: &str, entry: Option<&str>) {
    configure(world, &format!("{section}\ncache.key = 'm:{template}'"));
    let name = if section.contains("[[view]]") { "it" } else { "member" };
    let shown = preview(world, &[name, "--json"]).await;
    let said = format!("{section}\n{template}: {}{}", shown.stdout, shown.stderr);
    assert_eq!(shown.code, if entry.is_some() { 0 } else { 2 }, "{said}");
    match entry {
        Some(entry) => assert_eq!(shown.json()["stores"][0]["key"], entry, "{said}"),
        None => assert!(shown.stderr.contains("`key`") && !said.contains("followed"), "{said}"),
    }
}

#[tokio::test]
async fn a_table_takes_the_columns_of_any_unique_index_that_is_never_null() {
    let world = shop().await;
    for (more, template, entry) in [
        ("", "{username}", Some("m:ann")),
        ("", "{seat}:{team_id}", Some("m:3:7")),
        ("", "{nick}:{id}", Some("m:annie:1")),
        ("", "{bio}", Some("m:hello")),
        ("key = ['username']", "{id}", Some("m:1")),
        ("", "{seat}", None),
        ("", "{nick}", None),
        ("", "{email}", None),
        ("exclude = ['username']", "{username}", None),
        ("exclude = ['seat']", "{team_id}", None),
    ] {
        check(&world, &format!("[[table]]\nname = 'member'\n{more}"), template, entry).await;
    }
}

#[tokio::test]
async fn a_view_takes_a_unique_index_only_of_a_table_that_holds_its_key() {
    let world = shop().await;
    let joined =
        "SELECT m.id, m.username, m.username AS login, t.code, p.handle, LOWER(m.username) AS low
        FROM member m JOIN team t ON t.id = m.team_id JOIN profile p ON p.member_id = m.id";
    let optional = &joined.replace("JOIN profile", "LEFT JOIN profile");
    let grouped = "SELECT t.id, t.code, MAX(m.username) AS username
        FROM team t JOIN member m ON m.team_id = t.id GROUP BY t.id, t.code";
    let derived = "SELECT d.* FROM (SELECT id, team_id AS team, seat FROM member) d";
    for (query, key, template, entry) in [
        (joined, "id", "{username}", Some("m:ann")),
        (joined, "id", "{login}", Some("m:ann")),
        (joined, "id", "{handle}", Some("m:a1")),
        (joined, "login", "{id}", Some("m:1")),
        (grouped, "id", "{code}", Some("m:red")),
        (derived, "id", "{team}:{seat}", Some("m:7:3")),
        (joined, "id", "{code}", None),
        (joined, "id", "{low}", None),
        (optional, "id", "{handle}", None),
        (grouped, "id", "{username}", None),
        (derived, "id", "{seat}", None),
    ] {
        let view = format!("[[view]]\nname = 'it'\nkey = '{key}'\nquery = '''{query}'''");
        check(&world, &view, template, entry).await;
    }
}

#[tokio::test]
async fn doctor_says_what_would_make_a_template_unique() {
    let world = shop().await;
    world.sql("CREATE TABLE part_0 LIKE team; CREATE TABLE part_1 LIKE team").await;
    let table =
        "[[table]]\nname = 'member'\ncache.prefix = '{name}-m'\ncache.key = '{name}-m:{nick}'\n";
    let others = r"[[table]]
        name = 'parts'
        match = '{name}\.part_\d'
        capture = 'binlog'
        cache = { prefix = '{name}-p', key = '{name}-p:{code}' }
        [[view]]
        name = 'teamed'
        key = 'id'
        query = 'SELECT m.id, t.code FROM member m JOIN team t ON t.id = m.team_id'
        cache = { prefix = '{name}-v', key = '{name}-v:{code}' }";
    configure(&world, &format!("{table}{others}"));
    world.migrate().await;
    let report = command(&world, "doctor --json").await.json();
    let fault = |sink: &str| {
        let mut checks = report["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["subject"] == world.fill(sink)).unwrap();
        assert_eq!(check["ok"], false, "{check}");
        format!("{} {}", check["detail"].as_str().unwrap(), check["fix"].as_str().unwrap())
    };
    let (of_shards, of_view) = (fault("cache.{name}-p"), fault("cache.{name}-v"));
    assert_says(&world, &of_shards, &["{id}", "only within one shard"]);
    assert_says(&world, &of_view, &["{id}", "the table that holds its key"]);
    assert_says(&world, &fault("cache.{name}-m"), &["a UNIQUE index on (nick)"]);

    world.sql("ALTER TABLE member ADD UNIQUE (nick)").await;
    configure(&world, table);
    let passed = command(&world, "doctor").await.expect_code(0);
    let info: redis::InfoDict = world.redis_call(&["INFO", "server"]).await;
    let server = match info.get::<String>("valkey_version") {
        Some(version) => format!("redis: Valkey {version}"),
        None => format!("redis: Redis {}", info.get::<String>("redis_version").unwrap()),
    };
    assert_says(&world, &passed, &[&server, "cache.{name}-m: fits the table"]);
}
