//! The released build and its files, which `scripts/check-upgrade` names.

use std::process::Command;

use crate::support::process::{Launch, Process};
use crate::support::wait::until_eq;
use crate::support::world::World;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `make upgrade-check`"))
}

fn git(arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    let output = command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The paths of the released commit's files.
pub fn paths() -> Vec<String> {
    let listed = git(&["ls-tree", "-r", "--name-only", &variable("ROWRELAY_RELEASED_COMMIT")]);
    listed.lines().map(String::from).collect()
}

pub fn file(path: &str) -> String {
    git(&["show", &format!("{}:{path}", variable("ROWRELAY_RELEASED_COMMIT"))])
}

impl World {
    pub fn released(&self, arguments: &[&str]) -> Launch {
        self.launch(variable("ROWRELAY_RELEASED_BINARY"), arguments)
    }

    pub async fn migrate_released(&self) {
        self.released(&["migrate"]).finish().await.expect_code(0);
    }

    /// Lets the released build migrate and fill this many sinks, and leaves it running.
    pub async fn run_released(&self, sinks: i64) -> Process {
        self.migrate_released().await;
        let rowrelay = self.released(&["run"]).spawn();
        self.sinks_are_loaded(sinks).await;
        rowrelay
    }

    /// The same, and then stops it and leaves nothing automatic.
    pub async fn load_released(&self, sinks: i64) {
        self.set_automatic(true);
        assert!(self.run_released(sinks).await.terminate().await.success());
        self.set_automatic(false);
    }

    pub async fn sinks_are_loaded(&self, sinks: i64) {
        let loaded = "SELECT COUNT(*) FROM rowrelay_sinks
                      WHERE feed IS NOT NULL AND served > 0 AND served = requested";
        until_eq("the sinks are loaded", sinks, async || self.number(loaded).await).await;
    }

    /// The steps of an upgrade: `migrate`, `doctor` and `run`, all of today's build.
    pub async fn upgrade(&self) -> Process {
        self.migrate().await;
        self.rowrelay(&["doctor"]).finish().await.expect_code(0);
        self.run()
    }
}
