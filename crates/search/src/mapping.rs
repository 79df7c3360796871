//! The mapping that the types of a document's fields call for, with the config's laid over it.

mod changes;
mod field_names;
pub mod nearest;
mod objects;
mod ordering;
pub mod paths;
mod types;

use anyhow::Result;
use rowrelay_expression::Type;
use rowrelay_runtime::refuse;
use rowrelay_schema::{Column, Schema};
use serde_json::{Map, Value, json};

pub use self::changes::{miswritten, retyped, unmapped};
pub use self::ordering::index_settings;
use crate::Settings;
use crate::document::KEY_FIELD;

/// One field of the document.
struct Source<'a> {
    name: &'a str,
    /// Set if the field is a column unchanged.
    column: Option<&'a Column>,
    kind: Type,
}

pub fn derive(settings: &Settings, schema: &Schema) -> Result<Map<String, Value>> {
    let sources = sources(settings, schema)?;
    if let Err(fault) = field_names::check(settings, &sources) {
        refuse!("table `{}`: {fault}", schema.table);
    }
    let mut properties = Map::new();
    // The config's entry replaces a derived one whole: the options of one type rarely suit another.
    for source in sources.iter().filter(|source| settings.fit(source.name).is_none()) {
        let field = source.column.map_or_else(|| types::of_value(&source.kind), types::of_column);
        properties.insert(source.name.to_owned(), field);
        properties.extend(nearest::field(source));
    }
    properties.insert(
        KEY_FIELD.to_owned(),
        json!({ "type": "keyword", "index": false, "doc_values": false }),
    );

    let mut mapping = settings.mapping.clone();
    match mapping.remove("properties") {
        Some(Value::Object(overrides)) => properties.extend(overrides),
        Some(_) => refuse!(
            "table `{}`: `search.mapping.properties` must be a table of fields",
            schema.table
        ),
        None => {}
    }
    objects::open(&mut properties, &mut mapping, &sources);
    mapping.insert("properties".to_owned(), properties.into());
    // A guessed type is fixed by whichever row comes first, and refuses later ones.
    mapping.entry("dynamic").or_insert(false.into());
    Ok(mapping)
}

fn sources<'a>(settings: &'a Settings, schema: &'a Schema) -> Result<Vec<Source<'a>>> {
    let copied = schema.columns.iter().filter(|column| settings.copies(&column.name));
    let mut sources: Vec<_> = copied
        .map(|column| Source { name: &column.name, column: Some(column), kind: Type::of(column) })
        .collect();
    for (name, field) in settings.computed() {
        match field.check(schema) {
            Ok(kind) => sources.push(Source { name, column: field.as_column(schema), kind }),
            Err(fault) => refuse!("table `{}`: search field `{name}`: {fault}", schema.table),
        }
    }
    Ok(sources)
}
