//! How the server tells table names apart.

use rowrelay_change::TableName;

/// Compares table names as one database does.
#[derive(Clone)]
pub struct Naming {
    /// The database of `DATABASE_URL`, in which a bare name is looked up.
    pub default_schema: String,
    /// Whether `lower_case_table_names` makes the server ignore case.
    pub ignores_case: bool,
}

impl Naming {
    pub fn same(&self, one: &TableName, other: &TableName) -> bool {
        self.identity(one) == self.identity(other)
    }

    /// The one spelling that all names of a table share.
    pub fn identity(&self, name: &TableName) -> TableName {
        let schema = Some(self.fold_part(name.schema_or(&self.default_schema)));
        TableName { schema, table: self.fold_part(&name.table) }
    }

    /// Finds a table. A bare name also finds one in another schema, if only one is called that.
    pub fn position<'a>(
        &self,
        wanted: &TableName,
        names: impl Iterator<Item = &'a TableName>,
    ) -> Option<usize> {
        let names: Vec<_> = names.map(|name| self.fold(name)).collect();
        self.fold(wanted).position_among(names.iter(), &self.fold_part(&self.default_schema))
    }

    fn fold(&self, name: &TableName) -> TableName {
        let schema = name.schema.as_deref().map(|schema| self.fold_part(schema));
        TableName { schema, table: self.fold_part(&name.table) }
    }

    fn fold_part(&self, part: &str) -> String {
        if self.ignores_case { part.to_lowercase() } else { part.to_owned() }
    }
}
