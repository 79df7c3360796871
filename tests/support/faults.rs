//! What `doctor` and `status` say, and settings that someone else has put on the broker.

use serde_json::Value;

use super::process::Launch;
use super::servers::{script, servers};
use super::wait::eventually;
use super::world::World;

/// A RabbitMQ policy on the queues whose names start so, until it is dropped.
pub struct Policy(String);

impl Policy {
    pub async fn on(start: String, definition: &str) -> Policy {
        let pattern = format!("^{}", start.replace('.', r"\."));
        servers(&["rabbitmqctl", "set_policy", &start, &pattern, definition]).await;
        Policy(start)
    }
}

impl Drop for Policy {
    fn drop(&mut self) {
        script(&["rabbitmqctl", "clear_policy", &self.0]);
    }
}

impl World {
    /// Waits until `status` has a finding of this kind that names `cause`, and returns it.
    pub async fn reports(&self, kind: &str, cause: &str) -> Value {
        let status = || self.rowrelay(&["status", "--json"]);
        reported(status, kind, &self.fill(cause)).await
    }

    /// Runs the command that a finding's next step gives.
    pub async fn take_next_step(&self, finding: &Value) {
        let command = finding["next_step"].as_str().unwrap().split('`').nth(1).unwrap();
        let words = Vec::from_iter(command.strip_prefix("rowrelay ").unwrap().split(' '));
        self.rowrelay(&words).finish().await.expect_code(0);
    }

    /// Waits until `status` has no finding.
    pub async fn is_well(&self) {
        eventually("status has no finding", async || {
            match self.status().await["findings"].take() {
                Value::Array(findings) if findings.is_empty() => Ok(()),
                findings => Err(findings),
            }
        })
        .await;
    }

    /// Checks that `doctor` fails and names `cause`.
    pub async fn doctor_faults(&self, cause: &str) {
        let report = self.rowrelay(&["doctor"]).finish().await.expect_code(1);
        let is_it = |line: &str| line.starts_with("FAULT") && line.contains(&self.fill(cause));
        assert!(report.lines().any(is_it), "`{cause}` is no fault in: {report}");
    }

    /// Checks that `doctor` passes, with a note that holds `advice`.
    pub async fn doctor_advises(&self, advice: &str) {
        let report = self.rowrelay(&["doctor"]).finish().await.expect_code(0);
        let is_it = |line: &str| line.starts_with("note") && line.contains(advice);
        assert!(report.lines().any(is_it), "`{advice}` is no note in: {report}");
    }
}

/// Waits until this `status --json` has a finding of this kind that names `cause`.
pub async fn reported(status: impl Fn() -> Launch, kind: &str, cause: &str) -> Value {
    eventually(&format!("status reports {kind}: {cause}"), async || {
        let findings = status().finish().await.json()["findings"].take();
        let is_it = |finding: &&Value| {
            let [problem, step] =
                ["problem", "next_step"].map(|part| finding[part].as_str().unwrap());
            finding["kind"] == kind && format!("{problem}. {step}").contains(cause)
        };
        findings.as_array().unwrap().iter().find(is_it).cloned().ok_or(findings.clone())
    })
    .await
}
