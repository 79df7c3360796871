//! What the released build made for a table that has since left the config.

use lapin::options::QueueDeclareOptions;
use reqwest::Method;
use serde_json::Value;

use crate::support::wait::until_eq;
use crate::support::world::World;

const TABLES: &str = "
    CREATE TABLE member (nick VARCHAR(20) PRIMARY KEY, city VARCHAR(20));
    CREATE TABLE visits (id INT PRIMARY KEY);
    INSERT INTO member VALUES ('Ann', 'Oslo'), ('bob', NULL);
    INSERT INTO visits VALUES (1), (2)";
const MEMBER: &str = "
    [[table]]
    name = 'member'
    search.index = '{name}'
    cache = { prefix = '{name}-m', count_by = ['city'] }";
const VISITS: &str = "
    [[table]]
    name = 'visits'
    cache = { prefix = '{name}-v', rows = false }";

async fn has_queue(world: &World, sink: &str) -> bool {
    let (_connection, channel) = world.amqp().await;
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    channel.queue_declare(world.queue_name(sink).into(), passive, Default::default()).await.is_ok()
}

#[tokio::test]
async fn prune_and_uninstall_remove_what_the_released_build_made() {
    let world = World::new().await;
    world.sql(TABLES).await;
    world.write_config(&format!("name = '{{name}}'\n{MEMBER}\n{VISITS}"));
    world.load_released(3).await;
    let sessions = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE()";
    until_eq("its sessions have ended", 1, async || world.number(sessions).await).await;
    let spellings = async || world.number("SELECT COUNT(*) FROM rowrelay_spellings").await;
    assert!(spellings().await > 0 && has_queue(&world, "cache.{name}-m").await);
    // That cache only counts, so this hash is the application's.
    world.redis_call::<()>(&["HSET", "{name}-v:1", "owner", "the application"]).await;

    world.write_config(&format!("name = '{{name}}'\n{VISITS}"));
    world.rowrelay(&["uninstall", "--yes"]).finish().await.expect_error("rowrelay migrate");
    world.migrate().await;
    world.reports("leftovers", "cache.{name}-m").await;
    world.rowrelay(&["prune", "--yes"]).finish().await.expect_code(0);
    assert_eq!(world.redis_keys("*{name}-m:*").await, [""; 0]);
    let indices = world.search_ok(Method::GET, "{name}*/_alias", Value::Null).await;
    assert_eq!(indices.to_string(), "{}");
    assert!(spellings().await == 0 && !has_queue(&world, "cache.{name}-m").await);
    world.cache_counts("v", 2).await;

    world.rowrelay(&["uninstall", "--yes"]).finish().await.expect_code(0);
    assert_eq!(world.redis_keys("{name}*").await, [world.fill("{name}-v:1")]);
    assert!(!has_queue(&world, "cache.{name}-v").await);
}
