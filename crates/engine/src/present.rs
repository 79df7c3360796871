//! Changes as sinks see them.

use std::borrow::Cow;

use rowrelay_change::Change;
use rowrelay_schema::Schema;

/// The change with [`Schema::present`] applied to its rows, or `None` if that alters nothing.
pub fn presented(schema: &Schema, change: &Change) -> Option<Change> {
    let [row, old] =
        [&change.row, &change.old].map(|row| row.as_ref().map(|row| schema.present(row)));
    // Field by field, since cloning the change would copy its rows once more.
    [&row, &old].iter().any(|row| matches!(row, Some(Cow::Owned(_)))).then(|| Change {
        row: row.map(Cow::into_owned),
        old: old.map(Cow::into_owned),
        key: change.key.clone(),
        moved: change.moved.clone(),
        traceparent: change.traceparent.clone(),
        ..*change
    })
}

/// The same for a batch, which is copied only if some change in it is altered.
pub(crate) fn all_presented<'a>(schema: &Schema, changes: &'a [Change]) -> Cow<'a, [Change]> {
    let presented: Vec<_> = changes.iter().map(|change| presented(schema, change)).collect();
    if presented.iter().all(Option::is_none) {
        return Cow::Borrowed(changes);
    }
    presented
        .into_iter()
        .zip(changes)
        .map(|(presented, change)| presented.unwrap_or_else(|| change.clone()))
        .collect()
}
