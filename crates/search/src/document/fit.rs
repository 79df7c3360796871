//! Makes a value fit the mapping that the config gives its field.

use std::collections::BTreeMap;

use rowrelay_change::Json;
use serde_json::{Map, Value};

use super::date_format::DateFormats;
use crate::mapping::paths;

/// What a mapping takes. A value that the server would accept as it is, is never changed.
#[derive(Clone, Debug)]
pub enum Fit {
    Boolean,
    Number,
    Text,
    Date(DateFormats),
    Object,
    Anything,
}

impl Fit {
    /// For each field that `mapping` names.
    pub fn all_of(mapping: &Map<String, Value>) -> BTreeMap<String, Fit> {
        let fields = mapping.get("properties").and_then(Value::as_object).map(paths::flatten);
        fields.into_iter().flatten().map(|(path, field)| (path, Fit::of(field))).collect()
    }

    fn of(field: &Value) -> Fit {
        match paths::type_of(field) {
            "boolean" => Fit::Boolean,
            "byte" | "short" | "integer" | "long" | "unsigned_long" => Fit::Number,
            "half_float" | "float" | "scaled_float" | "double" => Fit::Number,
            "text" | "keyword" | "wildcard" | "match_only_text" => Fit::Text,
            "date" | "date_nanos" => field["format"]
                .as_str()
                .and_then(DateFormats::parse)
                .map_or(Fit::Anything, Fit::Date),
            "flattened" | "flat_object" => Fit::Object,
            _ if paths::is_indexed_object(field) => Fit::Object,
            _ => Fit::Anything,
        }
    }

    /// `None` if the value fits already, or cannot be made to.
    pub fn apply(&self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Fit::Boolean, Value::Number(number)) => Some((number.as_f64()? != 0.0).into()),
            (Fit::Boolean, Value::String(digits)) => digits
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map(|number| (number != 0.0).into()),
            (Fit::Number, Value::Bool(truth)) => Some(u8::from(*truth).into()),
            (Fit::Text, Value::Object(_)) => Some(value.to_string().into()),
            (Fit::Date(formats), Value::String(date)) => formats.write(date),
            (Fit::Object, Value::String(text)) if text.trim().is_empty() => Some(Value::Null),
            (Fit::Object, Value::String(text)) => {
                serde_json::from_str(text).ok().map(|Json(json)| json)
            }
            // Each item is visited once, or the work would double with each level of nesting.
            (_, Value::Array(items)) => {
                let mut fitted = None;
                for (at, item) in items.iter().enumerate() {
                    if let Some(item) = self.apply(item) {
                        fitted.get_or_insert_with(|| items.clone())[at] = item;
                    }
                }
                fitted.map(Value::Array)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    #[test]
    fn deeply_nested_arrays_are_fitted_promptly() {
        let nested = |item| (0..100).fold(item, |inner, _| json!([7, inner, 8]));
        let (fitted, outcome) = mpsc::channel();
        std::thread::spawn(move || fitted.send(Fit::Number.apply(&nested(json!(true)))));
        assert_eq!(outcome.recv_timeout(Duration::from_secs(10)), Ok(Some(nested(json!(1)))));
        assert_eq!(Fit::Number.apply(&nested(json!(1))), None);
    }
}
