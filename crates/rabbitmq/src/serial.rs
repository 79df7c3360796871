//! A message's [`Serial`], as it travels in two headers.

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use rowrelay_transport::Serial;

const PUBLISHER: &str = "rowrelay-publisher";
const NUMBER: &str = "rowrelay-number";

pub fn headers(serial: Serial) -> FieldTable {
    let mut headers = FieldTable::default();
    for (name, value) in [(PUBLISHER, serial.publisher), (NUMBER, serial.number)] {
        headers.insert(name.into(), AMQPValue::LongLongInt(value.cast_signed()));
    }
    headers
}

/// Returns `None` for a message that was not numbered, which is then applied but not accounted for.
pub fn read(properties: &BasicProperties) -> Option<Serial> {
    let headers = properties.headers().as_ref()?.inner();
    let header = |name| headers.get(name)?.as_long_long_int().map(i64::cast_unsigned);
    Some(Serial { publisher: header(PUBLISHER)?, number: header(NUMBER)? })
}
