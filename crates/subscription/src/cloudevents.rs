//! CloudEvents 1.0, in structured JSON.

use chrono::SecondsFormat;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::format::Event;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

pub fn write(&Event { presented: change, schema, database, tier, .. }: &Event) -> Value {
    let table = &schema.table.table;
    let [source_schema, source_table] =
        [database, table].map(|name| utf8_percent_encode(name, RESERVED));
    let mut event = json!({
        "specversion": "1.0",
        "id": change.id,
        "source": format!("/rowrelay/{source_schema}/{source_table}"),
        "type": format!("rowrelay.{}", change.op.as_str()),
        "time": change.written_at.to_rfc3339_opts(SecondsFormat::Micros, true),
        "datacontenttype": "application/json",
        // A CloudEvents integer has 32 bits. Padded, the text sorts as the number does.
        "sequence": format!("{:020}", change.version.0),
        "data": {
            "schema": database, "table": table, "key": change.key, "op": change.op, "version": change.version,
            "tier": tier, "row": change.row, "old": change.old,
        },
    });
    let key = change.key.as_str();
    // The standard allows neither in an attribute.
    if !key.is_empty() && !key.contains(char::is_control) {
        event["subject"] = key.into();
    }
    if let Some(traceparent) = &change.traceparent {
        event["traceparent"] = traceparent.as_str().into();
    }
    event
}
