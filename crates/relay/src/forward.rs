//! Turns outbox rows into changes, and publishes them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_broker::{Feed, Route};
use rowrelay_change::{Capture, Change, Key, Op, Payload, RawRow, TableName, Version};
use rowrelay_mysql::parked::{self, Cause, Parking, Subject};
use rowrelay_mysql::{
    Database, Described, Naming, Patience, Refresh, Table, is_unavailable, memos,
};
use rowrelay_schema::{Schema, Selection};
use uuid::Uuid;

use crate::outbox::Entry;

const NOTE_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub struct Forwarder<'a> {
    pub database: &'a Database,
    pub routes: &'a [Route],
    pub installation: Uuid,
    pub naming: Naming,
    pub feed: Feed,
    /// When each table was last put on record as lacking the old values that it needs.
    pub lacked_old_values: HashMap<TableName, Instant>,
    pub patience: Patience,
    /// By the table's name in the config, for checking the keys of payloads.
    pub described: HashMap<String, Described>,
}

#[derive(Default)]
pub struct Forwarded {
    /// Confirmed by the broker or parked, so safe to delete.
    pub done: Vec<u64>,
    /// Their rows could not be read just now.
    pub put_off: Vec<Entry>,
}

impl Forwarder<'_> {
    pub async fn forward(&mut self, entries: Vec<Entry>) -> Result<Forwarded> {
        let mut forwarded = Forwarded::default();
        // By route rather than by name: `orders` and `shop.orders` may be one table, whose order matters.
        let mut by_route = BTreeMap::<Option<usize>, Vec<Entry>>::new();
        let mut routes = HashMap::new();
        for entry in entries {
            let route = *routes
                .entry(entry.table.clone())
                .or_insert_with(|| Route::position(self.routes, &self.naming, &entry.table));
            by_route.entry(route).or_default().push(entry);
        }
        for (route, entries) in by_route {
            match route {
                Some(index) => {
                    self.forward_table(&self.routes[index], entries, &mut forwarded).await?
                }
                None => {
                    let unknown = entries
                        .into_iter()
                        .map(|entry| (entry, "no [[table]] has this name".to_owned()));
                    self.park(unknown.collect(), &mut forwarded).await?;
                }
            }
        }
        Ok(forwarded)
    }

    async fn forward_table(
        &mut self,
        route: &Route,
        entries: Vec<Entry>,
        forwarded: &mut Forwarded,
    ) -> Result<()> {
        let (mut changes, mut key_only) = (Vec::with_capacity(entries.len()), Vec::new());
        let has_payloads = entries.iter().any(|entry| entry.payload.is_some());
        let schema = if has_payloads { self.describe(&route.table).await } else { None };
        for mut entry in entries {
            if route.table.capture == Capture::Binlog && !entry.own {
                // The binlog has this change too.
                forwarded.done.push(entry.id);
                continue;
            }
            let payload = entry.payload.take().and_then(|bytes| Payload::decode(&bytes));
            let payload = payload.and_then(|payload| without_excluded(payload, &route.table));
            let Some((op, Payload { row, old, .. })) = entry.op.zip(payload) else {
                key_only.push(entry);
                continue;
            };
            let key = match &schema {
                Some(schema) => schema.key_of_payload(&entry.key, &row),
                None => Ok(Key::new(entry.key.as_str())),
            };
            let Ok(key) = key else {
                // The refresh describes the table anew, and parks a key that still does not fit.
                key_only.push(entry);
                continue;
            };

            forwarded.done.push(entry.id);
            changes.push(Change {
                id: self.change_id(&entry),
                key,
                op,
                version: Version(entry.id),
                written_at: entry.created_at,
                row: Some(row),
                old,
                traceparent: entry.traceparent,
                moved: None,
            });
        }
        self.feed.publish(route, &changes).await?;
        self.note_unknown_old_values(route, &changes).await?;
        if key_only.is_empty() { Ok(()) } else { self.refresh(route, key_only, forwarded).await }
    }

    /// `None` for a table that has never been described. Its payloads are passed on as they are.
    async fn describe(&mut self, table: &Table) -> Option<Arc<Schema>> {
        let described = self.described.entry(table.name.to_string()).or_default();
        if described.fitting(table, &[]).await.is_err() {
            described.set(table.schema().await.ok()?);
        }
        described.fitting(table, &[]).await.ok()
    }

    /// Publishes the current state of each key that an entry names.
    async fn refresh(
        &mut self,
        route: &Route,
        entries: Vec<Entry>,
        forwarded: &mut Forwarded,
    ) -> Result<()> {
        let schema = match route.table.schema().await {
            Ok(schema) => schema,
            Err(error) => return self.put_off_table(route, error, entries, forwarded),
        };
        let (mut by_key, mut malformed) = (HashMap::<Key, Vec<Entry>>::new(), Vec::new());
        for entry in entries {
            match schema.parse_key(&entry.key) {
                Ok(key) => by_key.entry(key).or_default().push(entry),
                Err(error) => malformed.push((entry, error.to_string())),
            }
        }
        self.park(malformed, forwarded).await?;

        let keys = Selection::Keys(by_key.keys().cloned().collect());
        let mut refresh = Refresh::begin(&route.table, &schema, keys, self.patience).await?;
        loop {
            let mut changes = match refresh.next().await {
                Ok(Some(changes)) => changes,
                Ok(None) => break,
                Err(error) => {
                    return self.put_off_table(
                        route,
                        error,
                        by_key.into_values().flatten(),
                        forwarded,
                    );
                }
            };
            for change in &mut changes {
                self.attribute(change, by_key.get(&change.key).map_or(&[], Vec::as_slice));
            }
            self.feed.publish(route, &changes).await?;
            self.note_unknown_old_values(route, &changes).await?;
        }
        forwarded
            .put_off
            .extend(refresh.put_off().iter().filter_map(|key| by_key.remove(key)).flatten());
        forwarded.done.extend(by_key.values().flatten().map(|entry| entry.id));
        Ok(())
    }

    /// Tells `status` that an expression is being asked about old values which nobody knows.
    async fn note_unknown_old_values<R>(
        &mut self,
        route: &Route,
        changes: &[Change<R>],
    ) -> Result<()> {
        let table = &route.table.name;
        if route.needs_old_values
            && self.lacked_old_values.get(table).is_none_or(|at| at.elapsed() > NOTE_AGAIN_AFTER)
            && changes.iter().any(|change| change.op == Op::Update && change.old.is_none())
        {
            memos::note(self.database, memos::Kind::KeyOnly, &table.to_string(), "").await?;
            self.lacked_old_values.insert(table.clone(), Instant::now());
        }
        Ok(())
    }

    /// Makes a refresh stand in for the entries that asked for it.
    fn attribute(&self, change: &mut Change, entries: &[Entry]) {
        let Some(last) = entries.last() else { return };
        change.id = self.change_id(last);
        change.written_at = last.created_at;
        change.traceparent.clone_from(&last.traceparent);
        if change.op == Op::Update && entries.iter().any(|entry| entry.op == Some(Op::Insert)) {
            change.op = Op::Insert;
        }
    }

    /// The same each time a row is published. The time tells apart ids reissued after a restore.
    fn change_id(&self, entry: &Entry) -> Uuid {
        let name = [entry.id.to_be_bytes(), entry.created_at.timestamp_micros().to_be_bytes()];
        Uuid::new_v5(&self.installation, name.as_flattened())
    }

    /// A table that was dropped or cannot be read must not hold up the others.
    fn put_off_table(
        &self,
        route: &Route,
        error: anyhow::Error,
        entries: impl IntoIterator<Item = Entry>,
        forwarded: &mut Forwarded,
    ) -> Result<()> {
        if is_unavailable(&error) {
            return Err(error);
        }
        tracing::warn!(table = %route.table.name, error = format!("{error:#}"), "cannot read the table; its outbox rows wait");
        forwarded.put_off.extend(entries);
        Ok(())
    }

    async fn park(&self, entries: Vec<(Entry, String)>, forwarded: &mut Forwarded) -> Result<()> {
        forwarded.done.extend(entries.iter().map(|(entry, _)| entry.id));
        let parking = |(entry, reason): (Entry, String)| Parking {
            table: entry.table,
            subject: Subject::Row(Key::new(entry.key), Version(entry.id)),
            cause: Cause::Refused,
            reason,
        };
        parked::park(
            self.database,
            parked::RELAY,
            &entries.into_iter().map(parking).collect::<Vec<_>>(),
        )
        .await
    }
}

fn without_excluded(payload: Payload<RawRow>, table: &Table) -> Option<Payload<RawRow>> {
    if table.columns.lets_all_out() {
        return Some(payload);
    }
    payload.edit(|row, old| {
        if let Some(old) = old {
            table.columns.strip(old);
        }
        // A payload that lacks an excluded column may hold it under a new name.
        table.columns.strip(row)
    })
}
