//! CloudEvents 1.0, in structured JSON.

use std::borrow::Cow;

use chrono::SecondsFormat;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowrelay_change::{Key, Op, Row, Traceparent, Version};
use rowrelay_expression::Tier;
use serde::Serialize;
use uuid::Uuid;

use crate::format::Event;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

#[derive(Serialize)]
pub struct CloudEvent<'a> {
    specversion: &'a str,
    id: Uuid,
    source: String,
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<&'a str>,
    time: String,
    datacontenttype: &'a str,
    /// A CloudEvents integer has 32 bits. Padded, the text sorts as the number does.
    sequence: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<&'a Traceparent>,
    data: Data<'a>,
}

#[derive(Serialize)]
struct Data<'a> {
    schema: &'a str,
    table: &'a str,
    key: &'a Key,
    op: Op,
    version: Version,
    tier: Tier,
    row: Option<&'a Row>,
    old: Option<&'a Row>,
}

pub fn of<'a>(
    &Event { presented: change, schema, database, tier, .. }: &Event<'a>,
) -> CloudEvent<'a> {
    let (table, key) = (&schema.table.table, change.key.as_str());
    let escaped = |name| Cow::from(utf8_percent_encode(name, RESERVED));
    CloudEvent {
        specversion: "1.0",
        id: change.id,
        source: ["/rowrelay/", &escaped(database), "/", &escaped(table)].concat(),
        r#type: ["rowrelay.", change.op.as_str()].concat(),
        // The standard allows neither in an attribute.
        subject: (!key.is_empty() && !key.contains(char::is_control)).then_some(key),
        time: change.written_at.to_rfc3339_opts(SecondsFormat::Micros, true),
        datacontenttype: "application/json",
        sequence: format!("{:020}", change.version.0),
        traceparent: change.traceparent.as_ref(),
        data: Data {
            schema: database,
            table,
            key: &change.key,
            op: change.op,
            version: change.version,
            tier,
            row: change.row.as_ref(),
            old: change.old.as_ref(),
        },
    }
}
