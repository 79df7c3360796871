//! The rows that a foreign key changes when a parent's row does, and that the binlog leaves out.

use mysql_common::binlog::events::RowsEventData;
use rowrelay_change::TableName;
use rowrelay_engine::Route;
use rowrelay_engine::cascade::{Spread, key_names};
use rowrelay_mysql::same_column;
use rowrelay_replication::Layout;
use rowrelay_replication::image::{Cell, Images};
use rowrelay_state::cascades::{Effect, subject_of};

use super::{Interpreter, Transaction};
use crate::cascades::Xid;

impl Interpreter<'_> {
    /// `images` is `None` if the event cannot be read.
    pub(super) fn cascade(
        &mut self,
        parent: &TableName,
        event: &RowsEventData,
        images: Option<&(&Layout, Vec<Images>)>,
    ) {
        if event.columns_before_image().is_none() {
            return;
        }
        let mut referenced =
            Vec::from_iter(self.cascades.from(parent).flat_map(|key| key.referenced.clone()));
        referenced.sort();
        referenced.dedup();
        if referenced.is_empty() {
            return;
        }
        let Some((layout, images)) = images else {
            let is_update = event.columns_after_image().is_some();
            self.spread(
                parent,
                if is_update { Effect::Update(referenced) } else { Effect::Delete },
                &[],
            );
            return;
        };
        let place = |name: &String| layout.fields.iter().position(|it| same_column(&it.name, name));
        let places = Vec::from_iter(referenced.iter().map(place));
        let names = |wanted: &dyn Fn(Option<usize>) -> bool| {
            let chosen = referenced.iter().zip(&places).filter(|&(_, &place)| wanted(place));
            Vec::from_iter(chosen.map(|(name, _)| name.clone()))
        };
        let mut last: Option<((Effect, Vec<String>), Spread)> = None;
        for Images { before, after } in images {
            let Some(before) = before else { continue };
            let effect = after.as_ref().map_or(Effect::Delete, |after| {
                let differs =
                    |at: usize| after.0[at] != Cell::Unknown && after.0[at] != before.0[at];
                Effect::Update(names(&|place| place.is_none_or(differs)))
            });
            if matches!(&effect, Effect::Update(changed) if changed.is_empty()) {
                continue;
            }
            let is_logged =
                |at: usize, _: &str| places.contains(&Some(at)) && before.0[at] != Cell::Unknown;
            let former = before.row(layout, is_logged);
            let present = after.as_ref().map(|after| after.over(before).row(layout, is_logged));
            let is_readable = former.is_some() && !matches!(present, Some(None));
            let case =
                (effect, names(&|place| is_readable && place.is_some_and(|at| is_logged(at, ""))));
            let spread = match last.take() {
                Some((known, spread)) if known == case => spread,
                _ => self.spread(parent, case.0.clone(), &case.1),
            };
            let xid = xid_of(&self.transaction);
            for trace in &spread.traces {
                if let Some(former) = former.as_ref().and_then(|row| trace.former(row)) {
                    let present = present.iter().flatten().find_map(|row| trace.present(row));
                    self.batch.cascades.find(trace, xid, former, present);
                }
            }
            last = Some((case, spread));
        }
    }

    /// For an insert that will come as a refresh, from which a store cannot tell that a cascade may
    /// have deleted an earlier row of its key.
    pub(super) fn note_refreshed_insert(&mut self, route: usize, layout: &Layout, images: &Images) {
        let Route { table, sinks, .. } = &self.following.routes[route];
        let Images { before, after: Some(after) } = images else { return };
        if self.cascades.has_children(&table.name)
            && let Some(key) = after.over(before.as_ref().unwrap_or(after)).key(layout)
            && before.as_ref().is_none_or(|before| before.key(layout).as_ref() != Some(&key))
            && !sinks.iter().all(|sink| sink.is_subscription())
            && self.cascades.passes_through(&table.name, key_names(&self.cascades, table))
        {
            let xid = xid_of(&self.transaction);
            self.batch.cascades.vanished(
                &subject_of(&self.cascades.identity(&table.name)),
                xid,
                key,
            );
        }
    }

    /// Also asks for the reconciles of the tables whose rows cannot be found.
    fn spread(&mut self, parent: &TableName, effect: Effect, known: &[String]) -> Spread {
        let routes = &self.following.routes;
        let spread = Spread::new(&self.cascades, routes, parent, effect, known);
        let xid = xid_of(&self.transaction);
        for &route in spread.untraced.keys() {
            if xid.is_none() {
                self.batch.cascaded.insert(route);
            } else if routes[route].cascaded_sinks().next().is_some() {
                // A reconcile that began before the commit would find nothing.
                let subject = subject_of(&self.cascades.identity(&routes[route].table.name));
                self.batch.cascades.untraced(&subject, xid);
            }
        }
        spread
    }
}

fn xid_of(transaction: &Option<Transaction>) -> Xid<'_> {
    Some(&transaction.as_ref()?.xa.as_ref()?.0)
}
