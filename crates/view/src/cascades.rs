//! Which changes make a foreign key alter rows that the view would have had to hear of.
//!
//! MySQL neither logs a cascade nor fires triggers for it. Most do no harm, as the rows that they
//! alter belong to the same documents as the parent, whose own change is followed. Most others are
//! traced by the links that a store keeps, and the rest cost a reconcile.

mod traces;

use std::collections::BTreeSet;

use rowrelay_change::TableName;
use rowrelay_mysql::same_column;

use crate::catalog::{Action, Base, Catalog, Reference};
use crate::graph::{Graph, Place, UseId};
use crate::paths::{Paths, Step};

pub use self::traces::Trace;

/// Some of the changes to one table.
///
/// Its `Debug` text goes into stored hashes, so its names must not change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Harm {
    pub on_delete: bool,
    /// The updates that change one of these columns.
    pub on_update: BTreeSet<String>,
}

/// What happens to a row: `None` if it is deleted, or else the columns that change.
type Effect = Option<Vec<String>>;

pub struct Cascades<'a> {
    pub catalog: &'a Catalog,
    pub graph: &'a Graph,
    pub paths: &'a Paths,
    /// The columns that links are made of. A change to them matters as if the query read them.
    pub linked: &'a BTreeSet<Place>,
}

impl Cascades<'_> {
    pub fn harm(&self, table: &TableName) -> Harm {
        let is_harmful = |effect| self.is_harmful(table, effect, false, &mut BTreeSet::new());
        let referenced = self
            .references_to(table)
            .flat_map(|(_, reference)| &reference.columns)
            .map(|(_, column)| column);
        Harm {
            on_delete: is_harmful(None),
            on_update: referenced
                .filter(|&column| is_harmful(Some(vec![column.clone()])))
                .cloned()
                .collect(),
        }
    }

    fn references_to(&self, parent: &TableName) -> impl Iterator<Item = (&Base, &Reference)> {
        let all = self
            .catalog
            .bases()
            .flat_map(|child| child.references.iter().map(move |reference| (&**child, reference)));
        all.filter(move |(_, reference)| reference.parent == *parent)
    }

    /// With `is_traced`, the keys that the parent's rows led to before the cascade are known.
    fn is_harmful(
        &self,
        parent: &TableName,
        effect: Effect,
        is_traced: bool,
        tried: &mut BTreeSet<(TableName, Effect, bool)>,
    ) -> bool {
        tried.insert((parent.clone(), effect.clone(), is_traced))
            && self.references_to(parent).any(|(child, reference)| {
                self.is_harmful_by(child, reference, &effect, is_traced, tried)
            })
    }

    fn is_harmful_by(
        &self,
        child: &Base,
        reference: &Reference,
        effect: &Effect,
        is_traced: bool,
        tried: &mut BTreeSet<(TableName, Effect, bool)>,
    ) -> bool {
        let Some((effect, is_relinked)) = effect_on_child(reference, effect) else { return false };
        let is_covered =
            |user| self.is_covered(user, reference, effect.is_none(), is_relinked, is_traced);
        !self.uses_of(&child.schema.table).all(is_covered)
            || self.is_harmful(&child.schema.table, effect, false, tried)
    }

    /// Whether the parent's own change leads to every key that a cascaded row of this use touches.
    fn is_covered(
        &self,
        child: UseId,
        reference: &Reference,
        is_deleted: bool,
        is_relinked: bool,
        is_traced: bool,
    ) -> bool {
        let Cascades { graph, paths, .. } = self;
        let place = |user: UseId, name: &str| {
            graph.uses[user].base.position(name).map(|column| Place { user, column })
        };
        let changed =
            Vec::from_iter(reference.columns.iter().filter_map(|(column, _)| place(child, column)));
        // A virtual column may be computed from those that change.
        let mut read = graph.uses[child].read.iter().map(|&column| Place { user: child, column });
        if !is_deleted
            && !changed.iter().any(|place| self.linked.contains(place))
            && !read.any(|place| changed.contains(&place) || graph.column(place).is_virtual)
        {
            return true;
        }
        self.uses_of(&reference.parent).filter(|&parent| parent != child).any(|parent| {
            let pairs = reference.columns.iter().map(|(own, referenced)| Some([place(parent, referenced)?, place(child, own)?]));
            let Some(pairs) = pairs.collect::<Option<Vec<_>>>() else { return false };
            let hangs_from_parent = paths.cost(parent) <= paths.cost(child)
                && pairs.iter().all(|&[one, other]| paths.facts[child].are_equal(one, other));
            // The parent's new values find the same children as its old ones did.
            let is_found_again = is_relinked
                && matches!(paths.step(parent), Step::Join(_, own) if own.iter().all(|pair| pairs.contains(pair)))
                && !paths.links(child).iter().any(|link| changed.contains(link));
            // The parent's links were made along a path that goes through all of its children.
            let is_on_its_path = is_traced
                && !is_relinked
                && (is_deleted || !paths.links(child).iter().any(|&link| graph.column(link).is_virtual))
                && matches!(paths.step(parent), Step::Join(next, own) if *next == child && own.iter().all(|pair| pairs.contains(pair)));
            hangs_from_parent || is_found_again || is_on_its_path
        })
    }

    fn uses_of(&self, table: &TableName) -> impl Iterator<Item = UseId> {
        (0..self.graph.uses.len())
            .filter(move |&user| self.graph.uses[user].base.schema.table == *table)
    }
}

/// It also says whether the child takes its parent's new values.
fn effect_on_child(reference: &Reference, effect: &Effect) -> Option<(Effect, bool)> {
    let is_referenced =
        |column: &String| reference.columns.iter().any(|(_, own)| same_column(own, column));
    let action = match effect {
        None => reference.on_delete,
        Some(columns) if columns.iter().any(is_referenced) => reference.on_update,
        Some(_) => Action::Nothing,
    };
    let columns = || reference.columns.iter().map(|(column, _)| column.clone()).collect();
    match action {
        Action::Nothing => None,
        Action::Cascade if effect.is_none() => Some((None, false)),
        action => Some((Some(columns()), action == Action::Cascade)),
    }
}
