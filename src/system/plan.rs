//! The routes and sinks of the tables that are followed.

use std::sync::Arc;

use anyhow::{Context, Result};
use rowrelay_cache::CacheStore;
use rowrelay_change::SinkName;
use rowrelay_engine::{Dependent, Engine, Mirror, Plan, Projection, Route, Store};
use rowrelay_expression::Expression;
use rowrelay_mysql::Table;
use rowrelay_search::SearchStore;
use rowrelay_shards::Shards;
use rowrelay_subscription::{Settings, Subscription};
use rowrelay_view::View;

use super::System;
use crate::tables::{ProjectionConfig, Rows, TableConfig};

impl System {
    /// An engine that follows this plan, and keeps no journal.
    pub fn engine(&self, plan: Plan) -> Result<Engine> {
        let engine = Engine::new(self.database.clone(), self.transport()?);
        engine.follow(plan);
        Ok(engine)
    }

    /// Every route and every sink.
    pub fn plan(&self) -> Result<Plan> {
        let mut plan = self.plan_without_sinks();
        for mirror in self.mirrors()? {
            plan.sinks.push(Arc::new(mirror.clone()));
            plan.mirrors.push(mirror);
        }
        for table in &self.tables.followed {
            for subscription in self.subscriptions_of(table)? {
                plan.sinks.push(Arc::new(subscription));
            }
        }
        Ok(plan)
    }

    /// All that a source needs. It takes no store's address.
    pub fn plan_without_sinks(&self) -> Plan {
        let own = self.tables.projections.iter().filter_map(|view| self.own_route(view));
        let routes = self.tables.routed().map(|table| self.route(table)).chain(own);
        let routes = routes.map(|route| (route.table.name.clone(), route));
        let tables = self.tables.clone();
        Plan {
            routes: routes.collect(),
            dropped: self.tables.dropped.clone(),
            wants: Arc::new(move |name| tables.wants(name)),
            ..Plan::default()
        }
    }

    pub fn route(&self, table: &TableConfig) -> Route {
        let subscribed = self
            .subscribers(table)
            .map(|settings| SinkName::of_subscription(&settings.name, &table.name));
        let sinks = table.stores.iter().cloned().chain(subscribed).collect();
        let needs_old_values = table.core.as_ref().is_some_and(Expression::reads_old_values)
            || self.subscribers(table).any(Settings::reads_old_values);
        Route {
            table: self.table(table),
            core: table.core.clone(),
            needs_old_values,
            sinks,
            dependents: table.dependents.clone(),
        }
    }

    /// The way of the outbox rows that name a view and one of its keys. No table is behind it.
    fn own_route(&self, view: &ProjectionConfig) -> Option<Route> {
        let dependent =
            |sink| Dependent { sink, columns: None, needs: String::new(), follows_cascades: true };
        self.tables.outbox_may_name(view).then(|| Route {
            table: Table::whole(self.database.clone(), view.name.clone()),
            core: None,
            needs_old_values: false,
            sinks: Vec::new(),
            dependents: view.stores().map(dependent).collect(),
        })
    }

    pub fn mirrors(&self) -> Result<Vec<Mirror>> {
        let of_each = self.tables.projections.iter().map(|config| self.mirrors_of(config));
        Ok(of_each.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn mirrors_of(&self, config: &ProjectionConfig) -> Result<Vec<Mirror>> {
        let name = &self.config.name;
        let mut stores: Vec<Arc<dyn Store>> = Vec::new();
        for settings in &config.search {
            stores.push(Arc::new(SearchStore::new(self.search()?, name, settings.clone())));
        }
        for settings in &config.cache {
            let (store, tables) =
                (CacheStore::new(self.redis()?, name, settings.clone()), self.tables.clone());
            let caches =
                move || tables.projections.iter().flat_map(|it| it.cache.clone()).collect();
            stores.push(Arc::new(store.among(caches)));
        }
        let projection = self.projection(config)?;
        Ok(stores.into_iter().map(|store| Mirror::new(projection.clone(), store)).collect())
    }

    pub fn projection(&self, config: &ProjectionConfig) -> Result<Arc<dyn Projection>> {
        if let Some(view) = self.view(config) {
            return Ok(Arc::new(view));
        }
        let mut tables = self.tables.read_by(config).map(|table| self.table(table));
        Ok(match config.rows {
            Rows::Shards { section: index } => {
                let (section, known) = (&self.config.tables[index], self.tables.clone());
                let definition = rowrelay_shards::Definition {
                    name: config.name.clone(),
                    key: section.table_key(),
                    rule: section.limit().rule,
                    zone: self.config.time_zone,
                    is_shard: Arc::new(move |table| known.is_shard(table, index)),
                };
                Arc::new(Shards::new(self.database.clone(), definition, tables.collect()))
            }
            _ => Arc::new(tables.next().context("the table is not followed")?),
        })
    }

    /// Returns `None` if the projection is not a view.
    pub fn view(&self, config: &ProjectionConfig) -> Option<View> {
        let Rows::View { definition, .. } = &config.rows else { return None };
        let tables = self.tables.read_by(config).map(|table| self.table(table));
        let tables = tables.chain(self.own_route(config).map(|route| route.table));
        let limit =
            |table: &TableConfig| Some((table.name.clone(), self.tables.limit_of(&table.name)?));
        let limits = self.tables.read_by(config).filter_map(limit).collect();
        Some(View::new(self.database.clone(), (**definition).clone(), tables.collect(), limits))
    }

    pub fn subscriptions_of(&self, table: &TableConfig) -> Result<Vec<Subscription>> {
        let build = |settings: &Settings| {
            Subscription::new(
                settings.clone(),
                self.table(table),
                table.core.clone(),
                self.broker()?,
            )
        };
        self.subscribers(table).map(build).collect()
    }

    pub fn table(&self, table: &TableConfig) -> Table {
        Table {
            database: self.database.clone(),
            name: table.name.clone(),
            capture: table.capture,
            key: table.key.clone(),
            columns: table.columns.clone(),
            zone: self.config.time_zone,
        }
    }

    fn subscribers(&self, table: &TableConfig) -> impl Iterator<Item = &Settings> {
        table.subscriptions.iter().map(|&index| &self.config.subscriptions[index])
    }
}
