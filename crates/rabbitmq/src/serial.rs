//! A message's [`Serial`], as it travels in its headers.

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use rowrelay_transport::Serial;

const PUBLISHER: &str = "rowrelay-publisher";
const FIRST: &str = "rowrelay-first";
const LAST: &str = "rowrelay-last";
const SENT_AT: &str = "rowrelay-sent-at";

pub fn headers(Serial { publisher, first, last, sent_at }: Serial) -> FieldTable {
    let mut headers = FieldTable::default();
    for (name, value) in [(PUBLISHER, publisher), (FIRST, first), (LAST, last), (SENT_AT, sent_at)]
    {
        headers.insert(name.into(), AMQPValue::LongLongInt(value.cast_signed()));
    }
    headers
}

/// Returns `None` for a message that was not numbered, which is then applied but not accounted for.
pub fn read(properties: &BasicProperties) -> Option<Serial> {
    let headers = properties.headers().as_ref()?.inner();
    let header = |name| headers.get(name)?.as_long_long_int().map(i64::cast_unsigned);
    Some(Serial {
        publisher: header(PUBLISHER)?,
        first: header(FIRST)?,
        last: header(LAST)?,
        sent_at: header(SENT_AT)?,
    })
}
