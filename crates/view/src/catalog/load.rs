//! Asks MySQL for the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_schema::{Schema, sql};
use sqlparser::ast::{ObjectName, Query, Visit, Visitor};
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Row};

use super::{Action, Base, Catalog, Entry, Index, Reference, body_of_view, table_name};
use crate::text::Text;

const AT_ONCE: usize = 4;

impl Catalog {
    /// A query that cannot be parsed names nothing.
    pub async fn load(database: &Database, query: &Text) -> Result<Catalog> {
        let (mut catalog, mut names) = (Catalog::default(), Names::default());
        names.add(query, 0..query.len());
        while !names.tables.is_empty() {
            for (name, entry) in entries(database, std::mem::take(&mut names.tables)).await? {
                if let Entry::View(text) = &entry {
                    names.add(text, body_of_view(text));
                }
                catalog.entries.insert(name, entry);
            }
            names.tables.retain(|name| !catalog.entries.contains_key(name));
        }
        let is_cte = |name: &TableName| {
            name.schema.is_none() && names.ctes.contains(&name.table.to_lowercase())
        };
        catalog.entries.retain(|name, entry| !(matches!(entry, Entry::Missing(_)) && is_cte(name)));
        catalog.load_ancestors(database).await?;
        let settings = "SELECT @@GLOBAL.sql_mode, /*!80000 @@binlog_order_commits AND */ TRUE,
            FALSE /*M! OR TRUE */";
        let row = database.fetch_one(settings).await?;
        Ok(Catalog {
            default_schema: database.name().to_owned(),
            sql_mode: row.try_get_unchecked(0)?,
            orders_commits: row.try_get_unchecked(1)?,
            is_mariadb: row.try_get_unchecked(2)?,
            ..catalog
        })
    }

    async fn load_ancestors(&mut self, database: &Database) -> Result<()> {
        loop {
            let parents =
                self.bases().flat_map(|base| &base.references).map(|reference| &reference.parent);
            let is_new = |parent: &&TableName| {
                !self.ancestors.contains_key(parent)
                    && self.bases().all(|base| base.schema.table != **parent)
            };
            let parents: BTreeSet<_> = parents.filter(is_new).cloned().collect();
            if parents.is_empty() {
                return Ok(());
            }
            for (name, entry) in entries(database, parents).await? {
                self.ancestors
                    .insert(name, if let Entry::Table(base) = entry { Some(base) } else { None });
            }
        }
    }
}

/// The names in some queries.
#[derive(Default)]
struct Names {
    tables: BTreeSet<TableName>,
    ctes: BTreeSet<String>,
}

impl Names {
    fn add(&mut self, text: &Text, tokens: Range<usize>) {
        if let Ok(query) = text.parse(tokens) {
            _ = query.visit(self);
        }
    }
}

impl Visitor for Names {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.extend(ctes.map(|cte| cte.alias.name.value.to_lowercase()));
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        self.tables.extend(table_name(name));
        ControlFlow::Continue(())
    }
}

async fn entries(
    database: &Database,
    names: BTreeSet<TableName>,
) -> Result<Vec<(TableName, Entry)>> {
    let load =
        |name: TableName| async move { entry(database, &name).await.map(|entry| (name, entry)) };
    stream::iter(names).map(load).buffered(AT_ONCE).try_collect().await
}

async fn entry(database: &Database, name: &TableName) -> Result<Entry> {
    if TableName::SERVER_SCHEMAS.contains(&name.schema_or("").to_lowercase().as_str())
        || name.table.starts_with("rowrelay_")
    {
        return Ok(Entry::Refused(format!("changes to `{name}` are never captured. Leave it out")));
    }
    let rows = database.fetch(AssertSqlSafe(description(name))).await?;
    let facts = Facts(rows.iter().map(texts).collect::<Result<_>>()?);
    let found = facts.of("table").next();
    let Some([own_schema, table, kind, ..]) = found else {
        let schema = name.schema.clone().filter(|schema| schema != database.name());
        return Ok(Entry::Missing(TableName { schema, table: name.table.clone() }));
    };
    let name = TableName {
        schema: Some(own_schema.clone()).filter(|schema| !schema.is_empty()),
        table: table.clone(),
    };
    if kind == "VIEW" {
        return view(database, &name).await;
    }
    Ok(database
        .describe_columns(&name)
        .await?
        .map_or(Entry::Missing(name), |schema| Entry::Table(facts.base(schema))))
}

