//! Reads the rows of the entries that have no payload.

use std::collections::HashMap;

use anyhow::Result;
use rowrelay_change::{Change, Key, Op};
use rowrelay_engine::{Published, Route};
use rowrelay_mysql::{Patience, Refresh, is_unavailable};
use rowrelay_runtime::explain;
use rowrelay_schema::Selection;

use super::Forwarder;
use crate::outbox::Entry;

/// The entries that ask for each key.
type Asked = HashMap<Key, Vec<Entry>>;

impl Forwarder<'_> {
    /// Publishes the current state of each key. The entries that this does not satisfy wait.
    pub(super) async fn refresh(&mut self, route: &Route, entries: Vec<Entry>) -> Result<()> {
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
                    self.shared.activity.busy();
                    self.pass_on(
                        self.shared.publisher.publish_refreshed(route, &changes).await?,
                        Vec::new(),
                    )
                    .await?;
                    self.note_missing_old_values(route, &changes).await?;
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
        self.pass_on(Published::default(), done).await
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
            let (table, error) = (&route.table.name, explain(&error));
            tracing::warn!(%table, error, "cannot read the table; its outbox rows wait");
        }
        self.waiting.extend(entries);
        Ok(())
    }
}
