//! Drops the triggers that `rowrelay triggers` printed for tables which no longer use the outbox.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use rowrelay_change::{Capture, TableName};
use rowrelay_engine::Projection;
use rowrelay_mysql::Lease;
use rowrelay_schema::sql;
use rowrelay_state::{assignment, inputs};

use super::{Item, Removal, Report, Scope};
use crate::commands::triggers::installed::{self, Installed, Shown};
use crate::commands::triggers::{self, Trigger};
use crate::tables::is_shadow;

impl Removal<'_> {
    /// `known` has tables that have used the outbox, whose triggers this account may not see.
    pub async fn triggers(&self, known: Vec<TableName>, report: &mut Report) {
        let result = self.all_triggers(known, report).await;
        report.check("triggers", result);
    }

    async fn all_triggers(&self, mut known: Vec<TableName>, report: &mut Report) -> Result<()> {
        let (system, database) = (self.system, &self.system.database);
        let naming = database.naming().await?;
        let configured = triggers::outbox_tables(system);
        let configured = Vec::from_iter(configured.iter().map(|table| table.name.clone()));
        let staying = if self.scope == Scope::Unused { &configured[..] } else { &[] };
        let names_of = |table: &TableName| Trigger::names_of(system, table);
        let wanted = BTreeSet::from_iter(staying.iter().flat_map(names_of));
        let stays = |table: &TableName| staying.iter().any(|other| naming.same(other, table));

        let mut found = installed::visible(system).await?;
        // An online schema change copies a table's triggers, and a rename takes them along.
        found.retain(|it| {
            let is_in_change = self.scope == Scope::Unused && is_shadow(&it.table.table);
            !(stays(&it.table) || wanted.contains(&it.name) || is_in_change)
        });
        if !found.is_empty() && self.scope == Scope::Unused {
            self.check_views().await?;
        }
        for trigger in &found {
            let result = self.trigger(trigger, report).await;
            report.check(&trigger.name, result);
        }

        // MySQL lists no trigger that this account may not drop, but it admits to one by name.
        known.extend_from_slice(&configured);
        known.retain(|table| !stays(table));
        for name in BTreeSet::from_iter(known.iter().flat_map(names_of)) {
            if matches!(installed::show(database, &name).await?, Shown::Hidden) {
                let error = anyhow!(
                    "this MySQL user lacks the TRIGGER privilege. Use one that has it, or run: DROP TRIGGER {};",
                    sql::table(&name)
                );
                report.check(name, Err(error));
            }
        }
        Ok(())
    }

    async fn trigger(&self, trigger: &Installed, report: &mut Report) -> Result<()> {
        if self.scope == Scope::Unused {
            ensure!(
                !self.is_relayed(&trigger.table).await?,
                "a process that has its table in its config relays what it writes; stop that first"
            );
        }
        if self.yes {
            let name = sql::table(&trigger.name);
            self.change_schema(&format!("DROP TRIGGER IF EXISTS {name}")).await?;
        }
        report.add(Item::Trigger { name: trigger.name.to_string() });
        Ok(())
    }

    async fn is_relayed(&self, table: &TableName) -> Result<bool> {
        let database = &self.system.database;
        let assigned = assignment::all(database).await?.into_values();
        let assigned = assigned.filter(|it| it.capture == Capture::Outbox).map(|it| it.table);
        let read = inputs::of(database, Capture::Outbox).await?.into_keys().map(|(_, table)| table);
        let naming = database.naming().await?;
        let is_published = assigned.chain(read).any(|other| naming.same(&other, table));
        Ok(is_published && Lease::is_held(database, Lease::RELAY).await?)
    }

    /// A view that cannot be followed for now may read tables that were not discovered.
    async fn check_views(&self) -> Result<()> {
        for config in &self.system.tables.projections {
            if let Some(view) = self.system.view(config) {
                let checked = view.schema().await;
                checked.with_context(|| format!("cannot tell which tables {config} reads"))?;
            }
        }
        Ok(())
    }
}
