//! What a name in a query stands for.

use rowrelay_change::TableName;
use rowrelay_mysql::same_column;
use sqlparser::ast::{Expr, Ident};

use super::built::Built;
use crate::graph::{Place, RegionId, UseId};

/// A column of something in a `FROM`, or of a query's result.
#[derive(Clone)]
pub struct Value {
    pub name: String,
    /// How the block that it is in names it.
    pub sql: String,
    /// The table's column that it is a copy of, if it is one.
    pub place: Option<Place>,
    /// The blocks through whose barrier that copy has come.
    pub crossed: Vec<RegionId>,
    /// The blocks that have grouped or ranked their rows by it.
    pub grouped: Vec<RegionId>,
    /// Whether MySQL may take its name for an alias instead, as it does in a `HAVING`.
    pub may_be_alias: bool,
    pub is_nullable: bool,
    /// Whether `*` includes it.
    pub is_visible: bool,
    pub built: Built,
}

/// One table or derived table of a `FROM`.
#[derive(Clone)]
pub struct Source {
    /// It has a schema only if it is a table that has no alias.
    pub name: TableName,
    pub user: Option<UseId>,
    pub columns: Vec<Value>,
    pub is_ordered: bool,
}

/// Some sources that are joined.
#[derive(Clone, Default)]
pub struct Joined {
    pub sources: Vec<Source>,
    /// What bare names stand for. A column of a `USING` is here once.
    pub columns: Vec<Value>,
}

/// The names that an expression can use.
pub struct Scope<'a> {
    pub joined: &'a Joined,
    pub outer: Option<&'a Scope<'a>>,
}

impl Value {
    pub fn computed(name: &str) -> Value {
        let (sql, crossed, grouped) = Default::default();
        Value {
            name: name.to_owned(),
            sql,
            place: None,
            crossed,
            grouped,
            may_be_alias: false,
            is_nullable: true,
            is_visible: true,
            built: Built::any(),
        }
    }
}

impl From<Source> for Joined {
    fn from(source: Source) -> Joined {
        Joined { columns: source.columns.clone(), sources: vec![source] }
    }
}

impl Joined {
    pub fn append(&mut self, other: Joined) {
        self.sources.extend(other.sources);
        self.columns.extend(other.columns);
    }

    /// The same, with the names that a `HAVING` or an `ORDER BY` also has for the block's outputs.
    pub fn with_aliases(&self, outputs: &[Value]) -> Joined {
        let mut joined = self.clone();
        for output in outputs {
            match joined.columns.iter_mut().find(|column| same_column(&column.name, &output.name)) {
                Some(column) => column.may_be_alias |= column.place != output.place,
                None => joined.columns.push(Value::computed(&output.name)),
            }
        }
        joined
    }

    /// Marks the side of an outer join that may be missing.
    pub fn make_nullable(&mut self) {
        let all =
            self.sources.iter_mut().flat_map(|source| &mut source.columns).chain(&mut self.columns);
        all.for_each(|value| value.is_nullable = true);
    }
}

impl<'a> Scope<'a> {
    /// The sources that `qualifier` may mean, the nearest first. Whether case counts depends on the
    /// server, so those that are spelled just so come before the others.
    pub fn sources(&self, qualifier: &[Ident]) -> Vec<&'a Source> {
        let scopes = std::iter::successors(Some(self), |scope| scope.outer);
        let mut sources: Vec<_> = scopes.flat_map(|scope| &scope.joined.sources).collect();
        let Some((table, schema)) = qualifier.split_last() else { return Vec::new() };
        sources.retain(|source| same_column(&source.name.table, &table.value));
        let schema = schema.last().map(|schema| schema.value.to_lowercase());
        let is_elsewhere = |source: &Source| {
            schema.is_some() && source.name.schema.as_ref().map(|own| own.to_lowercase()) != schema
        };
        sources.sort_by_key(|source| (source.name.table != table.value, is_elsewhere(source)));
        sources
    }

    /// The column that these words name.
    pub fn find(&self, words: &[Ident]) -> Option<&'a Value> {
        let (name, qualifier) = words.split_last()?;
        let is_it = |value: &&Value| same_column(&value.name, &name.value);
        match qualifier {
            [] => std::iter::successors(Some(self), |scope| scope.outer)
                .flat_map(|scope| &scope.joined.columns)
                .find(is_it),
            _ => self.sources(qualifier).into_iter().flat_map(|source| &source.columns).find(is_it),
        }
    }

    /// The column that an expression is, if it is no more than one.
    pub fn column(&self, expression: &Expr) -> Option<&'a Value> {
        self.find(words(unbracketed(expression))?)
    }

    /// The same names, without those of the queries around.
    pub fn local(&self) -> Scope<'a> {
        Scope { joined: self.joined, outer: None }
    }
}

pub fn words(expression: &Expr) -> Option<&[Ident]> {
    match expression {
        Expr::Identifier(word) => Some(std::slice::from_ref(word)),
        Expr::CompoundIdentifier(words) => Some(words),
        _ => None,
    }
}

pub fn unbracketed(mut expression: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expression {
        expression = inner;
    }
    expression
}
