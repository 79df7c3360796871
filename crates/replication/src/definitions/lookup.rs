//! Reads tables from the catalog, together with the DDL that lies between the reader and that moment.

use std::sync::Arc;

use anyhow::{Result, bail};
use rowrelay_change::TableName;

use super::Definitions;
use super::catalog::{self, Listed, Unlisted};
use super::definition::Definition;
use super::edit::{Edit, Trail};
use crate::Position;

/// A table is read again so many times, if DDL keeps changing it meanwhile.
const ATTEMPTS: usize = 8;

/// A table as the catalog has it, and what happened to it between the reader's place and there.
pub struct Lookup {
    pub trail: Trail,
    pub listed: Result<Definition, Uncertainty>,
    /// A place at which it was as listed.
    pub place: Position,
}

/// Why the names are not certain.
#[derive(Clone, Copy)]
pub enum Uncertainty {
    Overtaken,
    Unlogged,
    Unlisted(Unlisted),
}

impl Lookup {
    /// The table as it was at the reader's place.
    pub fn undone(&self) -> Result<Definition, Uncertainty> {
        let undo = |next: Definition, clauses: &Arc<[_]>| next.before(clauses);
        self.trail
            .alterations
            .iter()
            .rev()
            .try_fold(self.listed.clone()?, undo)
            .ok_or(Uncertainty::Overtaken)
    }
}

impl Definitions {
    /// Reads the tables that had these names at a place, and the DDL since. It gives up early on a
    /// table that cannot be traced back, unless the caller `goes_forward` from a definition of its own.
    pub(super) async fn look_up(
        &mut self,
        tables: &[TableName],
        at: &Position,
        goes_forward: bool,
    ) -> Result<Vec<Lookup>> {
        let (server, lookahead) = (&self.server, &mut self.lookahead);
        let database = &server.source.database;
        let is_open = |trail: &Trail| trail.name.is_some() && (goes_forward || trail.leads_back());
        lookahead.move_to(at);
        let mut lookups = Vec::from_iter(tables.iter().map(|table| Lookup {
            trail: lookahead.trail(table),
            listed: Err(Uncertainty::Overtaken),
            place: at.clone(),
        }));
        let mut open = Vec::from_iter(tables.iter().zip(&mut lookups));
        for _ in 0..ATTEMPTS {
            open.retain(|(_, lookup)| is_open(&lookup.trail));
            if open.is_empty() {
                return Ok(lookups);
            }
            let names =
                Vec::from_iter(open.iter().filter_map(|(_, lookup)| lookup.trail.name.clone()));
            let listed: Vec<Listed> = catalog::read(database, &names, &server.collations).await?;
            if listed.iter().all(|listed| *listed == Err(Unlisted::Denied)) {
                open.iter_mut().for_each(|(_, lookup)| {
                    lookup.listed = Err(Uncertainty::Unlisted(Unlisted::Denied))
                });
                return Ok(lookups);
            }
            // What the catalog showed was logged before this place.
            let place = Position::current(database).await?;
            let mut trails = Vec::from_iter(open.iter().map(|(_, lookup)| lookup.trail.clone()));
            let is_hopeless = |edit: &Edit| {
                trails.iter_mut().for_each(|trail| trail.follow(edit));
                !trails.iter().any(is_open)
            };
            if !lookahead.read_to(server, &place, is_hopeless).await? {
                return Ok(lookups);
            }
            let mut listed = listed.into_iter();
            open.retain_mut(|(table, lookup)| {
                let (trail, listed) = (lookahead.trail(table), listed.next());
                let is_steady = trail.steps == lookup.trail.steps;
                lookup.trail = trail;
                if let Some(listed) = listed.filter(|_| is_steady) {
                    (lookup.listed, lookup.place) =
                        (listed.map_err(Uncertainty::Unlisted), place.clone());
                }
                !is_steady
            });
        }
        bail!("waiting for DDL to pause, so that the definitions of its tables can be read")
    }
}
