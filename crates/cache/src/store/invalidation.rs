//! Deletes the keys that an application fills: at once, and again a little later.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use redis::Cmd;
use rowrelay_change::{Change, Row};
use rowrelay_engine::Invalidator;
use rowrelay_runtime::keep_trying;
use rowrelay_schema::Schema;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{CacheStore, RESET, SCRIPT_ROWS};
use crate::Client;
use crate::backlog::Backlog;
use crate::layout::{INVALIDATING, Layout};
use crate::scripts::{self, With};

/// A reader that missed just before a change has this long to fill the key with the old row.
const AGAIN_AFTER: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(super) struct Invalidation {
    deleter: Arc<Deleter>,
    /// The task that deletes again, which ends with the store.
    task: OnceLock<DropGuard>,
}

struct Deleter {
    client: Client,
    layout: Layout,
    config_hash: String,
    scheduled: Notify,
}

/// When a key that is deleted now is due again, as its score in the backlog.
pub(super) fn again_at() -> u128 {
    now() + AGAIN_AFTER.as_millis()
}

fn now() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
}

impl Invalidation {
    pub fn new(client: Client, layout: Layout, config_hash: String) -> Invalidation {
        let deleter = Deleter { client, layout, config_hash, scheduled: Notify::new() };
        Invalidation { deleter: deleter.into(), task: OnceLock::new() }
    }

    /// Deletes keys whose second delete is on record.
    pub async fn delete(&self, names: &[String]) -> Result<()> {
        if !names.is_empty() {
            self.resume();
        }
        self.deleter.delete(names).await
    }

    /// Sees to the second deletes that are on record, whichever process put them there.
    pub fn resume(&self) {
        self.task.get_or_init(|| {
            let (deleter, end) = (self.deleter.clone(), CancellationToken::new());
            let guard = end.clone().drop_guard();
            tokio::spawn(end.clone().run_until_cancelled_owned(async move {
                loop {
                    deleter.scheduled.notified().await;
                    keep_trying("deleting cached keys again", &end, || deleter.delete_all()).await;
                }
            }));
            guard
        });
        self.deleter.scheduled.notify_one();
    }

    /// Waits until the keys that have been deleted so far have been deleted again.
    pub async fn finish(&self) -> Result<()> {
        let last = again_at();
        loop {
            let is_last = now() > last;
            if self.deleter.delete_due().await? == 0 || is_last {
                return Ok(());
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

impl Deleter {
    async fn delete_all(&self) -> Result<()> {
        while self.delete_due().await? > 0 {
            sleep(LOOK_EVERY).await;
        }
        Ok(())
    }

    /// Returns how many are not yet due.
    async fn delete_due(&self) -> Result<u64> {
        let backlog = Backlog::new(&self.client, &self.layout, INVALIDATING, &self.config_hash);
        let mut backlog = backlog.due_by(now());
        while let Some(names) = backlog.next().await? {
            self.delete(&names).await?;
        }
        Ok(backlog.left)
    }

    /// If an earlier config wrote an entry there, the name is the application's from now on.
    async fn delete(&self, names: &[String]) -> Result<()> {
        let delete = |name: &String| {
            let place = self.layout.record_of(name);
            [Cmd::hdel(place.hash, place.field), Cmd::unlink(name)]
        };
        self.client.query_all::<()>(names.iter().flat_map(delete).collect()).await.map(drop)
    }
}

#[async_trait]
impl Invalidator for CacheStore {
    /// Deletes the names that the rows have had on the way, which their records may not know.
    async fn notice(&self, schema: &Schema, changes: &[Change]) -> Result<()> {
        let (mut names, mut newest) = (BTreeSet::new(), HashMap::new());
        for change in changes {
            let from_key =
                change.row.is_none().then(|| schema.key_columns(&change.key).ok()).flatten();
            let row = change.row.as_ref().or(from_key.as_ref());
            let before = change.old.as_ref().map(|old| overlay(row, old));
            let [name, old_name] = [row, before.as_ref()]
                .map(|row| self.settings.name(schema, &change.key, row?).ok());
            let latest = newest.entry(&change.key).or_insert((change.version, None));
            if change.version >= latest.0 {
                *latest = (change.version, name.clone().filter(|_| change.after().is_some()));
            }
            names.extend(name.into_iter().chain(old_name));
        }
        // Applying the newest change deletes the name that it leaves its row with, unless `where` hides that.
        newest.retain(|_, _| self.settings.filter.is_none());
        newest.into_values().filter_map(|(_, name)| name).for_each(|name| _ = names.remove(&name));
        let names = Vec::from_iter(names);
        let schedule = |some| {
            self.layout.call(&scripts::SCHEDULE, []).with((&self.config_hash, again_at(), some))
        };
        let scheduled =
            self.client.query_all(names.chunks(SCRIPT_ROWS).map(schedule).collect()).await?;
        ensure!(!scheduled.contains(&false), RESET);
        self.invalidation.delete(&names).await
    }
}

/// The row as it was before an update.
fn overlay(row: Option<&Row>, old: &Row) -> Row {
    let unchanged = row.into_iter().flat_map(Row::iter).filter(|(name, _)| old.get(name).is_none());
    old.iter().chain(unchanged).map(|(name, value)| (name, value.clone())).collect()
}
