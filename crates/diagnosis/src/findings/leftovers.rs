//! What has left the config, and has yet to be pruned.

use rowrelay_change::SinkKind;
use rowrelay_runtime::abridged;
use rowrelay_state::unused::Unused;

use super::Findings;
use crate::Role;

/// The finding names this many of them.
const NAMED: usize = 8;

impl Findings<'_> {
    pub(super) fn leftovers(&mut self, unused: &Unused) {
        let canal = Role::Canal.hop();
        let destinations = unused.destinations.iter().map(|name| format!("{canal}.{name}"));
        let names = unused.stale_sinks().map(ToString::to_string).chain(destinations);
        let names = abridged(names, NAMED);
        if names.is_empty() {
            return;
        }
        let mut problem =
            format!("the config no longer has {names}, and what that left is still there");
        if unused.stale_sinks().any(|sink| sink.kind() == SinkKind::Cache) {
            problem += ". Its entries, and any count that is still in Redis, are not kept up";
        }
        let next_step =
            "List it with `rowrelay prune`. Once nothing reads it any more, add `--yes`.";
        self.add("leftovers", "config", &problem, next_step);
    }
}
