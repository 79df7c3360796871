//! The one loop that reads rows again and writes them straight into a sink.
//!
//! A key that cannot be read yet is *put off*: it is parked in MySQL, and so outlives the process.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use rowrelay_change::{Change, Key, Version};
use rowrelay_mysql::{Patience, Refresh};
use rowrelay_schema::{Schema, Selection};
use rowrelay_state::parked::{self, Cause, Parked, Parking};

use crate::Sink;

const PAGE: u32 = 2000;
const PAUSE: Duration = Duration::from_millis(200);

/// What one refresh did.
#[derive(Default)]
pub(crate) struct Refreshed {
    pub version: Version,
    pub rows: usize,
    /// The keys that are still to be refreshed.
    pub left: Vec<Key>,
    /// The keys whose rows the sink hides, and so has deleted.
    pub hidden: HashSet<Key>,
}

/// What to do about a key that has no row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Absent {
    Delete,
    Skip,
}

/// Copies the rows that are there, for a sink that is known to hold none of the others. Deleting
/// each row that a filter hides would cost as much as writing it.
pub(crate) async fn present_rows(
    sink: &dyn Sink,
    schema: &Schema,
    selection: Selection,
) -> Result<usize> {
    let refreshed = attempt(sink, schema, selection, Patience::PutOff, Absent::Skip).await?;
    put_off(sink, refreshed.version, refreshed.left).await.map(|()| refreshed.rows)
}

/// Refreshes these rows, and puts off those that it cannot.
pub(crate) async fn rows(
    sink: &dyn Sink,
    schema: &Schema,
    selection: Selection,
    patience: Patience,
) -> Result<Refreshed> {
    let mut refreshed = attempt(sink, schema, selection, patience, Absent::Delete).await?;
    put_off(sink, refreshed.version, std::mem::take(&mut refreshed.left)).await?;
    Ok(refreshed)
}

/// Leaves keys for the supervisor to refresh.
pub(crate) async fn put_off(sink: &dyn Sink, version: Version, keys: Vec<Key>) -> Result<()> {
    let (table, reason) = (sink.projection().name().to_string(), "the row must be read again");
    let parking = |key| Parking::row(&table, key, version, Cause::Busy, reason.to_owned());
    parked::park(
        sink.database(),
        sink.name().as_str(),
        &Vec::from_iter(keys.into_iter().map(parking)),
    )
    .await
}

/// Refreshes the keys of these entries, and removes the entries of those that it could. It returns
/// how many it removed, which leaves out any that were parked again meanwhile.
pub(crate) async fn parked(
    sink: &dyn Sink,
    schema: &Schema,
    mut entries: Vec<Parked>,
) -> Result<u64> {
    let keys = Selection::Keys(entries.iter().filter_map(|entry| entry.key.clone()).collect());
    let left: HashSet<_> = attempt(sink, schema, keys, Patience::Wait, Absent::Delete)
        .await?
        .left
        .into_iter()
        .collect();
    entries.retain(|entry| entry.key.as_ref().is_none_or(|key| !left.contains(key)));
    parked::remove(sink.database(), &entries).await
}

/// Refreshes pages of the put-off keys that follow `after`, and moves that along. It stops at the
/// end, or at a page of which most must wait, so that a long transaction costs MySQL little.
pub(crate) async fn retry(sink: &dyn Sink, schema: &Schema, after: &mut u64) -> Result<()> {
    loop {
        let page =
            parked::page(sink.database(), sink.name().as_str(), Cause::Busy, *after, PAGE).await?;
        *after = page.get(PAGE as usize - 1).map_or(0, |last| last.id);
        if page.is_empty() || parked(sink, schema, page).await? < u64::from(PAGE / 2) || *after == 0
        {
            return Ok(());
        }
    }
}

/// Retries until no key is put off.
pub(crate) async fn finish(sink: &dyn Sink, schema: &Schema) -> Result<()> {
    let mut after = 0;
    while parked::oldest_put_off(sink.database(), sink.name()).await?.is_some() {
        retry(sink, schema, &mut after).await?;
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

async fn attempt(
    sink: &dyn Sink,
    schema: &Schema,
    selection: Selection,
    patience: Patience,
    absent: Absent,
) -> Result<Refreshed> {
    let (mut refreshed, mut unsure) = once(sink, schema, selection, patience, absent).await?;
    // What stood in the way of these has been passed by now, so a new version is likely to do.
    if !unsure.is_empty() {
        let again;
        (again, unsure) =
            once(sink, schema, Selection::Keys(unsure), patience, Absent::Delete).await?;
        refreshed.left.extend(again.left.into_iter().chain(unsure));
    }
    Ok(refreshed)
}

/// It also returns the keys that the sink was unsure of.
async fn once(
    sink: &dyn Sink,
    schema: &Schema,
    selection: Selection,
    patience: Patience,
    absent: Absent,
) -> Result<(Refreshed, Vec<Key>)> {
    // A load has built the links beforehand, and those of a table follow its published changes.
    let relinks = absent == Absent::Delete && sink.projection().as_table().is_none();
    let keys = match (sink.as_mirror(), &selection) {
        (Some(mirror), Selection::Keys(keys)) if relinks => Some((mirror, keys.clone())),
        _ => None,
    };
    let mut refresh = Refresh::begin(sink.projection(), schema, selection, patience).await?;
    let linked = match keys {
        Some((mirror, keys)) => {
            Some((mirror, mirror.links_of_keys(schema, &keys, refresh.version()).await?))
        }
        None => None,
    };
    let (mut rows, mut unsure, mut hidden) = (0, Vec::new(), HashSet::new());
    while let Some(mut changes) = refresh.next().await? {
        if absent == Absent::Skip {
            changes.retain(|change| change.after().is_some_and(|row| !sink.hides(schema, row)));
        } else {
            let is_hidden =
                |change: &&Change| change.after().is_some_and(|row| sink.hides(schema, row));
            hidden.extend(changes.iter().filter(is_hidden).map(|change| change.key.clone()));
        }
        rows += changes.len();
        unsure.extend(sink.receive_refreshed(schema, changes).await?);
    }
    if let Some((mirror, linked)) = linked {
        mirror.write_links(&linked).await?;
    }
    let (table, version) = (sink.projection().name().to_string(), refresh.version());
    let parking = |(key, reason)| Parking::row(&table, key, version, Cause::Refused, reason);
    let unreadable = Vec::from_iter(refresh.take_unreadable().into_iter().map(parking));
    parked::park(sink.database(), sink.name().as_str(), &unreadable).await?;
    Ok((Refreshed { version, rows, left: refresh.into_put_off().keys(), hidden }, unsure))
}
