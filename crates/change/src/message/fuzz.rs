use chrono::DateTime;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use rowrelay_fuzz::{check, json, mutated, text};

use super::*;
use crate::{AnyRow, Key, Payload, Row, Version};

fn row() -> impl Strategy<Value = Row> {
    let column = text().prop_filter("every column has a name", |name| !name.is_empty());
    btree_map(column, json(), 0..3).prop_map(Row::from_iter)
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let change = (text(), proptest::option::of(row()), any::<u64>(), 0..1i64 << 57);
    let change = change.prop_map(|(key, row, version, micros)| Change {
        id: Default::default(),
        written_at: DateTime::from_timestamp_micros(micros).unwrap(),
        ..Change::observed(Key::new(key), row, Version(version))
    });
    vec(change, 1..3)
}

fn encode(changes: &[Change<impl AnyRow>]) -> Vec<u8> {
    let bodies = Message::encode(&"shop.orders".parse().unwrap(), changes).unwrap();
    bodies.into_iter().flat_map(|(body, _)| body).collect()
}

#[test]
fn any_changes_arrive_as_they_were_sent() {
    check(changes(), |changes| {
        assert_eq!(Message::decode(&encode(&changes)).unwrap().changes, changes);
    });
}

#[test]
fn a_damaged_message_is_read_whole_or_refused_without_being_quoted() {
    check(mutated(changes().prop_map(|changes| encode(&changes))), |body| {
        match Message::decode(&body) {
            Ok(Message { changes, .. }) if changes.is_empty() => {}
            Ok(Message { changes, .. }) => {
                assert_eq!(Message::decode(&encode(&changes)).unwrap().changes, changes);
            }
            Err(error) => {
                let words = error.to_string().replace(|c: char| c.is_ascii_digit(), "");
                let fixed = ["(line , column )", "(not UTF-)"]
                    .map(|why| format!("not a Rowrelay message {why}"));
                assert!(
                    fixed.contains(&words) || matches!(error, MessageError::Format(_)),
                    "{words}"
                );
            }
        }
    });
}

#[test]
fn a_payload_gives_back_its_rows() {
    check((row(), proptest::option::of(row())), |(row, old)| {
        let written = serde_json::to_vec(&Payload::new(row.clone(), old.clone())).unwrap();
        let Some(payload) = Payload::decode(&written) else {
            // serde_json will not keep this name in raw text. The relay then refreshes the key.
            return assert!(str::from_utf8(&written).unwrap().contains("$serde_json::private"));
        };
        assert!(payload.edit(|read, read_old| *read == row && read_old.cloned() == old).is_some());
    });
}

#[test]
fn a_damaged_payload_is_refused_or_cannot_break_out_of_its_change() {
    let written = row().prop_map(|row| serde_json::to_vec(&Payload::new(row, None)).unwrap());
    check(mutated(written), |bytes| {
        let Some(Payload { row, old, .. }) = Payload::decode(&bytes) else { return };
        let Some(parsed) = row.parse() else { return };
        let sent = Change::observed(1.into(), Some(parsed), Version(1));
        let Change { id, key, op, version, written_at, .. } = sent.clone();
        let raw = Change {
            id,
            key,
            op,
            version,
            written_at,
            row: Some(row),
            old,
            traceparent: None,
            moved: None,
        };
        let arrived = Message::decode(&encode(&[raw])).unwrap().changes;
        assert_eq!(Vec::from_iter(arrived.into_iter().map(|change| change.row)), [sent.row]);
    });
}
