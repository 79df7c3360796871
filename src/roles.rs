//! The parts that `rowrelay run` can start, and what each needs of the config.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rowrelay_change::Capture;
pub use rowrelay_diagnosis::Role;
use rowrelay_transport::TransportKind;
use rowrelay_web::Server;

use crate::system::System;

/// The roles that the config gives work to.
pub fn configured(system: &System) -> Vec<Role> {
    needs(system).into_iter().filter_map(|(role, is_met, _)| is_met.then_some(role)).collect()
}

/// Each role, with whether the config has the section that it needs.
fn needs(system: &System) -> [(Role, bool, &'static str); 6] {
    let config = &system.config;
    let has_sinks = config.has_search() || config.has_cache() || !config.subscriptions.is_empty();
    [
        // Binlog capture needs it too, for the rows that the log does not spell out.
        (
            Role::Relay,
            !config.tables.is_empty() || !config.views.is_empty(),
            "a [[table]] or a [[view]]",
        ),
        (
            Role::Binlog,
            system.captures(Capture::Binlog),
            r#"a [[table]] or a [[view]] with capture = "binlog""#,
        ),
        (Role::Sinks, has_sinks, "a [table.search], [table.cache] or [[subscription]]"),
        (Role::Canal, !config.canal.destinations.is_empty(), "a [[canal.destination]]"),
        (Role::Api, config.hotel_api.is_some(), "[hotel_api]"),
        (Role::Console, config.console.is_some(), "[console]"),
    ]
}

/// The roles to run. Fails if the config lacks what one of them needs. It does not connect.
pub fn choose(system: &System, asked: &[Role]) -> Result<Vec<Role>> {
    let (config, mut roles) = (&system.config, configured(system));
    let has_sinks = roles.contains(&Role::Sinks);
    for (role, is_met, section) in needs(system) {
        ensure!(
            is_met || !asked.contains(&role),
            "the {} role needs {section} in the config",
            role.hop()
        );
    }
    roles.retain(|role| asked.is_empty() || asked.contains(role));
    ensure!(
        !roles.is_empty(),
        "the config has nothing to run; add a [[table]] or a [[view]], or a [[canal.destination]]"
    );
    if config.transport == TransportKind::Direct && has_sinks {
        ensure!(
            roles.contains(&Role::Sinks) == roles.iter().any(Role::is_source),
            "with transport = \"direct\" a source hands its changes to the sinks of its own process, so `--role` \
             cannot part `sinks` from `relay` and `binlog`. Run them together, or use RabbitMQ"
        );
    }
    if roles.iter().any(Role::is_engine) {
        system.transport()?;
    }
    if roles.contains(&Role::Sinks) {
        if config.has_search() {
            system.search()?;
        }
        if config.has_cache() {
            system.redis()?;
        }
    }
    if roles.contains(&Role::Canal) {
        config.canal.check(config.canal_password.as_ref())?;
    }
    if let Some(settings) = config.hotel_api.as_ref().filter(|_| roles.contains(&Role::Api)) {
        Server::check(&settings.listen, config.token.as_ref())?;
        system.hotel_backends(Arc::default())?;
    }
    if let Some(settings) = config.console.as_ref().filter(|_| roles.contains(&Role::Console)) {
        Server::check(&[settings.listen], config.token.as_ref())?;
    }
    Ok(roles)
}
