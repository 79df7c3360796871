//! Keeps a server that has gone silent from costing each of hundreds of sinks a time-out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rowrelay_change::SinkKind;
use rowrelay_engine::{Mirror, Note, Sink};
use rowrelay_runtime::{explain, within};

const PROBE_LIMIT: Duration = Duration::from_secs(10);
/// A failure that took this long was a time-out, and not the server's answer.
const SLOW: Duration = Duration::from_millis(1500);

/// What is known of the server of each kind of store.
#[derive(Default)]
pub struct Outages(HashMap<SinkKind, Outage>);

enum Outage {
    /// A sink has failed, which may have been its own fault.
    Suspected,
    Silent(String),
}

impl Outages {
    pub fn suspect(&mut self, kind: SinkKind) {
        self.0.entry(kind).or_insert(Outage::Suspected);
    }

    /// Fails if this sink's servers are silent. After another sink's failure it asks them a small
    /// question, so that a fault of one table or index is never taken for theirs.
    pub async fn check(&mut self, mirror: &Mirror) -> Result<()> {
        let kind = mirror.name().kind();
        if let Some(Outage::Suspected) = self.0.get(&kind) {
            let started = Instant::now();
            let probe = async {
                within(PROBE_LIMIT, "MySQL", mirror.database().fetch_one("SELECT 1")).await?;
                within(PROBE_LIMIT, "the store", mirror.store.note(Note::Floor)).await
            };
            match probe.await {
                Err(error) if started.elapsed() >= SLOW => {
                    self.0.insert(kind, Outage::Silent(explain(&error)))
                }
                _ => self.0.remove(&kind),
            };
        }
        match self.0.get(&kind) {
            Some(Outage::Silent(error)) => bail!("{error}"),
            _ => Ok(()),
        }
    }
}
