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
            payload.old.iter().chain([&payload.row]).all(|row| row.get().starts_with('{'));
        ((1..=FORMAT).contains(&payload.format) && objects).then_some(payload)
    }

    /// Parses the rows, lets `edit` change them, and gives up if it says no.
    pub fn edit(
        self,
        edit: impl FnOnce(&mut Row, Option<&mut Row>) -> bool,
    ) -> Option<Payload<RawRow>> {
        let parse = |raw: &RawRow| serde_json::from_str::<Row>(raw.get());
        let (mut row, mut old) =
            (parse(&self.row).ok()?, self.old.as_ref().map(parse).transpose().ok()?);
        if !edit(&mut row, old.as_mut()) {
            return None;
        }
        let raw = serde_json::value::to_raw_value::<Row>;
        Some(Payload {
            format: FORMAT,
            row: raw(&row).ok()?,
            old: old.as_ref().map(raw).transpose().ok()?,
        })
    }
}
