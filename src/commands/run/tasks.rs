//! Waits for the roles of a process to end.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// This is less than the 10 s after which Docker kills. An unfinished batch is simply delivered again.
const STOP_LIMIT: Duration = Duration::from_secs(8);

/// Roles that run until `stop`. One that fails sooner takes the process with it.
pub struct Tasks {
    running: JoinSet<Result<()>>,
    stop: CancellationToken,
}

impl Tasks {
    pub fn new(stop: CancellationToken) -> Tasks {
        Tasks { running: JoinSet::new(), stop }
    }

    pub fn spawn(&mut self, role: impl Future<Output = Result<()>> + Send + 'static) {
        self.running.spawn(role);
    }

    /// Starts a role that retries every failure by itself.
    pub fn spawn_persistent(&mut self, role: impl Future<Output = ()> + Send + 'static) {
        self.spawn(role.map(Ok));
    }

    pub async fn finish(mut self) -> Result<()> {
        let finished = async {
            while let Some(ended) = self.running.join_next().await {
                ended.context("a role crashed")??;
            }
            Ok(())
        };
        let overdue = async {
            self.stop.cancelled().await;
            tokio::time::sleep(STOP_LIMIT).await;
            tracing::warn!("a server is not answering; stopping without it");
        };
        tokio::select! {
            result = finished => result,
            () = overdue => Ok(()),
        }
    }
}
