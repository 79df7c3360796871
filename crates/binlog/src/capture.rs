use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rowrelay_broker::{Broker, Feed, Route, claim_routes};
use rowrelay_change::{Capture, Op, TableName};
use rowrelay_mysql::activity::Activity;
use rowrelay_mysql::{Database, Lease, checkpoint, installation, sinks, versions};
use rowrelay_runtime::{failpoint, keep_trying, refuse};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::batch::{Batch, Saving};
use crate::interpreter::Interpreter;
use crate::position::Position;
use crate::stream::{Address, Stream, is_position_lost};
use crate::unmet_requirements;

const ROLE: &str = Lease::BINLOG;
/// After a crash, about this much is published again.
const SAVE_EVERY: Duration = Duration::from_millis(500);

/// Whether the config's patterns ask for a table.
pub type Wanted = Arc<dyn Fn(&TableName) -> bool + Send + Sync>;

pub struct BinlogCapture {
    pub database: Database,
    pub address: Address,
    pub broker: Broker,
    pub routes: Vec<Route>,
    pub wanted: Wanted,
    pub shutdown: CancellationToken,
}

impl BinlogCapture {
    pub async fn run(self) {
        let activity = Activity::new(&self.database, ROLE, "publish");
        keep_trying(ROLE, &self.shutdown, || self.stand_by(&activity)).await;
    }

    /// Refuses a server that lacks a setting or a grant, naming each with its fix.
    async fn check(database: &Database, routes: &[Route]) -> Result<()> {
        let tables: Vec<_> = routes.iter().map(|route| route.table.name.clone()).collect();
        let unmet = unmet_requirements(database, &tables).await?;
        if !unmet.is_empty() {
            let list: String =
                unmet.iter().map(|unmet| format!("\n  {}: {}", unmet.problem, unmet.fix)).collect();
            refuse!("binlog capture cannot start:{list}");
        }
        Ok(())
    }

    async fn stand_by(&self, activity: &Activity) -> Result<()> {
        let Some(lease) =
            self.shutdown.run_until_cancelled(Lease::acquire(&self.database, ROLE)).await
        else {
            return Ok(());
        };
        let lease = lease?;
        lease.during(activity.track(self.lead(&lease, activity))).await
    }

    async fn lead(&self, lease: &Lease, activity: &Activity) -> Result<()> {
        BinlogCapture::check(&self.database, &self.routes).await?;
        let mut feed = Feed::open(&self.broker, &self.database, ROLE, Arc::default()).await?;
        let current = Position::current(&self.database).await?;
        let saved = checkpoint::load(&self.database).await?;
        let from = match saved.map(|saved| Position::resume(saved, &current)).transpose()? {
            Some(Some(resumed)) => resumed,
            Some(None) => {
                self.start_afresh(lease, "the binlog position is not known on this server").await?
            }
            None => {
                checkpoint::save(lease, &current.checkpoint(), 0).await?;
                current
            }
        };
        // Only now: the passes that this asks for must begin after the position.
        feed.declare(&self.routes).await?;
        claim_routes(&self.database, Capture::Binlog, &self.routes).await?;

        activity.ready("reading");
        let (batches, to_publish) = channel(1);
        // What was read before a failure is still published.
        let (read, published) = tokio::join!(
            self.read(from, batches),
            self.publish(lease, activity, &mut feed, to_publish)
        );
        published?;
        if read.as_ref().is_err_and(is_position_lost) {
            self.start_afresh(lease, "the binlog was purged before it was read").await?;
        }
        read
    }

    /// In this order: a pass covers what came before the new position, and until that is saved we would ask again.
    async fn start_afresh(&self, lease: &Lease, reason: &'static str) -> Result<Position> {
        let current = Position::current(&self.database).await?;
        for route in &self.routes {
            self.request_pass(route, reason).await?;
        }
        checkpoint::save(lease, &current.checkpoint(), 0).await?;
        Ok(current)
    }

    /// Fills a batch while the one before is being published. When both are full it stops reading,
    /// and MySQL waits.
    async fn read(&self, from: Position, batches: Sender<Batch>) -> Result<()> {
        let installation = installation::id(&self.database).await?;
        // The same for every reader of this database, and above the ids that people give to servers.
        let (digest, ..) = Uuid::new_v5(&installation, self.database.name().as_bytes()).as_fields();
        let reader_id = digest | 1 << 31;
        let mut stream = Stream::open(&self.address, &self.database, reader_id, &from).await?;
        tracing::info!(file = from.file, offset = from.offset, "reading the binlog");
        let mut interpreter = Interpreter::new(self, installation, from).await?;
        let mut unsent = false;
        loop {
            tokio::select! {
                biased;
                () = self.shutdown.cancelled() => return Ok(batches.send(interpreter.batch).await?),
                () = batches.closed() => return Ok(()),
                event = stream.next(), if !interpreter.batch.is_full() => {
                    interpreter.read(&event?).await?;
                    unsent = true;
                }
                room = batches.reserve(), if unsent => {
                    room?.send(std::mem::take(&mut interpreter.batch));
                    unsent = false;
                }
            }
        }
    }

