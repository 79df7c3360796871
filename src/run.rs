//! `rowrelay run`: starts the roles, and stops them on a signal.

mod engine;
mod tasks;

use std::sync::Arc;

use anyhow::{Result, ensure};
use rowrelay_change::Capture;
use rowrelay_engine::Arrivals;
use rowrelay_hotel::{Api, Backends, Index};
use rowrelay_web::Server;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::engine::Engine;
use self::tasks::Tasks;
use crate::doctor;
use crate::system::System;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    Api,
    Relay,
    Binlog,
    Sinks,
    Console,
}

impl Role {
    /// Whether changes pass through it.
    fn is_engine(&self) -> bool {
        matches!(self, Role::Relay | Role::Binlog | Role::Sinks)
    }
}

pub async fn run(system: &System, asked: &[Role]) -> Result<()> {
    let shutdown = cancel_on_signal()?;
    let roles = choose(system, asked)?;
    shutdown.run_until_cancelled(doctor::admit(system)).await.transpose()?;

    let mut tasks = Tasks::new(shutdown.clone());
    let committed = Arc::new(Notify::new());
    // First, so that the other roles' metrics are recorded from their start.
    if let Some(settings) = &system.config.console
        && roles.contains(&Role::Console)
    {
        tasks.spawn(crate::console::bind(system, settings, shutdown.clone()).await?);
    }
    if let Some(settings) = &system.config.hotel_api
        && roles.contains(&Role::Api)
    {
        let backends = hotel_backends(system, committed.clone())?;
        let api = Api::bind(settings, system.config.token.clone(), backends).await?;
        tasks.spawn(api.serve(shutdown.clone()));
    }
    tracing::info!(?roles, "running");
    tasks.spawn(Engine { system: system.clone(), roles, committed, shutdown }.run());
    tasks.finish().await
}

fn hotel_backends(system: &System, committed: Arc<Notify>) -> Result<Backends> {
    let table = system.table_named(&rowrelay_hotel::TABLE.parse()?)?;
    let index = match &table.search {
        Some(search) => Some(Index { client: system.search()?, alias: search.index.clone() }),
        None => None,
    };
    let arrivals = |mirror| Ok(Arrivals::new(mirror, system.broker()?));
    Ok(Backends {
        database: system.database.clone(),
        committed,
        counter: table.cache.as_ref().map(|cache| system.counter(cache)).transpose()?,
        index,
        stores: system.mirrors_of(table)?.into_iter().map(arrivals).collect::<Result<_>>()?,
        capture: table.capture,
    })
}

/// The roles to run. Fails if the config lacks what one of them needs. It does not connect.
pub fn choose(system: &System, asked: &[Role]) -> Result<Vec<Role>> {
    let config = &system.config;
    let has_sinks =
        config.tables.iter().any(|section| section.search.is_some() || section.cache.is_some())
            || !config.subscriptions.is_empty();
    let needs = [
        (Role::Api, config.hotel_api.is_some(), "[hotel_api]"),
        // Binlog capture needs it too, for the rows that the log does not spell out.
        (Role::Relay, !config.tables.is_empty(), "a [[table]]"),
        (Role::Console, config.console.is_some(), "[console]"),
        (Role::Binlog, system.captures(Capture::Binlog), r#"a [[table]] with capture = "binlog""#),
        (Role::Sinks, has_sinks, "a [table.search], [table.cache] or [[subscription]]"),
    ];
    let mut roles = Vec::new();
    for (role, configured, section) in needs {
        ensure!(
            configured || !asked.contains(&role),
            "the {} role needs {section} in the config",
            format!("{role:?}").to_lowercase()
        );
        if configured && (asked.is_empty() || asked.contains(&role)) {
            roles.push(role);
        }
    }
    ensure!(!roles.is_empty(), "the config has nothing to run; add a [[table]]");
    if roles.iter().any(Role::is_engine) {
        system.broker()?;
    }
    if roles.contains(&Role::Sinks) {
        config
            .tables
            .iter()
            .any(|section| section.search.is_some())
            .then(|| system.search())
            .transpose()?;
        config
            .tables
            .iter()
            .any(|section| section.cache.is_some())
            .then(|| system.redis())
            .transpose()?;
    }
    if let Some(settings) = config.hotel_api.as_ref().filter(|_| roles.contains(&Role::Api)) {
        Server::check(&settings.listen, config.token.as_ref())?;
        hotel_backends(system, Arc::default())?;
    }
    if let Some(settings) = config.console.as_ref().filter(|_| roles.contains(&Role::Console)) {
        Server::check(&[settings.listen], config.token.as_ref())?;
    }
    Ok(roles)
}

fn cancel_on_signal() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let shutdown = CancellationToken::new();
    let cancel = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        cancel.cancel();
    });
    Ok(shutdown)
}
