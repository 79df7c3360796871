//! The `key` of a table or a view.

use serde::{Deserialize, Deserializer, de};

/// Reads a list of columns. One column needs no brackets.
pub fn columns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let columns = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(column) => vec![column],
        list => list
            .try_into()
            .map_err(|_| de::Error::custom(r#"`key` lists columns, as in key = ["id"]"#))?,
    };
    for (place, column) in columns.iter().enumerate() {
        if columns[..place].iter().any(|earlier| rowrelay_mysql::same_column(earlier, column)) {
            return Err(de::Error::custom(format!("`key` lists `{column}` twice")));
        }
    }
    match columns.is_empty() {
        true => Err(de::Error::custom(r#"`key` needs a column, as in key = ["id"]"#)),
        false => Ok(columns),
    }
}
