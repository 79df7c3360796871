//! Turns one table's outbox rows into changes, and publishes them.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::Result;
use rowrelay_change::{Capture, Change, Key, Op, Payload, RawRow, TableName, Version};
use rowrelay_engine::{Published, Route};
use rowrelay_mysql::{Patience, PutOff, Refresh, Table, is_unavailable};
use rowrelay_runtime::failpoint;
use rowrelay_schema::Selection;
use rowrelay_state::memos;
use rowrelay_state::parked::{self, Cause, Parking};
use serde::Serialize;
use tokio::sync::mpsc::Sender;
use tokio::time::Instant;
use uuid::Uuid;

use crate::outbox::{Entry, PAGE_ROWS};
use crate::relay::Shared;

const NOTE_AGAIN_AFTER: Duration = Duration::from_secs(60);
/// Rows beyond this many are left in the outbox, for a survey to find again.
const WAITING_ROWS: usize = 10_000;
/// This few waiting rows go along with every refresh.
const FEW: usize = 100;
const SHORTEST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Publishes one table's entries, and keeps those whose rows must wait.
pub struct Forwarder<'a> {
    shared: &'a Shared,
    table: Option<TableName>,
    /// It takes each publication with the ids that are done once that is confirmed.
    published: Sender<(Published, Vec<u64>)>,
    /// The entries whose rows could not be read yet.
    waiting: VecDeque<Entry>,
    put_off: PutOff,
    is_unreadable: bool,
    pause: Duration,
    pub retry_at: Instant,
    /// When the table was last put on record as lacking the old values that it needs.
    lacked_old_values: Option<Instant>,
}

/// The entries that ask for each key.
type Asked = HashMap<Key, Vec<Entry>>;