    async fn publish(
        &self,
        lease: &Lease,
        activity: &Activity,
        feed: &mut Feed,
        mut batches: Receiver<Batch>,
    ) -> Result<()> {
        // What the next checkpoint will hold, and how soon it is wanted.
        let (mut reached, mut call, mut saving) = (None, 0, Saving::No);
        let mut saved_at = Instant::now();
        loop {
            let (mut batch, ended) = match timeout(SAVE_EVERY, batches.recv()).await {
                Ok(Some(batch)) => (batch, false),
                Ok(None) => (Batch::default(), true),
                Err(_idle) => (Batch::default(), false),
            };
            if !batch.changes.is_empty() {
                activity.busy();
            }
            self.deliver(lease, feed, &mut batch).await?;
            if !batch.changes.is_empty() {
                activity.succeeded();
            }
            reached = batch.reached.or(reached);
            call = call.max(batch.call);
            saving = saving.max(batch.saving);
            let due = match saving {
                Saving::No => false,
                Saving::Soon => ended || saved_at.elapsed() >= SAVE_EVERY,
                Saving::Now => true,
            };
            if due && let Some(position) = &reached {
                failpoint("binlog.before_checkpoint");
                feed.save_sent().await?;
                checkpoint::save(lease, &position.checkpoint(), call).await?;
                (saving, saved_at) = (Saving::No, Instant::now());
            }
            if ended {
                return Ok(());
            }
        }
    }

    /// Rows first. The refreshes and passes then draw higher versions, and read newer rows.
    async fn deliver(&self, lease: &Lease, feed: &mut Feed, batch: &mut Batch) -> Result<()> {
        if !batch.changes.is_empty() {
            failpoint("binlog.after_read");
            self.give_versions(lease, batch).await?;
            failpoint("binlog.after_draw");
        }
        for (&route, changes) in &batch.changes {
            feed.publish(&self.routes[route], changes).await?;
        }
        let refreshes: Vec<_> = batch
            .refreshes
            .iter()
            .map(|(route, key)| (self.routes[*route].table.name.to_string(), key))
            .collect();
        if !refreshes.is_empty() {
            tracing::info!(
                rows = refreshes.len(),
                "the binlog does not spell out some rows; the relay will read them"
            );
            versions::request_refreshes(&self.database, &refreshes).await?;
        }
        for (&route, reason) in &batch.passes {
            self.request_pass(&self.routes[route], reason).await?;
        }
        if !batch.passes.is_empty() {
            // A dropped table's feed is ended, and the table may now be back. After the requests,
            // which keep it from being ended late.
            claim_routes(&self.database, Capture::Binlog, &self.routes).await?;
        }
        Ok(())
    }

    /// The first change to each key gets the first version, its second change the second, and so on.
    async fn give_versions(&self, lease: &Lease, batch: &mut Batch) -> Result<()> {
        let mut counts = HashMap::<_, usize>::new();
        let mut turns = Vec::new();
        for (route, changes) in &batch.changes {
            for change in changes {
                // A change of the key may be sent as one update, which must be the newest of both keys.
                let other = change.moved.as_ref().filter(|_| change.op == Op::Delete);
                let other = other.and_then(|key| counts.get(&(route, key))).copied().unwrap_or(0);
                let count = counts.entry((route, &change.key)).or_default();
                let turn = other.max(*count);
                *count = turn + 1;
                if let (Op::Delete, Some(key)) = (change.op, &change.moved) {
                    counts.insert((route, key), turn);
                }
                turns.push(turn);
            }
        }
        let fed: Vec<_> =
            batch.changes.keys().flat_map(|&route| &self.routes[route].sinks).collect();
        let needed = turns.iter().max().map_or(1, |last| last + 1);
        let drawn = versions::draw_as_reader(lease, needed, &fed).await?;
        for (change, turn) in batch.changes.values_mut().flatten().zip(turns) {
            change.version = drawn[turn];
        }
        Ok(())
    }

    async fn request_pass(&self, route: &Route, reason: &str) -> Result<()> {
        tracing::info!(table = %route.table.name, reason, "the table will be reconciled");
        for sink in &route.sinks {
            sinks::request_pass(&self.database, sink, reason).await?;
        }
        Ok(())
    }
}
