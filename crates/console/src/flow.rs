//! The rate and lag of each hop, from the trace records of every process.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use chrono::Utc;
use futures::TryStreamExt;
use rowrelay_transport::{Journal, Record, Since, Transport};
use serde::Serialize;

const SECONDS_KEPT: i64 = 120;
const SECONDS_OF_RATE: i64 = 5;

/// What has passed in the last two minutes.
#[derive(Default)]
pub struct Flow(Mutex<Seconds>);

#[derive(Default)]
struct Seconds {
    /// The first whole second since which the trace has been followed. It is `None` while it is not.
    followed_since: Option<i64>,
    by_time: BTreeMap<i64, HashMap<String, Second>>,
}

/// What passed one hop in one second.
#[derive(Default)]
struct Second {
    changes: usize,
    /// The longest, from the write until this hop.
    lag_seconds: f64,
}

/// What has passed one hop in the last few seconds.
#[derive(Serialize)]
pub struct Rate {
    per_second: f64,
    lag_seconds: f64,
}

/// The longest lag in each second that had changes, oldest first, for each line of the chart.
pub type Lags<'a> = BTreeMap<&'a str, Vec<Option<f64>>>;

impl Flow {
    pub async fn follow(&self, transport: &dyn Transport) -> Result<Infallible> {
        let ended = self.read(transport).await;
        self.seconds().followed_since = None;
        ended
    }

    /// Returns `None` if the rate is not known, which is not the same as no changes.
    pub fn rate(&self, hop: &str) -> Option<Rate> {
        let (seconds, now) = (self.seconds(), Utc::now().timestamp());
        let start = seconds.followed_since.filter(|&since| since < now)?.max(now - SECONDS_OF_RATE);
        let passed = seconds.by_time.range(start..now).filter_map(|(_, hops)| hops.get(hop));
        let changes: usize = passed.clone().map(|second| second.changes).sum();
        Some(Rate {
            per_second: changes as f64 / (now - start) as f64,
            lag_seconds: passed.map(|second| second.lag_seconds).fold(0.0, f64::max),
        })
    }

    /// `lines` gives the line that each hop counts towards. Other hops are left out.
    pub fn lags<'a>(&self, lines: &HashMap<&str, &'a str>) -> Option<Lags<'a>> {
        let (seconds, now) = (self.seconds(), Utc::now().timestamp());
        seconds.followed_since?;
        let (mut lags, start) = (Lags::new(), now - SECONDS_KEPT);
        for (at, hops) in seconds.by_time.range(start..now) {
            for (hop, second) in hops {
                let Some(line) = lines.get(hop.as_str()) else { continue };
                let line = lags.entry(line).or_insert_with(|| vec![None; SECONDS_KEPT as usize]);
                let lag = line[(at - start) as usize].get_or_insert_default();
                *lag = lag.max(second.lag_seconds);
            }
        }
        Some(lags)
    }

    async fn read(&self, transport: &dyn Transport) -> Result<Infallible> {
        let mut journal = transport.records(Journal::Trace, Since::Now).await?;
        self.seconds().followed_since = Some(Utc::now().timestamp() + 1);
        loop {
            for record in journal.try_next().await?.context("the trace ended")? {
                self.add(record);
            }
        }
    }

    fn add(&self, record: Record) {
        let (mut seconds, now) = (self.seconds(), Utc::now().timestamp());
        let second = seconds.by_time.entry(now).or_default().entry(record.hop).or_default();
        second.changes += record.changes.len();
        for brief in &record.changes {
            second.lag_seconds = second.lag_seconds.max(brief.seconds_until(record.at));
        }
        seconds.by_time.retain(|&at, _| at >= now - SECONDS_KEPT);
    }

    fn seconds(&self) -> MutexGuard<'_, Seconds> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
