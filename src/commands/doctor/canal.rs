//! The Canal server: whom it admits, and whether each destination can be read.

use anyhow::Result;
use rowrelay_binlog::Cascades;
use rowrelay_canal::{Destination, Settings};
use rowrelay_change::TableName;
use rowrelay_diagnosis::ask_each;
use rowrelay_runtime::{Refusal, abridged};

use super::Depth;
use super::report::{Report, connection_fix};
use crate::system::System;

/// Advice names this many tables, and counts the rest.
const NAMED: usize = 10;

pub async fn check(system: &System, depth: Depth, report: &mut Report) {
    let settings = &system.config.canal;
    if settings.destinations.is_empty() {
        return;
    }
    report.pass("canal", admission(settings));
    let destinations = &settings.destinations;
    let answers = ask_each("MySQL", depth.limit(), destinations.len(), async |index| {
        let mut report = Report::default();
        if let Err(error) = check_destination(system, &destinations[index], &mut report).await {
            let fix = match error.is::<Refusal>() {
                true => "do as that says, or correct its [[canal.destination]] section".to_owned(),
                false => connection_fix(&error, "DATABASE_URL"),
            };
            report.fault(&subject(&destinations[index]), error, fix);
        }
        Ok((report.faults() == 0, report))
    });
    for (destination, answer) in destinations.iter().zip(answers.await) {
        report.take_in(&subject(destination), answer);
    }
}

fn subject(destination: &Destination) -> String {
    format!("destination {}", destination.name)
}

fn admission(Settings { listen, user, trust, .. }: &Settings) -> String {
    let admitted = match (user, trust.is_empty()) {
        (Some(user), true) => format!("clients that sign in as `{user}`"),
        (Some(user), false) => format!("clients in `trust`, and others that sign in as `{user}`"),
        (None, true) => "clients on this host".to_owned(),
        (None, false) => "clients on this host or in `trust`".to_owned(),
    };
    format!("is to listen on {listen}, and admits {admitted}")
}

async fn check_destination(
    system: &System,
    destination: &Destination,
    report: &mut Report,
) -> Result<()> {
    let (database, subject) = (&system.database, subject(destination));
    let tables = destination.check(&system.binlog_source()?).await?;
    match tables.len() {
        0 => report.advise(&subject, "its `match` fits no table yet"),
        1 => report.pass(&subject, "matches 1 table"),
        count => report.pass(&subject, format!("matches {count} tables")),
    }
    let cascades = Cascades::load(database).await?;
    let is_reached = |table: &&TableName| {
        !cascades.ancestors(std::slice::from_ref(*table), database.name()).is_empty()
    };
    let list = abridged(tables.iter().filter(is_reached).map(|table| format!("`{table}`")), NAMED);
    if !list.is_empty() {
        let advice = format!(
            "foreign keys cascade into {list}. MySQL does not log the rows that they change, so the client \
             will not hear of those. Change the children explicitly, or give those tables a [[table]] with a store"
        );
        report.advise(&subject, advice);
    }
    Ok(())
}
