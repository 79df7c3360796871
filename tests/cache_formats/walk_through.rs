//! Follows the example of each format in `docs/redis.md`, with the rights that the page asks for.

use crate::support::process::Process;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

const PAGE: &str = include_str!("../../docs/redis.md");
const TABLES: &str = "
    CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(10), total DECIMAL(8, 2));
    INSERT INTO orders VALUES (41, 'new', 5), (42, 'paid', 19.90), (43, 'paid', NULL);
    CREATE TABLE member (
        id INT PRIMARY KEY, username VARCHAR(20) NOT NULL UNIQUE, city VARCHAR(20), deleted BOOLEAN,
        password VARCHAR(20)
    );
    INSERT INTO member VALUES (7, 'alice', 'Oslo', NULL, 'secret'), (8, 'bob', 'Rome', TRUE, NULL)";

/// The text from `start` up to the next `end`.
fn between(text: &'static str, start: &str, end: &str) -> &'static str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

/// Runs the config under this heading, and returns the commands that follow it.
async fn run_example(heading: &str, more_rights: &str) -> (World, Process, Vec<&'static str>) {
    let section = PAGE.split_once(&format!("### {heading}\n")).unwrap().1;
    let mut world = World::new().await;
    // On a Redis of its own, the keys can have the page's names.
    world.use_private_redis(&[]).await;
    let rights = between(PAGE, ">PASSWORD", "```").replace(['\\', '\''], "");
    let user = format!("ACL SETUSER relay on >secret ~shop:member:* {rights} {more_rights}");
    world.redis_call::<()>(&Vec::from_iter(user.split_whitespace())).await;
    let url = world.url(Server::Redis).as_str().replace("//", "//relay:secret@");
    let limited = |command| world.rowrelay(&[command]).env("REDIS_URL", &url);

    world.sql(TABLES).await;
    world.write_config(between(section, "```toml\n", "```"));
    world.set_transport("direct");
    world.migrate().await;
    limited("doctor").finish().await.expect_code(0);
    let rowrelay = limited("run").spawn();
    rowrelay.logged("loaded the table").await;
    rowrelay.logged("relaying the outbox").await;
    world.nothing_is_owed().await;
    limited("verify").finish().await.expect_code(0);
    (world, rowrelay, between(section, "```sh\n", "```").lines().collect())
}

fn rights_for_a_key() -> &'static str {
    between(PAGE, "| `key` or `\"invalidate\"` | `", "`")
}

async fn redis_cli<T: redis::FromRedisValue>(world: &World, line: &'static str) -> T {
    world.redis_call(&Vec::from_iter(between(line, "redis-cli ", "#").split_whitespace())).await
}

#[tokio::test]
async fn the_hash_and_its_counts_are_where_the_page_reads_them() {
    let (world, _rowrelay, lines) = run_example("A hash", "").await;
    let mut row: Vec<(String, String)> = redis_cli(&world, lines[0]).await;
    row.sort();
    assert_eq!(format!("{row:?}"), r#"[("id", "42"), ("status", "paid"), ("total", "19.90")]"#);
    until_eq(lines[1], Some(3), async || redis_cli(&world, lines[1]).await).await;
    assert_eq!(redis_cli::<u64>(&world, lines[2]).await, 2);
}

#[tokio::test]
async fn the_json_string_is_the_one_that_the_page_shows() {
    let (world, _rowrelay, lines) = run_example("A JSON string", rights_for_a_key()).await;
    let shown = lines[0].split_once("# ").unwrap().1;
    assert_eq!(redis_cli::<String>(&world, lines[0]).await, shown);
    assert_eq!(world.redis_keys("shop:*").await, ["shop:member:alice"]);
    assert!(world.redis_call::<i64>(&["TTL", "shop:member:alice"]).await > 80_000);
}

#[tokio::test]
async fn the_pages_update_deletes_the_key_that_it_has_filled() {
    let (world, _rowrelay, lines) = run_example("Invalidation", rights_for_a_key()).await;
    redis_cli::<()>(&world, lines[0]).await;
    assert!(redis_cli::<Option<String>>(&world, lines[2]).await.is_some());
    let name_it = "INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('member', 7)";
    world.commit(&format!("{}; {name_it}", between(lines[1], "-e \"", "\""))).await;
    until_eq(lines[2], None::<String>, async || redis_cli(&world, lines[2]).await).await;
}
