//! Asks each store whether it fits its table.

use std::collections::HashMap;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_change::{SinkKind, SinkName};
use rowrelay_engine::{Mirror, Sink};
use rowrelay_runtime::{Refusal, explain};

use crate::ask::{ANSWER_LIMIT, ask_each};

/// What was found of a store that is not at fault itself.
pub enum Inspection {
    Fits {
        outdated: Option<String>,
    },
    /// Its view or its shards cannot be followed, so it was not looked at.
    Refused(String),
}

pub async fn inspect(mirrors: &[&Mirror]) -> HashMap<SinkName, Result<Inspection>> {
    let mut by_server: HashMap<SinkKind, Vec<&Mirror>> = HashMap::new();
    for &mirror in mirrors {
        by_server.entry(mirror.name().kind()).or_default().push(mirror);
    }
    let checks = Vec::from_iter(by_server.into_values().map(inspect_server));
    join_all(checks).await.into_iter().flatten().collect()
}

/// Each server is asked apart, so that a silent one delays and blames only its own sinks.
async fn inspect_server(mirrors: Vec<&Mirror>) -> Vec<(SinkName, Result<Inspection>)> {
    let check = |index: usize| {
        let mirror = mirrors[index];
        async move {
            let origin = match mirror.origin().await {
                Err(error)
                    if error.is::<Refusal>()
                        && !Refusal::stops_all(&error)
                        && mirror.projection.as_table().is_none() =>
                {
                    return Ok(Inspection::Refused(explain(&error)));
                }
                origin => origin?,
            };
            mirror.store.check(&origin).await?;
            Ok(Inspection::Fits { outdated: mirror.store.outdated(&origin).await? })
        }
    };
    let answers = ask_each("the store", ANSWER_LIMIT, mirrors.len(), check).await;
    mirrors.iter().map(|mirror| mirror.name().clone()).zip(answers).collect()
}
