//! A second search server, with tight limits and a place for snapshots. Tests that run at the same
//! time take turns on one, since it is slow to start.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Weak};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use crate::support::port::Port;
use crate::support::servers::{STACK, Server};
use crate::support::wait::eventually;
use crate::support::world::World;

const SETTINGS: [&str; 4] = [
    "indexing_pressure.memory.limit: 1mb",
    "thread_pool.write.size: 1",
    "thread_pool.write.queue_size: 3",
    "node.attr.zone: a",
];

static RUNNING: Mutex<Weak<Mutex<Running>>> = Mutex::const_new(Weak::new());

/// One test's turn. It must outlive the test's world.
pub struct OwnServer(OwnedMutexGuard<Running>);

/// Killed when dropped.
struct Running {
    url: Url,
    child: Child,
    /// The cluster settings of the last test, each set to null.
    undo: Value,
    _ports: [Port; 2],
    _directory: TempDir,
}

impl OwnServer {
    /// Waits for its turn, and sets these cluster settings.
    pub async fn with(settings: Value) -> OwnServer {
        let mut shared = RUNNING.lock().await;
        let running = match shared.upgrade() {
            Some(running) => running,
            None => Arc::new(Mutex::new(Running::start().await)),
        };
        *shared = Arc::downgrade(&running);
        drop(shared);

        let mut running = running.lock_owned().await;
        let undo = settings.as_object().unwrap().keys().map(|name| (name, Value::Null)).collect();
        for settings in [std::mem::replace(&mut running.undo, undo), settings] {
            if settings != json!({}) {
                let request = http().put(running.url.join("_cluster/settings").unwrap());
                let reply = request.json(&json!({ "persistent": settings })).send().await.unwrap();
                assert!(reply.status().is_success(), "{}", reply.text().await.unwrap());
            }
        }
        OwnServer(running)
    }

    pub async fn world(&self) -> World {
        let mut world = World::new().await;
        world.search_url = Some(self.0.url.clone());
        world
    }
}

impl Running {
    async fn start() -> Running {
        // This installs the server set.
        Server::Search.url();
        let (directory, ports) = (TempDir::new().unwrap(), [Port::reserve(), Port::reserve()]);
        // The server refuses to run as root, and so may be another user.
        std::fs::set_permissions(directory.path(), Permissions::from_mode(0o755)).unwrap();
        let (home, log) = (directory.path().join("own"), directory.path().join("log"));
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/servers"));
        command.args([&STACK, "own-search"]).arg(&home).args(ports.each_ref().map(Port::to_string));
        command.args(SETTINGS).arg(format!("path.repo: {}/snapshots", home.display()));
        let output = File::create(&log).unwrap();
        command.stdout(output.try_clone().unwrap()).stderr(output).process_group(0);

        let url = format!("http://127.0.0.1:{}", ports[0]).parse().unwrap();
        let child = command.spawn().unwrap();
        let mut running =
            Running { url, child, undo: json!({}), _ports: ports, _directory: directory };
        let health = running.url.join("_cluster/health?wait_for_status=yellow").unwrap();
        eventually("the search server answers", async || {
            let ended = running.child.try_wait().unwrap();
            assert!(ended.is_none(), "it ended: {}", std::fs::read_to_string(&log).unwrap());
            http().get(health.clone()).send().await?.error_for_status()
        })
        .await;
        running
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Elasticsearch 8 is a child of its launcher.
        kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
        self.child.wait().unwrap();
    }
}

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}
