//! The findings that only a view can have.

use rowrelay_change::TableName;

use super::notices::KEY_ONLY_SECONDS;
use super::{Finding, Findings};
use crate::MysqlStatus;

/// The cheap ways to tell a view which of its keys a moved or deleted row belonged to.
pub fn ways_to_old_values(view: &TableName, outbox_may_name_it: bool) -> String {
    let naming_it = match outbox_may_name_it {
        true => format!("Add outbox rows that name the view `{view}` and its key, in place of the table's"),
        false => "Give the view a name that no table has and add outbox rows that name the view and its key".to_owned(),
    };
    format!(
        "{naming_it}; or install the triggers that `rowrelay triggers` prints; or write a payload with \
         the old values; or use the binlog, with full row images."
    )
}

impl Findings<'_> {
    pub(super) fn unlinked(&mut self, mysql: &MysqlStatus) {
        let setup = self.setup;
        let plan = setup.engine.plan();
        for view in &setup.views {
            let name = view.to_string();
            let memos = mysql.unlinked.iter().filter(|memo| memo.subject == name);
            let recent = memos.filter(|memo| memo.seconds_ago < KEY_ONLY_SECONDS);
            let tables = Vec::from_iter(recent.map(|memo| format!("`{}`", memo.name)));
            if tables.is_empty() {
                continue;
            }
            let problem = format!(
                "changes to {} came without their old values, so view `{view}` had to be reconciled to find \
                 the documents that they had belonged to",
                tables.join(", ")
            );
            // Only a view's own route has dependents that are not told which columns it has.
            let may_name_it = plan.routes.get(view).is_some_and(|route| {
                route.sinks.is_empty() && route.dependents.iter().all(|sink| sink.columns.is_none())
            });
            let next_step = ways_to_old_values(view, may_name_it);
            let mirrors = plan.mirrors.iter().filter(|mirror| mirror.projection.name() == view);
            for mirror in mirrors {
                let hop = mirror.store.name().as_str();
                self.share(
                    problem.clone(),
                    Finding::new("view_needs_old_values", hop, &problem, &next_step),
                );
            }
        }
    }
}
