//! The servers that `scripts/servers` runs.

use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

/// `scripts/with-servers` names the one that it started.
pub static STACK: LazyLock<String> = LazyLock::new(|| {
    let usual = if env!("CARGO_CRATE_NAME") == "bench" { "bench" } else { "test" };
    let stack = std::env::var("ROWRELAY_TEST_STACK").unwrap_or(usual.to_owned());
    assert_ne!(stack, "demo", "tests kill their servers");
    stack
});

/// Whether `ROWRELAY_SERVERS` names this server set.
pub fn is_on(set: &str) -> bool {
    std::env::var("ROWRELAY_SERVERS").unwrap_or_default().split([',', ' ']).any(|name| name == set)
}

/// Tests that kill a server or change it for everyone hold this for writing.
static TURN: RwLock<()> = RwLock::const_new(());
static ADDRESSES: LazyLock<String> = LazyLock::new(|| {
    script(&["up"]);
    script(&["env"])
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Server {
    Mysql,
    Rabbitmq,
    Redis,
    Search,
}

pub enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

impl Turn {
    pub async fn shared() -> Turn {
        Turn::Shared { _guard: TURN.read().await }
    }

    pub async fn alone() -> Turn {
        Turn::Alone { _guard: TURN.write().await }
    }
}

impl Server {
    pub const ALL: [Server; 4] = [Server::Mysql, Server::Rabbitmq, Server::Redis, Server::Search];

    pub fn variable(self) -> &'static str {
        match self {
            Server::Mysql => "DATABASE_URL",
            Server::Rabbitmq => "AMQP_URL",
            Server::Redis => "REDIS_URL",
            Server::Search => "ELASTICSEARCH_URL",
        }
    }

    pub fn url(self) -> url::Url {
        let value = ADDRESSES
            .lines()
            .find_map(|line| line.strip_prefix(self.variable())?.strip_prefix('='));
        value.unwrap().parse().unwrap()
    }

    /// SIGKILL. Needs `World::alone`, as do `start` and `signal`.
    pub async fn kill(self) {
        if self == Server::Rabbitmq {
            // It saves a new quorum queue's name half a second late. Killed sooner, it restarts
            // with a queue that never elects a leader.
            servers(&["rabbitmqctl", "eval", "dets:sync(ra_directory_reverse)."]).await;
        }
        servers(&["kill", &self.name()]).await;
    }

    pub async fn start(self) {
        servers(&["up", &self.name()]).await;
    }

    pub fn signal(self, signal: Signal) -> Option<()> {
        kill_process(Pid::from_raw(self.pid()?.try_into().ok()?)?, signal).ok()
    }

    pub fn pid(self) -> Option<u32> {
        pid_of(&self.name())
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub fn pid_of(server: &str) -> Option<u32> {
    let printed = command(&["pid", server]).output().unwrap().stdout;
    String::from_utf8(printed).ok()?.trim().parse().ok()
}

/// Runs `scripts/servers`, for instance with `["rabbitmqctl", "list_queues"]`.
pub async fn servers(arguments: &[&str]) -> String {
    let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
    tokio::task::spawn_blocking(move || {
        script(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
    })
    .await
    .unwrap()
}

pub fn script(arguments: &[&str]) -> String {
    let output = command(arguments).output().unwrap();
    assert!(
        output.status.success(),
        "servers {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/servers"));
    command.arg(&*STACK).args(arguments);
    command
}
