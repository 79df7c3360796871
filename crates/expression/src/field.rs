//! Expressions over a row's columns.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Result, bail};
use minijinja::Value;
use minijinja::value::ValueKind;
use rowrelay_change::Row;
use rowrelay_schema::{Column, Schema};
use serde::{Deserialize, Serialize};

use crate::arithmetic::Number;
use crate::evaluate::Scope;
use crate::tree::Node;
use crate::{Type, inference, parse, revision, value, vocabulary};

/// An expression in which each column is a variable, as in `search.fields`.
///
/// A column whose name is not a plain word is `row['its name']`, unless another is named `row`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Field {
    source: String,
    tree: Arc<Node>,
    inferred: Arc<RwLock<Option<Inferred>>>,
}

/// The type that was last worked out, which holds until a column that it rests on changes.
struct Inferred {
    kind: Type,
    /// Each name that was looked up, with the column that it had.
    columns: Vec<(String, Option<Column>)>,
}

impl Field {
    /// The column, if the expression is nothing but that.
    pub fn as_column<'a>(&self, schema: &'a Schema) -> Option<&'a Column> {
        column(&self.tree, schema)
    }

    /// The row's own value, if the expression is nothing but a column.
    pub fn unchanged<'a>(&self, schema: &Schema, row: &'a Row) -> Option<&'a serde_json::Value> {
        row.get(self.tree.as_variable().or_else(|| Some(&self.as_column(schema)?.name))?)
    }

    /// Fails if it reads what is not a column, or does what the columns' types do not allow.
    pub fn check(&self, schema: &Schema) -> Result<Type> {
        for node in self.tree.walk() {
            let name = match (node.as_variable(), node.as_column()) {
                (Some("row"), _) => continue,
                (Some(name), _) => name,
                (_, Some(("row", name))) if schema.column("row").is_none() => name,
                _ => continue,
            };
            if schema.column(name).is_none() {
                bail!("it reads `{name}`, which is not a column or is excluded");
            }
        }
        self.infer(schema)
    }

    /// The same for a condition, which must also spell each ENUM's label as the column does.
    pub fn check_condition(&self, schema: &Schema) -> Result<()> {
        self.check(schema)?;
        vocabulary::check_labels(&self.tree, |node| column(node, schema))
    }

    pub(crate) fn evaluate(&self, schema: &Schema, row: &Row) -> Result<serde_json::Value> {
        value::to_json(self.conform(schema, self.result(schema, row)?)?)
    }

    /// The same, borrowed from the row where the expression is nothing but a column.
    pub fn value<'a>(&self, schema: &Schema, row: &'a Row) -> Result<Cow<'a, serde_json::Value>> {
        let evaluated = || self.evaluate(schema, row).map(Cow::Owned);
        self.unchanged(schema, row).map_or_else(evaluated, |value| Ok(Cow::Borrowed(value)))
    }

    /// Whether the result is other than false, NULL, zero or empty.
    pub fn holds(&self, schema: &Schema, row: &Row) -> Result<bool> {
        Ok(self.result(schema, row)?.is_true())
    }

    /// Whether the result may depend on this column.
    pub fn reads(&self, column: &str) -> bool {
        // Each `row['name']` accounts for one mention of `row`. Any other may read every column.
        let mut whole_rows = 0;
        for node in self.tree.walk() {
            match (node.as_variable(), node.as_column()) {
                (Some(name), _) | (_, Some(("row", name))) if name == column => return true,
                (Some("row"), _) => whole_rows += 1,
                (_, Some(("row", _))) => whole_rows -= 1,
                _ => {}
            }
        }
        whole_rows > 0
    }

    /// Whether release 0.1, which knew neither NULL nor DECIMAL, may have given another value.
    pub fn was_miscomputed(&self, schema: &Schema) -> bool {
        revision::differs(&self.tree, schema)
    }

    fn result(&self, schema: &Schema, row: &Row) -> Result<Value> {
        let variable = |name: &str| match row.get(name) {
            Some(json) => Some(value::of_column(schema, name, json)),
            None => (name == "row").then(|| value::of_columns(schema, row.iter())),
        };
        Scope { variable: &variable, needs_columns: true }.evaluate(&self.tree)
    }

    fn infer(&self, schema: &Schema) -> Result<Type> {
        if let Some(last) = &*self.inferred.read().unwrap_or_else(PoisonError::into_inner)
            && last.columns.iter().all(|(name, was)| schema.column(name) == was.as_ref())
        {
            return Ok(last.kind.clone());
        }
        let kind = inference::infer(&self.tree, &|node| column(node, schema).map(Type::of))?;
        let names = self
            .tree
            .walk()
            .filter_map(|node| node.as_variable().or(node.as_column().map(|(_, name)| name)));
        let columns = names.map(|name| (name.to_owned(), schema.column(name).cloned())).collect();
        *self.inferred.write().unwrap_or_else(PoisonError::into_inner) =
            Some(Inferred { kind: kind.clone(), columns });
        Ok(kind)
    }

    /// Writes a result as its type says, whichever branch gave it: `price or 0` is `"0.00"`.
    fn conform(&self, schema: &Schema, result: Value) -> Result<Value> {
        // Empty text and an empty list are what `and` gives when it stops at one.
        let number = Number::of(&result);
        if number.is_none() && (result.is_true() || value::is_null(&result)) {
            return Ok(result);
        }
        let exact = number.as_ref().and_then(Number::to_exact);
        Ok(match (self.infer(schema)?, exact) {
            (Type::Boolean, _) => result.is_true().into(),
            (Type::Decimal { scale, .. }, Some(exact)) => Value::from_object(exact.cast(scale)),
            (Type::Integer { .. }, Some(exact)) if !result.is_integer() => exact.truncate().into(),
            (Type::Fraction { .. }, Some(exact)) if result.kind() == ValueKind::Bool => {
                exact.truncate().into()
            }
            (Type::Double, _) => value::approximate(result.clone()),
            _ => result.clone(),
        })
    }
}

/// The column that a node names.
pub(crate) fn column<'a>(node: &Node, schema: &'a Schema) -> Option<&'a Column> {
    match node.as_column() {
        Some(("row", name)) if schema.column("row").is_none() => schema.column(name),
        _ => schema.column(node.as_variable()?),
    }
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(source: String) -> Result<Field, String> {
        let source = source.trim().to_owned();
        let tree =
            parse::expression(&source).map_err(|error| format!("bad expression: {error}"))?;
        Ok(Field { source, tree: tree.into(), inferred: Arc::default() })
    }
}

impl From<Field> for String {
    fn from(field: Field) -> String {
        field.source
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_the_columns_that_it_names_and_all_of_them_through_the_whole_row() {
        for (source, wanted) in [
            ("a | default(row.b)", "ab"),
            ("row['c'] ~ 'a'", "c"),
            ("a.b", "a"),
            ("row[a]", "abc"),
            ("row.a ~ (row | length)", "abc"),
        ] {
            let field = Field::try_from(source.to_owned()).unwrap();
            let read = String::from_iter(["a", "b", "c"].into_iter().filter(|it| field.reads(it)));
            assert_eq!(read, wanted, "{source}");
        }
    }
}
