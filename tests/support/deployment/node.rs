//! One process of a deployment.

use std::fmt;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, InfoDict, RedisResult, TlsCertificates,
};
use rustix::process::{Pid, Signal, kill_process};

use super::Private;
use crate::support::port::Port;
use crate::support::servers::{pid_of, script, servers};
use crate::support::wait::{eventually, until};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Primary,
    /// With the port of its primary.
    Replica(u16),
    Sentinel,
    /// Killed or frozen.
    Down,
}

/// Clones stand for the same process.
#[derive(Clone)]
pub struct Node(Arc<Shared>);

struct Shared {
    port: u16,
    is_sentinel: bool,
    ca: Option<Vec<u8>>,
    frozen: AtomicBool,
    process: Process,
}

enum Process {
    /// By its name in `scripts/servers`.
    OfStack(String),
    Private {
        command: Box<Mutex<(Command, Option<Child>)>>,
        log: PathBuf,
        _ports: Vec<Port>,
    },
}

impl Node {
    pub(super) fn of_stack(server: String, port: u16, is_sentinel: bool) -> Node {
        let process = Process::OfStack(server);
        Node(Arc::new(Shared { port, is_sentinel, ca: None, frozen: false.into(), process }))
    }

    pub(super) fn private(private: &Private, ports: Vec<Port>, is_sentinel: bool) -> Node {
        let (port, root) = (ports[0].number(), private.directory.path());
        let (mut command, log) = (Command::new(&private.program), root.join(format!("{port}.log")));
        command.arg(root.join(format!("{port}/redis.conf"))).stdout(File::create(&log).unwrap());
        if is_sentinel {
            command.arg("--sentinel");
        } else {
            command.args(&private.settings);
        }
        let process =
            Process::Private { command: Mutex::new((command, None)).into(), log, _ports: ports };
        let ca = std::fs::read(root.join("ca.pem")).ok();
        Node(Arc::new(Shared { port, is_sentinel, ca, frozen: false.into(), process }))
    }

    pub fn port(&self) -> u16 {
        self.0.port
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    pub(super) fn scheme(&self) -> &'static str {
        if self.0.ca.is_some() { "rediss" } else { "redis" }
    }

    /// The URL of this node as if it were a plain server.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme(), self.address())
    }

    pub fn is_sentinel(&self) -> bool {
        self.0.is_sentinel
    }

    /// Logs in as `operator`, so the rights of the default user do not matter.
    #[allow(deprecated, reason = "ring is the one provider that Rowrelay is built with")]
    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        if self.0.frozen.load(Ordering::Relaxed) {
            return Err(std::io::Error::other(format!("{self:?} is frozen")).into());
        }
        let url = self.url().replace("//", "//operator:any@");
        let client = match self.0.ca.clone() {
            None => Client::open(url)?,
            root_cert => {
                // It fails if there is one already.
                tokio_rustls::rustls::crypto::ring::default_provider().install_default().ok();
                Client::build_with_tls(url, TlsCertificates { client_tls: None, root_cert })?
            }
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(Duration::from_secs(10)))
            .set_response_timeout(Some(Duration::from_secs(30)));
        client.get_multiplexed_async_connection_with_config(&config).await
    }

    pub async fn try_call<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        Cmd::new().arg(words).query_async(&mut self.connect().await?).await
    }

    /// One command, on this node alone.
    pub async fn call<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_call(words).await.unwrap_or_else(|error| panic!("{words:?} on {self:?}: {error}"))
    }

    /// One field of `INFO`, unless the node is down or has no such field.
    pub async fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        self.try_call::<InfoDict>(&["INFO"]).await.ok()?.get(field)
    }

    /// What the node takes itself for.
    pub async fn role(&self) -> Role {
        match self.try_call::<InfoDict>(&["INFO"]).await {
            Err(_) => Role::Down,
            Ok(_) if self.is_sentinel() => Role::Sentinel,
            Ok(info) => info.get("master_port").map_or(Role::Primary, Role::Replica),
        }
    }

    /// Starts the node unless it runs, with its ports and files, and waits until it answers.
    pub async fn start(&self) {
        match &self.0.process {
            Process::OfStack(server) => drop(servers(&["up", server]).await),
            Process::Private { command, .. } => {
                let (command, child) = &mut *command.lock().unwrap();
                child.get_or_insert_with(|| command.spawn().unwrap());
            }
        }
        let ping =
            async || self.try_call::<()>(&["PING"]).await.map_err(|error| (error, self.log()));
        eventually("the node answers", ping).await;
    }

    /// SIGKILL. The process is gone when this returns.
    pub fn kill(&self) {
        match &self.0.process {
            Process::OfStack(server) => drop(script(&["kill", server])),
            Process::Private { command, .. } => {
                if let Some(mut child) = command.lock().unwrap().1.take() {
                    child.kill().and_then(|()| child.wait()).unwrap();
                }
            }
        }
        self.0.frozen.store(false, Ordering::Relaxed);
    }

    /// A private node comes back with the data of its last `SAVE`, or of its last full sync.
    pub async fn restart(&self) {
        self.kill();
        self.start().await;
    }

    /// SIGSTOP. The node keeps its connections and answers none.
    pub async fn freeze(&self) {
        let pid = self.pid().expect("a running node");
        self.0.frozen.store(true, Ordering::Relaxed);
        kill_process(pid, Signal::STOP).unwrap();
        let stat = format!("/proc/{}/stat", pid.as_raw_nonzero());
        until("the node stops", async || std::fs::read_to_string(&stat).unwrap().contains(") T "))
            .await;
    }

    pub fn thaw(&self) {
        if let Some(pid) = self.pid() {
            kill_process(pid, Signal::CONT).unwrap();
        }
        self.0.frozen.store(false, Ordering::Relaxed);
    }

    /// What a private node has logged.
    pub fn log(&self) -> String {
        match &self.0.process {
            Process::OfStack(_) => String::new(),
            Process::Private { log, .. } => std::fs::read_to_string(log).unwrap_or_default(),
        }
    }

    fn pid(&self) -> Option<Pid> {
        let pid = match &self.0.process {
            Process::OfStack(server) => pid_of(server)?,
            Process::Private { command, .. } => command.lock().unwrap().1.as_ref()?.id(),
        };
        Pid::from_raw(pid.try_into().ok()?)
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Node) -> bool {
        self.port() == other.port()
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address())
    }
}
