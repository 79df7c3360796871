//! What a statement in the binlog does to the definitions of tables.

use std::sync::Arc;

use rowrelay_change::TableName;
use rowrelay_mysql::Naming;
use sqlparser::tokenizer::Token;

use super::clause::Clause;
use super::table_syntax;
use crate::layout::Collations;
use crate::statement::{Head, Verb, Words, names_primary};
use crate::{Ddl, DdlKind, Query};

/// One step of a statement. Its names are those of [`Naming::identity`].
#[derive(Clone)]
pub enum Edit {
    Create {
        table: TableName,
        clauses: Vec<Clause>,
    },
    Copy {
        table: TableName,
        source: TableName,
    },
    Alter {
        table: TableName,
        clauses: Arc<[Clause]>,
    },
    Rename {
        from: TableName,
        to: TableName,
    },
    Drop(TableName),
    DropSchema(Option<String>),
    /// The table is given columns that cannot be worked out.
    Lose(TableName),
    /// DDL whose tables cannot be told.
    LoseAll,
}

/// Returns its edits in order. There are none for DDL that leaves columns and keys alone.
pub fn edits(query: &Query, naming: &Naming, collations: &Collations) -> Vec<Edit> {
    let (all, schema) = (query.ddl(), query.schema());
    let words = Words::new(query.tokens(), &schema);
    let Some(head) = Head::read(words).filter(|_| !all.is_empty()) else { return Vec::new() };
    let is_garbled = |name: &TableName| name.to_string().contains(char::REPLACEMENT_CHARACTER);
    if !words.is_certain
        || all.iter().any(|ddl| ddl.former.iter().chain([&ddl.table]).any(is_garbled))
    {
        return vec![Edit::LoseAll];
    }
    let mut body = head.rest;
    body.table();
    let mut edits = Vec::new();
    for (index, Ddl { kind, table, former }) in all.into_iter().enumerate() {
        let (table, former) = (naming.identity(&table), former.map(|name| naming.identity(&name)));
        let subject = former.clone().unwrap_or_else(|| table.clone());
        let clauses = match (head.verb, kind) {
            (Verb::Alter, _) if index == 0 => table_syntax::altered(body, collations),
            // MySQL logs this even if the table was there, but then as no transaction.
            (Verb::Create, DdlKind::Create)
                if head.is_conditional && !collations.is_mariadb && !query.has_xid() =>
            {
                continue;
            }
            (Verb::Create, DdlKind::Create) if head.query().is_none() => {
                edits.push(created(table, body, naming, collations));
                continue;
            }
            (_, DdlKind::Create) => None,
            (_, DdlKind::Erase) => {
                edits.push(Edit::Drop(table));
                continue;
            }
            (_, DdlKind::CreateIndex) => {
                Some(Vec::from_iter(table_syntax::index(words, collations)))
            }
            (_, DdlKind::DropIndex) if names_primary(head.rest) => Some(vec![Clause::DropKey]),
            (verb, DdlKind::Schema) if verb == Verb::Drop || head.replaces => {
                edits.push(Edit::DropSchema(table.schema));
                continue;
            }
            _ => Some(Vec::new()),
        };
        match clauses {
            Some(clauses) if clauses.is_empty() => {}
            Some(clauses) => edits.push(Edit::Alter { table: subject, clauses: clauses.into() }),
            None => edits.push(Edit::Lose(subject)),
        }
        edits.extend(
            former.filter(|from| *from != table).map(|from| Edit::Rename { from, to: table }),
        );
    }
    edits
}

fn created(table: TableName, body: Words, naming: &Naming, collations: &Collations) -> Edit {
    let mut like = body;
    like.take_token(&Token::LParen);
    let made = match like.take(&["LIKE"]) {
        true => like
            .table()
            .map(|source| Edit::Copy { table: table.clone(), source: naming.identity(&source) }),
        false => table_syntax::created(body, collations)
            .map(|clauses| Edit::Create { table: table.clone(), clauses }),
    };
    made.unwrap_or(Edit::Lose(table))
}

/// What becomes of one table through a run of edits.
#[derive(Clone)]
pub struct Trail {
    /// Its name at the end. It is `None` if it was dropped or replaced, or altered in a way that is not understood.
    pub name: Option<TableName>,
    pub alterations: Vec<Arc<[Clause]>>,
    /// How many edits touched it.
    pub steps: usize,
}

impl Trail {
    pub fn of(table: &TableName) -> Trail {
        Trail { name: Some(table.clone()), alterations: Vec::new(), steps: 0 }
    }

    pub fn follow(&mut self, edit: &Edit) {
        let Some(name) = &self.name else { return };
        match edit {
            Edit::Alter { table, clauses } if table == name => {
                self.alterations.push(clauses.clone())
            }
            Edit::Rename { from, to } if from == name => self.name = Some(to.clone()),
            Edit::Create { table, .. }
            | Edit::Copy { table, .. }
            | Edit::Rename { to: table, .. }
            | Edit::Drop(table)
            | Edit::Lose(table)
                if table == name =>
            {
                self.name = None
            }
            Edit::DropSchema(schema) if *schema == name.schema => self.name = None,
            Edit::LoseAll => self.name = None,
            _ => return,
        }
        self.steps += 1;
    }

    /// Whether the table as it is at the end can tell how it was at the start.
    pub fn leads_back(&self) -> bool {
        let mut clauses = self.alterations.iter().flat_map(|clauses| clauses.iter());
        self.name.is_some() && clauses.all(Clause::can_be_undone)
    }
}
