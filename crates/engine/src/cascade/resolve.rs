//! The supervisor's work on the cascades that are on record: when to follow them, and with which store.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use futures::future::select_ok;
use rowrelay_change::SinkName;
use rowrelay_mysql::{Cascades, Lease};
use rowrelay_runtime::{failpoint, keep_trying, taken_out};
use rowrelay_state::cascades::{self, Record, Task};
use rowrelay_state::links::{self, Build};
use rowrelay_state::sinks;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::follow::{Follower, Scope};
use super::link::definition;
use crate::delivery::Pause;
use crate::{Engine, Mirror, Pace, Reconciler, Sink};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// The same, while no store has links.
const REST: Duration = Duration::from_secs(2);
/// A store whose links may lack some of the rows is asked only if no other answers within this time.
const HANDICAP: Duration = Duration::from_secs(5);

/// Starts a task for each subject that has work, so that one which is stuck holds up no other.
pub(crate) async fn watch(engine: &Engine, shutdown: &CancellationToken) -> Result<Infallible> {
    let (database, mut tasks, mut running) = (&engine.database, JoinSet::new(), BTreeSet::new());
    loop {
        while let Some(ended) = tasks.try_join_next() {
            running.remove(&ended.context("following a cascade crashed")?);
        }
        let (mut subjects, linked) =
            (cascades::subjects(database).await?, links::all(database).await?);
        let (plan, pause) = (engine.plan(), if linked.is_empty() { REST } else { LOOK_EVERY });
        for (sink, _) in linked.iter().filter(|(_, is_unsealed)| *is_unsealed) {
            if let Some(mirror) = plan.mirrors.iter().find(|mirror| mirror.name() == sink) {
                subjects.push(mirror.subject(&*Cascades::recent(database).await?));
            }
        }
        for subject in subjects.into_iter().filter(|subject| running.insert(subject.clone())) {
            let (engine, shutdown) = (engine.clone(), shutdown.clone());
            tasks.spawn(async move {
                keep_trying(&format!("following the cascades of {subject}"), &shutdown, || {
                    work(&engine, &subject)
                })
                .await;
                subject
            });
        }
        sleep(pause).await;
    }
}

async fn work(engine: &Engine, subject: &str) -> Result<()> {
    let database = &engine.database;
    loop {
        let Some(scope) = Scope::of(engine, subject).await? else {
            return abandon(engine, subject).await;
        };
        let (whole, is_building) = survey(engine, &scope).await?;
        let (finds, others): (Vec<_>, Vec<_>) = (cascades::next(database, subject).await?)
            .into_iter()
            .partition(|record| matches!(record.task, Task::Find(_)));
        if finds.is_empty() && others.is_empty() {
            return Ok(());
        }
        scope.do_without_store(&others).await?;
        cascades::remove(database, &ids(&others)).await?;
        match whole.is_empty() {
            _ if finds.is_empty() => continue,
            // Asking for one more reconcile each time would keep the links from ever being whole.
            true if is_building => return Ok(()),
            true => scope.do_without_store(&finds).await?,
            false => follow(&scope, whole, &finds).await?,
        }
        failpoint("cascade.before_forget");
        cascades::remove(database, &ids(&finds)).await?;
    }
}

/// For a subject that has left the config. Its cascades may have gone on to tables that have not.
async fn abandon(engine: &Engine, subject: &str) -> Result<()> {
    let (database, plan) = (&engine.database, engine.plan());
    let known = Cascades::recent(database).await?;
    let below = known.below(|parent| cascades::subject_of(parent) == subject);
    let routes =
        plan.routes.values().filter(|route| below.contains(&&known.identity(&route.table.name)));
    let owed = Vec::from_iter(routes.flat_map(|route| route.cascaded_sinks()));
    if owed.is_empty() {
        sleep(REST).await;
        return cascades::expire(database, subject).await;
    }
    let records = cascades::next(database, subject).await?;
    for sink in owed {
        sinks::request_reconcile(database, sink, "a foreign key cascaded into it").await?;
    }
    cascades::remove(database, &ids(&records)).await
}

fn ids(records: &[Record]) -> Vec<u64> {
    records.iter().map(|record| record.id).collect()
}

