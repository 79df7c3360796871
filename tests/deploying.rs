//! Running Rowrelay as a service: its command line, its secrets, and the files in `deploy/`.

mod command_line;
mod kubernetes;
mod secrets;
mod systemd;

use std::path::{Path, PathBuf};

use url::Url;

use crate::support::process::{Launch, Process};
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

const TOKEN: &str = "a-token-from-a-file";

fn source(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// A command that has no server's address. An empty variable counts as unset.
fn bare(world: &World, arguments: &[&str]) -> Launch {
    let unset = |launch: Launch, server: Server| launch.env(server.variable(), "");
    Server::ALL.into_iter().fold(world.rowrelay(arguments), unset)
}

/// What the manual has the operator put in the secret file of this name.
fn secret(world: &World, name: &str) -> String {
    let value = match name {
        "database-url" | "migrate-url" => world.url(Server::Mysql).into(),
        "amqp-url" => world.url(Server::Rabbitmq).into(),
        "elasticsearch-url" => world.url(Server::Search).into(),
        "redis-url" => world.redis_url(),
        "token" => TOKEN.to_owned(),
        _ => panic!("the manual makes no secret `{name}`"),
    };
    value + "\n"
}

/// A directory that stands for the file system of a host or a container.
struct Root(PathBuf);

impl Root {
    fn new(world: &World, name: &str) -> Root {
        Root(world.directory.path().join(name))
    }

    /// Moves an absolute path into it, and leaves any other text as it is.
    fn resolve(&self, text: &str) -> String {
        if text.starts_with('/') { format!("{}{text}", self.0.display()) } else { text.to_owned() }
    }

    fn write(&self, path: &str, content: &str) {
        let path = PathBuf::from(self.resolve(path));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}

/// A world with the table that the example configs follow, and one row.
async fn shop() -> World {
    let world = World::new().await;
    world
        .sql(
            "CREATE TABLE orders (id INT PRIMARY KEY, status TEXT, price INT, address TEXT);
             INSERT INTO orders VALUES (1, 'paid', 5, '1 Harbour Road')",
        )
        .await;
    world
}

/// An example config, under names that no other test has.
fn isolated(world: &World, config: &str) -> String {
    let mut config: toml::Table = config.parse().unwrap();
    config["name"] = world.name.clone().into();
    config["table"][0]["search"]["index"] = world.name.clone().into();
    config["table"][0]["cache"]["prefix"] = world.fill("{name}-orders").into();
    config.to_string()
}

/// Runs it with the console on a free port of loopback, and returns the console's address.
async fn serve(launch: Launch) -> (Process, Url) {
    let process = launch.env("ROWRELAY_CONSOLE_LISTEN", "127.0.0.1:0").spawn();
    let line = process.logged("console listening").await;
    let address = regex::Regex::new(r"127\.0\.0\.1:\d+").unwrap().find(&line).unwrap().as_str();
    let url = format!("http://{address}").parse().unwrap();
    (process, url)
}

/// Checks that each secret has reached the process, and that it ends well on SIGTERM.
async fn works_and_stops(world: &World, mut process: Process, console: &Url) {
    let row = serde_json::json!({ "id": 1, "status": "paid", "price": 5 });
    until_eq("the row is in the index", Some(row), async || world.document(1).await).await;
    for (token, status) in [(TOKEN, 200), ("another", 401)] {
        let request = world.http.get(console.join("metrics").unwrap()).bearer_auth(token);
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    assert_eq!(process.terminate().await.code(), Some(0));
}
