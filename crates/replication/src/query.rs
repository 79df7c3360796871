//! An event that carries a statement.

mod reach;
pub(crate) mod session;
pub(crate) mod tokens;

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use anyhow::Result;
use chrono::{DateTime, Utc};
use mysql_common::binlog::consts::{EventFlags, StatusVarKey};
use mysql_common::binlog::events::{ExecuteLoadQueryEvent, QueryEvent};
use rowrelay_change::TableName;
use sqlparser::ast;

pub use self::reach::{Reach, Written};
use self::session::Session;
use self::tokens::Tokens;
use crate::Event;
use crate::statement::{self, Alteration, Ddl, Head, Object, Statement, Verb, Words};

/// A statement that neither begins nor ends a transaction.
pub struct Query<'a> {
    event: QueryEvent<'a>,
    origin: Origin,
    session: Session,
    tokens: Tokens,
    syntax: OnceLock<Option<Box<ast::Statement>>>,
    pub statement: Statement,
}

/// What the log says of a statement outside the body of its event.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin {
    is_mariadb: bool,
    /// The server sets this for a statement that uses a temporary table, among others.
    is_thread_specific: bool,
    /// It is never later than the moment at which other sessions could see the statement's effect.
    committed_at: DateTime<Utc>,
    /// It is in Unix time.
    began_at: u32,
}

impl Origin {
    pub fn of(event: &Event, committed_at: DateTime<Utc>) -> Origin {
        Origin {
            is_mariadb: event.is_mariadb,
            is_thread_specific: event.flags.contains(EventFlags::LOG_EVENT_THREAD_SPECIFIC_F),
            committed_at,
            began_at: event.header.written_at,
        }
    }
}

impl<'a> Query<'a> {
    pub(crate) fn new(event: QueryEvent<'a>, origin: Origin) -> Query<'a> {
        let (sql, session) = (event.query_raw(), Session::of(&event, origin.is_mariadb));
        let tokens = Tokens::read(sql, session);
        let mut statement = statement::classify(Words::new(&tokens, &event.schema()));
        // A server writes some statements itself, in UTF-8 whatever the client's charset is.
        if let Statement::Alters(names) = &mut statement
            && let Some(session) = session.in_utf8_if_ambiguous(sql)
            && let Statement::Alters(others) =
                statement::classify(Words::new(&Tokens::read(sql, session), &event.schema()))
        {
            names.extend(others);
        }
        Query { event, origin, session, tokens, syntax: OnceLock::new(), statement }
    }

    /// `LOAD DATA` in statement format has an event of its own.
    pub(crate) fn of_load(load: &ExecuteLoadQueryEvent, origin: Origin) -> Query<'a> {
        let event = QueryEvent::new(load.status_vars_raw().to_vec(), load.schema_raw().to_vec());
        let event = event.with_thread_id(load.thread_id()).with_query(load.query_raw().to_vec());
        Query::new(event, origin)
    }

    /// It may hold row values and passwords, so it is never logged.
    pub fn sql(&self) -> Cow<'_, str> {
        self.session.decode(self.event.query_raw())
    }

    /// The writer's default database, or the empty text.
    pub fn schema(&self) -> Cow<'_, str> {
        self.event.schema()
    }

    pub(crate) fn tokens(&self) -> &Tokens {
        &self.tokens
    }

    /// Whether MySQL logged it as DDL that changed its dictionary in a transaction.
    pub(crate) fn has_xid(&self) -> bool {
        self.event.status_vars().get_status_var(StatusVarKey::DdlLoggedWithXid).is_some()
    }

    /// What it does to each table, in order. Temporary tables, views, routines and accounts give nothing.
    pub fn ddl(&self) -> Vec<Ddl> {
        statement::ddl(Words::new(&self.tokens, &self.schema()))
    }

    /// The kind that Canal reports for one of these, which may say less than [`Ddl::kind`].
    pub fn canal_kind(&self, ddl: &Ddl) -> crate::DdlKind {
        statement::canal_kind(Words::new(&self.tokens, &self.schema()), ddl.kind)
    }

    /// The old and the new name of each `CHANGE` and `RENAME COLUMN`.
    pub fn renamed_columns(&self) -> Vec<(String, String)> {
        statement::renamed_columns(Words::new(&self.tokens, &self.schema()))
    }

    /// What an `ALTER TABLE` does to the rows.
    pub fn alteration(&self) -> Option<Alteration> {
        Alteration::read(Words::new(&self.tokens, &self.schema()))
    }

    /// The tables that an `OPTIMIZE` or a `REPAIR` rebuilds.
    pub fn optimized(&self) -> Vec<TableName> {
        let schema = self.schema();
        let words = Some(Words::new(&self.tokens, &schema));
        words
            .filter(|words| words.is(&["OPTIMIZE", "REPAIR"]))
            .map(statement::listed_tables)
            .unwrap_or_default()
    }

    /// The name and the table of the trigger that it creates.
    pub fn created_trigger(&self) -> Option<(String, TableName)> {
        match Head::read(Words::new(&self.tokens, &self.schema()))? {
            Head { verb: Verb::Create, object: Object::Trigger, mut rest, .. } => {
                let trigger = rest.table()?;
                let table = statement::table_after_on(rest)?.table;
                Some((trigger.table, TableName { schema: trigger.schema, table }))
            }
            _ => None,
        }
    }

    /// Returns microseconds of Unix time. No other session saw its effect before this.
    pub fn committed_at(&self) -> u64 {
        self.origin.committed_at.timestamp_micros().try_into().unwrap_or(0)
    }

    /// The seconds of Unix time in which it began and ended.
    pub fn ran(&self) -> RangeInclusive<u64> {
        let began = u64::from(self.origin.began_at);
        began
            ..=(began + u64::from(self.event.execution_time())).max(self.committed_at() / 1_000_000)
    }

    /// Returns `None` if the parser does not know the statement, or it is too long or too deep to be parsed safely.
    pub(crate) fn syntax(&self) -> Option<&ast::Statement> {
        self.syntax.get_or_init(|| self.tokens.parse().map(Box::new)).as_deref()
    }

    /// The tables whose rows it may have written without logging them.
    ///
    /// A reader asks this of every statement, in order. DDL writes nothing, unless it removes a trigger
    /// or the like that was already gone when an earlier write was judged.
    pub async fn writes(&self, reach: &mut Reach) -> Result<Written> {
        reach.judge(self).await
    }
}
