//! The columns and the primary key that a table had for a while.

use rowrelay_schema::{Column, Kind, Schema, same_column};
use serde::{Deserialize, Serialize};

use crate::layout::{Collations, as_listed};

/// All that is needed to read a table's rows. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub columns: Vec<Declared>,
    /// The names of the primary key's columns, in its order.
    pub key: Vec<String>,
    /// The default for new columns. It is empty if it is not known.
    pub charset: String,
    /// Whether an index may keep columns of its own after the last of these.
    pub may_hide: bool,
    /// Whether MariaDB keeps its past rows.
    pub is_versioned: bool,
}

/// One column of a definition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub name: String,
    /// The type is spelled as in the catalog. It is empty if only the name is known.
    #[serde(rename = "type")]
    pub declared: String,
    /// Only a type that holds text has one. It is empty if it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charset: Option<String>,
    /// Whether a `?` in one of its labels may stand for an emoji, as it does wherever the server writes DDL.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_masked_labels: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_row_end: bool,
}

impl Definition {
    /// Keeps only the types, for events that name their columns.
    pub fn of_types(schema: Schema) -> Definition {
        let declared = |Column { name, declared, kind, .. }| {
            let charset = match kind {
                Kind::Text { charset, .. } => Some(Collations::proper_name(&charset)),
                _ => None,
            };
            Declared { name, declared, charset, ..Declared::default() }
        };
        let columns = schema.columns.into_iter().map(declared).collect();
        Definition { columns, ..Definition::default() }
    }

    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| same_column(&column.name, name))
    }

    /// The columns that MariaDB adds to a versioned table that declares none of its own.
    pub fn hidden_period(&self) -> &'static [&'static str] {
        let is_declared = self.columns.iter().any(|column| column.is_row_end);
        if self.is_versioned && !is_declared { &["row_start", "row_end"] } else { &[] }
    }

    /// Whether a row that fits both could be read in two ways.
    pub fn contradicts(&self, other: &Definition) -> bool {
        self.columns.len() != other.columns.len()
            || self.columns.iter().zip(&other.columns).any(|(own, other)| own.contradicts(other))
    }

    /// This one from the catalog, with the labels that `earlier` has from a statement.
    pub fn unmasked_by(&self, earlier: &Definition) -> Definition {
        let mut unmasked = self.clone();
        for (own, earlier) in unmasked.columns.iter_mut().zip(&earlier.columns) {
            if own.has_masked_labels
                && own.name == earlier.name
                && own.declared == as_listed(&earlier.declared)
            {
                own.declared.clone_from(&earlier.declared);
                own.has_masked_labels = earlier.has_masked_labels;
            }
        }
        unmasked
    }
}

impl Declared {
    pub fn column(&self) -> Column {
        let charset = self.charset.clone().filter(|charset| charset != "binary");
        Column::new(self.name.clone(), self.declared.clone(), charset, Some(String::new()))
    }

    pub fn is_unsigned(&self) -> bool {
        self.declared.ends_with(" unsigned") || self.declared.ends_with(" unsigned zerofill")
    }

    pub fn labels(&self) -> Vec<String> {
        match self.column().kind {
            Kind::Enum { labels } | Kind::Set { labels } => labels,
            _ => Vec::new(),
        }
    }

    fn contradicts(&self, other: &Declared) -> bool {
        let charsets = self.charset.as_ref().zip(other.charset.as_ref());
        // Labels that were only added at the end change no earlier value.
        let mut labels = self.labels().into_iter().zip(other.labels());
        let is_read_otherwise = self.is_unsigned() != other.is_unsigned()
            || charsets.is_some_and(|(own, other)| own != other && !own.is_empty())
            || labels.any(|(own, other)| as_listed(&own) != as_listed(&other));
        !same_column(&self.name, &other.name) || !self.declared.is_empty() && is_read_otherwise
    }
}
