//! The events that carry rows.

use anyhow::{Result, bail};
use mysql_common::binlog::events::{RowsEventData, TableMapEvent};
use rowrelay_change::{Key, Op, TableName, Version};
use rowrelay_engine::Route;
use rowrelay_schema::{Schema, TableKey};
use rowrelay_state::checkpoint;

use super::{Interpreter, Transaction};
use crate::batch::Saving;
use crate::rows::{self, Shown};
use rowrelay_replication::Layout;
use rowrelay_replication::image::{self, Images};

/// A table as the binlog last described it.
pub struct Mapped {
    /// The event as it was. MySQL repeats it for every statement.
    described_by: Vec<u8>,
    name: TableName,
    route: Option<usize>,
    /// `None` if its rows are of no interest, or cannot be read.
    layout: Option<Layout>,
    /// `None` if its rows must be refreshed, which tells whether they are safe to pass on.
    shown: Option<Shown>,
    /// See [`Batch::ordered`](crate::batch::Batch::ordered).
    is_ordered: bool,
    /// Whether it has a virtual column that its writer computed in its own time zone.
    follows_zone: bool,
}

impl Interpreter<'_> {
    pub(super) async fn map_table(&mut self, map: &TableMapEvent<'_>, raw: &[u8]) -> Result<()> {
        if self.tables.get(&map.table_id()).is_some_and(|known| known.described_by == raw) {
            return Ok(());
        }
        let name = TableName {
            schema: Some(map.database_name().into_owned()),
            table: map.table_name().into_owned(),
        };
        let route = self.route_of(&name);
        if route.is_none() {
            self.wait_if_wanted(&name).await?;
        }
        let of_interest = route.is_some()
            || self.is_own(&name, checkpoint::TABLE)
            || self.cascades.has_children(&name);
        let followed = route.map(|route| &self.following.routes[route]);
        let key = followed.map_or(&TableKey::Primary, |route| &route.table.key);
        let layout = match of_interest {
            true => self.definitions.layout(map, key, self.tracker.position()).await?.ok(),
            false => None,
        };
        // The table's next rows may have names again, under the same table id.
        let raw = if of_interest && layout.is_none() { &[] } else { raw };
        let shown =
            layout.as_ref().zip(followed).and_then(|(it, route)| Shown::of(it, &route.table));
        let is_ordered = layout.as_ref().zip(followed).is_some_and(|(layout, route)| {
            self.following.plan.stores_of(route).any(|store| store.passes_names_on(&layout.schema))
        });
        let follows_zone = layout.is_some()
            && followed.is_some_and(may_reread)
            && self.describe(&name).await?.is_some_and(|schema| schema.follows_zone());
        self.tables.insert(
            map.table_id(),
            Mapped {
                described_by: raw.to_vec(),
                name,
                route,
                layout,
                shown,
                is_ordered,
                follows_zone,
            },
        );
        Ok(())
    }

    pub fn reads_rows(&self, table_id: u64) -> bool {
        self.tables.get(&table_id).is_some_and(|mapped| mapped.layout.is_some())
    }

    pub(super) fn rows(&mut self, event: &RowsEventData) {
        // Taken out for the moment, so that the rest of `self` can be changed.
        let Some(mapped) = self.tables.remove(&event.table_id()) else {
            return self.reconcile_all("the binlog holds rows of a table that it did not describe");
        };
        let images = mapped
            .layout
            .as_ref()
            .and_then(|layout| Some((layout, image::read(event, layout).ok()?)));
        if let Some(transaction) = &mut self.transaction
            && !mapped.name.table.starts_with("rowrelay_")
        {
            transaction.saving = transaction.saving.max(Saving::Soon);
            transaction.routes.extend(mapped.route);
        }
        if event.columns_before_image().is_none() && self.is_own(&mapped.name, "rowrelay_outbox") {
            // A large payload comes without its row, and its id may be any.
            let id = Version(image::first_id(event).unwrap_or(u64::MAX));
            self.batch.highest_outbox_id = self.batch.highest_outbox_id.max(Some(id));
        }
        self.cascade(&mapped.name, event, images.as_ref());
        match (mapped.route, &images) {
            (Some(route), Some((layout, images))) => {
                self.batch.ordered.extend(mapped.is_ordered.then_some(route));
                if self.following.may_fold {
                    self.batch.allow_folding(route, self.following.needs[route]);
                }
                images.iter().for_each(|images| self.row(route, layout, images, &mapped));
            }
            (Some(route), None) => {
                let reason = "its rows were logged in a form that cannot be read";
                self.batch.reconciles.insert(route, reason);
                if let Some(held) = self.held(route) {
                    held.reconciles.insert(route, reason);
                }
            }
            (None, Some((layout, images))) if self.is_own(&mapped.name, checkpoint::TABLE) => {
                self.hear_call(layout, images)
            }
            (None, _) => {}
        }
        self.tables.insert(event.table_id(), mapped);
    }

    fn row(&mut self, route: usize, layout: &Layout, images: &Images, mapped: &Mapped) {
        let Route { table, sinks, .. } = &self.following.routes[route];
        let changes = self.transaction.as_mut().and_then(|transaction| {
            let logged = rows::changes(images, layout, table, mapped.shown.as_ref()?)?;
            Some(Vec::from_iter(logged.into_iter().map(|logged| transaction.change(logged))))
        });
        if changes.is_none() || self.transaction.as_ref().is_some_and(|open| open.xa.is_some()) {
            self.note_refreshed_insert(route, layout, images);
        }
        let keys = || rows::keys(images, layout, table);
        match &self.transaction {
            Some(Transaction { xa: Some(_), .. }) => {
                if let Some(held) = self.held(route) {
                    held.add(route, changes, keys);
                }
                // It is not committed yet, so the refresh waits for the outcome.
                if !sinks.is_empty() {
                    match keys() {
                        Some(keys) => self.reread(route, keys),
                        None => self.batch.add(route, None, keys),
                    }
                }
            }
            Some(Transaction { in_plain_zone: false, .. }) if mapped.follows_zone => {
                let upserts = changes.iter().flatten().filter(|change| change.op != Op::Delete);
                self.reread(route, upserts.map(|change| change.key.clone()));
                // The change still goes first, as a refresh knows nothing of the old values.
                self.batch.add(route, changes, keys);
            }
            _ => self.batch.add(route, changes, keys),
        }
    }

    fn reread(&mut self, route: usize, keys: impl IntoIterator<Item = Key>) {
        let requests = match self.following.routes[route].dependents.is_empty() {
            true => &mut self.batch.refreshes,
            false => &mut self.batch.rereads,
        };
        requests.extend(keys.into_iter().map(|key| (route, key)));
    }

    fn hear_call(&mut self, layout: &Layout, images: &[Images]) {
        for Images { before, after } in images {
            let called = |image: &Option<image::Image>| {
                image.as_ref()?.row(layout, |_, name| name == "called")?.get("called")?.as_u64()
            };
            if let Some(transaction) = &mut self.transaction
                && let Some(call) = called(after)
                && called(before) != Some(call)
            {
                (transaction.call, transaction.saving) = (call, Saving::Now);
            }
        }
    }

    /// A new table that the config wants is about to be picked up. Its rows must not be passed first.
    async fn wait_if_wanted(&self, name: &TableName) -> Result<()> {
        if (self.following.plan.wants)(name) && self.describe(name).await?.is_some() {
            bail!("waiting for table `{name}` to be picked up");
        }
        Ok(())
    }

    /// The table as it is now. `None` if it is gone again.
    async fn describe(&self, name: &TableName) -> Result<Option<Schema>> {
        self.following.database.describe_columns(name).await
    }

    pub(super) fn route_of(&self, name: &TableName) -> Option<usize> {
        let fold = |name: &TableName| {
            let full = format!("{}.{}", name.schema_or(self.following.database.name()), name.table);
            if self.folds_names { full.to_lowercase() } else { full }
        };
        let wanted = fold(name);
        self.following.routes.iter().position(|route| fold(&route.table.name) == wanted)
    }

    fn is_own(&self, name: &TableName, table: &str) -> bool {
        name.table == table
            && name.schema_or("").eq_ignore_ascii_case(self.following.database.name())
    }
}

/// Whether a logged value can mislead one of its sinks, and the row can then be read by its key.
/// A dependent that names no columns takes only the key.
fn may_reread(Route { table, sinks, dependents, .. }: &Route) -> bool {
    !matches!(table.key, TableKey::Loose(_))
        && (!sinks.is_empty() || dependents.iter().any(|dependent| dependent.columns.is_some()))
}
