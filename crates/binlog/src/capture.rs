use std::sync::Arc;

use anyhow::Result;
use rowrelay_change::Capture;
use rowrelay_engine::{Engine, Plan, Publisher, Route};
use rowrelay_mysql::{Database, Lease};
use rowrelay_replication::{Address, Position, Source, Stream, is_position_lost};
use rowrelay_runtime::{keep_trying, refuse};
use rowrelay_state::activity::Activity;
use rowrelay_state::{checkpoint, sinks};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::sync::oneshot;
use tokio::task::coop::consume_budget;
use tokio_util::sync::CancellationToken;

use crate::batch::Batch;
use crate::fold::Needs;
use crate::interpreter::Interpreter;
use crate::publish::Publishing;
use crate::unmet_requirements;

const ROLE: &str = Lease::BINLOG;

/// The role that publishes the binlog. One process at a time leads, and the others stand by.
pub struct BinlogCapture {
    pub engine: Engine,
    pub address: Address,
    pub shutdown: CancellationToken,
}

/// The tables that are read until the plan changes.
pub(crate) struct Following {
    pub database: Database,
    pub plan: Arc<Plan>,
    pub routes: Vec<Route>,
    /// For each route.
    pub needs: Vec<Needs>,
    /// A broker takes each change as fast as it is read, and `tail` shows them all.
    pub may_fold: bool,
}

impl BinlogCapture {
    pub async fn run(self) {
        let activity = self.engine.activity(ROLE, "publish");
        keep_trying(ROLE, &self.shutdown, || self.stand_by(&activity)).await;
    }

    async fn stand_by(&self, activity: &Activity) -> Result<()> {
        let lease =
            self.shutdown.run_until_cancelled(Lease::acquire(&self.engine.database, ROLE)).await;
        let Some(lease) = lease.transpose()? else { return Ok(()) };
        lease.during(activity.track(self.lead(&lease, activity))).await
    }

    /// With each new plan it reads on from its checkpoint.
    async fn lead(&self, lease: &Lease, activity: &Activity) -> Result<()> {
        let (engine, database) = (&self.engine, &self.engine.database);
        let (publisher, mut plans) =
            (Publisher::lead(engine, Capture::Binlog).await?, engine.plans());
        while !self.shutdown.is_cancelled() {
            let plan = plans.borrow_and_update().clone();
            let routes =
                plan.routes.values().filter(|route| route.table.capture == Capture::Binlog);
            let following = &Following {
                database: database.clone(),
                needs: routes.clone().map(|route| Needs::of(route, &plan)).collect(),
                routes: routes.cloned().collect(),
                may_fold: engine.is_direct(),
                plan,
            };
            following.check().await?;
            let from = following.start(lease).await?;
            // The reconciles that this asks for must begin after that position.
            engine.assign(Capture::Binlog, &following.plan).await?;
            activity.ready("reading");
            let (ask, asked) = channel(1);
            let stop = async { _ = self.shutdown.run_until_cancelled(plans.changed()).await };
            let publishing =
                Publishing { engine, following, lease, publisher: &publisher, activity };
            // What was handed over before a failure is still published.
            let (read, published) =
                tokio::join!(self.read(following, from, asked, stop), publishing.run(ask));
            published?;
            if read.as_ref().is_err_and(is_position_lost) {
                following.start_afresh(lease, "the binlog was purged before it was read").await?;
            }
            read?;
        }
        Ok(())
    }

    /// Fills a batch while the one before is being published, and hands it over when it is asked for.
    /// With a full one it stops reading, and MySQL waits.
    async fn read(
        &self,
        following: &Following,
        from: Position,
        mut asked: Receiver<oneshot::Sender<Batch>>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let mut stop = std::pin::pin!(stop);
        let source = Source { database: following.database.clone(), address: self.address.clone() };
        let mut interpreter = Interpreter::new(following, &source, from.clone()).await?;
        let mut stream = Stream::open(&source, "", &from).await?;
        tracing::info!(file = from.file, offset = from.offset, "reading the binlog");
        let (mut unsent, mut is_stopping, mut taker) = (false, false, None);
        while unsent || !is_stopping {
            let is_reading = !is_stopping && !interpreter.batch.is_full();
            tokio::select! {
                biased;
                () = &mut stop, if !is_stopping => is_stopping = true,
                next = asked.recv() => match next {
                    Some(next) => taker = Some(next),
                    None => break,
                },
                event = stream.next_for(|table| interpreter.reads_rows(table)), if is_reading => {
                    interpreter.read(&event?).await?;
                    unsent = true;
                    if taker.is_none() && interpreter.batch.is_full() {
                        interpreter.batch.fold();
                    }
                }
                // This waits too when the stream has only let other tasks run, and has more to give.
                () = consume_budget(), if unsent && taker.is_some() => {
                    interpreter.batch.fold();
                    if let Some(taker) = taker.take() {
                        taker.send(std::mem::take(&mut interpreter.batch)).ok();
                    }
                    unsent = false;
                }
            }
        }
        Ok(())
    }
}

impl Following {
    /// Refuses a server that lacks a setting or a grant, naming each with its fix.
    async fn check(&self) -> Result<()> {
        let tables: Vec<_> = self.routes.iter().map(|route| route.table.name.clone()).collect();
        let unmet = unmet_requirements(&self.database, &tables).await?;
        if !unmet.is_empty() {
            let list: String =
                unmet.iter().map(|unmet| format!("\n  {}: {}", unmet.problem, unmet.fix)).collect();
            refuse!("binlog capture cannot start:{list}");
        }
        Ok(())
    }

    async fn start(&self, lease: &Lease) -> Result<Position> {
        let current = Position::current(&self.database).await?;
        let saved = checkpoint::load(&self.database).await?;
        match saved.map(|saved| Position::resume(saved, &current)).transpose()? {
            Some(Some(resumed)) => Ok(resumed),
            Some(None) => {
                self.start_afresh(lease, "the binlog position is not known on this server").await
            }
            None => checkpoint::save(lease, &current.checkpoint(), 0).await.map(|()| current),
        }
    }

    /// A reconcile covers what came before the new position, and until that is saved we would ask again.
    async fn start_afresh(&self, lease: &Lease, reason: &'static str) -> Result<Position> {
        let current = Position::current(&self.database).await?;
        for route in &self.routes {
            self.request_reconcile(route, reason).await?;
        }
        checkpoint::save(lease, &current.checkpoint(), 0).await.map(|()| current)
    }

    pub async fn request_reconcile(&self, route: &Route, reason: &str) -> Result<()> {
        tracing::info!(table = %route.table.name, reason, "the table will be reconciled");
        for sink in route.all_sinks() {
            sinks::request_reconcile(&self.database, sink, reason).await?;
        }
        Ok(())
    }
}