async fn view(database: &Database, name: &TableName) -> Result<Entry> {
    let quoted = sql::table(name);
    let show = format!("SET sql_quote_show_create = 1; SHOW CREATE VIEW {quoted}");
    Ok(match database.fetch_one(AssertSqlSafe(show)).await {
        Ok(row) => Text::new(&String::from_utf8_lossy(row.try_get_unchecked(1)?)).map_or_else(
            |error| {
                Entry::Refused(format!(
                    "the MySQL view `{name}` cannot be read: {error}. Paste its query in its place"
                ))
            },
            Entry::View,
        ),
        Err(error)
            if matches!(error_number(&error), Some(errno::TABLE_DENIED | errno::COLUMN_DENIED)) =>
        {
            Entry::Refused(format!(
                "the query of the MySQL view `{name}` is hidden from this user. Run: GRANT SELECT, SHOW VIEW ON {quoted} TO the user"
            ))
        }
        Err(error) => return Err(error),
    })
}

/// Each row starts with what it is about. The connection's own schema is given as empty.
fn description(name: &TableName) -> String {
    let (schema, table) =
        (name.schema.as_deref().map_or("DATABASE()".into(), sql::text), sql::text(&name.table));
    let this = format!("TABLE_SCHEMA = {schema} AND TABLE_NAME = {table}");
    format!(
        "SELECT 'table', NULLIF(CAST(TABLE_SCHEMA AS BINARY), CAST(DATABASE() AS BINARY)), TABLE_NAME, TABLE_TYPE
         FROM information_schema.TABLES WHERE {this};
         SELECT 'invisible', COLUMN_NAME FROM information_schema.COLUMNS WHERE {this} AND EXTRA LIKE '%INVISIBLE%';
         SELECT 'index', INDEX_NAME, COLUMN_NAME, NON_UNIQUE FROM information_schema.STATISTICS
         WHERE {this} AND INDEX_TYPE IN ('BTREE', 'HASH') /*!80000 AND IS_VISIBLE = 'YES' */ ORDER BY SEQ_IN_INDEX;
         SELECT 'reference', CONSTRAINT_NAME, NULLIF(CAST(REFERENCED_TABLE_SCHEMA AS BINARY), CAST(DATABASE() AS BINARY)),
             REFERENCED_TABLE_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME
         FROM information_schema.KEY_COLUMN_USAGE WHERE {this} AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY ORDINAL_POSITION;
         SELECT 'rule', CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE FROM information_schema.REFERENTIAL_CONSTRAINTS
         WHERE CONSTRAINT_SCHEMA = {schema} AND TABLE_NAME = {table}"
    )
}

fn texts(row: &MySqlRow) -> Result<Vec<String>> {
    (0..row.len())
        .map(|index| Ok(row.try_get_unchecked::<Option<String>, _>(index)?.unwrap_or_default()))
        .collect()
}

/// The rows of a description.
struct Facts(Vec<Vec<String>>);

impl Facts {
    fn of<'a>(&'a self, subject: &'a str) -> impl Iterator<Item = &'a [String]> {
        self.0.iter().filter_map(move |row| {
            row.split_first().filter(|(first, _)| *first == subject).map(|(_, rest)| rest)
        })
    }

    fn base(&self, schema: Schema) -> Arc<Base> {
        let (mut indexes, mut references) = (BTreeMap::<_, Index>::new(), BTreeMap::new());
        for row in self.of("index") {
            let [name, column, non_unique] = row else { continue };
            let index = indexes.entry(name).or_default();
            index.columns.push(column.clone());
            index.is_unique = non_unique == "0";
        }
        for row in self.of("reference") {
            let [name, schema, table, column, referenced] = row else { continue };
            let parent = TableName {
                schema: Some(schema.clone()).filter(|schema| !schema.is_empty()),
                table: table.clone(),
            };
            let rule = self.of("rule").find(|rule| rule.first() == Some(name));
            // MariaDB hides the rules from an account that may only read, so the worst is assumed.
            let [on_delete, on_update] = [1, 2].map(|at| {
                rule.and_then(|rule| rule.get(at))
                    .map_or(Action::Cascade, |rule| Action::of_rule(rule))
            });
            if (on_delete, on_update) != (Action::Nothing, Action::Nothing) {
                let reference = references.entry(name).or_insert(Reference {
                    parent,
                    columns: Vec::new(),
                    on_delete,
                    on_update,
                });
                reference.columns.push((column.clone(), referenced.clone()));
            }
        }
        Arc::new(Base {
            schema,
            invisible: self.of("invisible").flatten().cloned().collect(),
            indexes: indexes.into_values().collect(),
            references: references.into_values().collect(),
        })
    }
}
