//! Finds keys by how they start, which Redis can do only by going through all that it has.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::oneshot::{Sender, channel};

use crate::Client;
use crate::client::{Node, Topology};
use crate::scripts::With;

/// Tells whether a name that starts rightly is one that is looked for.
type Test = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// Who waits to hear whether there are keys, by their names up to a colon.
type Asked = HashMap<Vec<u8>, Vec<(Test, Sender<bool>)>>;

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

/// A SCAN of each primary in turn. It starts over if slots have moved meanwhile, and with them keys.
pub struct Scan {
    client: Client,
    topology: Arc<Topology>,
    pattern: Vec<u8>,
    primary: usize,
    cursor: u64,
}

impl Scan {
    pub async fn next(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        if self.primary == self.topology.primaries.len() {
            let now = self.client.topology_within(Duration::ZERO).await?;
            if !now.has_same_slots(&self.topology) {
                (self.topology, self.primary) = (now, 0);
            }
        }
        let Some(primary) = self.topology.primaries.get(self.primary) else { return Ok(None) };
        let names;
        (self.cursor, names) = self.step(primary).await?;
        self.primary += usize::from(self.cursor == 0);
        Ok(Some(names))
    }

    pub async fn try_each_primary(self) -> Result<()> {
        for primary in &self.topology.primaries {
            self.step(primary).await?;
        }
        Ok(())
    }

    async fn step(&self, primary: &Node) -> Result<(u64, Vec<Vec<u8>>)> {
        let scan = redis::cmd("SCAN").with((self.cursor, "MATCH", &self.pattern, "COUNT", 5000));
        primary.query(&scan).await
    }
}

impl Client {
    pub(crate) async fn scan(&self, start: &[u8]) -> Result<Scan> {
        let pattern = start.iter().flat_map(|&byte| [b'\\', byte]).chain(*b"*").collect();
        self.scan_matching(pattern).await
    }

    pub(crate) async fn scan_matching(&self, pattern: Vec<u8>) -> Result<Scan> {
        Ok(Scan {
            client: self.clone(),
            topology: self.topology().await?,
            pattern,
            primary: 0,
            cursor: 0,
        })
    }

    /// Whether any key passes the test. The name of such a key starts with `start`.
    pub(crate) async fn has_keys(
        &self,
        start: &str,
        test: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Result<bool> {
        let (prefix, test): (_, Test) = (start.trim_end_matches(|c| c != ':'), Arc::new(test));
        loop {
            let (sender, mut answer) = channel();
            {
                let mut asked = self.probes.asked();
                let senders = asked.entry(prefix.into()).or_default();
                senders.retain(|(_, sender)| !sender.is_closed());
                senders.push((test.clone(), sender));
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
        let mut scan = self.scan(&common).await?;
        while !asked.is_empty()
            && let Some(names) = scan.next().await?
        {
            for name in &names {
                for end in (0..=name.len()).filter(|&end| end == 0 || name[end - 1] == b':') {
                    let Some(senders) = asked.get_mut(&name[..end]) else { continue };
                    for (_, sender) in senders.extract_if(.., |(test, _)| test(name)) {
                        sender.send(true).ok();
                    }
                }
            }
            asked.retain(|_, senders| !senders.is_empty());
        }
        for (_, sender) in asked.into_values().flatten() {
            sender.send(false).ok();
        }
        Ok(())
    }
}

fn common_start<'a>(one: &'a [u8], other: &'a [u8]) -> &'a [u8] {
    &one[..one.iter().zip(other).take_while(|(one, other)| one == other).count()]
}
