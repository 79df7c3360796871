//! Works out a table's next definition from its last, and its last from its next.

use super::column_syntax::Place;
use super::definition::{Declared, Definition};
use super::typed::Typed;
use crate::layout::Collations;

/// A part of a statement that matters to the table's logged rows.
#[derive(Clone, Debug)]
pub enum Clause {
    Add {
        typed: Typed,
        place: Option<Place>,
        is_conditional: bool,
    },
    Change {
        old: String,
        typed: Typed,
        place: Option<Place>,
        is_conditional: bool,
    },
    Rename {
        old: String,
        new: String,
        is_conditional: bool,
    },
    Drop {
        old: String,
        is_conditional: bool,
    },
    AddKey(Vec<String>),
    DropKey,
    /// The default for new columns.
    Charset(String),
    Convert(String),
    /// An index that may have columns of its own.
    Hide,
    Versioning(bool),
}

impl Clause {
    /// Whether it wipes out no name, no place and no key.
    pub fn can_be_undone(&self) -> bool {
        match self {
            Clause::Add { typed, is_conditional: false, .. }
            | Clause::Change { typed, place: None, is_conditional: false, .. } => !typed.is_primary,
            Clause::Rename { is_conditional, .. } => !is_conditional,
            other => matches!(other, Clause::Charset(_) | Clause::Hide),
        }
    }
}

impl Definition {
    /// Returns the definition after one statement, or `None` if that cannot have been run on this table.
    ///
    /// The server does not take the clauses one after another. Each names a column as it was before
    /// the statement, and only then are columns placed, by their new names.
    pub fn after(&self, clauses: &[Clause], collations: &Collations) -> Option<Definition> {
        let mut next = self.with_options(clauses, collations);
        let mut kept = Vec::from_iter(next.columns.drain(..).map(Some));
        let (mut placed, mut is_touched) = (Vec::new(), vec![false; kept.len()]);
        let converts = clauses.iter().any(|clause| matches!(clause, Clause::Convert(_)));
        let mut new_key = None;
        for clause in clauses {
            let old = match clause {
                Clause::Change { old, is_conditional, .. }
                | Clause::Rename { old, is_conditional, .. }
                | Clause::Drop { old, is_conditional } => match self.place_of(old) {
                    Some(index) if !std::mem::replace(&mut is_touched[index], true) => Some(index),
                    None if *is_conditional => continue,
                    _ => return None,
                },
                _ => None,
            };
            let mut declare = |typed: &Typed| {
                next.may_hide |= typed.is_unique && collations.is_mariadb;
                next.is_versioned |= typed.is_versioned;
                new_key = new_key.take().or(typed.is_primary.then(|| vec![typed.name.clone()]));
                let charset = typed.charset.clone().filter(|own| !converts || own == "binary");
                Typed { charset, ..typed.clone() }.declare(&next.charset, collations)
            };
            match (clause, old) {
                (Clause::Add { typed, is_conditional: true, .. }, _)
                    if self.place_of(&typed.name).is_some() => {}
                (Clause::Add { typed, place, .. }, _) => placed.push((declare(typed), place, true)),
                (Clause::Change { typed, place, .. }, Some(index)) => {
                    let column = kept[index].insert(declare(typed));
                    placed.extend(place.is_some().then(|| (column.clone(), place, false)));
                }
                (Clause::Rename { new, .. }, Some(index)) => {
                    kept[index].as_mut()?.name.clone_from(new)
                }
                (Clause::Drop { .. }, Some(index)) => kept[index] = None,
                (Clause::AddKey(names), _) => new_key = Some(names.clone()),
                _ => {}
            }
        }
        let renamed = |name: &String| Some(kept[self.place_of(name)?].as_ref()?.name.clone());
        let old_key = next.key.iter().map(|name| renamed(name).unwrap_or_else(|| name.clone()));
        let old_key = Vec::from_iter(old_key);
        next.columns.extend(kept.into_iter().flatten());
        for (column, place, is_new) in placed {
            next.put(column, place, is_new)?;
        }
        // A table that keeps its key can be given another only by `IF NOT EXISTS`, to no effect.
        next.key = Some(next.existing(&old_key))
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| next.existing(&new_key.unwrap_or_default()));
        next.has_distinct_names().then_some(next)
    }

    /// Returns the definition before one statement, or `None` if that has wiped out a name or a place.
    pub fn before(&self, clauses: &[Clause]) -> Option<Definition> {
        let mut last = self.clone();
        let mut kept = Vec::from_iter(last.columns.drain(..).map(Some));
        for clause in clauses {
            match clause {
                _ if !clause.can_be_undone() => return None,
                Clause::Add { typed, .. } => kept[self.place_of(&typed.name)?] = None,
                Clause::Rename { old, new, .. } => {
                    kept[self.place_of(new)?].as_mut()?.name.clone_from(old)
                }
                // The event may say enough of the type that it had.
                Clause::Change { old, typed, .. } => {
                    let column = Declared { name: old.clone(), ..Declared::default() };
                    kept[self.place_of(&typed.name)?] = Some(column);
                }
                Clause::Charset(_) => last.charset.clear(),
                _ => {}
            }
        }
        let former = |name: &String| Some(kept[self.place_of(name)?].as_ref()?.name.clone());
        last.key = self.key.iter().map(former).collect::<Option<_>>()?;
        last.columns.extend(kept.into_iter().flatten());
        last.has_distinct_names().then_some(last)
    }

    /// Applies the clauses that are about the whole table.
    fn with_options(&self, clauses: &[Clause], collations: &Collations) -> Definition {
        let mut next = self.clone();
        for clause in clauses {
            match clause {
                Clause::Charset(charset) => next.charset.clone_from(charset),
                Clause::Convert(charset) => {
                    next.charset.clone_from(charset);
                    next.columns.iter_mut().for_each(|column| column.convert(charset, collations));
                }
                Clause::DropKey => next.key.clear(),
                Clause::Hide => next.may_hide = true,
                Clause::Versioning(is_on) => next.is_versioned = *is_on,
                _ => {}
            }
        }
        next
    }

    fn put(&mut self, column: Declared, place: &Option<Place>, is_new: bool) -> Option<()> {
        if !is_new {
            self.columns.remove(self.place_of(&column.name)?);
        }
        let index = match place {
            Some(Place::First) => 0,
            Some(Place::After(other)) => self.place_of(other)? + 1,
            None => self.columns.len(),
        };
        self.columns.insert(index, column);
        Some(())
    }

    /// Those of a key's columns that the table has. MariaDB adds the row end, to make room for past rows.
    fn existing(&self, key: &[String]) -> Vec<String> {
        let columns = key.iter().filter_map(|name| self.columns.get(self.place_of(name)?));
        columns.filter(|column| !column.is_row_end).map(|column| column.name.clone()).collect()
    }

    fn has_distinct_names(&self) -> bool {
        let mut names = std::collections::HashSet::new();
        self.columns.iter().all(|column| names.insert(column.name.to_lowercase()))
    }
}
