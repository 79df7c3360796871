//! A writer that names rows by their primary key records a change of the config's `key` as a plain update.

use rowrelay_change::{Change, Op, RawRow, Row};
use rowrelay_schema::Schema;
use uuid::Uuid;

/// The delete of the key that the row had before this update, if that was another.
pub fn delete(schema: &Schema, update: &Change<RawRow>) -> Option<Change<RawRow>> {
    let parse = |raw: &Option<RawRow>| raw.as_ref()?.parse();
    let old = parse(&update.old)
        .filter(|old| schema.key.iter().any(|part| old.get(&part.name).is_some()))?;
    let mut before = Row::default();
    let row = parse(&update.row)?;
    for name in row.columns() {
        let source = if old.get(name).is_some() { &old } else { &row };
        before.push_detailed(name, source[name].clone(), source.detail(name).map(String::from));
    }
    let key = Some(schema.key_of(&before)).filter(|key| *key != update.key)?;
    let (id, row) = (Uuid::new_v5(&update.id, b"delete"), RawRow::of(&before));
    Some(Change { id, key, op: Op::Delete, row, old: None, ..update.clone() })
}
