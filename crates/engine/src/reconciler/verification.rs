//! The result of a comparison.

use std::collections::HashSet;

use rowrelay_change::Version;
use serde::{Deserialize, Serialize};

use crate::{Difference, Fault, Strays, WrongCount};

/// Further rows are counted but not listed.
const LISTED: usize = 10_000;
/// After a kill, this many are still listed.
const SAVED: usize = 100;

/// What a comparison found, and what it could not judge.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Verification {
    /// Whether it relied on the store's digests.
    pub quick: bool,
    pub rows: u64,
    pub missing: u64,
    pub stale: u64,
    pub extra: u64,
    pub differences: Vec<Difference>,
    #[serde(skip_deserializing)]
    pub wrong_counts: Vec<WrongCount>,
    /// Why some rows could not be judged, and how many.
    pub behind: Option<String>,
    pub unjudged: u64,
    /// The fields that the store does not give back.
    pub uncompared: Vec<String>,
    /// The entries that an earlier config has left under other names. They are not drift.
    pub leftovers: u64,
    /// After a repair: the rows that are still wrong.
    pub unrepaired: Option<u64>,
    /// How many rows an earlier run had covered, if this one went on from there.
    pub resumed_after: Option<u64>,
}

impl Verification {
    pub fn drifted_rows(&self) -> u64 {
        self.missing + self.stale + self.extra
    }

    pub fn has_drift(&self) -> bool {
        self.drifted_rows() > 0 || !self.wrong_counts.is_empty()
    }

    pub(super) fn split_off_unsaved(&mut self) -> Vec<Difference> {
        self.differences.split_off(SAVED.min(self.differences.len()))
    }

    pub(super) fn add_strays(&mut self, Strays { count, keys, leftovers }: Strays) {
        self.leftovers = leftovers;
        self.extra += count.saturating_sub(keys.len() as u64);
        let (fault, version) = (Fault::Extra, Version::default());
        let stray = |key| Difference { key, fault, fields: Vec::new(), version, expected: 0 };
        self.add(keys.into_iter().map(stray).collect());
    }

    pub(super) fn add(&mut self, drift: Vec<Difference>) {
        let mut listed: HashSet<_> = match self.quick && !drift.is_empty() {
            true => self.differences.iter().map(|difference| difference.key.clone()).collect(),
            false => HashSet::new(),
        };
        for difference in drift {
            // A quick comparison can come upon a key by an old digest, by a new one and in the table.
            if self.quick && !listed.insert(difference.key.clone()) {
                continue;
            }
            *match difference.fault {
                Fault::Missing => &mut self.missing,
                Fault::Stale => &mut self.stale,
                Fault::Extra => &mut self.extra,
            } += 1;
            if self.differences.len() < LISTED {
                self.differences.push(difference);
            }
        }
    }
}
