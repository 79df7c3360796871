//! One test's own database, config, queues, indices and keys.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use lapin::{Channel, Connection, ConnectionProperties};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::Value;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Connection as _, Executor, MySqlConnection, Row};
use tempfile::TempDir;
use url::Url;

use super::cache::PrivateRedis;
use super::deployment::Deployment;
use super::private_mysql::PrivateMysql;
use super::process::{Launch, Process};
use super::proxy::Proxy;
use super::servers::{Server, Turn, script};

pub struct World {
    /// Of the database, the config, the main index and the key prefix.
    pub name: String,
    pub http: reqwest::Client,
    pub directory: TempDir,
    /// A search server of the test's own, in place of the shared one.
    pub search_url: Option<Url>,
    /// The address of this world's database, where that moves from one server to another.
    pub mysql_url: Option<Url>,
    pub(super) private_mysql: Option<PrivateMysql>,
    pub(super) private_redis: Option<PrivateRedis>,
    /// A Redis Cluster or Sentinel, in place of the one Redis.
    pub(super) deployment: Option<Arc<Deployment>>,
    launches: AtomicU32,
    has_broker: AtomicBool,
    turn: Turn,
}

impl World {
    /// Runs beside other tests.
    pub async fn new() -> World {
        World::create(Turn::shared().await).await
    }

    /// Has the servers to itself, and may kill them. They are started again when it ends.
    pub async fn alone() -> World {
        World::create(Turn::alone().await).await
    }

