//! A MySQL server of one test's own, which it may reconfigure, replicate or kill.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, Row};
use tempfile::{NamedTempFile, TempDir};
use url::Url;

use super::port::Port;
use super::servers::script;
use super::wait::eventually;
use super::world::World;

/// Small, and quick to start. Its data need not outlive the machine.
const LEAN: [&str; 4] = [
    "--innodb-buffer-pool-size=32M",
    "--innodb-doublewrite=OFF",
    "--innodb-flush-method=nosync",
    "--sync-binlog=0",
];
const LEAN_MYSQL: [&str; 3] =
    ["--innodb-redo-log-capacity=8M", "--mysqlx=OFF", "--replica-parallel-workers=1"];
const LEAN_MARIADB: [&str; 2] = ["--innodb-log-file-size=8M", "--character-set-server=utf8mb4"];
const BINLOG: [&str; 3] =
    ["--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--binlog-row-metadata=FULL"];
/// What MySQL has by default, or by the options above.
const LIKE_MYSQL: [&str; 5] = [
    "--performance-schema=ON",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--log-slave-updates",
    "--binlog-row-metadata=FULL",
];

/// For [`PrivateMysql::start_in_zone`]. It needs no files of time zones.
pub const CENTRAL_EUROPE: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

static PROGRAMS: LazyLock<PathBuf> =
    LazyLock::new(|| Path::new(script(&["prefix"]).trim()).join("bin"));

/// Killed when dropped.
pub struct PrivateMysql {
    /// Names no database.
    pub url: Url,
    command: Command,
    child: Child,
    port: Port,
    directory: TempDir,
    /// It is apart from the data, whose disk may be full.
    log: NamedTempFile,
}

impl PrivateMysql {
    /// With GTIDs and full row metadata, unless `options` for `mysqld` say otherwise.
    pub async fn start(options: &[&str]) -> PrivateMysql {
        PrivateMysql::start_in_zone("UTC0", options).await
    }

    /// The same, as if on a host whose `TZ` is `zone`.
    pub async fn start_in_zone(zone: &str, options: &[&str]) -> PrivateMysql {
        PrivateMysql::launch(&std::env::temp_dir(), zone, options).await
    }

    /// The same as `start`, with its data under the directory `disk`.
    pub async fn start_on(disk: &Path, options: &[&str]) -> PrivateMysql {
        PrivateMysql::launch(disk, "UTC0", options).await
    }

    async fn launch(disk: &Path, zone: &str, options: &[&str]) -> PrivateMysql {
        // MySQL takes this one only from a data directory that was made with it.
        let lasting = options.iter().find(|option| option.starts_with("--lower-case-table-names"));
        let lasting = lasting.map(ToString::to_string);
        let template = tokio::task::spawn_blocking(|| template(lasting)).await.unwrap();
        let (directory, mut command) = (TempDir::new_in(disk).unwrap(), lean("mysqld"));
        let (data, log) = (directory.path().join("data"), NamedTempFile::new().unwrap());
        succeed(Command::new("cp").arg("-R").arg(template).arg(&data));

        let port = Port::reserve();
        command.arg("--datadir").arg(data).arg("--tmpdir").arg(directory.path());
        command.args(["--bind-address=127.0.0.1", "--socket=mysql.sock"]);
        command.args([format!("--port={port}"), format!("--server-id={port}")]);
        command.args(if is_mariadb() { &LIKE_MYSQL[..] } else { &BINLOG });
        command.env("TZ", zone).args(options).stderr(log.reopen().unwrap());
        let url = format!("mysql://root@127.0.0.1:{port}").parse().unwrap();
        let child = command.spawn().unwrap();
        let mut mysql = PrivateMysql { url, command, child, port, directory, log };
        mysql.answers().await;
        mysql
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }

    /// SIGKILL, then a start with the same port and data.
    pub async fn restart(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
        self.answers().await;
    }

