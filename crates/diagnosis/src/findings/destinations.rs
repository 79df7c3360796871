//! The findings of the Canal server's destinations.

use rowrelay_runtime::Failure;

use super::roles::KEEPS_TRYING;
use super::{Finding, Findings};
use crate::{CursorStatus, DestinationStatus, Role, Seen};

/// A client may be away for this long with changes waiting, as it is for a deployment.
const ABSENCE_SECONDS: u64 = 300;

impl Findings<'_> {
    pub(super) fn destinations(&mut self) {
        let (status, is_role_faulty) = (self.status, self.has_finding_at(Role::Canal.hop()));
        for destination in &status.destinations {
            match &destination.cursor {
                Seen::Up(cursor) => self.destination(destination, cursor, is_role_faulty),
                Seen::Down { error } if self.comes_of_slowness(error) => {}
                Seen::Down { error } => {
                    let error = format!("its cursor cannot be read: {error}");
                    let finding =
                        Finding::of_error("failing", &destination.hop, &error, KEEPS_TRYING);
                    self.share(error, finding);
                }
            }
        }
    }

    fn destination(&mut self, of: &DestinationStatus, cursor: &CursorStatus, is_role_faulty: bool) {
        let (name, hop) = (&of.name, of.hop.as_str());
        let place = cursor.position.as_ref().map(|at| format!("{}:{}", at.file, at.offset));
        let place = place.as_deref().unwrap_or("now");
        if cursor.purged {
            let problem = format!(
                "the binlog at its cursor, {place}, was purged or cannot be read, so its client gets only errors"
            );
            let next_step = format!(
                "Run `rowrelay seek {name} now`, then reload from MySQL whatever the client keeps."
            );
            self.add("cursor_purged", hop, &problem, &next_step);
        } else if let Some(Failure { text: error, .. }) = self.error_of(hop) {
            // A reader that fails may be between two holds of its lease, and its lag is a symptom.
            self.share(error.to_owned(), Finding::of_error("failing", hop, error, KEEPS_TRYING));
        } else if is_role_faulty || self.errors.contains_key(hop) {
            // That explains why it is not served, or has no client.
        } else if !cursor.served {
            let next_step = "Start `rowrelay run --role canal` before the binlog is purged.";
            self.add("no_reader", hop, "no process serves this destination", next_step);
        } else if let (None, Some(lag @ ABSENCE_SECONDS..)) = (&cursor.client, cursor.lag_seconds) {
            let problem = format!("it has no client, and a change has waited {} minutes", lag / 60);
            let next_step = "Start the client before the binlog is purged, or remove the destination from the config.";
            self.add("no_client", hop, &problem, next_step);
        }
        if let Some(gap) = cursor.gap.as_ref().filter(|_| !cursor.purged) {
            let problem = format!("its client may have missed changes: {gap}");
            // After a failover the file and the offset may still be the old server's.
            let gtids = cursor.position.as_ref().and_then(|at| at.gtids.as_deref());
            let place = gtids.filter(|gtids| !gtids.is_empty()).unwrap_or(place);
            let next_step = format!(
                "Reload from MySQL whatever the client keeps. Then `rowrelay seek {name} {place}` \
                 ends this finding, and skips nothing."
            );
            self.add("history_gap", hop, &problem, &next_step);
        }
    }
}
