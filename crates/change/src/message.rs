use serde::Deserialize;
use serde_json::json;

use crate::{AnyRow, Change, LoggedDdl, TableName};

/// Changes of one table, as they travel to the sinks.
#[derive(Debug, Deserialize)]
pub struct Message {
    format: u32,
    pub table: TableName,
    pub changes: Vec<Change>,
    /// It comes after the changes.
    pub ddl: Option<LoggedDdl>,
}

/// Why a message body cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    // serde's own text quotes the input, which may hold row values.
    #[error("not a Rowrelay message (line {}, column {})", .0.line(), .0.column())]
    Malformed(serde_json::Error),
    #[error("not a Rowrelay message (not UTF-8)")]
    NotText,
    #[error("message format {0} is not one that this release reads")]
    Format(u32),
}

impl Message {
    /// Format 2 added the details of rows, and `moved`.
    const FORMAT: u32 = 2;
    /// Format 3 added `ddl`. Only a message that has it is marked so.
    const DDL_FORMAT: u32 = 3;
    /// A message is closed once it passes this size.
    const TARGET_BYTES: usize = 64 << 10;
    /// A larger change travels without its row. This bounds the memory of prefetched messages.
    const CHANGE_BYTES: usize = 256 << 10;

    /// Packs changes into message bodies, keeping their order. Each comes with its number of changes.
    pub fn encode(
        table: &TableName,
        changes: &[Change<impl AnyRow>],
    ) -> serde_json::Result<Vec<(Vec<u8>, u64)>> {
        let opening =
            format!(r#"{{"format":{},"table":{},"changes":["#, Message::FORMAT, json!(table));
        let mut bodies = Vec::new();
        let mut changes = changes.iter().peekable();
        while changes.peek().is_some() {
            // With room for the change that passes the target, so that it is not copied as it grows.
            let mut body = Vec::with_capacity(Message::TARGET_BYTES * 9 / 8);
            body.extend_from_slice(opening.as_bytes());
            let mut count = 0;
            while let Some(change) = changes.next_if(|_| body.len() < Message::TARGET_BYTES) {
                change.write_json(&mut body, Message::CHANGE_BYTES)?;
                body.push(b',');
                count += 1;
            }
            body.pop();
            body.extend_from_slice(b"]}");
            bodies.push((body, count));
        }
        Ok(bodies)
    }

    pub fn encode_ddl(table: &TableName, ddl: &LoggedDdl) -> Vec<u8> {
        let message =
            json!({ "format": Message::DDL_FORMAT, "table": table, "changes": [], "ddl": ddl });
        message.to_string().into_bytes()
    }

    /// A body with no change in it.
    pub fn empty(table: &TableName) -> Vec<u8> {
        json!({ "format": Message::FORMAT, "table": table, "changes": [] }).to_string().into_bytes()
    }

    pub fn decode(body: &[u8]) -> Result<Message, MessageError> {
        // Checking the whole text once is faster than checking each of its strings.
        let text = str::from_utf8(body).map_err(|_| MessageError::NotText)?;
        let message: Message = serde_json::from_str(text).map_err(MessageError::Malformed)?;
        match message.format {
            1..=Message::DDL_FORMAT => Ok(message),
            other => Err(MessageError::Format(other)),
        }
    }
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Op, Version};

    fn change(id: i64, text_bytes: usize) -> Change {
        let row = Some([("text", json!("x".repeat(text_bytes)))].into_iter().collect());
        Change { written_at: Default::default(), ..Change::observed(id.into(), row, Version(7)) }
    }

    fn round_trip(changes: &[Change]) -> (usize, Vec<Change>) {
        let bodies = Message::encode(&"orders".parse().unwrap(), changes).unwrap();
        (
            bodies.len(),
            bodies.iter().flat_map(|(body, _)| Message::decode(body).unwrap().changes).collect(),
        )
    }

    #[test]
    fn a_batch_is_split_by_size_and_keeps_its_order() {
        let changes: Vec<_> = (0..300).map(|id| change(id, 1000)).collect();
        assert_eq!(round_trip(&changes), (6, changes));
    }

    #[test]
    fn a_huge_change_travels_without_its_row() {
        let (_, decoded) =
            round_trip(&[change(1, 10), change(2, Message::CHANGE_BYTES), change(3, 10)]);
        assert_eq!(decoded.iter().map(Change::lacks_row).collect::<Vec<_>>(), [false, true, false]);
    }

    #[test]
    fn format_3_stays_readable() {
        let body = br#"{"format":3,"table":"orders","changes":[],"ddl":{"id":"00000000-0000-4000-8000-000000000000",
            "version":9,"written_at":1000000,"kind":"TRUNCATE","schema":"shop","table":"orders","sql":"TRUNCATE orders"}}"#;
        let Message { table, ddl: Some(ddl), .. } = Message::decode(body).unwrap() else {
            panic!("no DDL")
        };
        assert_eq!((ddl.sql.as_str(), ddl.version), ("TRUNCATE orders", Version(9)));
        assert_eq!(Message::decode(&Message::encode_ddl(&table, &ddl)).unwrap().ddl, Some(ddl));
    }

    #[test]
    fn format_1_stays_readable() {
        let body = br#"{"format":1,"table":"shop.orders","changes":[{"id":"00000000-0000-4000-8000-000000000000",
            "key":"42","op":"update","version":9,"written_at":1000000,"row":{"id":42},"old":{"id":41}}]}"#;
        let message = Message::decode(body).unwrap();
        let change = &message.changes[0];
        assert_eq!(message.table.to_string(), "shop.orders");
        assert_eq!(
            (change.key.as_str(), change.op, change.version),
            ("42", Op::Update, Version(9))
        );
        assert_eq!(change.written_at.timestamp(), 1);
    }
}
