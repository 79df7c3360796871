//! XA transactions, whose rows are logged when they are prepared.
//!
//! A table's own sinks get them by a refresh, which waits for the outcome. Its dependents read
//! MySQL as soon as they hear of a change, so they must not hear of it before the commit.

use std::collections::BTreeSet;

use super::Interpreter;
use crate::batch::Batch;

const UNSEEN: &str = "an XA transaction was too large to keep, or was prepared before a restart";

/// What one XA transaction has for the dependents.
#[derive(Default)]
pub struct Held {
    /// The rows, the keys to refresh and the routes to reconcile.
    batch: Batch,
    /// The routes that it has changed.
    routes: BTreeSet<usize>,
}

impl Interpreter<'_> {
    /// Where an XA transaction keeps what it has for this route's dependents, while there is room.
    pub(super) fn held(&mut self, route: usize) -> Option<&mut Batch> {
        let (_, held) = self.transaction.as_mut()?.xa.as_mut()?;
        self.following.routes[route].dependents.first()?;
        held.routes.insert(route);
        Some(&mut held.batch).filter(|batch| !batch.is_full())
    }

    /// Ends the first phase, which may be the only one.
    pub(super) fn prepare(&mut self, is_committed: bool) {
        let Some((xid, held)) = self.transaction.as_mut().and_then(|open| open.xa.take()) else {
            return;
        };
        self.prepared.insert(xid.clone(), held);
        if is_committed {
            self.conclude(&xid, true);
        }
    }

    pub(super) fn conclude(&mut self, xid: &[u8], is_committed: bool) {
        // Its cascades are on record in MySQL, and so outlive a restart.
        if !self.cascades.is_empty() {
            self.batch.cascades.conclude(xid, is_committed);
        }
        match self.prepared.remove(xid) {
            _ if !is_committed => {}
            Some(held) => self.release(held),
            None => self.reconcile_dependents(0..self.following.routes.len()),
        }
    }

    fn release(&mut self, Held { batch, routes }: Held) {
        if batch.is_full() {
            return self.reconcile_dependents(routes);
        }
        for (route, changes) in batch.changes {
            self.batch.notices.entry(route).or_default().extend(changes);
        }
        self.batch.weight += batch.weight;
        self.batch.refreshes.extend(batch.refreshes);
        self.batch.dependent_reconciles.extend(batch.reconciles);
    }

    fn reconcile_dependents(&mut self, routes: impl IntoIterator<Item = usize>) {
        self.batch.dependent_reconciles.extend(routes.into_iter().map(|route| (route, UNSEEN)));
    }
}