impl<'a> Forwarder<'a> {
    pub fn new(
        shared: &'a Shared,
        table: Option<TableName>,
        published: Sender<(Published, Vec<u64>)>,
    ) -> Self {
        let (waiting, put_off, is_unreadable, lacked_old_values) = Default::default();
        let (pause, retry_at) = (SHORTEST_PAUSE, Instant::now());
        Forwarder {
            shared,
            table,
            published,
            waiting,
            put_off,
            is_unreadable,
            pause,
            retry_at,
            lacked_old_values,
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Whether more rows would only have to wait as well.
    pub fn is_stuck(&self) -> bool {
        self.is_unreadable && self.waiting.len() >= PAGE_ROWS
    }

    /// Publishes the payloads, and then refreshes the other entries and any waiting ones that are due.
    pub async fn forward(&mut self, mut entries: Vec<Entry>) -> Result<()> {
        if !entries.is_empty() {
            failpoint("relay.after_read");
        }
        let plan = self.shared.engine.plan();
        let Some(route) = self.table.as_ref().and_then(|table| plan.routes.get(table)) else {
            entries.extend(std::mem::take(&mut self.waiting));
            let unknown =
                entries.into_iter().map(|entry| (entry, "no [[table]] has this name".to_owned()));
            return self.park(unknown.collect()).await;
        };
        let mut key_only = self.publish_payloads(route, entries).await?;
        let is_due = Instant::now() >= self.retry_at;
        if self.is_unreadable && !is_due {
            self.waiting.extend(key_only);
            return Ok(());
        }
        let retries = is_due || !key_only.is_empty() && self.waiting.len() <= FEW;
        if retries {
            key_only.splice(..0, self.waiting.drain(..self.waiting.len().min(PAGE_ROWS)));
        }
        if key_only.is_empty() {
            return Ok(());
        }
        let outstanding = self.waiting.len() + key_only.len();
        self.refresh(route, key_only).await?;
        if retries {
            let has_moved = self.waiting.len() < outstanding;
            self.pause = if has_moved { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(self.pause * 2) };
            self.retry_at = Instant::now() + self.pause;
        }
        let excess = self.waiting.drain(self.waiting.len().min(WAITING_ROWS)..);
        self.shared.in_flight.give_back(excess.map(|entry| entry.id));
        // Forgetting only makes a row start over.
        if self.waiting.is_empty() || self.waiting.len() == WAITING_ROWS {
            self.put_off = PutOff::default();
        }
        Ok(())
    }

    /// Returns the entries whose rows must be read.
    async fn publish_payloads(&mut self, route: &Route, entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let (mut changes, mut done, mut key_only) = (Vec::new(), Vec::new(), Vec::new());
        // The payloads of a table that has never been described are passed on as they are.
        let has_payloads = entries.iter().any(|entry| entry.payload.is_some());
        let schema = if has_payloads { route.table.schema_for(&[]).await.ok() } else { None };
        for mut entry in entries {
            if route.table.capture == Capture::Binlog && !entry.own {
                // The binlog has this change too.
                done.push(entry.id);
                continue;
            }
            let payload = entry.payload.take().and_then(|bytes| Payload::decode(&bytes));
            let payload = payload.and_then(|payload| without_excluded(payload, &route.table));
            let key = match (&schema, &payload) {
                (Some(schema), Some(payload)) => {
                    schema.key_of_payload(&entry.key, &payload.row).ok()
                }
                _ => Some(Key::new(entry.key.as_str())),
            };
            // The refresh describes the table anew, and parks a key that still does not fit.
            let (Some(op), Some(key), Some(Payload { row, old, .. })) = (entry.op, key, payload)
            else {
                key_only.push(entry);
                continue;
            };
            done.push(entry.id);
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
        self.publish(route, &changes, done).await.map(|()| key_only)
    }

    /// Publishes the current state of each key. The entries that this does not satisfy wait.
    async fn refresh(&mut self, route: &Route, entries: Vec<Entry>) -> Result<()> {
        let schema = match route.table.schema().await {
            Ok(schema) => schema,
            Err(error) => return self.put_off_table(route, error, entries),
        };
        let (mut asked, mut malformed) = (Asked::new(), Vec::new());
        for entry in entries {
            match schema.parse_key(&entry.key) {
                Ok(key) => asked.entry(key).or_default().push(entry),
                Err(error) => malformed.push((entry, error.to_string())),
            }
        }
        self.park(malformed).await?;
        let keys = Selection::Keys(asked.keys().cloned().collect());
        let mut refresh = match Refresh::begin(&route.table, &schema, keys, Patience::PutOff).await
        {
            Ok(refresh) => refresh.continuing(std::mem::take(&mut self.put_off)),
            Err(error) => return self.put_off_table(route, error, asked.into_values().flatten()),
        };
        for entry in asked.values_mut().flatten() {
            entry.asked.get_or_insert(refresh.version());
        }
        let mut done = Vec::new();
        loop {
            match refresh.next().await {
                Ok(Some(mut changes)) => {
                    changes
                        .iter_mut()
                        .for_each(|change| done.extend(self.attribute(change, &mut asked)));
                    self.publish(route, &changes, Vec::new()).await?;
                }
                Ok(None) => break,
                Err(error) => {
                    self.shared.in_flight.give_back(done.into_iter());
                    return self.put_off_table(route, error, asked.into_values().flatten());
                }
            }
        }
        (self.put_off, self.is_unreadable) = (refresh.into_put_off(), false);
        self.waiting.extend(asked.into_values().flatten());
        // They are done only now, as the row of an absent key may have come under another spelling.
        Ok(self.published.send((Published::default(), done)).await?)
    }

    async fn publish<R: Serialize + Clone + Sync>(
        &mut self,
        route: &Route,
        changes: &[Change<R>],
        done: Vec<u64>,
    ) -> Result<()> {
        if changes.is_empty() && done.is_empty() {
            return Ok(());
        }
        self.shared.activity.busy();
        self.published.send((self.shared.publisher.publish(route, changes).await?, done)).await?;
        // This tells `status` that an expression is being asked about old values which nobody knows.
        if route.needs_old_values
            && self.lacked_old_values.is_none_or(|at| at.elapsed() > NOTE_AGAIN_AFTER)
            && changes.iter().any(|change| change.op == Op::Update && change.old.is_none())
        {
            memos::note(
                &route.table.database,
                memos::Kind::KeyOnly,
                &route.table.name.to_string(),
                "",
            )
            .await?;
            self.lacked_old_values = Some(Instant::now());
        }
        Ok(())
    }

    /// Makes a refreshed row stand in for the entries that had asked before its version was drawn,
    /// and returns their ids.
    fn attribute(&self, change: &mut Change, asked: &mut Asked) -> Vec<u64> {
        let (version, entries) = (Some(change.version), asked.get_mut(&change.key).into_iter());
        let satisfied =
            entries.flat_map(|entries| entries.extract_if(.., |entry| entry.asked <= version));
        let satisfied = Vec::from_iter(satisfied);
        if let Some(last) = satisfied.iter().max_by_key(|entry| entry.id) {
            (change.id, change.written_at) = (self.change_id(last), last.created_at);
            change.traceparent.clone_from(&last.traceparent);
        }
        if change.op == Op::Update && satisfied.iter().any(|entry| entry.op == Some(Op::Insert)) {
            change.op = Op::Insert;
        }
        satisfied.into_iter().map(|entry| entry.id).collect()
    }

    /// The same each time a row is published. The time tells apart ids reissued after a restore.
    fn change_id(&self, entry: &Entry) -> Uuid {
        let name = [entry.id.to_be_bytes(), entry.created_at.timestamp_micros().to_be_bytes()];
        Uuid::new_v5(&self.shared.installation, name.as_flattened())
    }

    /// A table that was dropped, is locked or cannot be read is tried again, and fails nothing else.
    fn put_off_table(
        &mut self,
        route: &Route,
        error: anyhow::Error,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<()> {
        if is_unavailable(&error) {
            return Err(error);
        }
        if !std::mem::replace(&mut self.is_unreadable, true) {
            let (table, error) = (&route.table.name, format!("{error:#}"));
            tracing::warn!(%table, error, "cannot read the table; its outbox rows wait");
        }
        self.waiting.extend(entries);
        Ok(())
    }

    async fn park(&self, entries: Vec<(Entry, String)>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let parking = |(Entry { table, key, id, .. }, reason)| {
            (id, Parking::row(&table, Key::new(key), Version(id), Cause::Refused, reason))
        };
        let (ids, parkings): (_, Vec<_>) = entries.into_iter().map(parking).unzip();
        parked::park(&self.shared.engine.database, parked::RELAY, &parkings).await?;
        Ok(self.published.send((Published::default(), ids)).await?)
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
