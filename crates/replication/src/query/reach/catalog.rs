//! Asks the server what one use of a table, view or routine leads to.

use std::collections::BTreeSet;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, is_unavailable};
use rowrelay_schema::sql;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Row};

use super::grants::Grants;
use crate::query::session::Session;
use crate::query::tokens::Tokens;
use crate::statement::{Head, Mentions, Object, Use, Words, mentions};

/// A write to a table of these engines goes to other tables.
const FORWARDING: [&str; 4] = ["MRG_MYISAM", "FEDERATED", "SPIDER", "CONNECT"];

/// What one step writes, and the steps that it sets off.
#[derive(Clone, Default)]
pub struct Effects {
    pub written: BTreeSet<TableName>,
    pub further: Mentions,
}

/// The server's definitions as they are now. Each answer is `None` if something is hidden or gone.
pub struct Catalog {
    database: Database,
    is_mariadb: bool,
    grants: Grants,
}

impl Catalog {
    /// A session keeps the rights that it started with, so an older one may not see what `SHOW GRANTS` promises.
    pub async fn open(database: &Database, is_mariadb: bool) -> Result<Catalog> {
        let grants = Grants::load(database).await?;
        Ok(Catalog { database: database.with_own_pool(), is_mariadb, grants })
    }

    /// Answers for a table that the log shows to have had no trigger. It need not exist any more.
    pub async fn effects_of_bare(&self, used: Use, name: &TableName) -> Result<Option<Effects>> {
        Ok(match used {
            Use::Read => Some(Effects::default()),
            // A trigger may have been made without being logged.
            _ => self.of_table(used, name).await?,
        })
    }

    pub async fn effects(&self, used: Use, name: &TableName) -> Result<Option<Effects>> {
        let quoted = sql::table(name);
        let further = match used {
            Use::Function => self.program(&format!("FUNCTION {quoted}"), name).await?,
            Use::Procedure => self.program(&format!("PROCEDURE {quoted}"), name).await?,
            _ => {
                let select = format!(
                    "SELECT TABLE_TYPE, UPPER(ENGINE) FROM information_schema.TABLES WHERE {}",
                    is_it("TABLE_SCHEMA", "TABLE_NAME", name)
                );
                match self.texts(select).await?.pop().as_deref() {
                    Some([kind, _]) if kind == "VIEW" => self.view(used, name).await?,
                    Some(_) if used == Use::Read => Some(Mentions::new()),
                    Some([_, engine]) if !FORWARDING.contains(&engine.as_str()) => {
                        return self.of_table(used, name).await;
                    }
                    _ => None,
                }
            }
        };
        Ok(further.map(|further| Effects { further, ..Effects::default() }))
    }

    async fn of_table(&self, used: Use, name: &TableName) -> Result<Option<Effects>> {
        if !self.grants.shows_triggers_of(name) {
            return Ok(None);
        }
        let select = format!(
            "SELECT TRIGGER_NAME FROM information_schema.TRIGGERS WHERE {} AND LOCATE('{}', EVENT_MANIPULATION)",
            is_it("EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", name),
            format!("{used:?}").to_uppercase(),
        );
        let mut further = Mentions::new();
        for table in self.texts(select).await?.into_iter().flatten() {
            let trigger = sql::table(&TableName { table, ..name.clone() });
            let Some(body) = self.program(&format!("TRIGGER {trigger}"), name).await? else {
                return Ok(None);
            };
            further.extend(body);
        }
        Ok(Some(Effects { written: self.with_cascades(used, name).await?, further }))
    }

    /// A cascade fires no trigger. MariaDB hides the rules from an account that may only read, so
    /// the worst is assumed of those.
    async fn with_cascades(&self, used: Use, name: &TableName) -> Result<BTreeSet<TableName>> {
        let mut reached = BTreeSet::from([(used, name.clone())]);
        let mut waiting = Vec::from_iter((used != Use::Insert).then(|| (used, name.clone())));
        while let Some((used, parent)) = waiting.pop() {
            let select = format!(
                "SELECT DISTINCT k.TABLE_SCHEMA, k.TABLE_NAME, r.{}_RULE FROM information_schema.KEY_COLUMN_USAGE k
                LEFT JOIN information_schema.REFERENTIAL_CONSTRAINTS r
                    ON (k.CONSTRAINT_SCHEMA, k.TABLE_NAME, k.CONSTRAINT_NAME) = (r.CONSTRAINT_SCHEMA, r.TABLE_NAME, r.CONSTRAINT_NAME)
                WHERE {}",
                if used == Use::Delete { "DELETE" } else { "UPDATE" },
                is_it("k.REFERENCED_TABLE_SCHEMA", "k.REFERENCED_TABLE_NAME", &parent),
            );
            for row in self.texts(select).await? {
                let [schema, table, rule] = row.as_slice() else { continue };
                let child = TableName { schema: Some(schema.clone()), table: table.clone() };
                let uses = match rule.as_str() {
                    "RESTRICT" | "NO ACTION" => vec![],
                    "CASCADE" => vec![used],
                    "" => vec![used, Use::Update],
                    _ => vec![Use::Update],
                };
                let steps = uses.into_iter().map(|used| (used, child.clone()));
                waiting.extend(steps.filter(|step| reached.insert(step.clone())));
            }
        }
        Ok(reached.into_iter().map(|(_, table)| table).collect())
    }

    /// A write to a view may go to any table that it reads.
    async fn view(&self, used: Use, name: &TableName) -> Result<Option<Mentions>> {
        let shown = self.show(&format!("VIEW {}", sql::table(name))).await?;
        let Some([_, text, ..]) = shown.as_deref() else { return Ok(None) };
        let passed_on = |(own, name)| (if own == Use::Read { used } else { own }, name);
        Ok(self.body(text, "", name).map(|body| body.into_iter().map(passed_on).collect()))
    }

    /// The text in `information_schema` has lost the escapes of its strings, so it would be misread.
    async fn program(&self, what: &str, name: &TableName) -> Result<Option<Mentions>> {
        Ok(match self.show(what).await?.as_deref() {
            // In Oracle's syntax a procedure is called by its bare name.
            Some([_, mode, text, ..]) if !mode.contains("ORACLE") => self.body(text, mode, name),
            _ => None,
        })
    }

    fn body(&self, text: &str, mode: &str, name: &TableName) -> Option<Mentions> {
        let tokens = Tokens::read(text.as_bytes(), Session::with_mode(mode, self.is_mariadb));
        let Head { object, mut rest, .. } = Head::read(Words::new(&tokens, name.schema_or("")))?;
        rest.table()?;
        rest.skip_brackets();
        mentions(if object == Object::Trigger { rest.find(&["EACH"])? } else { rest })
    }

    async fn show(&self, what: &str) -> Result<Option<Vec<String>>> {
        match self.texts(format!("SHOW CREATE {what}")).await {
            Err(error) if is_unavailable(&error) => Err(error),
            shown => Ok(shown.ok().and_then(|mut rows| rows.pop())),
        }
    }

    async fn texts(&self, select: String) -> Result<Vec<Vec<String>>> {
        let texts = |row: &MySqlRow| {
            let bytes = (0..row.len()).map(|at| row.try_get_unchecked(at).unwrap_or_default());
            Vec::from_iter(bytes.map(|bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned()))
        };
        Ok(self.database.fetch(AssertSqlSafe(select)).await?.iter().map(texts).collect())
    }
}

fn is_it(schema: &str, table: &str, name: &TableName) -> String {
    format!("{schema} = {} AND {table} = {}", sql::text(name.schema_or("")), sql::text(&name.table))
}
