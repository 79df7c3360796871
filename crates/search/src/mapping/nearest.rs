//! Keeps a row findable when its date is outside the years that `date_nanos` holds.
//!
//! Only that type tells microseconds apart, and it ends in 1970 and 2262. A date such as 9999-12-31
//! stays in the document as it is, and a second field has the server index the nearest moment in its
//! place. A range between any two moments of those years then finds what MySQL would.

use rowrelay_expression::Type;
use rowrelay_schema::Schema;
use serde_json::{Value, json};

use super::Source;
use crate::Settings;
use crate::document::date_format;

const PREFIX: &str = "_rowrelay_nearest_";
const EARLIEST: &str = "1970-01-01T00:00:00Z";
const LATEST: &str = "2262-04-11T23:47:16.854775Z";

/// A `date` holds only milliseconds.
pub fn needs_nanos(kind: &Type) -> bool {
    matches!(kind, Type::DateTime { digits: 4.. })
}

/// The name and mapping of the second field, if `source` needs one.
pub(super) fn field(source: &Source) -> Option<(String, Value)> {
    let field = || json!({ "type": "keyword", "index": false, "doc_values": false, "copy_to": source.name });
    needs_nanos(&source.kind).then(|| (name_for(source.name), field()))
}

/// The field that the second field `name` stands in for.
pub(super) fn target<'a>(name: &str, field: &'a Value) -> Option<&'a str> {
    field["copy_to"].as_str().filter(|_| name.starts_with(PREFIX))
}

/// The name and value of the second field, if the field `name`, mapped by its type, needs one.
pub fn stand_in(
    settings: &Settings,
    schema: &Schema,
    name: &str,
    value: &Value,
) -> Option<(String, Value)> {
    // Every value of every row comes here, so the cheap tests are first.
    let text = value.as_str().filter(|text| text.as_bytes().get(19) == Some(&b'.'))?;
    if ("1971".."2262").contains(&text) {
        return None;
    }
    let (moment, _) = date_format::read(text)?;
    let nearest = match moment.timestamp_nanos_opt() {
        _ if moment.timestamp() < 0 => EARLIEST,
        None => LATEST,
        Some(_) => return None,
    };
    let kind = match settings.computed().find(|(computed, _)| *computed == name) {
        Some((_, field)) => field.check(schema).ok()?,
        None => Type::of(schema.column(name)?),
    };
    needs_nanos(&kind).then(|| (name_for(name), nearest.into()))
}

/// A dot would make an object of it.
fn name_for(field: &str) -> String {
    format!("{PREFIX}{}", field.replace('%', "%25").replace('.', "%2E"))
}
