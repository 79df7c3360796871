//! Makes the members of JSON searchable where the config maps it as an object.

use serde_json::{Map, Value, json};

use super::{Source, paths, types};

/// `mapping` is the rest of the config's mapping.
pub(super) fn open(
    properties: &mut Map<String, Value>,
    mapping: &mut Map<String, Value>,
    sources: &[Source],
) {
    let names: Vec<_> = properties.keys().cloned().collect();
    let has_members =
        |parent: &str| names.iter().any(|name| paths::ancestors(name).any(|path| path == parent));
    let mut opened = false;
    for source in sources {
        let Some(field) = properties.get_mut(source.name) else { continue };
        match has_members(source.name) {
            // The config maps members such as `attributes.colour`, which a disabled object would hide.
            true if *field == types::of_value(&rowrelay_expression::Type::Json) => {
                *field = json!({ "type": "object" })
            }
            false if !mapping.contains_key("dynamic") => opened |= open_field(field),
            _ => {}
        }
    }
    if opened {
        // The server's own guesses would cut 1.5 to 1 if 1 came first, and refuse text after a date.
        let number = |found: &str| json!({ format!("rowrelay_{found}"): { "match_mapping_type": found, "mapping": types::double_and_exact() } });
        mapping.entry("dynamic_templates").or_insert(json!([number("long"), number("double")]));
        mapping.entry("date_detection").or_insert(false.into());
    }
}

/// An object that lists no members takes them as they come. Returns whether there was one.
fn open_field(field: &mut Value) -> bool {
    let is_open_to_choice = paths::is_indexed_object(field) && field["dynamic"].is_null();
    let Some(options) = field.as_object_mut().filter(|_| is_open_to_choice) else { return false };
    match options.get_mut("properties").and_then(Value::as_object_mut) {
        Some(members) => members.values_mut().map(open_field).filter(|opened| *opened).count() > 0,
        None => options.insert("dynamic".to_owned(), true.into()).is_none(),
    }
}
