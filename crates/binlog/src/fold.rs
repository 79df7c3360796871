//! Folds a backlog's updates of one row into one, so that a store is written only its newest state.

use std::collections::HashMap;

use rowrelay_change::{Change, Op, RawRow};
use rowrelay_engine::{Plan, Route};

/// What a table's sinks need of its changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// One of them passes each change on, or has someone read MySQL when it hears of one.
    EveryChange,
    /// They are stores, which keep only each key's newest row.
    NewestRow {
        /// Whether one of them has a `where`.
        is_filtered: bool,
    },
}

impl Needs {
    pub fn of(route: &Route, plan: &Plan) -> Needs {
        let mut stores = plan.stores_of(route).filter(|store| store.invalidator().is_none());
        match route.dependents.is_empty() && stores.clone().count() == route.sinks.len() {
            true => Needs::NewestRow { is_filtered: stores.any(|store| store.filter().is_some()) },
            false => Needs::EveryChange,
        }
    }
}

/// Lets each update take in the insert or update of its key before it. What is left is still in the
/// order of the log, on which the versions of a cache's names rely.
pub fn fold(changes: &mut Vec<Change<RawRow>>, is_filtered: bool) {
    let mut latest = HashMap::with_capacity(changes.len());
    let pairs = changes.iter().enumerate().filter_map(|(place, change)| {
        let before = latest.insert(&change.key, place)?;
        (change.op == Op::Update && changes[before].op != Op::Delete).then_some([before, place])
    });
    let mut is_kept = vec![true; changes.len()];
    for pair in Vec::from_iter(pairs) {
        let Ok([earlier, later]) = changes.get_disjoint_mut(pair) else { continue };
        // A row that is hidden before and after may have been shown in between, and a refresh
        // may have written it then. With no old values, no store can skip the change.
        let olds = earlier.old.take().zip(later.old.take()).filter(|_| !is_filtered);
        later.old = olds.and_then(|(first, second)| old_values_of_both(first, &second));
        (later.op, later.moved, is_kept[pair[0]]) = (earlier.op, earlier.moved.take(), false);
    }
    let mut is_kept = is_kept.into_iter();
    changes.retain(|_| is_kept.next() == Some(true));
}

/// A column that was changed and changed back is still listed, so that it is written again.
fn old_values_of_both(first: RawRow, second: &RawRow) -> Option<RawRow> {
    let (mut both, later) = (first.parse()?, second.parse()?);
    let more = Vec::from_iter(later.iter().filter(|(column, _)| both.get(column).is_none()));
    if more.is_empty() {
        return Some(first);
    }
    for (column, value) in more {
        both.push_detailed(column, value.clone(), later.detail(column).map(String::from));
    }
    RawRow::of(&both)
}

#[cfg(test)]
mod tests {
    use rowrelay_change::Version;
    use serde_json::{Value, json};

    use super::*;

    /// Each change is its key, its operation, its row and its old values.
    fn folded(changes: Value, is_filtered: bool) -> Value {
        let change = |parts: &Value| {
            let mut change = json!(Change::observed(0.into(), None, Version(1)));
            for (member, value) in
                ["key", "op", "row", "old"].into_iter().zip(parts.as_array().unwrap())
            {
                change[member] = value.clone();
            }
            serde_json::from_str(&change.to_string()).unwrap()
        };
        let mut changes = Vec::from_iter(changes.as_array().unwrap().iter().map(change));
        fold(&mut changes, is_filtered);
        let parse = |row: &Option<RawRow>| row.as_ref().and_then(RawRow::parse);
        changes.iter().map(|it| json!([it.key, it.op, parse(&it.row), parse(&it.old)])).collect()
    }

    #[test]
    fn updates_are_folded_but_never_across_a_delete() {
        let changes = json!([
            ["1", "update", { "a": 1 }, { "a": 0 }],
            ["2", "insert", { "a": 5 }, null],
            ["1", "delete", { "a": 1 }, null],
            ["2", "update", { "a": 6 }, { "a": 5 }],
            ["1", "insert", { "a": 2 }, null],
            ["1", "update", { "a": 3 }, { "a": 2 }],
        ]);
        let expected = json!([
            ["1", "update", { "a": 1 }, { "a": 0 }],
            ["1", "delete", { "a": 1 }, null],
            ["2", "insert", { "a": 6 }, null],
            ["1", "insert", { "a": 3 }, null],
        ]);
        assert_eq!(folded(changes, false), expected);
    }

    #[test]
    fn a_column_that_was_changed_back_still_counts_as_changed() {
        let changes = json!([
            ["1", "update", { "a": 1, "b": 0 }, { "a": 0 }],
            ["1", "update", { "a": 0, "b": 7 }, { "a": 1, "b": 0 }],
        ]);
        let row = json!({ "a": 0, "b": 7 });
        assert_eq!(
            folded(changes.clone(), false),
            json!([["1", "update", row, { "a": 0, "b": 0 }]])
        );
        assert_eq!(folded(changes, true), json!([["1", "update", row, null]]));
    }
}
