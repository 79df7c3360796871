//! The row images in one event.

use anyhow::{Context, Result};
use mysql_common::binlog::events::RowsEventData;
use mysql_common::io::ParseBuf;
use rowrelay_change::{Key, Row};
use serde_json::Value;

use crate::layout::Layout;
use crate::value::Stored;

/// One column of one logged row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell<'a> {
    /// The image leaves the column out.
    Unknown,
    Null,
    Bytes(&'a [u8]),
    /// A JSON value that is logged only as the edits to its old value.
    Edits(&'a [u8]),
}

/// One cell for each column.
pub struct Image<'a>(pub Vec<Cell<'a>>);

/// An insert has no `before`, and a delete no `after`.
pub struct Images<'a> {
    pub before: Option<Image<'a>>,
    pub after: Option<Image<'a>>,
}

pub fn read<'a>(event: &'a RowsEventData<'a>, layout: &Layout) -> Result<Vec<Images<'a>>> {
    let logged = [event.columns_before_image(), event.columns_after_image()];
    let [before, after] =
        logged.map(|columns| columns.map(|columns| columns.iter().by_vals().collect::<Vec<_>>()));
    let partial = matches!(event, RowsEventData::PartialUpdateRowsEvent(_));
    let (mut data, mut rows) = (event.rows_data(), Vec::new());
    while !data.is_empty() {
        let left = data.len();
        let mut image = |logged: &Option<Vec<bool>>, partial| match logged {
            Some(logged) => Image::read(&mut data, layout, logged, partial)
                .map(Some)
                .context("a row does not fit its table"),
            None => Ok(None),
        };
        let images = [image(&before, false)?, image(&after, partial)?];
        // A table with system versioning deletes a row by ending it, and inserts its past versions.
        let [before, after] = images.map(|image| image.filter(|image| !image.has_ended(layout)));
        if before.is_some() || after.is_some() {
            rows.push(Images { before, after });
        }
        anyhow::ensure!(data.len() < left, "a row has no columns");
    }
    Ok(rows)
}

/// The first value of the first row that an event inserts, for a table that starts with a BIGINT.
pub fn first_id(event: &RowsEventData) -> Option<u64> {
    let nulls = event.columns_after_image()?.count_ones().div_ceil(8);
    Some(u64::from_le_bytes(*event.rows_data().get(nulls..)?.first_chunk()?))
}

impl<'a> Image<'a> {
    fn read(
        data: &mut &'a [u8],
        layout: &Layout,
        logged: &[bool],
        partial: bool,
    ) -> Option<Image<'a>> {
        let is_json = |stored: &Stored| matches!(stored, Stored::Json { .. });
        let mut edits: &[u8] = &[];
        if partial {
            let mut options = ParseBuf(data);
            let has_edits = options.checked_eat_lenenc_int()? & 1 == 1;
            *data = options.0;
            if has_edits {
                edits = data.split_off(
                    ..layout
                        .fields
                        .iter()
                        .filter(|field| is_json(&field.stored))
                        .count()
                        .div_ceil(8),
                )?;
            }
        }
        let logged = logged.get(..layout.fields.len())?;
        let nulls =
            data.split_off(..logged.iter().filter(|&&logged| logged).count().div_ceil(8))?;
        let (mut nulls, mut edits) = (bits(nulls), bits(edits));
        let cell = |(field, &logged): (&crate::layout::Field, &bool)| {
            let edited = is_json(&field.stored) && edits.next() == Some(true);
            Some(match logged {
                false => Cell::Unknown,
                true if nulls.next()? => Cell::Null,
                true if edited => Cell::Edits(field.stored.take(data)?),
                true => Cell::Bytes(field.stored.take(data)?),
            })
        };
        let mut cells = Vec::with_capacity(logged.len());
        for cell in layout.fields.iter().zip(logged).map(cell) {
            cells.push(cell?);
        }
        Some(Image(cells))
    }

    fn has_ended(&self, layout: &Layout) -> bool {
        // The last microsecond that a TIMESTAMP can hold: in 2038, or from 11.5 on in 2106.
        match layout.row_end.and_then(|index| self.0.get(index)) {
            Some(Cell::Bytes(end)) => {
                !matches!(end, [0x7F | 0xFF, 0xFF, 0xFF, 0xFF, 0x0F, 0x42, 0x3F])
            }
            _ => false,
        }
    }

    /// The columns that `wanted` picks, or `None` unless all of them can be read.
    pub fn row(&self, layout: &Layout, wanted: impl Fn(usize, &str) -> bool) -> Option<Row> {
        let cells = layout
            .fields
            .iter()
            .zip(&self.0)
            .enumerate()
            .filter(|(index, (field, _))| wanted(*index, &field.name));
        let mut row = Row::with_capacity(self.0.len());
        for (_, (field, cell)) in cells {
            match cell {
                Cell::Unknown | Cell::Edits(_) => return None,
                Cell::Null => row.push(&field.name, Value::Null),
                Cell::Bytes(raw) => {
                    let (value, detail) = field.stored.read_as(&field.column.kind, raw)?;
                    row.push_detailed(&field.name, value, detail);
                }
            }
        }
        Some(row)
    }

    pub fn key(&self, layout: &Layout) -> Option<Key> {
        let row = self.row(layout, |place, _| layout.key_places.contains(&place))?;
        (!row.is_empty()).then(|| layout.schema.key_of(&row))
    }

    /// This image, with what it lacks taken from `earlier`. Right for key columns, which are logged if they change.
    pub fn over(&self, earlier: &Image<'a>) -> Image<'a> {
        Image(
            self.0
                .iter()
                .zip(&earlier.0)
                .map(|(&cell, &old)| if cell == Cell::Unknown { old } else { cell })
                .collect(),
        )
    }
}

fn bits(bytes: &[u8]) -> impl Iterator<Item = bool> {
    bytes.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1))
}

#[cfg(test)]
mod fuzz;