/// The stores whose links are whole, and whether a reconcile is at work on another's.
async fn survey<'s>(
    engine: &Engine,
    scope: &'s Scope<'_>,
) -> Result<(Vec<(&'s Mirror, Build)>, bool)> {
    let (database, mut whole, mut is_building) = (&engine.database, Vec::new(), false);
    for mirror in &scope.mirrors {
        // The lease is looked at first, as a reconcile lets go of it only after its build.
        let lease = Reconciler { engine, mirror, pace: &Pace::default() }.lease();
        is_building |= Lease::is_held(database, &lease).await?;
        if let Some(mut build) = whole_links(mirror).await? {
            if build.sealed.is_none() {
                mirror.seal(engine.transport.as_ref(), &mut build).await?;
            }
            whole.push((mirror, build));
        }
    }
    Ok((whole, is_building))
}

async fn whole_links(mirror: &Mirror) -> Result<Option<Build>> {
    let (database, sink) = (mirror.database(), mirror.name());
    let Some(build) = links::find(database, sink).await?.filter(|build| build.is_built) else {
        return Ok(None);
    };
    let links = mirror.links(&*mirror.projection.schema_for(&[]).await?).await?;
    let has_every_change = build.request == sinks::state(database, sink).await?.requested;
    Ok((has_every_change && build.definition == definition(&links)).then_some(build))
}

/// Asks the first store that has applied every change so far.
async fn follow(scope: &Scope<'_>, whole: Vec<(&Mirror, Build)>, records: &[Record]) -> Result<()> {
    let (engine, first) = (scope.engine, records.iter().map(|record| record.root).min());
    let has_choice = whole.iter().any(|(_, build)| build.sealed < first);
    let mut waits = Vec::new();
    for (mirror, build) in &whole {
        let wait = async move {
            if has_choice && build.sealed >= first {
                sleep(HANDICAP).await;
            }
            if !taken_out("cascades.barrier") {
                mirror.await_delivery(engine.transport.as_ref()).await?;
            }
            if mirror.projection.as_table().is_none() {
                mirror.await_put_off_keys().await?;
            }
            // An idle queue does not show that its store is up.
            anyhow::Ok((*mirror, build, mirror.ensure_current(engine).await?.schema))
        };
        waits.push(wait.boxed());
    }
    let ((mirror, build, schema), _) = select_ok(waits).await?;
    let activities: HashMap<&SinkName, _> = scope
        .mirrors
        .iter()
        .map(|it| (it.name(), engine.activity(it.name().as_str(), "cascade")))
        .collect();
    let followed = Follower::new(scope, mirror, &schema, build).run(records).await;
    followed.inspect_err(|error| _ = activities.get(mirror.name()).map(|it| it.failed(error)))?;
    activities.values().for_each(|activity| activity.succeeded());
    // A store that was wiped meanwhile would have answered that there are no children.
    mirror.ensure_current(engine).await?;
    if let Some(store) = mirror.store.links()
        && store.generation().await?.0 != build.generation
    {
        links::distrust(&engine.database, mirror.name()).await?;
    }
    let is_same = whole_links(mirror).await?.is_some_and(|now| now.floor == build.floor);
    ensure!(is_same, "`{}` may have missed changes meanwhile", mirror.name());
    Ok(())
}

impl Mirror {
    /// What its cascades are on record under.
    pub(crate) fn subject(&self, known: &Cascades) -> String {
        match self.projection.as_table() {
            Some(table) => cascades::subject_of(&known.identity(&table.name)),
            None => self.name().to_string(),
        }
    }

    /// Waits until the cascades that are on record have been followed into it. It returns false if it
    /// can have none, and has no time limit.
    pub(crate) async fn await_cascades(&self) -> Result<bool> {
        let (database, schema) = (self.database(), self.projection.schema_for(&[]).await?);
        if self.projection.links(&schema).await?.is_empty() {
            return Ok(false);
        }
        let known = Cascades::recent(database).await?;
        let own = Vec::from_iter(self.projection.as_table().map(|table| table.name.clone()));
        let ancestors = known.ancestors(&own, database.name()).into_iter();
        let subjects =
            Vec::from_iter(ancestors.map(cascades::subject_of).chain([self.subject(&known)]));
        let (through, mut pause) = (cascades::last(database).await?, Pause::new());
        while cascades::any_through(database, &subjects, through).await? {
            let running = Lease::is_held(database, Lease::SUPERVISOR).await?;
            ensure!(running, "a cascade waits to be followed, and no process has the role `sinks`");
            pause.take().await;
        }
        Ok(true)
    }
}
