//! Backups, made and loaded with MySQL's own programs.

use std::fs::File;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use url::Url;

use super::servers::{Server, servers};
use super::world::World;

impl World {
    /// Dumps its database. `more` may hold options of `mysqldump`, and then tables.
    pub async fn dump(&self, more: &[&str]) -> PathBuf {
        let mut command = client("mysqldump", &self.url(Server::Mysql)).await;
        let output = command.arg("--single-transaction").args(more).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let backup = self.directory.path().join("backup.sql");
        std::fs::write(&backup, output.stdout).unwrap();
        backup
    }
}

/// Loads a dump into the database that `url` names.
pub async fn load(url: &Url, backup: &Path) {
    let output =
        client("mysql", url).await.stdin(File::open(backup).unwrap()).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

async fn client(program: &str, url: &Url) -> Command {
    let mut command = Command::new(format!("{}/bin/{program}", servers(&["prefix"]).await.trim()));
    let port = format!("--port={}", url.port().unwrap());
    command.args(["--no-defaults", "--host=127.0.0.1", &port, "--user=root", &url.path()[1..]]);
    command
}
