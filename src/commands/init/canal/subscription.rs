//! A Canal that publishes to a broker becomes tables with binlog capture, and subscriptions to them.

use std::collections::BTreeMap;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, same_column};

use super::Mode;
use super::fields::Fields;
use super::instance::Instance;
use super::layout::SERVER;
use super::notes::Notes;
use super::topics::Topics;
use crate::commands::init::names::Targets;
use crate::commands::init::section::{array, quoted};
use crate::tables::{existing_tables, is_shadow};

/// Leaves room for a number within the 48 bytes of a subscription's name.
const LONGEST_NAME: usize = 40;

pub async fn sections(
    instances: &[Instance<'_>],
    mode: Mode,
    database: &Database,
    views: &mut Targets,
    notes: &mut Notes,
) -> Result<String> {
    let (mut keyed, mut keyless) = (Vec::new(), Vec::new());
    for (name, has_key) in existing_tables(database).await? {
        let name = name.qualified(database.name());
        if !is_shadow(&name.table) {
            if has_key { &mut keyed } else { &mut keyless }.push(name);
        }
    }
    let carried = Vec::from_iter(instances.iter().filter(|instance| instance.obstacle.is_none()));
    let limits = Vec::from_iter(carried.iter().flat_map(|instance| &instance.fields));
    let (mut text, mut names) = (String::new(), Targets::beside(""));
    for table in keyed.iter().filter(|table| limits.iter().any(|limit| limit.is_for(table))) {
        text += &limited(table, &limits);
        views.claim(&table.table);
    }
    // Should one of these come later, a pattern would let all its columns out.
    let absent = limits.iter().filter(|limit| !keyed.iter().any(|table| limit.is_for(table)));
    let absent = Vec::from_iter(absent.map(|limit| &limit.table));
    for instance in instances {
        let file = &instance.properties.file;
        let withheld = keyless.iter().chain(absent.iter().copied());
        let withheld = Vec::from_iter(withheld.filter(|table| instance.reads(table)));
        for table in &withheld {
            let note = format!(
                "`{table}` is in `deny`, as it has no primary key or does not exist. To publish it, give it a \
                 [[table]] with its `name`, a unique `key`, and any `columns` or `exclude`."
            );
            notes.add(file, note);
        }
        let filter = instance.filter_lines(withheld.into_iter());
        let tables = Vec::from_iter(keyed.iter().filter(|table| instance.reads(table)));
        let subscriptions =
            subscriptions(instance, &tables, carried.len() == 1, &mut names, notes)?;
        let section = format!("[[table]]\n{filter}capture = \"binlog\"\n{subscriptions}");
        text += &notes.admit(file, &section, instance.obstacle.clone());
    }
    if mode == Mode::OtherBroker {
        let note = "Rowrelay publishes only to RabbitMQ. Each topic has become a routing key there, so the \
                    consumers must move to it. They get the same flat messages.";
        notes.add(SERVER, note);
    }
    let note = "Put the broker's address, user and password in AMQP_URL. A subscription cannot start at \
                Canal's cursor: it starts with the next change, so start Rowrelay before you stop Canal.";
    notes.add(SERVER, note);
    Ok(text)
}

/// A table has one limit for all subscriptions, so it lets out only what every instance did.
fn limited(table: &TableName, limits: &[&Fields]) -> String {
    let limits = Vec::from_iter(limits.iter().filter(|limit| limit.is_for(table)));
    let is_let_out = |column: &&String| {
        let lists = |limit: &Fields| limit.columns.iter().any(|own| same_column(own, column));
        limits.iter().all(|limit| lists(limit) == limit.is_allowed)
    };
    let (key, columns): (_, Vec<_>) = match limits.iter().find(|limit| limit.is_allowed) {
        Some(limit) => ("columns", limit.columns.iter().filter(is_let_out).cloned().collect()),
        None => ("exclude", limits.iter().flat_map(|limit| limit.columns.clone()).collect()),
    };
    let name = quoted(&table.to_string());
    format!("\n[[table]]\nname = {name}\ncapture = \"binlog\"\n{key} = {}\n", array(&columns))
}

/// One for each routing key. Unless it `is_alone` and has one key, each must list its tables.
fn subscriptions(
    instance: &Instance,
    tables: &[&TableName],
    is_alone: bool,
    names: &mut Targets,
    notes: &mut Notes,
) -> Result<String> {
    let (topics, mut by_key) = (Topics::of(&instance.properties)?, BTreeMap::<_, Vec<_>>::new());
    match topics.common_key().filter(|_| is_alone) {
        Some(key) => _ = by_key.insert(key, Vec::new()),
        None => {
            for table in tables {
                by_key.entry(topics.key_of(table)).or_default().push(table.to_string());
            }
            let note =
                "Its subscriptions list the tables that exist now. Add any later one to `tables`.";
            notes.add(&instance.properties.file, note);
        }
    }
    let (mut text, delivery) = (String::new(), delivery(instance, notes)?);
    for (key, tables) in by_key {
        let name = &instance.name[..instance.name.floor_char_boundary(LONGEST_NAME)];
        text += &format!("\n[[subscription]]\nname = {}\n", quoted(&names.claim(name)));
        if !tables.is_empty() {
            text += &format!("tables = {}\n", array(&tables));
        }
        text += &format!("routing_key = {}\n{delivery}", quoted(&key));
    }
    Ok(text)
}

/// The lines that all of an instance's subscriptions share.
fn delivery(instance: &Instance, notes: &mut Notes) -> Result<String> {
    let properties = &instance.properties;
    let exchange = properties.get("rabbitmq.exchange")?.or(properties.get("canal.mq.exchange")?);
    if exchange.is_none() {
        notes.add(
            SERVER,
            "It names no exchange, so the config has `canal`. Bind your queues to that.",
        );
    }
    let mut text = format!("exchange = {}\n", quoted(exchange.as_deref().unwrap_or("canal")));
    // Whatever its name says, this setting holds the type of the exchange.
    match properties.get("rabbitmq.deliveryMode")?.map(|kind| kind.to_lowercase()).as_deref() {
        Some(kind @ ("topic" | "direct" | "fanout")) => text += &format!("kind = \"{kind}\"\n"),
        _ => notes.add(SERVER, "If the exchange exists and is not a topic exchange, set `kind`."),
    }
    text += "format = \"canal\"\n";
    let binding = properties.get("rabbitmq.routingKey")?.unwrap_or_default();
    if let Some(queue) = properties.get("rabbitmq.queue")? {
        text += &format!("queues = {{ {} = {} }}\n", quoted(&queue), array(&[binding]));
    }
    let mut conditions = Vec::new();
    for op in ["insert", "update", "delete"] {
        if properties.is_on(&format!("canal.instance.filter.dml.{op}"))? {
            conditions.push(format!("op != '{op}'"));
        }
    }
    if !conditions.is_empty() {
        text += &format!("where = {}\n", quoted(&conditions.join(" and ")));
    }
    if properties.has("canal.mq.flatMessage") && !properties.is_on("canal.mq.flatMessage")? {
        let note = "`canal.mq.flatMessage` is off, and Rowrelay publishes only the flat JSON message. \
                    Change the consumers, or have them connect to a [[canal.destination]].";
        notes.add(SERVER, note);
    }
    for key in ["canal.instance.filter.query.ddl", "canal.instance.filter.rows"] {
        if properties.is_on(key)? {
            let note =
                format!("`{key}` kept some messages from the consumers, which now get them.");
            notes.add(&properties.file, note);
        }
    }
    Ok(text)
}
