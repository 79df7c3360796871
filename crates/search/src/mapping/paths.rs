//! Reads a mapping, in which `a.b` and a field `b` of an object `a` are the same.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// Every field by its whole path.
pub fn flatten(properties: &Map<String, Value>) -> BTreeMap<String, &Value> {
    let mut fields = BTreeMap::new();
    for (name, field) in properties {
        let members = field["properties"].as_object().map(flatten).unwrap_or_default();
        fields.extend(members.into_iter().map(|(path, member)| (format!("{name}.{path}"), member)));
        fields.insert(name.clone(), field);
    }
    fields
}

/// `a` and `a.b`, for `a.b.c`.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(at, _)| &path[..at])
}

pub fn type_of(field: &Value) -> &str {
    field["type"].as_str().unwrap_or("object")
}

pub fn is_indexed_object(field: &Value) -> bool {
    matches!(type_of(field), "object" | "nested") && !is_set(&field["enabled"], false)
}

/// The server takes and gives a switch both as a boolean and as text.
pub fn is_set(switch: &Value, to: bool) -> bool {
    switch.as_bool().or_else(|| switch.as_str()?.parse().ok()) == Some(to)
}
