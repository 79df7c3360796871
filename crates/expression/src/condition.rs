//! Conditions on a change.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use rowrelay_schema::Schema;
use serde::{Deserialize, Deserializer, de};

use crate::tree::Node;
use crate::{parse, vocabulary};

/// A table's `core` or a subscription's `where`.
///
/// Whatever can be checked without the table is checked when the config is read, so that the fault
/// is reported with its place.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression {
    source: String,
    pub(crate) tree: Arc<Node>,
}

impl Expression {
    /// Fails on a column that this table lacks, or on arithmetic that its type does not allow.
    pub fn check_facts(&self, schema: &Schema) -> Result<()> {
        vocabulary::check_columns(&self.tree, schema)
    }

    /// Whether it reads `old` or `changed`, which an outbox row without a payload cannot tell.
    pub fn reads_old_values(&self) -> bool {
        vocabulary::reads(&self.tree, &["old", "changed"])
    }

    /// Reads a table's `core`, for `#[serde(deserialize_with)]`.
    pub fn deserialize_core<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Expression>, D::Error> {
        let core = Expression::deserialize(deserializer)?;
        match vocabulary::reads(&core.tree, &["tier"]) {
            true => Err(de::Error::custom("`core` decides `tier`, so it cannot read it")),
            false => Ok(Some(core)),
        }
    }
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> Result<Expression, String> {
        let source = source.trim().to_owned();
        let tree = parse::expression(&source)
            .and_then(|tree| vocabulary::check_names(&tree, &[]).map(|()| tree))
            .map_err(|error| format!("bad expression: {error}"))?;
        Ok(Expression { source, tree: tree.into() })
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
