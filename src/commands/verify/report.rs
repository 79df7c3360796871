//! What `rowrelay verify` prints.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use rowrelay_change::{SinkName, TableName};
use rowrelay_engine::{Verification, WrongCount};
use rowrelay_runtime::abridged;
use serde::Serialize;

/// Every sink that was asked about.
#[derive(Serialize)]
pub struct Report {
    pub sinks: Vec<Verified>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<Failed>,
    pub summary: Summary,
}

/// A sink that was compared.
#[derive(Serialize)]
pub struct Verified {
    pub sink: SinkName,
    pub table: TableName,
    /// `clean`, `behind`, `drift` or `repaired`.
    pub state: &'static str,
    #[serde(flatten)]
    pub found: Verification,
}

/// A sink that could not be compared.
#[derive(Serialize)]
pub struct Failed {
    pub sink: SinkName,
    pub table: TableName,
    pub error: String,
}

/// How many tables and sinks there were, and how many of the sinks ended in each way.
#[derive(Serialize)]
pub struct Summary {
    tables: usize,
    pub sinks: usize,
    clean: usize,
    repaired: usize,
    behind: usize,
    pub drift: usize,
    pub failed: usize,
}

impl Report {
    pub fn new(sinks: Vec<Verified>, failed: Vec<Failed>) -> Report {
        let tables = sinks.iter().map(|it| &it.table).chain(failed.iter().map(|it| &it.table));
        let count = |state| sinks.iter().filter(|verified| verified.state == state).count();
        let summary = Summary {
            tables: HashSet::<_>::from_iter(tables).len(),
            sinks: sinks.len() + failed.len(),
            clean: count("clean"),
            repaired: count("repaired"),
            behind: count("behind"),
            drift: count("drift"),
            failed: failed.len(),
        };
        Report { sinks, failed, summary }
    }
}

/// This is only the summary, as each sink was printed when it ended. It names the sinks that are not
/// clean again, since they may be hundreds of lines up.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary { tables, sinks, clean, .. } = self.summary;
        let plural = |count| if count == 1 { "" } else { "s" };
        let (tables, sinks) =
            (format!("{tables} table{}", plural(tables)), format!("{sinks} sink{}", plural(sinks)));
        writeln!(f, "\n{tables}, {sinks}: {clean} clean")?;
        for (state, words) in
            [("repaired", "repaired"), ("behind", "behind"), ("drift", "with drift")]
        {
            let named = self.sinks.iter().filter(|it| it.state == state).map(|it| it.sink.as_str());
            if let named @ [_, ..] = &Vec::from_iter(named)[..] {
                writeln!(f, "  {} {words}: {}", named.len(), named.join(", "))?;
            }
        }
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for Failed { sink, error, .. } in &self.failed {
            by_cause.entry(error).or_default().push(sink);
        }
        for (error, sinks) in by_cause {
            writeln!(f, "  {} not compared: {}\n    {error}", sinks.len(), abridged(&sinks, 5))?;
        }
        Ok(())
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verified { sink, state, found, .. } = self;
        let Verification { rows, missing, stale, extra, .. } = found;
        writeln!(
            f,
            "{sink}: {state}. {rows} rows; {missing} missing, {stale} stale, {extra} extra"
        )?;
        if found.quick {
            writeln!(f, "  compared by digests; without --quick every document is read")?;
        }
        if let Some(rows) = found.resumed_after {
            writeln!(
                f,
                "  resumed after {rows} rows that an earlier run compared; --from-start compares them again"
            )?;
        }
        for difference in &found.differences {
            let fault = format!("{:?}", difference.fault).to_lowercase();
            let key = difference.key.as_str().escape_debug();
            let line = format!("  {fault:<7} {key}  {}", difference.fields.join(", "));
            writeln!(f, "{}", line.trim_end())?;
        }
        let unlisted = found.drifted_rows().saturating_sub(found.differences.len() as u64);
        if unlisted > 0 {
            writeln!(f, "  and {unlisted} more")?;
        }
        let fields = found.differences.iter().flat_map(|difference| &difference.fields);
        rowrelay_diagnosis::legend(fields).try_for_each(|line| writeln!(f, "  {line}"))?;
        for WrongCount { group, right, published } in &found.wrong_counts {
            let group = match group {
                Some((column, value)) => format!("{column} = {value:?}"),
                None => "total".to_owned(),
            };
            writeln!(f, "  count   {group} is {published:?}, and should be {right}")?;
        }
        if !found.uncompared.is_empty() {
            let fields = found.uncompared.join(", ");
            writeln!(f, "  not compared, since the store does not give them back: {fields}")?;
        }
        if let entries @ 1.. = found.leftovers {
            writeln!(
                f,
                "  {entries} leftovers have names that it no longer uses. They are not drift; see `rowrelay prune`"
            )?;
        }
        if let Some(why) = &found.behind {
            writeln!(f, "  {} rows differ, but may only be late: {why}", found.unjudged)?;
        }
        if let Some(left @ 1..) = found.unrepaired {
            writeln!(f, "  {left} could not be mended; see `rowrelay dead-letters list`")?;
        }
        Ok(())
    }
}
