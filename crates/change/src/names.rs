use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A primary key as text: one column is its value, several are a compact JSON array.
///
/// A key is a row value, so it has no `Display` that could carry it into a log by accident.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Key(String);

impl Key {
    pub fn new(text: impl Into<String>) -> Key {
        Key(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<i64> for Key {
    fn from(id: i64) -> Key {
        Key(id.to_string())
    }
}

/// `orders`, in the connection's own database, or `shop.orders`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TableName {
    pub schema: Option<String>,
    pub table: String,
}

/// Text that cannot name a table.
#[derive(Debug, thiserror::Error)]
#[error("a table name is `table` or `schema.table`, each part 1 to 64 characters")]
pub struct InvalidTableName;

impl TableName {
    /// The schemas that hold MySQL's own tables.
    pub const SERVER_SCHEMAS: [&str; 4] =
        ["mysql", "sys", "information_schema", "performance_schema"];

    /// Whether both name one table, on a connection whose database is `default_schema`.
    pub fn is(&self, other: &TableName, default_schema: &str) -> bool {
        self.table == other.table
            && self.schema_or(default_schema) == other.schema_or(default_schema)
    }

    /// Finds this table. A bare name also finds one in another schema, if only one is called that.
    pub fn position_among<'a>(
        &self,
        mut names: impl Iterator<Item = &'a TableName> + Clone,
        default_schema: &str,
    ) -> Option<usize> {
        let mut namesakes = names
            .clone()
            .enumerate()
            .filter(|(_, name)| self.schema.is_none() && name.table == self.table);
        let only_namesake =
            || namesakes.next().filter(|_| namesakes.next().is_none()).map(|(index, _)| index);
        names.position(|name| name.is(self, default_schema)).or_else(only_namesake)
    }

    /// Replaces `{schema}` and `{table}`, each as `spell` writes it.
    pub fn fill(
        &self,
        template: &str,
        default_schema: &str,
        spell: impl Fn(&str) -> String,
    ) -> String {
        template
            .replace("{schema}", &spell(self.schema_or(default_schema)))
            .replace("{table}", &spell(&self.table))
    }

    pub fn schema_or<'a>(&'a self, default_schema: &'a str) -> &'a str {
        self.schema.as_deref().unwrap_or(default_schema)
    }

    /// Returns the same name with its schema spelled out.
    pub fn qualified(&self, default_schema: &str) -> TableName {
        TableName { schema: Some(self.schema_or(default_schema).into()), table: self.table.clone() }
    }
}

impl FromStr for TableName {
    type Err = InvalidTableName;

    fn from_str(text: &str) -> Result<TableName, InvalidTableName> {
        let last = |text: &str| match unquote(text) {
            Some((name, "")) => name,
            _ => text.trim().to_owned(),
        };
        let (schema, table) = match (unquote(text), text.split_once('.')) {
            (Some((table, "")), _) => (None, table),
            (Some((schema, rest)), _) if rest.starts_with('.') => (Some(schema), last(&rest[1..])),
            (_, Some((schema, table))) => (Some(schema.trim().to_owned()), last(table)),
            (_, None) => (None, last(text)),
        };
        let fits = |part: &String| (1..=64).contains(&part.chars().count());
        let valid = schema.iter().chain([&table]).all(fits);
        valid.then_some(TableName { schema, table }).ok_or(InvalidTableName)
    }
}

/// The name in backticks that `text` starts with, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut name, mut rest) = (String::new(), text.trim_start().strip_prefix('`')?);
    loop {
        let (run, after) = rest.split_once('`')?;
        name.push_str(run);
        let Some(doubled) = after.strip_prefix('`') else {
            return Some((name, after.trim_start()));
        };
        name.push('`');
        rest = doubled;
    }
}

impl TryFrom<String> for TableName {
    type Error = InvalidTableName;

    fn try_from(text: String) -> Result<TableName, InvalidTableName> {
        text.parse()
    }
}

impl From<TableName> for String {
    fn from(name: TableName) -> String {
        name.to_string()
    }
}

/// With backticks only where the text would otherwise be read back as another table.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, part) in self.schema.iter().chain([&self.table]).enumerate() {
            let dot = if index == 0 { "" } else { "." };
            if part.trim() != part || part.starts_with('`') || (index == 0 && part.contains('.')) {
                write!(f, "{dot}`{}`", part.replace('`', "``"))?;
            } else {
                write!(f, "{dot}{part}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_only_where_it_would_be_misread() {
        for (schema, table, text) in [
            (None, "a.b", "`a.b`"),
            (None, " a", "` a`"),
            (Some("a.b"), "`c", "`a.b`.```c`"),
            (Some("shop"), "a.b`c", "shop.a.b`c"),
        ] {
            let name = TableName { schema: schema.map(String::from), table: table.to_owned() };
            assert_eq!(name.to_string(), text);
            assert_eq!(text.parse::<TableName>().unwrap(), name);
        }
    }
}
