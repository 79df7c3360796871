//! From one row's images to its changes.

use rowrelay_change::{Key, Member, Op, RawRow, RowWriter};
use rowrelay_mysql::{Table, TableKey};
use rowrelay_replication::image::{Cell, Image, Images};
use rowrelay_replication::value::Stored;
use rowrelay_replication::{Field, Layout};

/// About how many bytes a column's name and punctuation add to its value.
const USUAL_OVERHEAD: usize = 16;

/// A change that has no version yet.
pub struct Logged {
    pub key: Key,
    pub op: Op,
    pub row: Option<RawRow>,
    pub old: Option<RawRow>,
    pub moved: Option<Key>,
}

/// The columns of a layout that may leave MySQL, each with its place.
pub struct Shown(Vec<(usize, Member)>);

impl Shown {
    /// `None` if an excluded column is missing, and so may be there under a new name.
    pub fn of(layout: &Layout, table: &Table) -> Option<Shown> {
        let names = layout.fields.iter().map(|field| field.name.as_str());
        // MySQL logs the hidden columns behind a functional index too.
        let shown = (names.clone().enumerate())
            .filter(|(_, name)| !table.columns.excludes(name) && !name.starts_with("!hidden!"));
        let shown = Shown(shown.map(|(place, name)| (place, Member::new(name))).collect());
        (!table.columns.may_hide_excluded(names)).then_some(shown)
    }

    /// Those that `wanted` picks, or `None` unless all of them can be read.
    fn row(
        &self,
        image: &Image,
        layout: &Layout,
        wanted: impl Fn(usize) -> bool,
    ) -> Option<RawRow> {
        let members = self.0.iter().filter(|(place, _)| wanted(*place));
        let room = |(place, _): &(usize, _)| match image.0[*place] {
            Cell::Bytes(raw) => USUAL_OVERHEAD + raw.len(),
            _ => USUAL_OVERHEAD,
        };
        let mut row = RowWriter::with_capacity(members.clone().map(room).sum());
        for (place, member) in members {
            let Field { stored, column, .. } = &layout.fields[*place];
            match image.0[*place] {
                Cell::Unknown | Cell::Edits(_) => return None,
                Cell::Null => row.push(member, &())?,
                Cell::Bytes(raw) if let Some(text) = stored.plain_text(&column.kind, raw) => {
                    row.push(member, &text)?
                }
                Cell::Bytes(raw) => {
                    let (value, detail) = stored.read_as(&column.kind, raw)?;
                    row.push(member, &value)?;
                    detail.into_iter().for_each(|detail| row.push_detail(member, detail));
                }
            }
        }
        row.finish()
    }
}

/// `None` unless the images spell out the whole row.
pub fn changes(
    images: &Images,
    layout: &Layout,
    table: &Table,
    shown: &Shown,
) -> Option<Vec<Logged>> {
    let change = |op, image: &Image| {
        let row = shown.row(image, layout, |_| true);
        Some(Logged { key: image.key(layout)?, op, row, old: None, moved: None })
    };
    let upsert = |op, image: &Image| change(op, image).filter(|change| change.row.is_some());
    match (&images.before, &images.after) {
        (None, Some(after)) => Some(vec![upsert(Op::Insert, after)?]),
        (Some(before), None) => Some(vec![change(Op::Delete, before)?]),
        (Some(before), Some(after)) => {
            let completed = is_loose(table).then(|| complete(before, after, layout)).flatten();
            let after = completed.as_ref().unwrap_or(after);
            let update = upsert(Op::Update, after)?;
            let differs = |index: usize| before.0[index] != after.0[index];
            let old = shown.row(before, layout, differs);
            let former = match layout.key_places.iter().copied().any(differs) {
                true => before.key(layout)?,
                false => update.key.clone(),
            };
            if former == update.key {
                return Some(vec![Logged { old, ..update }]);
            }
            Some(vec![
                Logged { moved: Some(update.key.clone()), ..change(Op::Delete, before)? },
                Logged { op: Op::Insert, old, moved: Some(former), ..update },
            ])
        }
        (None, None) => None,
    }
}

/// The keys that the row had before and after, if the images tell at least that.
pub fn keys(images: &Images, layout: &Layout, table: &Table) -> Option<Vec<Key>> {
    let mut keys = match (&images.before, &images.after) {
        // No row can be read again by such a key.
        _ if is_loose(table) => return None,
        (Some(before), Some(after)) => vec![before.key(layout)?, after.over(before).key(layout)?],
        (Some(only), None) | (None, Some(only)) => vec![only.key(layout)?],
        (None, None) => return None,
    };
    keys.dedup();
    Some(keys)
}

fn is_loose(table: &Table) -> bool {
    matches!(table.key, TableKey::Loose(_))
}

/// A table with no key has all of its old row logged, and perhaps only the changed columns of the
/// new one. JSON that is not spelled out may have been edited, so it cannot be filled in.
fn complete<'a>(before: &Image<'a>, after: &Image<'a>, layout: &Layout) -> Option<Image<'a>> {
    let may_be_edited = |(field, cell): (&Field, &Cell)| {
        *cell == Cell::Unknown && matches!(field.stored, Stored::Json { .. })
    };
    (!layout.fields.iter().zip(&after.0).any(may_be_edited)).then(|| after.over(before))
}
