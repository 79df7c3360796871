//! Redis Cluster and Sentinel: a test's own, or a stack's. `scripts/servers` configures both.

mod client;
mod failover;
mod node;
mod slots;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use tempfile::TempDir;

pub use self::client::RedisClient;
pub use self::node::{Node, Role};
pub use self::slots::slot_of;
use super::port::Port;
use super::servers::{script, servers};
use super::world::World;

/// The name under which the sentinels know the primary.
pub const MASTER: &str = "main";
/// How long a node of a private deployment may be silent before it counts as down.
const TIMEOUT_MS: &str = "1000";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Three primaries, and then a replica of each.
    Cluster,
    /// A primary, a replica and three sentinels.
    Sentinel,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Kind::Cluster => "cluster",
            Kind::Sentinel => "sentinel",
        }
    }

    fn server(self) -> String {
        format!("redis-{}", self.name())
    }
}

/// How to start a private deployment.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Arguments of `redis-server`, for every node but the sentinels.
    pub settings: &'a [&'a str],
    /// The files of a CA, a certificate and its key. With them, the nodes speak only TLS.
    pub tls: Option<[&'a str; 3]>,
    /// A cluster then has only its three primaries.
    pub without_replicas: bool,
    /// For a test of no failover, in which a busy machine must not cause one.
    pub patient: bool,
}

/// A private one is killed when it is dropped.
pub struct Deployment {
    pub kind: Kind,
    nodes: Mutex<Vec<Node>>,
    private: Option<Private>,
}

struct Private {
    directory: TempDir,
    program: PathBuf,
    settings: Vec<String>,
    timeout: &'static str,
}

impl World {
    /// From now on this world uses a cluster of its own. `settings` are arguments of `redis-server`.
    pub async fn use_private_cluster(&mut self, settings: &[&str]) -> Arc<Deployment> {
        let options = Options { settings, ..Options::default() };
        self.use_deployment(Deployment::start(Kind::Cluster, options).await)
    }

    /// The same, for a primary and a replica that three sentinels watch.
    pub async fn use_private_sentinel(&mut self, settings: &[&str]) -> Arc<Deployment> {
        let options = Options { settings, ..Options::default() };
        self.use_deployment(Deployment::start(Kind::Sentinel, options).await)
    }

    pub fn use_deployment(&mut self, deployment: impl Into<Arc<Deployment>>) -> Arc<Deployment> {
        self.private_redis = None;
        self.deployment.insert(deployment.into()).clone()
    }

    pub fn deployment(&self) -> Option<&Arc<Deployment>> {
        self.deployment.as_ref()
    }
}

impl Deployment {
    /// Returns once every replica is in step, so that a failover would succeed.
    pub async fn start(kind: Kind, options: Options<'_>) -> Deployment {
        let directory = TempDir::new().unwrap();
        for (from, to) in options.tls.iter().flatten().zip(["ca.pem", "server.pem", "server.key"]) {
            std::fs::copy(from, directory.path().join(to)).unwrap();
        }
        let private = Private {
            directory,
            program: Path::new(servers(&["redis-prefix"]).await.trim()).join("bin/redis-server"),
            settings: options.settings.iter().map(ToString::to_string).collect(),
            timeout: if options.patient { "30000" } else { TIMEOUT_MS },
        };
        let deployment = Deployment { kind, nodes: Mutex::default(), private: Some(private) };
        let count = match kind {
            Kind::Cluster if options.without_replicas => 3,
            Kind::Cluster => 6,
            Kind::Sentinel => 5,
        };
        let addresses = deployment.add_nodes(count).await;
        deployment.set_up(&["join"], &addresses).await;
        deployment
    }

    /// The stack's, started if need be. Only a `World::alone` may disturb it.
    pub async fn of_stack(kind: Kind) -> Deployment {
        servers(&["up", &kind.server()]).await;
        Deployment::at(kind, &servers(&["ports", &kind.server()]).await)
    }

