//! Ends the sinks of a matched table that was dropped, and then deletes their queues.
//!
//! A sink ends when its assignment does, which takes the table out of every process's plan. Its queue
//! is deleted only after that, or a consumer would declare it again. A memo carries that debt over a kill.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use rowrelay_change::{Capture, SinkName};
use rowrelay_mysql::{Lease, Table};
use rowrelay_runtime::within;
use rowrelay_state::activity::Activity;
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::parked::{self, Cause};
use rowrelay_state::{assignment, checkpoint, deliveries, installation, sinks};
use tokio::time::sleep;

use super::Settings;
use crate::delivery::Pause;
use crate::mirror::dropped::GRACE;
use crate::{Engine, Plan, Route, Sink};

const ROUND_EVERY: Duration = Duration::from_secs(1);
const ENDED_AT_ONCE: usize = 8;
const DRAIN_LIMIT: Duration = Duration::from_secs(15);

/// It asks nothing of any server while no table has been dropped.
pub(super) async fn retire(
    engine: &Engine,
    settings: Settings,
    activity: &Activity,
) -> Result<Infallible> {
    let (mut plans, mut jobs) = (engine.plans(), HashMap::<SinkName, Activity>::new());
    loop {
        let plan = plans.borrow_and_update().clone();
        let routes = plan.dropped.iter().filter_map(|table| plan.routes.get(table));
        let ending = routes.flat_map(|route| route.sinks.iter().map(move |sink| (route, sink)));
        let ending = Vec::from_iter(ending);
        let mut before = std::mem::take(&mut jobs);
        for &(_, sink) in &ending {
            let job = before.remove(sink).unwrap_or_else(|| engine.activity(sink.as_str(), "end"));
            jobs.insert(sink.clone(), job);
        }
        drop(before);
        if !ending.is_empty() && has_read_the_drops(engine).await? {
            let mut ends = Vec::new();
            for &(route, sink) in &ending {
                ends.push(jobs[sink].track(end(engine, settings, &plan, route, sink)));
            }
            // Each records its own failure, and is tried again in the next round.
            stream::iter(ends).buffer_unordered(ENDED_AT_ONCE).count().await;
        }
        let queues_remain = delete_queues(engine).await?;
        activity.ready("ending the sinks of dropped tables");
        activity.succeeded();
        match queues_remain || !ending.is_empty() {
            true => sleep(ROUND_EVERY).await,
            false => plans.changed().await?,
        }
    }
}

/// Waits until the reader has published all that came before now, unless none is running.
async fn has_read_the_drops(engine: &Engine) -> Result<bool> {
    let (database, mut pause) = (&engine.database, Pause::new());
    installation::current(database).await?;
    let call = checkpoint::call(database).await?;
    while !call.is_answered(database).await? {
        if !Lease::is_held(database, Lease::BINLOG).await? {
            return Ok(false);
        }
        pause.take().await;
    }
    Ok(true)
}

async fn end(
    engine: &Engine,
    settings: Settings,
    plan: &Plan,
    route: &Route,
    sink: &SinkName,
) -> Result<()> {
    let state = sinks::state(&engine.database, sink).await?;
    if state.assignment.is_none() {
        return Ok(());
    }
    let Some(mirror) = plan.mirrors.iter().find(|mirror| mirror.name() == sink) else {
        return end_subscription(engine, &route.table, sink).await;
    };
    // The drop may have been kept out of the binlog.
    if !state.is_owed() {
        sinks::request_reconcile(&engine.database, sink, "the table was dropped").await?;
    }
    if settings.automatic { mirror.empty_if_dropped().await } else { Ok(()) }
}

/// Its subscribers first get all that is queued, and an operator first sees its dead letters.
async fn end_subscription(engine: &Engine, table: &Table, sink: &SinkName) -> Result<()> {
    let database = &engine.database;
    sleep(GRACE).await;
    within(DRAIN_LIMIT, "its consumer", engine.transport.barrier(sink)).await?;
    if parked::count(database, sink.as_str(), Cause::Refused).await? > 0
        || !table.is_dropped().await
    {
        return Ok(());
    }
    memos::note(database, Kind::Dropped, sink.as_str(), "").await?;
    tracing::info!(%sink, "the table was dropped, so its part of the subscription has ended");
    assignment::end(database, sink, Capture::Binlog).await
}

/// Returns whether any must wait for a process to let go of it.
async fn delete_queues(engine: &Engine) -> Result<bool> {
    let (database, transport, plan) = (&engine.database, &engine.transport, engine.plan());
    let planned = HashSet::<_>::from_iter(plan.routes.values().flat_map(Route::all_sinks));
    let mut remain = false;
    for memo in memos::list(database, Kind::Dropped, None).await? {
        let Some(sink) = SinkName::stored(&memo.subject) else { continue };
        // A sink leaves the plan with the next one, which starts another round.
        if planned.contains(&sink) {
            continue;
        }
        let is_consumed = transport.depth(&sink).await?.is_some_and(|queue| queue.consumers > 0);
        if is_consumed || !sinks::state(database, &sink).await?.captures.is_empty() {
            remain = true;
            continue;
        }
        engine.claim().await?;
        // Its record stays, so that it is owed a reconcile if the table comes back, as from a dump.
        for cause in [Cause::Refused, Cause::Busy] {
            while let moot @ [_, ..] =
                &parked::page(database, sink.as_str(), cause, 0, 500).await?[..]
            {
                parked::remove(database, moot).await?;
            }
        }
        deliveries::write_off(database, &sink).await?;
        transport.delete_queue(&sink).await?;
        memos::note(database, Kind::Ended, &memo.subject, "").await?;
        memos::remove(database, Kind::Dropped, Some(&memo.subject)).await?;
    }
    Ok(remain)
}
