//! A running `rowrelay`.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use url::Url;

use super::wait::eventually;

/// How to start one. Its methods override the world's settings for this process only.
pub struct Launch {
    pub(super) command: Command,
    pub(super) log: PathBuf,
}

/// Killed when dropped. Its log is shown if the test fails.
pub struct Process {
    child: Child,
    log: PathBuf,
}

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Launch {
    pub fn env(mut self, name: &str, value: impl AsRef<str>) -> Launch {
        self.command.env(name, value.as_ref());
        self
    }

    /// Reaches one server through a proxy.
    pub fn via(self, proxy: &super::proxy::Proxy) -> Launch {
        self.env(proxy.server.variable(), &proxy.url)
    }

    /// Freezes the whole process at the named failpoint, after letting it pass `passes` times.
    /// Call it again to add another.
    pub fn freeze_at(self, failpoint: &str, passes: u32) -> Launch {
        let skip = if passes == 0 { String::new() } else { format!("{passes}*off->") };
        let others = self.command.get_envs().find(|(name, _)| *name == "FAILPOINTS");
        let others = others.and_then(|(_, value)| value?.to_str()).unwrap_or_default();
        let failpoints = format!("{failpoint}={skip}1*return;{others}");
        self.env("FAILPOINTS", failpoints)
    }

    /// For a `run` that must exit at once with an error that names this.
    pub async fn exits_naming(self, naming: &str) {
        let mut process = self.spawn();
        assert_eq!(process.exited().await.code(), Some(2), "{}", process.log());
        let log = process.log();
        let error = log.lines().find(|line| line.starts_with("error: ")).unwrap();
        assert!(error.contains(naming), "`{naming}` is not in: {error}");
    }

    pub fn spawn(mut self) -> Process {
        let log = std::fs::File::create(&self.log).unwrap();
        let child = self.command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Process { child, log: self.log }
    }

    pub async fn finish(self) -> Finished {
        let output = tokio::process::Command::from(self.command).kill_on_drop(true).output();
        let output = tokio::time::timeout(std::time::Duration::from_secs(600), output)
            .await
            .unwrap()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Finished {
    /// Returns standard output.
    #[track_caller]
    pub fn expect_code(self, code: i32) -> String {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn expect_error(self, naming: &str) {
        assert_eq!(self.code, 2, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        assert!(self.stderr.contains(naming), "`{naming}` is not in: {}", self.stderr);
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for a log line that holds `text`, and returns it.
    pub async fn logged(&self, text: &str) -> String {
        let line = || {
            let log = self.log();
            let whole =
                log.split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n'));
            whole.map(|line| line.trim().to_owned()).ok_or("no such line")
        };
        eventually(&format!("the log has `{text}`"), async || line()).await
    }

    /// Where the hotel API listens.
    pub async fn api(&self) -> Url {
        let line = self.logged("hotel API listening").await;
        format!("http://{}", line.rsplit_once("address=").unwrap().1).parse().unwrap()
    }

    /// Waits until the process has frozen at its failpoint.
    pub async fn struck(&self) {
        self.logged("failpoint struck").await;
        super::wait::until("the process is stopped", async || {
            self.status_field("State").starts_with('T')
        })
        .await;
    }

    pub fn status_field(&self, name: &str) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
            .unwrap()
            .trim()
            .to_owned()
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn wake(&self) {
        self.signal(Signal::CONT);
    }

    /// SIGKILL. Fails if the process had already ended by itself.
    pub fn kill(mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "the process was not running");
    }

    /// SIGTERM.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exited().await
    }

    pub fn ended(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the process exits", async || self.child.try_wait().unwrap().ok_or("running"))
            .await
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        if std::thread::panicking() {
            let log = std::fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- log of process {}\n{}",
                self.id(),
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}