    /// The stack's deployment that `ROWRELAY_TEST_REDIS` names, if it is set.
    pub async fn from_environment() -> Option<Deployment> {
        static CHOSEN: LazyLock<Option<(Kind, String)>> = LazyLock::new(|| {
            let kind = match std::env::var("ROWRELAY_TEST_REDIS").unwrap_or_default().as_str() {
                "" => return None,
                "cluster" => Kind::Cluster,
                "sentinel" => Kind::Sentinel,
                other => panic!("ROWRELAY_TEST_REDIS must be cluster or sentinel, not {other}"),
            };
            script(&["up", &kind.server()]);
            Some((kind, script(&["ports", &kind.server()])))
        });
        let chosen = tokio::task::spawn_blocking(|| CHOSEN.as_ref()).await.unwrap();
        chosen.map(|(kind, ports)| Deployment::at(*kind, ports))
    }

    fn at(kind: Kind, ports: &str) -> Deployment {
        let nodes = ports.lines().enumerate().map(|(index, port)| {
            let server = format!("{}-{}", kind.server(), index + 1);
            Node::of_stack(server, port.parse().unwrap(), kind == Kind::Sentinel && index >= 2)
        });
        Deployment { kind, nodes: Mutex::new(nodes.collect()), private: None }
    }

    pub fn is_private(&self) -> bool {
        self.private.is_some()
    }

    /// Thaws and starts whatever a test has stopped of a stack's deployment.
    pub fn restore_stack(&self) {
        if !self.is_private() {
            self.nodes().iter().for_each(Node::thaw);
            script(&["up", &self.kind.server()]);
        }
    }

    /// Configures and starts more nodes. Returns their ports as the script takes them.
    async fn add_nodes(&self, count: usize) -> Vec<String> {
        let private = self.private.as_ref().expect("a private deployment");
        let per_node = if self.kind == Kind::Cluster { 2 } else { 1 };
        let ports: Vec<Vec<Port>> =
            (0..count).map(|_| (0..per_node).map(|_| Port::reserve()).collect()).collect();
        let address =
            |ports: &Vec<Port>| Vec::from_iter(ports.iter().map(Port::to_string)).join(":");
        let addresses: Vec<String> = ports.iter().map(address).collect();
        self.set_up(&["configure", private.timeout], &addresses).await;
        for (index, ports) in ports.into_iter().enumerate() {
            let node = Node::private(private, ports, self.kind == Kind::Sentinel && index >= 2);
            self.nodes.lock().unwrap().push(node.clone());
            node.start().await;
        }
        addresses
    }

    async fn set_up(&self, step: &[&str], addresses: &[String]) {
        let directory = self.private.as_ref().unwrap().directory.path().to_str().unwrap();
        let mut arguments = [&["own-redis", directory, self.kind.name()], step].concat();
        arguments.extend(addresses.iter().map(String::as_str));
        servers(&arguments).await;
    }

    /// Every node, running or not, in the order of `Kind`. Roles may have changed since.
    pub fn nodes(&self) -> Vec<Node> {
        self.nodes.lock().unwrap().clone()
    }

    pub fn sentinels(&self) -> Vec<Node> {
        self.nodes().into_iter().filter(Node::is_sentinel).collect()
    }

    pub fn data_nodes(&self) -> Vec<Node> {
        self.nodes().into_iter().filter(|node| !node.is_sentinel()).collect()
    }

    /// The nodes that the URL lists.
    pub fn seeds(&self) -> Vec<Node> {
        if self.kind == Kind::Cluster { self.nodes() } else { self.sentinels() }
    }

    pub fn url(&self) -> String {
        self.url_of(&self.seeds())
    }

    /// A URL that lists only these nodes.
    pub fn url_of(&self, seeds: &[Node]) -> String {
        let hosts = Vec::from_iter(seeds.iter().map(Node::address)).join(",");
        let path = if self.kind == Kind::Sentinel { format!("/{MASTER}") } else { String::new() };
        format!("{}+{}://{hosts}{path}", seeds[0].scheme(), self.kind.name())
    }

    fn node_at(&self, port: u16) -> Node {
        self.nodes().into_iter().find(|node| node.port() == port).expect("a node of ours")
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if self.is_private() {
            self.nodes().iter().for_each(Node::kill);
        }
    }
}