    async fn create(turn: Turn) -> World {
        let name = format!("t{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
        let mut admin = MySqlConnection::connect(Server::Mysql.url().as_str()).await.unwrap();
        admin.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
        World {
            name,
            http: http(),
            directory: TempDir::new().unwrap(),
            search_url: None,
            mysql_url: None,
            private_mysql: None,
            private_redis: None,
            deployment: Deployment::from_environment().await.map(Arc::new),
            launches: AtomicU32::new(0),
            has_broker: AtomicBool::new(true),
            turn,
        }
    }

    /// A `Url` has one host, so that of a Redis deployment names one node. `redis_url` names all.
    pub fn url(&self, server: Server) -> Url {
        if let (Server::Search, Some(own)) = (server, &self.search_url) {
            return own.clone();
        }
        if let (Server::Mysql, Some(own)) = (server, &self.mysql_url) {
            return own.clone();
        }
        if let (Server::Redis, Some(private)) = (server, &self.private_redis) {
            return private.url.clone();
        }
        if let (Server::Redis, Some(deployment)) = (server, &self.deployment) {
            return deployment.url_of(&deployment.seeds()[..1]).parse().unwrap();
        }
        let mut url = match (server, &self.private_mysql) {
            (Server::Mysql, Some(private)) => private.url.clone(),
            _ => server.url(),
        };
        match (server, std::env::var("ROWRELAY_TEST_SEARCH_URL"), &self.turn) {
            (Server::Mysql, ..) => url.set_path(&self.name),
            // Only the local search server can be killed.
            (Server::Search, Ok(other), Turn::Shared { .. }) => url = other.parse().unwrap(),
            _ => {}
        }
        url
    }

    pub async fn proxy(&self, server: Server) -> Proxy {
        Proxy::new(server, self.url(server)).await
    }

    /// Replaces `{name}`.
    pub fn fill(&self, text: &str) -> String {
        text.replace("{name}", &self.name)
    }

    pub fn config_path(&self) -> PathBuf {
        self.directory.path().join("rowrelay.toml")
    }

    pub fn write_config(&self, text: &str) {
        std::fs::write(self.config_path(), self.fill(text)).unwrap();
    }

    pub fn edit_config(&self, edit: impl FnOnce(&mut toml::Table)) {
        let mut config = std::fs::read_to_string(self.config_path()).unwrap().parse().unwrap();
        edit(&mut config);
        self.write_config(&config.to_string());
    }

    /// With `false`, nothing can hide a lost change.
    pub fn set_automatic(&self, automatic: bool) {
        self.edit_config(|config| {
            drop(config.insert("reconcile".into(), toml::toml! { automatic = automatic }.into()))
        });
    }

    /// Under `direct`, processes started from now on get no `AMQP_URL`.
    pub fn set_transport(&self, transport: &str) {
        self.edit_config(|config| drop(config.insert("transport".into(), transport.into())));
        self.has_broker.store(transport != "direct", Ordering::Relaxed);
    }

    pub async fn migrate(&self) {
        self.rowrelay(&["migrate"]).finish().await.expect_code(0);
    }

    pub fn rowrelay(&self, arguments: &[&str]) -> Launch {
        // Another build can be named, to see a test fail on it.
        let other = std::env::var("ROWRELAY_TEST_BINARY");
        self.launch(other.as_deref().unwrap_or(env!("CARGO_BIN_EXE_rowrelay")), arguments)
    }

    pub fn launch(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Launch {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.directory.path()).env_clear();
        command.envs(Server::ALL.map(|server| (server.variable(), self.url(server).to_string())));
        command.env(Server::Redis.variable(), self.redis_url());
        // `make safeguard-check` sets it.
        command.envs(std::env::var("ROWRELAY_TEST_WITHOUT").map(|name| ("TAKEN_OUT", name)));
        if !self.has_broker.load(Ordering::Relaxed) {
            command.env_remove(Server::Rabbitmq.variable());
        }
        let log = self
            .directory
            .path()
            .join(format!("{}.log", self.launches.fetch_add(1, Ordering::Relaxed)));
        Launch { command, log }
    }

    /// `rowrelay run --role ROLES`, ready to be adjusted and spawned.
    pub fn role(&self, roles: &str) -> Launch {
        self.rowrelay(&["run", "--role", roles])
    }

    /// Every configured role.
    pub fn run(&self) -> Process {
        self.rowrelay(&["run"]).spawn()
    }

    pub async fn status(&self) -> Value {
        self.rowrelay(&["status", "--json"]).finish().await.json()
    }

    pub async fn findings(&self) -> Vec<String> {
        let status = self.status().await;
        status["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["kind"].as_str().unwrap().to_owned())
            .collect()
    }

    pub async fn connect(&self) -> MySqlConnection {
        MySqlConnection::connect(self.url(Server::Mysql).as_str()).await.unwrap()
    }

    /// Runs statements on a connection of their own.
    pub async fn sql(&self, statements: &str) {
        self.rows(statements).await;
    }

    pub async fn rows(&self, statements: &str) -> Vec<MySqlRow> {
        let mut connection = self.connect().await;
        let rows = connection.fetch_all(AssertSqlSafe(self.fill(statements))).await;
        connection.close().await.ok();
        rows.unwrap_or_else(|error| panic!("{error}: {:.300}", statements))
    }

    pub async fn number(&self, select: &str) -> i64 {
        self.rows(select).await[0].get_unchecked(0)
    }

    pub async fn logs_cascades(&self) -> bool {
        let not_native =
            "SHOW VARIABLES WHERE Variable_name = 'innodb_native_foreign_keys' AND Value = 'OFF'";
        !self.rows(not_native).await.is_empty()
    }

    pub async fn is_mariadb(&self) -> bool {
        self.number("SELECT VERSION() LIKE '%MariaDB%'").await == 1
    }

    /// How many sessions wait for a row of `table`.
    pub async fn waiting_for_rows_of(&self, table: &str) -> usize {
        if !self.is_mariadb().await {
            let waits = format!(
                "SELECT 1 FROM performance_schema.data_locks
                 WHERE object_schema = DATABASE() AND object_name = '{table}' AND lock_status = 'WAITING'"
            );
            return self.rows(&waits).await.len();
        }
        // MariaDB's tables of locks are a cache, which frequent reads keep from being refreshed.
        let status = self.rows("SHOW ENGINE INNODB STATUS").await;
        let status = String::from_utf8_lossy(status[0].get_unchecked("Status"));
        // The latest deadlock is listed before them.
        let transactions = status.split_once("\nTRANSACTIONS\n").unwrap().1;
        let table = format!("of table `{}`.`{table}`", self.name);
        transactions
            .lines()
            .filter(|line| line.contains(&table) && line.ends_with(" waiting"))
            .count()
    }

    pub async fn outbox_rows(&self) -> i64 {
        self.number("SELECT COUNT(*) FROM rowrelay_outbox").await
    }

    /// A channel of the test's own. It lives as long as the connection beside it.
    pub async fn amqp(&self) -> (Connection, Channel) {
        let connection = Connection::connect(
            self.url(Server::Rabbitmq).as_str(),
            ConnectionProperties::default(),
        )
        .await
        .unwrap();
        let channel = connection.create_channel().await.unwrap();
        (connection, channel)
    }

    async fn remove(&self) {
        let sinks = self
            .connect()
            .await
            .fetch_all("SELECT sink FROM rowrelay_sinks")
            .await
            .unwrap_or_default();
        let (_connection, channel) = self.amqp().await;
        for sink in sinks {
            let queue = format!("{}.{}", self.name, sink.get_unchecked::<&str, _>(0));
            channel.queue_delete(queue.into(), Default::default()).await.unwrap();
        }
        for journal in ["trace", "core", "mark"] {
            channel
                .queue_delete(format!("{}.{journal}", self.name).into(), Default::default())
                .await
                .unwrap();
        }
        for exchange in ["{name}", "{name}.owner"] {
            channel.exchange_delete(self.fill(exchange).into(), Default::default()).await.unwrap();
        }
        // Elasticsearch 8 refuses to delete by wildcard.
        for index in self
            .search_call(Method::GET, "{name}*/_alias", None)
            .await
            .1
            .as_object()
            .unwrap()
            .keys()
        {
            self.search_call(Method::DELETE, index, None).await;
        }
        if self.private_redis.is_none()
            && !self.deployment.as_ref().is_some_and(|it| it.is_private())
        {
            self.remove_keys().await;
        }
        self.sql("SET SESSION lock_wait_timeout = 30; DROP DATABASE IF EXISTS {name}").await;
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Turn::Alone { .. } = self.turn {
            Server::ALL.iter().for_each(|server| _ = server.signal(Signal::CONT));
            script(&["up"]);
            self.deployment.iter().for_each(|deployment| deployment.restore_stack());
        }
        // A failed test leaves its data to be looked at.
        if !std::thread::panicking() {
            // This thread's runtime is blocked from here on, and the old client's connections with it.
            self.http = http();
            let runtime =
                || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            std::thread::scope(|scope| drop(scope.spawn(|| runtime().block_on(self.remove()))));
        }
    }
}

fn http() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .timeout(std::time::Duration::from_secs(120))
        .build()
        .unwrap()
}
