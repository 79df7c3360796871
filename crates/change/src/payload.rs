use serde::{Deserialize, Serialize};

use crate::{RawRow, Row};

/// Format 2 added the details of rows.
const FORMAT: u32 = 2;

/// The outbox's `payload` column.
#[derive(Debug, Serialize, Deserialize)]
pub struct Payload<R = Row> {
    format: u32,
    pub row: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<R>,
}

impl Payload {
    pub fn new(row: Row, old: Option<Row>) -> Payload {
        Payload { format: FORMAT, row, old }
    }
}

impl Payload<RawRow> {
    /// `None` for anything but a format that this release reads.
    pub fn decode(bytes: &[u8]) -> Option<Payload<RawRow>> {
        let payload: Payload<RawRow> = serde_json::from_slice(bytes).ok()?;
        let objects =
            payload.old.iter().chain([&payload.row]).all(|row| row.as_bytes().starts_with(b"{"));
        ((1..=FORMAT).contains(&payload.format) && objects).then_some(payload)
    }

    /// Parses the rows, lets `edit` change them, and gives up if it says no.
    pub fn edit(
        self,
        edit: impl FnOnce(&mut Row, Option<&mut Row>) -> bool,
    ) -> Option<Payload<RawRow>> {
        let (mut row, mut old) =
            (self.row.parse()?, transpose(self.old.as_ref().map(RawRow::parse))?);
        if !edit(&mut row, old.as_mut()) {
            return None;
        }
        let old = transpose(old.as_ref().map(RawRow::of))?;
        Some(Payload { format: FORMAT, row: RawRow::of(&row)?, old })
    }
}

/// `None` if there was something, and it has failed.
fn transpose<T>(attempt: Option<Option<T>>) -> Option<Option<T>> {
    attempt.map_or(Some(None), |result| result.map(Some))
}
