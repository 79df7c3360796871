//! A Canal client that keeps a copy of both tables, and is itself dropped at random.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use super::plant::Plant;
use super::readings::{Rows, columns};
use crate::chaos::history::{Commits, State};
use crate::chaos::traffic::Route;
use crate::support::canal::messages::Column;
use crate::support::canal::{Entry, destination, follow};
use crate::support::search::same;

pub const NAME: &str = "soak";
const EXCLUDED: [&str; 2] = ["size", "address"];
const LIFE_MS: std::ops::Range<u64> = 20..3000;

/// What the client has been sent. Unlike a subscriber it has no versions, and trusts the order.
#[derive(Default)]
pub struct CanalCopy {
    tables: BTreeMap<String, Rows>,
    /// Each row's states as they arrived.
    states: BTreeMap<u64, Vec<State>>,
    /// The rows that a lost tail may have undone. Nothing can take back what the client was sent.
    excused: BTreeSet<u64>,
    pub changes: usize,
    pub connections: usize,
}

pub fn config() -> String {
    destination(NAME, "items|tb_hotel") + &format!("exclude = {EXCLUDED:?}")
}

/// The client mostly comes back to the same process, since moving makes the leader hand over.
pub async fn keep_following(plant: &Plant, mut rng: Rng) -> Infallible {
    let mut instance = 0;
    loop {
        let handle = async |entry: &Entry| plant.canal_copy.borrow_mut().apply(entry);
        let session = follow(&plant.canals[instance].address, NAME, handle);
        // The end of its life comes first. A client that was held up past it may have been turned
        // away for not signing in.
        let was_cut_off = tokio::select! {
            biased;
            () = sleep(Duration::from_millis(rng.u64(LIFE_MS))) => false,
            () = session => true,
        };
        plant.canal_copy.borrow_mut().connections += 1;
        if was_cut_off || rng.u8(..8) == 0 {
            instance = 1 - instance;
            sleep(Duration::from_millis(100)).await;
        }
    }
}

impl CanalCopy {
    fn apply(&mut self, entry: &Entry) {
        let excluded = entry.columns().find(|column| EXCLUDED.contains(&column.name.as_str()));
        assert_eq!(excluded, None, "the Canal client was sent an excluded column");
        let value = |image: &[Column], name: &str| {
            image.iter().find(|column| column.name == name).map(|column| column.value.clone())
        };
        for row in entry.rows() {
            let id = value(&row.after, "id").or(value(&row.before, "id")).unwrap();
            self.states.entry(id.parse().unwrap()).or_default().push(value(&row.after, "name"));
            let table = self.tables.entry(entry.header.table.clone()).or_default();
            match row.after.is_empty() {
                true => table.remove(&id),
                false => table.insert(id, columns(|name| value(&row.after, name).unwrap())),
            };
            self.changes += 1;
        }
    }

    pub fn excuse(&mut self, ids: impl IntoIterator<Item = u64>) {
        self.excused.extend(ids);
    }

    /// `Err` while a commit is missing. Panics at a change that was never committed.
    pub fn has(&self, route: Route, commits: &Commits) -> Result<(), String> {
        for (id, seen) in self.states.range(route.ids()) {
            let committed = commits.get(id).map_or(&[][..], |states| &states[1..]);
            let false_one = seen.iter().find(|state| !committed.contains(state));
            assert_eq!(false_one, None, "the Canal client saw row {id} as it was never committed");
        }
        for (id, states) in commits.iter().filter(|(id, _)| !self.excused.contains(id)) {
            let seen = self.states.get(id).map_or(&[][..], Vec::as_slice);
            // What was not acknowledged comes again, so there may be more in between.
            let mut rest = seen.iter();
            if !states[1..].iter().all(|state| rest.any(|other| other == state)) {
                return Err(format!(
                    "row {id} went through {states:?}; Canal's client got {seen:?}"
                ));
            }
        }
        Ok(())
    }

    pub fn equals(&self, table: &str, rows: &Rows) -> Result<(), String> {
        // This row is older than the cursor, so the client hears of it only if it is renamed.
        let mut rows = rows.clone();
        rows.retain(|_, row| row.get("name").is_none_or(|name| name != "bestseller"));
        let mut copy = self.tables.get(table).cloned().unwrap_or_default();
        for id in self.excused.iter().map(u64::to_string) {
            rows.remove(&id);
            copy.remove(&id);
        }
        same(&rows, &copy).map_err(|how| format!("the Canal client's {table}: {how}"))
    }
}
