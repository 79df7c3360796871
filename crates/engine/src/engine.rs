use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use rowrelay_change::{Capture, SinkName};
use rowrelay_mysql::{Database, catalog};
use rowrelay_state::activity::{Activities, Activity};
use rowrelay_state::assignment::{self, Assignment};
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::{deliveries, inputs, installation, sinks};
use rowrelay_transport::{Journal, Record, Recorder, Transport, TransportKind};
use tokio::sync::{Mutex, watch};

use crate::history::Watcher;
use crate::{Dependent, Plan};

const DECLARED_AT_ONCE: usize = 8;

/// What all the roles of one process share. A clone is the same engine.
#[derive(Clone)]
pub struct Engine {
    pub database: Database,
    pub transport: Arc<dyn Transport>,
    plan: watch::Sender<Arc<Plan>>,
    activities: Arc<Activities>,
    trace: Option<Recorder>,
    core: Option<Recorder>,
    pub(crate) history: Arc<Mutex<Watcher>>,
}

impl Engine {
    /// It follows nothing until it is given a plan.
    pub fn new(database: Database, transport: Arc<dyn Transport>) -> Engine {
        let (plan, trace, core, history) = Default::default();
        let activities = Activities::new(database.clone());
        Engine { database, transport, plan, activities, trace, core, history }
    }

    /// Without this, what is meant for `journal` is dropped.
    pub fn recording(mut self, journal: Journal) -> Engine {
        let recorder = Some(Recorder::start(self.transport.clone(), journal));
        *(if journal == Journal::Trace { &mut self.trace } else { &mut self.core }) = recorder;
        self
    }

    /// Replaces the plan. The running roles take up what is new in it, and leave the rest alone.
    pub fn follow(&self, plan: Plan) {
        catalog::retain(&self.database, |table| plan.routes.contains_key(table));
        self.plan.send_replace(plan.into());
    }

    pub fn plan(&self) -> Arc<Plan> {
        self.plan.borrow().clone()
    }

    /// Tells of each plan after the present one.
    pub fn plans(&self) -> watch::Receiver<Arc<Plan>> {
        self.plan.subscribe()
    }

    pub fn activity(&self, hop: &str, job: &'static str) -> Activity {
        self.activities.of(hop, job)
    }

    pub fn is_direct(&self) -> bool {
        self.transport.kind() == TransportKind::Direct
    }

    /// Records that `capture` publishes to the sinks of its routes, and to no others.
    pub async fn assign(&self, capture: Capture, plan: &Plan) -> Result<()> {
        let mut wanted = HashMap::new();
        for route in plan.routes.values().filter(|route| route.table.capture == capture) {
            let assignment = Assignment { capture, table: route.table.name.clone() };
            wanted.extend(route.sinks.iter().map(|sink| (sink.clone(), assignment.clone())));
        }
        let has_subscriptions = wanted.keys().any(SinkName::is_subscription);
        for (sink, known) in assignment::all(&self.database).await? {
            match wanted.get(&sink) {
                Some(same) if *same == known => drop(wanted.remove(&sink)),
                None if known.capture == capture => {
                    assignment::end(&self.database, &sink, capture).await?
                }
                _ => {}
            }
        }
        // The sinks of a dropped table keep their assignment until they end, and get no new one.
        wanted.retain(|_, assignment| !plan.dropped.contains(&assignment.table));
        let assign = |(sink, assignment): (SinkName, Assignment)| async move {
            // If its table has come back, its queue is no longer to be deleted.
            memos::remove(&self.database, Kind::Dropped, Some(sink.as_str())).await?;
            memos::remove(&self.database, Kind::Ended, Some(sink.as_str())).await?;
            // The queue comes first, as one that is missing after this has lost messages.
            self.declare_patiently(&sink).await?;
            assignment::assign(&self.database, &sink, &assignment).await
        };
        stream::iter(wanted).map(Ok).try_for_each_concurrent(DECLARED_AT_ONCE, assign).await?;
        self.record_inputs(capture, plan).await?;
        // This is done every time, in case the process that assigned one died just here.
        if has_subscriptions {
            assignment::begin_subscriptions(&self.database).await
        } else {
            Ok(())
        }
    }

    /// The same for the sinks that read several tables.
    async fn record_inputs(&self, capture: Capture, plan: &Plan) -> Result<()> {
        let mut known = inputs::of(&self.database, capture).await?;
        for route in plan.routes.values().filter(|route| route.table.capture == capture) {
            for Dependent { sink, needs, .. } in &route.dependents {
                let input = (sink.clone(), route.table.name.clone());
                if known.remove(&input).as_ref() != Some(needs) {
                    self.declare_patiently(sink).await?;
                    inputs::set(&self.database, &input, capture, Some(needs)).await?;
                }
            }
        }
        for input in known.keys() {
            inputs::set(&self.database, input, capture, None).await?;
        }
        Ok(())
    }

    /// Makes sure of the sink's queue. A sink whose queue has gone missing is owed a reconcile.
    pub async fn declare(&self, sink: &SinkName) -> Result<()> {
        let (database, transport) = (&self.database, &self.transport);
        // The second look is for a queue that another role made as we read the state.
        if !self.is_direct()
            && transport.depth(sink).await?.is_none()
            && sinks::state(database, sink).await?.has_begun()
            && transport.depth(sink).await?.is_none()
        {
            // Once the queue is back, nothing shows that its messages were lost.
            sinks::request_reconcile(database, sink, "its queue was missing").await?;
            deliveries::write_off(database, sink).await?;
        }
        transport.declare(sink).await
    }

    /// Refuses a database or queues that are another installation's.
    pub(crate) async fn claim(&self) -> Result<()> {
        self.transport.claim(installation::current(&self.database).await?.fingerprint()).await
    }

    pub(crate) fn recorder(&self, journal: Journal) -> Option<&Recorder> {
        if journal == Journal::Trace { self.trace.as_ref() } else { self.core.as_ref() }
    }

    pub(crate) fn record(&self, journal: Journal, record: impl FnOnce() -> Record) {
        if let Some(recorder) = self.recorder(journal) {
            recorder.write(record());
        }
    }
}
