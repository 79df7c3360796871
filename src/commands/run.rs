//! `rowrelay run`: starts the roles, and stops them on a signal.

mod discovery;
mod pipeline;
mod presence;
mod tasks;

use std::sync::Arc;

use anyhow::Result;
use rowrelay_hotel::Api;
use rowrelay_state::activity::Activities;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::pipeline::Pipeline;
use self::tasks::Tasks;
use crate::commands::doctor;
use crate::roles::{self, Role};
use crate::system::System;

pub async fn run(system: &System, asked: &[Role]) -> Result<()> {
    let shutdown = cancel_on_signal()?;
    let roles = roles::choose(system, asked)?;
    shutdown.run_until_cancelled(doctor::admit(system)).await.transpose()?;

    let mut tasks = Tasks::new(shutdown.clone());
    let committed = Arc::new(Notify::new());
    // This comes first, so that the other roles' metrics are recorded from their start.
    if let Some(settings) = &system.config.console
        && roles.contains(&Role::Console)
    {
        let (subject, token) = (system.console_subject()?, system.config.token.as_ref());
        tasks.spawn(rowrelay_console::bind(subject, settings, token, shutdown.clone()).await?);
    }
    if let Some(settings) = &system.config.hotel_api
        && roles.contains(&Role::Api)
    {
        let backends = system.hotel_backends(committed.clone())?;
        let api = Api::bind(settings, system.config.token.clone(), backends).await?;
        tasks.spawn(api.serve(shutdown.clone()));
    }
    if roles.contains(&Role::Canal) {
        let server = rowrelay_canal::Server {
            settings: system.config.canal.clone(),
            password: system.config.canal_password.clone(),
            source: system.binlog_source()?,
            zone: system.config.time_zone,
            activities: Activities::new(system.database.clone()),
            shutdown: shutdown.clone(),
        };
        tasks.spawn_persistent(server.run());
    }
    tasks.spawn_persistent(presence::show(
        system.database.clone(),
        roles.clone(),
        shutdown.clone(),
    ));
    tracing::info!(?roles, "running");
    tasks.spawn(Pipeline { system: system.clone(), roles, committed, shutdown }.run());
    tasks.finish().await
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
