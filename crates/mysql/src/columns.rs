//! Which of a table's columns may leave MySQL.

use anyhow::Result;
use rowrelay_change::Row;
use rowrelay_runtime::refuse;
use rowrelay_schema::{Schema, same_column, sql};
use sqlx::AssertSqlSafe;

use crate::{Database, errno, error_number};

/// A table's `columns` or `exclude`. The default lets every column out.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Columns {
    pub rule: Rule,
    /// The listed names that the table must have. A typo or a rename would otherwise let a secret
    /// out, or leave a column behind. A table that a pattern matches need not have them all.
    pub required: Vec<String>,
}

/// What the config says of a table's columns.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Rule {
    Only(Vec<String>),
    Exclude(Vec<String>),
}

impl Default for Rule {
    fn default() -> Rule {
        Rule::Exclude(Vec::new())
    }
}

impl Rule {
    pub fn names(&self) -> &[String] {
        let (Rule::Only(names) | Rule::Exclude(names)) = self;
        names
    }
}

impl Columns {
    pub fn lets_all_out(&self) -> bool {
        self.rule == Rule::default()
    }

    pub fn excludes(&self, column: &str) -> bool {
        let listed = self.rule.names().iter().any(|name| same_column(name, column));
        listed == matches!(self.rule, Rule::Exclude(_))
    }

    /// Whether a row with these columns may hold an excluded one under a new name.
    pub fn may_hide_excluded<'a>(&self, columns: impl Iterator<Item = &'a str> + Clone) -> bool {
        matches!(self.rule, Rule::Exclude(_)) && self.missing(columns).is_some()
    }

    /// Removes the columns that may not leave, and returns whether the rest is safe to pass on.
    pub fn strip(&self, row: &mut Row) -> bool {
        if self.lets_all_out() {
            return true;
        }
        let safe = !self.may_hide_excluded(row.columns());
        row.retain(|column, _| !self.excludes(column));
        safe
    }

    /// Refuses a listed column that grants may be hiding. MySQL answers for it as for a misspelt one,
    /// and taking it out of `exclude` would let it out, since the binlog and payloads heed no grants.
    pub async fn check_grants(&self, database: &Database, schema: &Schema) -> Result<()> {
        let seen = schema.columns.iter().map(|column| column.name.as_str());
        let Some(name) = self.missing(seen.clone()) else { return Ok(()) };
        let (table, quoted) = (&schema.table, sql::table(&schema.table));
        let whole = database.fetch(AssertSqlSafe(format!("SELECT * FROM {quoted} WHERE FALSE")));
        let denied = whole.await.err().and_then(|error| error_number(&error));
        if !matches!(denied, Some(errno::TABLE_DENIED | errno::COLUMN_DENIED)) {
            return Ok(());
        }
        let cause = format!(
            "table `{table}`: this MySQL user may SELECT only some of its columns, and sees none named `{name}`"
        );
        let wanted = Vec::from_iter(seen.filter(|column| !self.excludes(column)));
        match self.rule {
            Rule::Only(_) => {
                refuse!("{cause}. Grant SELECT on that column, or take it out of `columns`")
            }
            Rule::Exclude(_) => refuse!(
                "{cause}, so `exclude` cannot be checked for a typo. Write `columns = {wanted:?}` in its place"
            ),
        }
    }

    /// Leaves the columns that may leave, or refuses a table that the config does not fit.
    pub fn narrow(&self, mut schema: Schema) -> Result<Schema> {
        let table = &schema.table;
        let excluded_key = schema.key.iter().find(|column| self.excludes(&column.name));
        let missing = self.missing(schema.columns.iter().map(|column| column.name.as_str()));
        // A name that was pasted may differ by a character that cannot be seen.
        let missing = missing.map(|name| name.escape_debug());
        match (&self.rule, excluded_key.map(|column| &column.name), missing) {
            (Rule::Exclude(_), Some(name), _) => {
                refuse!("table `{table}`: `exclude` lists `{name}`, which is part of the key")
            }
            (Rule::Only(_), Some(name), _) => {
                refuse!("table `{table}`: `columns` must list `{name}`, which is part of the key")
            }
            (Rule::Exclude(_), _, Some(name)) => refuse!(
                "table `{table}`: `exclude` lists `{name}`, which is not a column. If it is misspelt or was renamed, \
                 correct it. If it was dropped, remove it, or under `match` give the table a section of its own"
            ),
            (Rule::Only(_), _, Some(name)) => {
                refuse!(
                    "table `{table}`: `columns` lists `{name}`, which is not a column. Correct or remove it"
                )
            }
            (_, None, None) => {}
        }
        schema.columns.retain(|column| !self.excludes(&column.name));
        Ok(schema)
    }

    fn missing<'a>(&self, columns: impl Iterator<Item = &'a str> + Clone) -> Option<&String> {
        self.required.iter().find(|name| !columns.clone().any(|column| same_column(column, name)))
    }
}
