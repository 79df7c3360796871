//! Follows a write that was logged as a statement through triggers, routines, views and cascades.

mod catalog;
mod grants;
mod history;

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::Database;

use self::catalog::{Catalog, Effects};
use self::history::History;
use super::Query;
use crate::statement::{self, Head, Mentions, Object, Statement, Use, Words};

/// Definitions may also change without being logged, so answers are not kept for long.
const LIFETIME: Duration = Duration::from_secs(60);
/// A statement that leads to more tables and routines than this is taken to write anything.
const MOST_STEPS: usize = 500;
const WRITES: &[&str] = &["INSERT", "REPLACE", "UPDATE", "DELETE", "WITH", "SELECT", "DO", "CALL"];

/// The tables whose rows a statement may have written without logging them.
#[derive(Debug, PartialEq, Eq)]
pub enum Written {
    Nothing,
    /// Each has its schema.
    Tables(Vec<TableName>),
    Anything,
}

/// What one reader has learnt of where writes lead.
pub struct Reach {
    database: Database,
    /// It is opened for the first statement that needs it.
    catalog: Option<(Catalog, Instant)>,
    /// It is `None` for what cannot be known.
    answers: HashMap<(Use, TableName), Option<Effects>>,
    history: History,
}

impl Reach {
    pub fn new(database: Database) -> Reach {
        let history = History::new(database.clone());
        Reach { database, catalog: None, answers: HashMap::new(), history }
    }

    /// Whether this is the name of a temporary table, of the session that wrote the statement.
    pub fn is_temporary(&self, query: &Query, table: &TableName) -> bool {
        self.history.is_temporary(query, table)
    }

    pub(super) async fn judge(&mut self, query: &Query<'_>) -> Result<Written> {
        let schema = query.schema();
        let words = Words::new(&query.tokens, &schema);
        let head = Head::read(words);
        let is_stale = |(_, at): &(_, Instant)| at.elapsed() > LIFETIME;
        if head.is_some_and(|head| head.object != Object::TemporaryTable)
            || words.is(&["GRANT", "REVOKE"])
            || self.catalog.as_ref().is_some_and(is_stale)
            || self.answers.len() > 10 * MOST_STEPS
        {
            (self.catalog, self.answers) = (None, HashMap::new());
        }
        if let Some(head) = head
            && self.history.pass(query, head).await?
        {
            return Ok(Written::Anything);
        }
        let mentions = match (&query.statement, head) {
            (Statement::Opaque, None) if words.is(&["LOAD"]) => statement::mentions_of_load(words),
            (Statement::Opaque, None) if words.is(WRITES) => mentions_of_write(query, words),
            (Statement::Opaque | Statement::RollsBack, _) => None,
            (_, head) => match head.and_then(|head| head.query()) {
                Some(select) => statement::mentions(select),
                None => return Ok(Written::Nothing),
            },
        };
        match mentions {
            Some(mentions) => self.follow(query, mentions).await,
            None => Ok(Written::Anything),
        }
    }

    async fn follow(&mut self, query: &Query<'_>, mut seen: Mentions) -> Result<Written> {
        let (mut waiting, mut written) = (Vec::from_iter(seen.clone()), BTreeSet::new());
        while let Some(step) = waiting.pop() {
            let (used, name) = &step;
            // No user can put a trigger on the server's own tables, or on a temporary one.
            if !matches!(used, Use::Function | Use::Procedure)
                && (TableName::SERVER_SCHEMAS.contains(&name.schema_or(""))
                    || self.is_temporary(query, name))
            {
                continue;
            }
            let effects = self.effects(query, &step).await?;
            let Some(effects) = effects.filter(|_| seen.len() <= MOST_STEPS) else {
                return Ok(Written::Anything);
            };
            written.extend(effects.written);
            waiting.extend(effects.further.into_iter().filter(|next| seen.insert(next.clone())));
        }
        Ok(if written.is_empty() {
            Written::Nothing
        } else {
            Written::Tables(Vec::from_iter(written))
        })
    }

    async fn effects(
        &mut self,
        query: &Query<'_>,
        step: &(Use, TableName),
    ) -> Result<Option<Effects>> {
        if let Some(known) = self.answers.get(step) {
            return Ok(known.clone());
        }
        let (catalog, _) = match &mut self.catalog {
            Some(open) => open,
            closed => {
                let catalog = Catalog::open(&self.database, query.origin.is_mariadb).await?;
                closed.insert((catalog, Instant::now()))
            }
        };
        let (used, name) = step;
        let effects = if self.history.is_bare(*used, name) {
            catalog.effects_of_bare(*used, name).await?
        } else {
            let effects = catalog.effects(*used, name).await?;
            if effects.is_some() {
                self.history.rely_on(name).await?;
            }
            effects
        };
        self.answers.insert(step.clone(), effects.clone());
        Ok(effects)
    }
}

/// The tree is needed only to tell which of several tables are written.
fn mentions_of_write(query: &Query, words: Words) -> Option<Mentions> {
    let mentions = statement::mentions(words)?;
    let is_joined = mentions.len() > 1 && words.is(&["UPDATE", "DELETE"]);
    Some(match is_joined.then(|| query.syntax()).flatten() {
        Some(syntax) => statement::narrow(mentions, syntax),
        None => mentions,
    })
}
