//! `rowrelay init --from-canal`: a config from the files of a Canal server and of its adapter.
//!
//! What cannot be carried over is listed in the [`Notes`]. A section that would do something other
//! than Canal did, or let more out, is written as a comment.

mod adapter;
mod cursor;
mod destination;
mod fields;
mod instance;
mod layout;
mod mapping;
mod notes;
mod properties;
mod query;
mod subscription;
mod topics;
mod unused_keys;
mod yaml;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use secrecy::ExposeSecret;
use url::Url;

use self::instance::Instance;
use self::layout::Layout;
use self::notes::Notes;
use self::properties::Properties;
use super::names::Targets;
use super::{DIRECT, head, own_name};
use crate::commands::output::print;
use crate::system::System;

const HEADER: &str = "\
# Made from Canal's files. Read the notes at the end, which list what was not carried over.
# Next: `rowrelay migrate`, `rowrelay doctor`, `rowrelay run`.
";

/// How a Canal server hands its changes out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Tcp,
    Rabbitmq,
    OtherBroker,
}

pub async fn run(system: &System, directories: &[PathBuf]) -> Result<()> {
    let (layout, notes) = (Layout::find(directories)?, &mut Notes::default());
    let (database, name) = (&system.database, own_name(&system.database).await?);
    let (mut sections, mut names) = (String::new(), Targets::beside(&name));
    let (mut elsewhere, mut needs_broker) = (HashSet::new(), false);
    if let Some(directory) = &layout.server {
        let server = Properties::of_server(directory)?;
        let mut instances = Instance::all(directory, &server, notes)?;
        choose_mysql(&mut instances, system, notes);
        sections += &match mode(&server)? {
            Mode::Tcp => destination::sections(&server, &instances, directory, notes)?,
            mode => {
                needs_broker = true;
                subscription::sections(&instances, mode, database, &mut names, notes).await?
            }
        };
        unused_keys::list(&server, notes);
        instances.iter().for_each(|instance| unused_keys::list(&instance.properties, notes));
        instances.retain(|instance| instance.is_elsewhere);
        elsewhere.extend(instances.into_iter().map(|instance| instance.name));
    }
    let views =
        adapter::sections(&layout.adapters, database.name(), &elsewhere, &mut names, notes)?;
    let is_direct = !needs_broker && system.config.amqp_url.is_none();
    let transport = if is_direct && !views.is_empty() { DIRECT } else { "" };
    let head = head(database, &name, is_direct, transport).await?;
    eprint!("{notes}");
    print(format_args!("{HEADER}{head}{sections}{views}\n{}", notes.as_comment()))
}

fn mode(server: &Properties) -> Result<Mode> {
    Ok(match server.get("canal.serverMode")?.map(|mode| mode.to_lowercase()).as_deref() {
        None | Some("tcp") => Mode::Tcp,
        Some("rabbitmq") => Mode::Rabbitmq,
        Some("kafka" | "rocketmq" | "pulsarmq") => Mode::OtherBroker,
        Some(_) => bail!(
            "canal.properties: `canal.serverMode` is none of tcp, rabbitMQ, kafka, rocketMQ and pulsarMQ. \
             A comment there must have a line of its own"
        ),
    })
}

/// One config follows one MySQL server: that of DATABASE_URL, or else that of the first instance.
fn choose_mysql(instances: &mut [Instance], system: &System, notes: &mut Notes) {
    let url = system.config.database_url.as_ref();
    let own = url.and_then(|url| endpoint(url.expose_secret()));
    let of = |instance: &Instance| endpoint(&format!("mysql://{}", instance.address.as_ref()?));
    let known = || instances.iter().filter_map(of);
    let Some(chosen) = known().find(|found| Some(found) == own.as_ref()).or(known().next()) else {
        return;
    };
    if Some(&chosen) != own.as_ref() {
        let note = format!(
            "Canal reads the MySQL server at {chosen}, and DATABASE_URL has another address. A binlog \
             position holds on one server only, so check that they are the same."
        );
        notes.add("DATABASE_URL", note);
    }
    for instance in instances {
        if let Some(other) = of(instance).filter(|found| *found != chosen) {
            instance.is_elsewhere = true;
            instance.obstacle = Some(format!(
                "It reads another MySQL server, {other}. Run this again with that server in DATABASE_URL, \
                 for a second config."
            ));
        }
    }
}

/// The host and port, spelled so that two can be compared.
fn endpoint(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str()?.to_lowercase();
    let host = if host == "localhost" { "127.0.0.1" } else { &host };
    Some(format!("{host}:{}", url.port().unwrap_or(3306)))
}
