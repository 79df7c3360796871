//! Whether each sink fits its table or view, and is ours to write.

use anyhow::Result;
use rowrelay_change::{Row, SinkKind};
use rowrelay_diagnosis::ask_each;
use rowrelay_engine::{Mirror, Projection, Sink};
use rowrelay_runtime::Refusal;

use super::report::Report;
use super::{Depth, stores};
use crate::system::System;
use crate::tables::{ProjectionConfig, Rows, TableConfig};

/// The servers that passed their own checks.
#[derive(Clone, Copy)]
pub struct Usable {
    pub broker: bool,
    pub stores: stores::Usable,
}

pub async fn check(
    system: &System,
    projections: &[&ProjectionConfig],
    tables: &[&TableConfig],
    usable: Usable,
    depth: Depth,
    report: &mut Report,
) {
    let check = |index: usize| async move {
        let mut report = Report::default();
        match projections.get(index) {
            Some(config) => check_stores(system, config, usable, depth, &mut report).await,
            None => {
                let table = tables[index - projections.len()];
                check_subscriptions(system, table, usable, depth, &mut report).await
            }
        }
        Ok((true, report))
    };
    let answers =
        ask_each("a server", depth.limit(), projections.len() + tables.len(), check).await;
    let names = projections.iter().map(|config| &config.name);
    for (name, answer) in names.chain(tables.iter().map(|table| &table.name)).zip(answers) {
        report.take_in(&format!("the sinks of {name}"), answer);
    }
}

async fn check_stores(
    system: &System,
    config: &ProjectionConfig,
    usable: Usable,
    depth: Depth,
    report: &mut Report,
) {
    let section = config.section();
    let Ok(projection) = system.projection(config) else { return };
    let sample = sample(&*projection, &format!("{section} {}", config.name), depth, report).await;
    // A client that cannot be built is a fault of the config.
    let mirrors = system.mirrors_of(config);
    for mirror in mirrors.unwrap_or_default() {
        let sink = mirror.name();
        if !(if sink.kind() == SinkKind::Search {
            usable.stores.search
        } else {
            usable.stores.redis
        }) {
            continue;
        }
        match check_store(&mirror, sample.as_deref()).await {
            Ok(advice) => {
                report.pass(sink.as_str(), format!("fits the {section}, and is ours to write"));
                advice.iter().for_each(|advice| report.advise(sink.as_str(), advice));
            }
            Err(error) if error.is::<Refusal>() => {
                let fix = unique_columns(config, &mirror).await.unwrap_or_else(|| {
                    format!("do as that says, or correct [{section}.{}] of {config}", sink.kind())
                });
                report.refusal(sink.as_str(), error, fix);
            }
            Err(error) => report.fault(
                sink.as_str(),
                error,
                "give Rowrelay's user on that server the rights in docs/security.md",
            ),
        }
    }
}

/// The fix for a cache whose `key` is refused, where one more index may not be enough.
async fn unique_columns(config: &ProjectionConfig, mirror: &Mirror) -> Option<String> {
    let rule = match config.rows {
        Rows::Table => return None,
        Rows::Shards { .. } => "An index is unique only within one shard, so no other will do",
        Rows::View { .. } => {
            "In a view, an index counts only if it is on the table that holds its key, and its columns \
             are selected as they are; see docs/views.md"
        }
    };
    let cache = config.cache.iter().find(|cache| cache.sink_name() == *mirror.name())?;
    let origin = mirror.origin().await.ok()?;
    cache.check_key(&origin.schema, &origin.unique_keys().await.ok()?).err()?;
    let key = origin.schema.key.iter().map(|column| format!("{{{}}}", column.name));
    Some(format!("put {} in the cache's `key`. {rule}", Vec::from_iter(key).join(" and ")))
}

async fn check_subscriptions(
    system: &System,
    table: &TableConfig,
    usable: Usable,
    depth: Depth,
    report: &mut Report,
) {
    if table.subscriptions.is_empty() {
        return;
    }
    // If its rows cannot be read, that was reported with its stores.
    let sample = sample(&system.table(table), "", depth, &mut Report::default()).await;
    let asks_broker = usable.broker && depth == Depth::Thorough;
    for subscription in system.subscriptions_of(table).unwrap_or_default() {
        let result = subscription.try_out(asks_broker, sample.as_deref().unwrap_or_default()).await;
        report.note(
            subscription.name().as_str(),
            result.map(|()| "fits the table"),
            "correct its [[subscription]]",
        );
    }
}

/// The first rows, to try the settings on. At start-up there are none.
async fn sample(
    projection: &dyn Projection,
    subject: &str,
    depth: Depth,
    report: &mut Report,
) -> Option<Vec<Row>> {
    if depth == Depth::Start {
        return None;
    }
    let read = async {
        let schema = projection.schema().await?;
        if let Some(table) = projection.as_table() {
            return Ok((table.sample(&schema).await?, Vec::new()));
        }
        let mut reading = projection.read(&schema, projection.keys(&schema, None, 0..100).await?);
        let mut rows = Vec::new();
        while rows.is_empty()
            && let Some(page) = reading.next().await?
        {
            rows.extend(page.into_iter().filter_map(|(_, row)| row));
        }
        anyhow::Ok((rows, reading.unreadable))
    };
    let (rows, unreadable) = read
        .await
        .map_err(|error| report.fault(subject, error, "mend that, so that its rows can be read"))
        .ok()?;
    if let Some((_, reason)) = unreadable.first() {
        report.advise(
            subject,
            format!("{} of its first keys would be parked: {reason}", unreadable.len()),
        );
    }
    Some(rows)
}

/// Returns advice. With no sample, it makes only the quick check.
async fn check_store(mirror: &Mirror, sample: Option<&[Row]>) -> Result<Vec<String>> {
    let origin = mirror.origin().await?;
    let Some(sample) = sample else {
        return mirror.store.check(&origin).await.map(|()| Vec::new());
    };
    mirror.try_out(&origin, sample).await
}
