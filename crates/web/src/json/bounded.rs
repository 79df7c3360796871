//! Builds a JSON value, and stops as soon as it has too many parts. serde_json limits the depth.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Takes up to `values` values at any depth, and up to `items` items if the whole is an array.
/// Passing either limit is the only error for which `is_data` holds.
pub(super) fn parse(text: &str, values: usize, items: usize) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = Bounded { seen: &Cell::new(0), values, items }.deserialize(&mut parser)?;
    parser.end().map(|()| value)
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    seen: &'a Cell<usize>,
    values: usize,
    items: usize,
}

impl Bounded<'_> {
    fn nested(self) -> Self {
        Self { items: usize::MAX, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        self.seen.set(self.seen.get() + 1);
        if self.seen.get() > self.values {
            let limit = self.values;
            return Err(Error::custom(format!("the body passes the limit of {limit} JSON values")));
        }
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(item) = access.next_element_seed(self.nested())? {
            if array.len() == self.items {
                let limit = self.items;
                return Err(Error::custom(format!("the array passes the limit of {limit} items")));
            }
            array.push(item);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = access.next_key()? {
            object.insert(key, access.next_value_seed(self.nested())?);
        }
        Ok(Value::Object(object))
    }
}
