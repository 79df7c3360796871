//! Finds keys by their prefix, which Redis can do only by going through all that it has.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tokio::sync::oneshot::{Sender, channel};

use crate::Client;

/// Who waits to hear whether each prefix has keys.
type Asked = HashMap<Vec<u8>, Vec<Sender<bool>>>;

/// Lets the caches that start together share one SCAN of the keyspace.
#[derive(Default)]
pub struct Probes {
    asked: Mutex<Asked>,
    scanning: tokio::sync::Mutex<()>,
}

impl Probes {
    fn asked(&self) -> MutexGuard<'_, Asked> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Client {
    /// One step of a SCAN over the keys under a prefix.
    pub(crate) async fn scan_step(
        &self,
        prefix: &[u8],
        cursor: u64,
    ) -> Result<(u64, Vec<Vec<u8>>)> {
        let pattern: Vec<u8> = prefix.iter().flat_map(|&byte| [b'\\', byte]).chain(*b"*").collect();
        let mut scan = redis::cmd("SCAN");
        self.query(scan.arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(5000)).await
    }

    /// Whether any key is under `prefix`, which ends in a colon.
    pub(crate) async fn has_keys_under(&self, prefix: &str) -> Result<bool> {
        loop {
            let (sender, mut answer) = channel();
            {
                let mut asked = self.probes.asked();
                let senders = asked.entry(prefix.into()).or_default();
                senders.retain(|sender| !sender.is_closed());
                senders.push(sender);
            }
            let _turn = tokio::select! {
                biased;
                answer = &mut answer => match answer {
                    Ok(found) => return Ok(found),
                    // The caller whose turn it was has failed, or has given up.
                    Err(_) => continue,
                },
                turn = self.probes.scanning.lock() => turn,
            };
            if let Ok(found) = answer.try_recv() {
                return Ok(found);
            }
            let asked = std::mem::take(&mut *self.probes.asked());
            self.probe(asked).await?;
            if let Ok(found) = answer.try_recv() {
                return Ok(found);
            }
        }
    }

    /// Answers for each prefix as soon as that is possible, and scans no further than it must.
    async fn probe(&self, mut asked: Asked) -> Result<()> {
        let prefixes = asked.keys().map(Vec::as_slice);
        let common = prefixes.reduce(common_start).unwrap_or_default().to_vec();
        let mut cursor = Some(0);
        while let Some(from) = cursor.filter(|_| !asked.is_empty()) {
            let (next, names) = self.scan_step(&common, from).await?;
            for name in &names {
                let colons = (0..name.len()).filter(|&at| name[at] == b':');
                for sender in colons.filter_map(|at| asked.remove(&name[..=at])).flatten() {
                    sender.send(true).ok();
                }
            }
            cursor = (next != 0).then_some(next);
        }
        for sender in asked.into_values().flatten() {
            sender.send(false).ok();
        }
        Ok(())
    }
}

fn common_start<'a>(one: &'a [u8], other: &'a [u8]) -> &'a [u8] {
    &one[..one.iter().zip(other).take_while(|(one, other)| one == other).count()]
}
