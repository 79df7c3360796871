//! Global transaction ids, as MySQL and MariaDB each have them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use mysql_common::packets::Sid;

/// The transactions that come before a place in the binlog. One of its two parts is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GtidSet {
    /// MySQL's runs of numbers, by source: a server's UUID, with `:tag` if the GTIDs have one.
    runs: BTreeMap<String, Vec<(u64, u64)>>,
    /// For each of MariaDB's domains, the server and the number of its last transaction.
    domains: BTreeMap<u32, (u32, u64)>,
}

impl GtidSet {
    pub(crate) fn add(&mut self, source: &str, first: u64, last: u64) {
        let runs = match self.runs.get_mut(source) {
            Some(runs) => runs,
            None => self.runs.entry(source.to_owned()).or_default(),
        };
        runs.insert(runs.partition_point(|run| run.0 < first), (first, last));
        runs.dedup_by(|next, run| {
            let touches = next.0 <= run.1.saturating_add(1);
            if touches {
                run.1 = run.1.max(next.1);
            }
            touches
        });
    }

    pub(crate) fn advance(&mut self, domain: u32, server: u32, number: u64) {
        self.domains.insert(domain, (server, number));
    }

    pub(crate) fn contains(&self, other: &GtidSet) -> bool {
        let has_run = |source, &(first, last): &(u64, u64)| {
            self.runs.get(source).into_iter().flatten().any(|run| run.0 <= first && last <= run.1)
        };
        other.runs.iter().all(|(source, runs)| runs.iter().all(|run| has_run(source, run)))
            && other.domains.iter().all(|(domain, (_, number))| {
                self.domains.get(domain).is_some_and(|(_, own)| own >= number)
            })
    }

    /// Returns false if one set is MySQL's and the other MariaDB's.
    pub(crate) fn is_like(&self, other: &GtidSet) -> bool {
        self.runs.is_empty() && other.runs.is_empty()
            || self.domains.is_empty() && other.domains.is_empty()
    }

    pub(crate) fn to_request(&self) -> Result<Vec<Sid<'static>>> {
        Ok(self.sources().map(|source| source.parse()).collect::<Result<_, _>>()?)
    }

    fn sources(&self) -> impl Iterator<Item = String> {
        self.runs.iter().map(|(source, runs)| {
            runs.iter().fold(source.clone(), |text, (first, last)| format!("{text}:{first}-{last}"))
        })
    }

    fn read_runs(&mut self, text: &str) -> Result<()> {
        let mut parts = text.split(':');
        let uuid = parts.next().unwrap_or_default();
        let mut source = uuid.to_owned();
        for part in parts {
            if part.starts_with(|c: char| c.is_ascii_digit()) {
                let (first, last) = part.split_once('-').unwrap_or((part, part));
                let (first, last) = (first.parse()?, last.parse()?);
                ensure!(first <= last, "the GTID run `{part}` ends before it starts");
                self.add(&source, first, last);
            } else {
                source = format!("{uuid}:{part}");
            }
        }
        Ok(())
    }

    fn read_domain(&mut self, text: &str) -> Result<()> {
        let parts = text.split_once('-').and_then(|(domain, rest)| {
            let (server, number) = rest.split_once('-')?;
            Some((domain.parse().ok()?, (server.parse().ok()?, number.parse().ok()?)))
        });
        let (domain, last) = parts.with_context(|| format!("`{text}` is not a GTID"))?;
        ensure!(self.domains.insert(domain, last).is_none(), "domain {domain} has two GTIDs");
        Ok(())
    }
}

impl FromStr for GtidSet {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<GtidSet> {
        let (mut set, is_mysql) = (GtidSet::default(), text.contains(':'));
        for part in text.to_ascii_lowercase().split(',').map(str::trim) {
            match part {
                "" => {}
                _ if !is_mysql => set.read_domain(part)?,
                _ if part.contains(':') => set.read_runs(part)?,
                _ => anyhow::bail!("`{part}` has no transaction numbers"),
            }
        }
        Ok(set)
    }
}

impl fmt::Display for GtidSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let domains = self.domains.iter();
        let domains = domains.map(|(domain, (server, last))| format!("{domain}-{server}-{last}"));
        f.write_str(&self.sources().chain(domains).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_goes_backwards_is_refused() {
        assert!("a:11:11-1".parse::<GtidSet>().is_err());
    }

    #[test]
    fn a_number_that_fills_a_hole_joins_two_runs() {
        let mut set: GtidSet = "a:1-4:6:nightly:2,\nb:7".parse().unwrap();
        set.add("a", 5, 5);
        set.add("b", 9, 9);
        assert_eq!(set.to_string(), "a:1-6,a:nightly:2-2,b:7-7:9-9");
        assert_eq!(set.to_string().parse::<GtidSet>().unwrap(), set);
    }

    #[test]
    fn a_set_contains_another_only_if_it_has_each_of_its_transactions() {
        for (set, other, expected) in [
            ("a:1-9,b:1", "a:2-4:9", true),
            ("a:1-4:6-9", "a:4-6", false),
            ("a:1-9", "a:1,b:1", false),
            ("0-2-10,1-1-3", "0-1-9", true),
            ("0-1-9", "0-2-10", false),
            ("0-1-9", "0-1-9,1-1-1", false),
            ("0-1-9", "a:1", false),
        ] {
            let [set, other] = [set, other].map(|text| text.parse::<GtidSet>().unwrap());
            assert_eq!(set.contains(&other), expected, "{set} and {other}");
        }
    }
}
