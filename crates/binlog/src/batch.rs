//! What the interpreter asks for, gathered into batches. Tables are indices into the routes.

use std::collections::{BTreeMap, BTreeSet};

use rowrelay_change::{Change, Key, LoggedDdl, Op, RawRow, Version};
use rowrelay_replication::Position;

use crate::fold::{Needs, fold};

/// A batch is full at this weight: that of 3,000 rows, or of 2 MB of larger ones.
const FULL: usize = 3000 * ROW_WEIGHT;
const ROW_WEIGHT: usize = 700;
/// An update that may be folded weighs this many times less, so that more of them meet in a batch.
const FOLDABLE_SHARE: usize = 6;

/// What some consecutive events ask for.
#[derive(Default)]
pub struct Batch {
    /// In the order of the log, and without versions.
    pub changes: BTreeMap<usize, Vec<Change<RawRow>>>,
    /// Changes that only the dependents are still to hear of.
    pub notices: BTreeMap<usize, Vec<Change<RawRow>>>,
    /// A statement that subscriptions are told of. It ends the batch, and so follows its changes.
    pub ddl: Vec<(usize, LoggedDdl)>,
    pub refreshes: BTreeSet<(usize, Key)>,
    /// Refreshes of rows whose changes the dependents get whole.
    pub rereads: BTreeSet<(usize, Key)>,
    /// With the reason.
    pub reconciles: BTreeMap<usize, &'static str>,
    /// The same, for all but the subscriptions.
    pub store_reconciles: BTreeMap<usize, &'static str>,
    /// The same, for only the dependents.
    pub dependent_reconciles: BTreeMap<usize, &'static str>,
    /// The cascades whose rows a store can find.
    pub cascades: crate::cascades::Records,
    /// The tables that any other has cascaded into.
    pub cascaded: BTreeSet<usize>,
    /// The end of the last whole transaction in the batch.
    pub reached: Option<Position>,
    pub saving: Saving,
    /// The latest call (see `checkpoint::call`) before `reached`.
    pub call: u64,
    /// Of the outbox rows that were inserted, by anyone.
    pub highest_outbox_id: Option<Version>,
    /// The routes whose versions must never fall from one change to the next, whatever their keys.
    pub ordered: BTreeSet<usize>,
    /// Of its changes and notices.
    pub weight: usize,
    /// The routes whose updates may be folded, and whether each has a store with a `where`.
    foldable: BTreeMap<usize, bool>,
    /// Whether folding has made too little room to be tried again.
    is_dense: bool,
}

/// How soon the checkpoint should move.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Saving {
    /// Only Rowrelay's own writes were passed. Saving for those would never end.
    #[default]
    No,
    Soon,
    Now,
}

impl Batch {
    /// Takes one row's changes. Failing those it asks for a refresh of its keys, or for a reconcile.
    pub fn add(
        &mut self,
        route: usize,
        changes: Option<Vec<Change<RawRow>>>,
        keys: impl FnOnce() -> Option<Vec<Key>>,
    ) {
        if let Some(changes) = changes {
            self.weight += changes.iter().map(|change| self.weigh(route, change)).sum::<usize>();
            self.changes.entry(route).or_default().extend(changes);
        } else if let Some(keys) = keys() {
            self.refreshes.extend(keys.into_iter().map(|key| (route, key)));
        } else {
            self.reconciles.insert(route, "a row was logged without a key that can be read");
        }
    }

    /// Lets this route's updates be folded, if its sinks can do with that.
    pub fn allow_folding(&mut self, route: usize, needs: Needs) {
        if let Needs::NewestRow { is_filtered } = needs {
            self.foldable.insert(route, is_filtered);
        }
    }

    pub fn is_full(&self) -> bool {
        let keys = self.refreshes.len() + self.rereads.len() + self.cascades.rows;
        self.weight + keys * ROW_WEIGHT >= FULL || self.is_dense || !self.ddl.is_empty()
    }

    /// Whether it holds more than arrives while one batch is published.
    pub fn is_backlog(&self) -> bool {
        self.weight >= FULL / FOLDABLE_SHARE
    }

    /// Makes room by folding a backlog's updates. Live changes are left as they are, so that each is traced.
    pub fn fold(&mut self) {
        if self.is_dense || !self.is_backlog() {
            return;
        }
        for (route, is_filtered) in self.foldable.clone() {
            let Some(mut changes) = self.changes.remove(&route) else { continue };
            let weigh =
                |changes: &[_]| changes.iter().map(|it| self.weigh(route, it)).sum::<usize>();
            let before = weigh(&changes);
            fold(&mut changes, is_filtered);
            self.weight = self.weight - before + weigh(&changes);
            self.changes.insert(route, changes);
        }
        self.is_dense = self.weight > FULL * 3 / 4;
    }

    fn weigh(&self, route: usize, change: &Change<RawRow>) -> usize {
        let bytes = change.row.iter().chain(&change.old).map(|row| row.as_bytes().len()).sum();
        let may_fold = change.op == Op::Update && self.foldable.contains_key(&route);
        ROW_WEIGHT.max(bytes) / if may_fold { FOLDABLE_SHARE } else { 1 }
    }
}
