//! Names for the config, from table names that may hold anything.

use std::collections::HashSet;

/// Leaves room for a number within the 64 bytes of a prefix.
const LONGEST: usize = 56;
/// Leaves room for the random part within the 48 bytes of the config's `name`.
const LONGEST_DATABASE: usize = 24;

/// Hands out names that are valid both as an index and as a key prefix, and never one twice.
pub struct Targets(HashSet<String>);

impl Targets {
    /// `own` prefixes Rowrelay's bookkeeping keys, so no table may have it.
    pub fn beside(own: &str) -> Targets {
        Targets(HashSet::from([own.to_owned()]))
    }

    pub fn claim(&mut self, table: &str) -> String {
        let lower = table.to_lowercase();
        let words = lower.split(|c: char| !c.is_alphanumeric() || c.is_uppercase());
        let mut stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        stem.truncate(stem.floor_char_boundary(LONGEST));
        if stem.is_empty() {
            stem.push_str("table");
        }
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }
}

/// The config's `name` for a database: as much of its own name as is allowed there, and `random`.
pub fn installation(database: &str, random: &str) -> String {
    let lower = database.to_ascii_lowercase();
    let from_letter = lower.chars().skip_while(|c| !c.is_ascii_lowercase());
    let plain = from_letter.filter(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    let stem: String = plain.take(LONGEST_DATABASE).collect();
    format!("{}-{random}", if stem.is_empty() { "rowrelay" } else { &stem })
}

#[cfg(test)]
mod fuzz;