    async fn answers(&mut self) {
        eventually("the private MySQL answers", async || {
            assert!(!self.has_ended(), "mysqld ended: {}", self.log());
            MySqlConnection::connect(self.url.as_str()).await
        })
        .await;
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn socket(&self) -> PathBuf {
        self.directory.path().join("data/mysql.sock")
    }

    pub async fn sql(&self, statements: &str) -> Vec<MySqlRow> {
        let mut connection = MySqlConnection::connect(self.url.as_str()).await.unwrap();
        connection.fetch_all(AssertSqlSafe(statements)).await.unwrap()
    }

    /// Makes this server a replica, until `STOP REPLICA`.
    pub async fn follow(&self, source: &PrivateMysql) {
        let (port, by_gtid) = (&source.port, u8::from(source.has_gtids().await));
        // By default, a first connection that fails is tried again a minute later.
        self.sql(&format!(
            "/*!80000 CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port},
                SOURCE_USER = 'root', SOURCE_AUTO_POSITION = {by_gtid}, GET_SOURCE_PUBLIC_KEY = 1,
                SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 100 */
             /*M! CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'root',
                MASTER_CONNECT_RETRY = 1 */;
             START REPLICA"
        ))
        .await;
    }

    /// Waits until this replica has all that `source` has committed so far.
    pub async fn catch_up_with(&self, source: &PrivateMysql) {
        let mark = format!("caught_up_{}", fastrand::u64(..));
        source.sql(&format!("CREATE DATABASE {mark}")).await;
        eventually("the replica has caught up", async || {
            if !self.sql(&format!("SHOW DATABASES LIKE '{mark}'")).await.is_empty() {
                return Ok(());
            }
            let status = self.sql("SHOW REPLICA STATUS").await.remove(0);
            Err(["Last_IO_Error", "Last_SQL_Error"]
                .map(|name| status.get_unchecked::<String, _>(name)))
        })
        .await;
    }

    async fn has_gtids(&self) -> bool {
        !self
            .sql("SHOW VARIABLES WHERE Variable_name = 'gtid_mode' AND Value = 'ON'")
            .await
            .is_empty()
    }
}

impl Drop for PrivateMysql {
    fn drop(&mut self) {
        self.kill();
    }
}

impl World {
    /// A new world on a server of its own, started with these options.
    pub async fn on_private_mysql(options: &[&str]) -> World {
        let mut world = World::new().await;
        world.use_private_mysql(PrivateMysql::start(options).await).await;
        world
    }

    /// Moves this world's database, which must still be empty, to `mysql`.
    pub async fn use_private_mysql(&mut self, mysql: PrivateMysql) {
        self.sql("DROP DATABASE {name}").await;
        mysql.sql(&self.fill("CREATE DATABASE {name}")).await;
        self.private_mysql = Some(mysql);
    }

    pub fn private_mysql(&self) -> &PrivateMysql {
        self.private_mysql.as_ref().expect("call `use_private_mysql` first")
    }

    pub async fn restart_private_mysql(&mut self) {
        self.private_mysql.as_mut().expect("call `use_private_mysql` first").restart().await;
    }

    /// Kills the private server. Processes started from now on use `replica`, as it stands.
    pub async fn promote(&mut self, replica: PrivateMysql) {
        replica.sql("STOP REPLICA; RESET REPLICA ALL").await;
        self.private_mysql = Some(replica);
    }
}

fn is_mariadb() -> bool {
    PROGRAMS.join("mariadb-install-db").exists()
}

fn lean(program: &str) -> Command {
    let mut command = Command::new(PROGRAMS.join(program));
    command.arg("--no-defaults").args(LEAN).stdout(Stdio::null());
    command.args(if is_mariadb() { &LEAN_MARIADB[..] } else { &LEAN_MYSQL });
    if rustix::process::geteuid().is_root() {
        command.arg("--user=root");
    }
    command
}

/// An empty data directory. Making one takes seconds, so it is kept between runs.
fn template(option: Option<String>) -> PathBuf {
    let lean = |program| {
        let mut command = lean(program);
        command.args(&option);
        command
    };
    let mut hasher = DefaultHasher::new();
    format!("{:?}", lean("mysqld")).hash(&mut hasher);
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let template = kept.join(format!("mysql-{:x}", hasher.finish()));
    std::fs::create_dir_all(kept).unwrap();
    let lock = File::create(template.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !template.exists() {
        let aside = TempDir::new_in(kept).unwrap();
        let data = aside.path().join("data");
        let datadir = format!("--datadir={}", data.display());
        if is_mariadb() {
            succeed(lean("mariadb-install-db").arg(datadir));
        } else {
            succeed(lean("mysqld").args(["--initialize-insecure", &datadir]));
            // It holds the server's UUID, which each copy must make anew.
            std::fs::remove_file(data.join("auto.cnf")).unwrap();
        }
        std::fs::rename(data, &template).unwrap();
    }
    template
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
