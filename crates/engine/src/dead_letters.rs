//! The way out for parked changes.

use std::sync::Arc;

use anyhow::Result;
use rowrelay_broker::Route;
use rowrelay_mysql::parked::{self, Cause, Parked};
use rowrelay_mysql::{Database, Patience, Refresh, sinks, versions};
use rowrelay_schema::Selection;
use serde::Serialize;

use crate::{Mirror, Sink};

const PAGE: u32 = 500;

#[derive(Default, Serialize)]
pub struct Retried {
    pub cleared: u64,
    pub still_parked: u64,
}

/// Reads each row again, so a retry cannot bring back old data. A sink's letter goes to that sink
/// alone, and one of the relay's to every sink of its table.
pub async fn retry(
    database: &Database,
    routes: &[Route],
    sinks: &[Arc<dyn Sink>],
    mut letters: Vec<Parked>,
) -> Result<Retried> {
    let (count, naming) = (letters.len() as u64, database.naming().await?);
    let mut handled = Vec::new();
    for sink in sinks {
        let own = letters.extract_if(.., |letter| letter.sink == sink.name().as_str());
        handled.extend(retry_in(sink.as_ref(), own.collect()).await?);
    }
    for letter in letters {
        if letter.sink == parked::RELAY
            && let Some(route) = Route::position(routes, &naming, &letter.table)
            && let Some(key) = &letter.key
            && routes[route].table.schema().await?.parse_key(key.as_str()).is_ok()
        {
            versions::request_refreshes(database, &[(letter.table.clone(), key)]).await?;
            handled.push(letter);
        }
    }
    // Those that were refused again were parked anew just now, and so are not removed.
    let cleared = parked::remove(database, &handled).await?;
    Ok(Retried { cleared, still_parked: count - cleared })
}

/// Returns the letters that were tried: all but those whose row stayed locked.
async fn retry_in(sink: &dyn Sink, mut letters: Vec<Parked>) -> Result<Vec<Parked>> {
    let table = sink.table();
    let keys: Vec<_> = letters.iter().filter_map(|letter| letter.key.clone()).collect();
    if keys.len() < letters.len() {
        let reason = "an unreadable message was retried";
        sinks::request_pass(&table.database, sink.name(), reason).await?;
    }
    if !keys.is_empty() {
        sink.open().await?;
        let schema = table.schema().await?;
        let mut refresh =
            Refresh::begin(table, &schema, Selection::Keys(keys), Patience::Wait).await?;
        while let Some(changes) = refresh.next().await? {
            sink.receive(changes).await?;
        }
        let locked = refresh.put_off();
        letters.retain(|letter| letter.key.as_ref().is_none_or(|key| !locked.contains(key)));
    }
    Ok(letters)
}

impl Mirror {
    /// Clears a page of the dead letters whose key has had a later, good change. Returns where to go on.
    pub(crate) async fn clear_superseded(&self, after: u64) -> Result<u64> {
        let mut letters =
            parked::page(self.database(), self.name().as_str(), Cause::Refused, after, PAGE)
                .await?;
        let next = letters.get(PAGE as usize - 1).map_or(0, |last| last.id);
        letters.retain(|letter| letter.key.is_some());
        let keys: Vec<_> = letters.iter().filter_map(|letter| letter.key.clone()).collect();
        let mut held = self.store.read(&keys).await?.into_iter();
        letters.retain(|letter| held.next().is_some_and(|held| held.version > letter.version));
        parked::remove(self.database(), &letters).await?;
        Ok(next)
    }
}
