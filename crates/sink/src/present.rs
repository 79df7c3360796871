//! Changes as sinks see them.

use std::borrow::Cow;

use rowrelay_change::Change;
use rowrelay_schema::Schema;

/// The change with [`Schema::present`] applied to its rows, or `None` if that alters nothing.
pub fn presented(schema: &Schema, change: &Change) -> Option<Change> {
    let [row, old] =
        [&change.row, &change.old].map(|row| row.as_ref().map(|row| schema.present(row)));
    [&row, &old].iter().any(|row| matches!(row, Some(Cow::Owned(_)))).then(|| Change {
        row: row.map(Cow::into_owned),
        old: old.map(Cow::into_owned),
        ..change.clone()
    })
}

/// The same for a batch, which is copied only if some change in it is altered.
pub(crate) fn all_presented<'a>(schema: &Schema, changes: &'a [Change]) -> Cow<'a, [Change]> {
    let mut all = Cow::Borrowed(changes);
    for (index, change) in changes.iter().enumerate() {
        if let Some(presented) = presented(schema, change) {
            all.to_mut()[index] = presented;
        }
    }
    all
}
