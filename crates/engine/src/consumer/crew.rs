//! Starts and stops consumers as the plan changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rowrelay_change::{Capture, SinkKind, SinkName, TableName};
use rowrelay_mysql::{Columns, TableKey};
use rowrelay_runtime::keep_trying;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Consumer;
use crate::{Engine, Mirror, Sink, refresh};

const STARTS_AT_ONCE: usize = 8;
const SUCCESSOR_POLL: Duration = Duration::from_millis(20);

/// A consumer is replaced only when this changes.
type Identity = (SinkName, Vec<(TableName, Columns, TableKey, Capture)>);

impl Engine {
    /// Keeps one consumer for each sink of the plan. On shutdown each finishes its batch.
    pub async fn consume(self, shutdown: CancellationToken) -> Result<()> {
        let (mut plans, mut tasks) = (self.plans(), JoinSet::new());
        let (mut running, mut starts) =
            (HashMap::new(), HashMap::<SinkKind, Arc<Semaphore>>::new());
        plans.mark_changed();
        loop {
            tokio::select! {
                () = shutdown.cancelled() => break,
                Some(ended) = tasks.join_next() => ended.context("a consumer crashed")?,
                _ = plans.changed() => {
                    let plan = plans.borrow_and_update().clone();
                    let mut before = std::mem::take(&mut running);
                    for sink in &plan.sinks {
                        let identity = identity(sink.as_ref());
                        let guard = before.remove(&identity).unwrap_or_else(|| {
                            let starts = starts.entry(sink.name().kind());
                            let starts = starts.or_insert_with(|| Semaphore::new(STARTS_AT_ONCE).into());
                            let stop = shutdown.child_token();
                            tasks.spawn(self.clone().consume_one(sink.clone(), starts.clone(), stop.clone()));
                            stop.drop_guard()
                        });
                        running.insert(identity, guard);
                    }
                }
            }
        }
        tasks.join_all().await;
        Ok(())
    }

    /// Keeps the index that a reindex is building up to date, until `stop`. Its changes come by a
    /// queue of its own or, with no broker, as keys that the sources put off for it.
    pub async fn consume_successor(self, next: Mirror, stop: CancellationToken) {
        let retry = || async {
            let (schema, mut after) = (next.projection.schema().await?, 0);
            while !stop.is_cancelled() {
                refresh::retry(&next, &schema, &mut after).await?;
                next.advance_fan_outs().await?;
                tokio::time::sleep(SUCCESSOR_POLL).await;
            }
            Ok(())
        };
        let consume =
            self.consume_one(Arc::new(next.clone()), Semaphore::new(1).into(), stop.clone());
        tokio::join!(consume, keep_trying("refreshing the new index", &stop, retry));
    }

    async fn consume_one(
        self,
        sink: Arc<dyn Sink>,
        starts: Arc<Semaphore>,
        stop: CancellationToken,
    ) {
        let activity = self.activity(sink.name().as_str(), "consume");
        let (sink, under_way) = (sink.as_ref(), Default::default());
        Consumer { engine: &self, sink, starts: &starts, activity, under_way, shutdown: &stop }
            .run()
            .await;
    }
}

fn identity(sink: &dyn Sink) -> Identity {
    let tables = sink.projection().tables().iter();
    (
        sink.name().clone(),
        tables
            .map(|table| {
                (table.name.clone(), table.columns.clone(), table.key.clone(), table.capture)
            })
            .collect(),
    )
}
