//! Other projects' programs, which `scripts/install-peer` installs on first use.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// Longer than the benchmark's longest call.
const PATIENCE: Duration = Duration::from_secs(180);

/// Java's options for each JVM in a benchmark.
#[allow(dead_code, reason = "only the benchmark reads it")]
pub const SMALL_HEAP: [&str; 3] = ["-Xms256m", "-Xmx256m", "-XX:+UseParallelGC"];

/// One installed version of a peer.
pub struct Peer {
    pub home: PathBuf,
}

/// A running program that answers calls, as `Driven.java` describes. It is killed when dropped.
pub struct Driven {
    #[allow(dead_code, reason = "only the benchmark reads it")]
    pub child: Child,
    calls: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    log: NamedTempFile,
}

impl Peer {
    pub async fn install(name: &str, version: &str) -> Peer {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/install-peer");
        let output = Command::new(script).args([name, version]).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Peer { home: str::from_utf8(&output.stdout).unwrap().trim().into() }
    }

    pub fn class_path(&self) -> String {
        format!("{0}/classes:{0}/lib/*", self.home.display())
    }

    /// The arguments are Java's options, the class, and its own.
    pub fn java(&self, arguments: &[&str]) -> Driven {
        let mut command = Command::new(self.home.join("java"));
        Driven::start(command.args(["-cp", &self.class_path()]).args(arguments))
    }
}

impl Driven {
    pub fn start(command: &mut Command) -> Driven {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        Driven { calls: child.stdin.take().unwrap(), answers, child, log }
    }

    /// `Err` has the message of the error that the peer's library raised.
    pub async fn try_call(&mut self, call: &Value) -> Result<Value, String> {
        self.calls.write_all(format!("{call}\n").as_bytes()).await.unwrap();
        let line = tokio::time::timeout(PATIENCE, self.answers.next_line()).await;
        let line = line.unwrap().unwrap().unwrap_or_else(|| panic!("the peer ended in {call}"));
        let mut answer: Value = line.parse().unwrap();
        match answer["error"].as_str() {
            Some(error) => Err(error.to_owned()),
            None => Ok(answer["result"].take()),
        }
    }

    pub async fn call(&mut self, call: Value) -> Value {
        self.try_call(&call).await.unwrap_or_else(|error| panic!("{call}: {error}"))
    }
}

impl Drop for Driven {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read(self.log.path()).unwrap_or_default();
            let end = &log[log.len().saturating_sub(3000)..];
            eprintln!("--- log of a peer\n{}", String::from_utf8_lossy(end));
        }
    }
}
