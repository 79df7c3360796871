//! The way from each use of a table to the view's key.
//!
//! Paths are followed through the tables as they are later, when a row on the way may have moved or
//! gone. That is safe because they form a tree: each path goes on as that of the next use does. So of
//! the rows that changed, the one nearest to the key still finds it, from its old values.

use anyhow::{Context, Result, bail};

use crate::graph::{Barrier, Facts, Graph, Place, UseId};

/// A rough cost of finding a table's rows by a unique key, by an index, and by reading them all.
const COSTS: [u32; 3] = [1, 10, 1000];

/// The first step from one use.
///
/// Its `Debug` text, with that of a `Place`, goes into stored hashes, so its names must not change.
#[derive(Clone, Debug)]
pub enum Step {
    /// These of its columns hold the key.
    Key(Vec<Place>),
    /// Each pair is one of its columns, and the column of the next use that is equal to it.
    Join(UseId, Vec<[Place; 2]>),
}

/// A step and its cost for each use.
pub struct Paths {
    steps: Vec<(Step, u32)>,
    /// A use that has a row for every key, and its columns that hold the key.
    pub root: (UseId, Vec<Place>),
    pub facts: Vec<Facts>,
}

impl Paths {
    /// `key` is where each of the key's columns comes from.
    pub fn find(graph: &Graph, key: &[Place]) -> Result<Paths> {
        let users = 0..graph.uses.len();
        let holding = |user, facts: &Facts| -> Option<Vec<Place>> {
            key.iter()
                .map(|&part| graph.places(user).find(|&place| facts.are_same(place, part)))
                .collect()
        };
        let (of_every_key, candidates) =
            (graph.facts(None, key), key.iter().map(|part| part.user).chain(users.clone()));
        let root = candidates.into_iter().find_map(|user| Some((user, holding(user, &of_every_key)?))).context(
            "the columns of its `key` come from several tables, so deleting a row of each would leave no trace of the key. \
             Take them all from one table, such as the one that links the others",
        )?;
        let facts = Vec::from_iter(users.clone().map(|user| graph.facts(Some(user), key)));
        let mut steps = Vec::from_iter(
            users.clone().map(|user| Some((Step::Key(holding(user, &facts[user])?), 0))),
        );
        loop {
            let (linked, unlinked): (Vec<_>, Vec<_>) =
                users.clone().partition(|&user| steps[user].is_some());
            let Some(&first_unlinked) = unlinked.first() else { break };
            let joins =
                unlinked.iter().flat_map(|&user| linked.iter().map(move |&next| (user, next)));
            let joins = joins
                .filter(|&(user, next)| holds(&steps, next, &facts[user], key))
                .filter_map(|(user, next)| {
                    let pairs = facts[user].between(user, next);
                    let cost = steps[next].as_ref()?.1
                        + cost_of_finding(graph, next, pairs.iter().map(|pair| pair[1]));
                    (!pairs.is_empty()).then_some((user, Step::Join(next, pairs), cost))
                });
            match joins.min_by_key(|&(.., cost)| cost) {
                Some((user, step, cost)) => steps[user] = Some((step, cost)),
                None => bail!(why_unlinked(graph, first_unlinked)),
            }
        }
        Ok(Paths { steps: steps.into_iter().flatten().collect(), root, facts })
    }

    pub fn step(&self, user: UseId) -> &Step {
        &self.steps[user].0
    }

    pub fn cost(&self, user: UseId) -> u32 {
        self.steps[user].1
    }

    /// The steps from a use to the key.
    pub fn from(&self, user: UseId) -> impl Iterator<Item = &Step> {
        std::iter::successors(Some(self.step(user)), |step| match step {
            Step::Join(next, _) => Some(self.step(*next)),
            Step::Key(_) => None,
        })
    }

    /// The columns of a use whose values lead to the key.
    pub fn links(&self, user: UseId) -> Vec<Place> {
        match self.step(user) {
            Step::Key(places) => places.clone(),
            Step::Join(_, pairs) => pairs.iter().map(|pair| pair[0]).collect(),
        }
    }
}

/// Whether these facts hold all along the path from `user`.
fn holds(steps: &[Option<(Step, u32)>], user: UseId, facts: &Facts, key: &[Place]) -> bool {
    match &steps[user] {
        Some((Step::Key(places), _)) => {
            places.iter().zip(key).all(|(&place, &part)| facts.are_same(place, part))
        }
        Some((Step::Join(next, pairs), _)) => {
            pairs.iter().all(|&[one, other]| facts.are_equal(one, other))
                && holds(steps, *next, facts, key)
        }
        None => false,
    }
}

fn cost_of_finding(graph: &Graph, user: UseId, by: impl Iterator<Item = Place> + Clone) -> u32 {
    let (base, is_given) =
        (&graph.uses[user].base, |column| by.clone().any(|place| place.column == column));
    COSTS[if base.is_identified_by(is_given) {
        0
    } else {
        2 - usize::from(base.is_indexed_by(is_given))
    }]
}

fn why_unlinked(graph: &Graph, user: UseId) -> String {
    let (table, alias) = (graph.uses[user].base.schema.table.to_string(), &graph.uses[user].alias);
    let table =
        if table == *alias { format!("`{table}`") } else { format!("`{table}` (as `{alias}`)") };
    let barrier = graph
        .around(graph.uses[user].region)
        .filter(|&region| region > 0)
        .find_map(|region| graph.regions[region].barrier);
    let way_round = match barrier {
        Some(Barrier::Limit) => {
            "Its subquery's LIMIT picks among all rows, so put the link inside it, in a correlated or LATERAL subquery"
        }
        Some(Barrier::Grouping | Barrier::Rollup) => {
            "Its subquery aggregates, so GROUP BY the linking column, in the collation of the link and with no ROLLUP, or compare that in the subquery's WHERE"
        }
        Some(Barrier::Window) => "Its subquery has a window, so PARTITION BY the linking column",
        Some(Barrier::Union) => {
            "It is in a UNION, so put the link inside each SELECT, in a correlated or LATERAL subquery"
        }
        Some(Barrier::NullInList) => {
            "One NULL changes `NOT IN` or `IN` for every row, so use `NOT EXISTS` or `EXISTS`"
        }
        None => {
            "Join it by `one.column = other.column`, with no function, COLLATE or OR around that"
        }
    };
    format!(
        "no equality links table {table} to the key, so a change to it could touch any row. {way_round}"
    )
}
