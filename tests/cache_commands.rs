//! What the commands say and do about caches with a `format`, a `key` or a `ttl`.

mod addresses;
mod config;
mod preview;
mod prune;
mod unique;
mod verify;

use crate::support::process::Finished;
use crate::support::world::World;
use crate::view_commands::command;

/// Three members, and a config that goes on with `rest`. Nothing is automatic, and there is no broker.
async fn members(rest: &str) -> World {
    let world = World::new().await;
    world
        .sql(
            "CREATE TABLE member (id INT PRIMARY KEY, username VARCHAR(40) NOT NULL UNIQUE, city VARCHAR(40));
             INSERT INTO member VALUES (1, 'ann', 'Oslo'), (2, 'bob', NULL), (3, 'cy', 'Oslo')",
        )
        .await;
    configure(&world, rest);
    world
}

fn configure(world: &World, rest: &str) {
    world.write_config(&format!("name = '{{name}}'\nreconcile.automatic = false\n{rest}"));
    world.set_transport("direct");
}

/// It is given no address but MySQL's.
async fn preview(world: &World, arguments: &[&str]) -> Finished {
    let launch = world.rowrelay(&[&["preview"], arguments].concat());
    launch.env("ELASTICSEARCH_URL", "").env("REDIS_URL", "").finish().await
}

/// `{name}` is replaced in each part.
#[track_caller]
fn assert_says(world: &World, text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(&world.fill(part)), "`{part}` is not in: {text}");
    }
}
