//! Finds out beforehand whether Redis will let Rowrelay do all that it needs to.

use anyhow::{Context, Result};
use rowrelay_engine::Origin;
use rowrelay_runtime::refuse;
use uuid::Uuid;

use super::CacheStore;
use crate::client::{FULL, Topology, slot};
use crate::scripts::{self, With};
use crate::{Format, Template};

/// The first of each list shows that the key can be removed, and lets the others pass in a full Redis.
const ON_BOOKKEEPING: &str = "DEL, UNLINK, SET 1, GET, EXISTS, PERSIST, DEL, \
    ZADD 1 a, ZSCORE a, ZRANGE 0 0, ZCARD, ZPOPMIN, \
    HSET a 1, HINCRBY a 1, HGET a, HMGET a, HEXISTS a, HKEYS, HVALS, HGETALL, HDEL a";
const ON_NAMES_AND_BACKLOGS: &str = "HSCAN 0, ZREM a";
const ON_HASHES: &str = "DEL, HSET a 1, TYPE, HGETALL, TTL, DEL";
const ON_STRINGS: &str = "DEL, SET 1, TYPE, GET, TTL, DEL";
const ON_EXPIRING_HASHES: &str = "PEXPIRE 1";
const ON_INVALIDATED: &str = "UNLINK";

/// A primary of a few slots is met within this many random names, unless a hash tag rules it out.
const SCRATCH_NAMES: usize = 20_000;

impl CacheStore {
    /// Returns advice. Each primary has rights and settings of its own.
    pub(super) async fn trial(&self, origin: &Origin) -> Result<Vec<String>> {
        let is_placed = self.inspect(origin).await?.is_placed;
        let (settings, topology) = (&self.settings, self.client.topology().await?);
        let on_bookkeeping = [ON_BOOKKEEPING, if is_placed { ON_NAMES_AND_BACKLOGS } else { "" }];
        let on_entries = match settings.format {
            Format::Hash => [ON_HASHES, settings.ttl.map_or("", |_| ON_EXPIRING_HASHES)],
            Format::Json => [ON_STRINGS, ""],
            Format::Invalidate => [ON_INVALIDATED, ""],
        };
        let entry = |digits: &str| match &settings.key {
            Some(template) => Template::name_of(template, digits),
            None => self.layout.default_name(digits),
        };
        for (place, primary) in topology.primaries.iter().enumerate() {
            // A script that another user has loaded would hide that this one may not load any.
            let load = redis::cmd("SCRIPT").with(("LOAD", "return 0"));
            primary.query::<()>(&load).await?;
            let bookkeeping = |digits: &str| format!("{}{digits}", self.layout.public);
            self.try_on(&topology, place, bookkeeping, on_bookkeeping).await?;
            if settings.rows {
                self.try_on(&topology, place, entry, on_entries).await?;
            }
        }
        if settings.keeps_entries() {
            self.client.scan(settings.key_start().as_bytes()).await?.try_each_primary().await?;
        }
        let is_full = self.client.servers().await?.is_any_full();
        Ok(Vec::from_iter(is_full.then(|| FULL.to_owned())))
    }

    /// Tries commands on a key that `name` makes of some text, and that this primary serves.
    async fn try_on(
        &self,
        topology: &Topology,
        primary: usize,
        name: impl Fn(&str) -> String,
        commands: [&str; 2],
    ) -> Result<()> {
        // Digits, since a user may have rights only on names that look like a row's.
        let mut names = (0..SCRATCH_NAMES).map(|_| name(&Uuid::new_v4().as_u128().to_string()));
        let is_there = |name: &String| topology.owner(slot::of(name)).is_ok_and(|it| it == primary);
        let Some(scratch) = names.find(is_there) else { return Ok(()) };
        let commands = commands.iter().flat_map(|list| list.split_terminator(", "));
        let call = scripts::TRY.call(&[scratch]).with(Vec::from_iter(commands));
        let (keys, server) = (name("*"), &topology.primaries[primary].name);
        let failure: Option<(String, String)> = (self.client.query(call).await)
            .with_context(|| format!("Redis at {server} ran no script on the keys `{keys}`"))?;
        if let Some((command, error)) = failure {
            refuse!(
                "Redis at {server} does not let Rowrelay run {command} on the keys `{keys}`. \
                 Grant that with ACL SETUSER, or change the setting that forbids it: {error}"
            );
        }
        Ok(())
    }
}
