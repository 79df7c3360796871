//! A world that follows `members` into one cache, which counts by `city`.
//!
//! Tests write plain SQL. Triggers add the outbox rows, so that one test serves every capture.

mod entries;
mod source;

use std::ops::{Deref, DerefMut};

pub use entries::{Entries, Entry};
pub use source::Source;

use crate::support::process::{Launch, Process};
use crate::support::wait::until;
use crate::support::world::World;

const TABLE: &str = "
    CREATE TABLE members (
        id BIGINT PRIMARY KEY, username VARCHAR(50) NOT NULL UNIQUE, city VARCHAR(50),
        visits INT NOT NULL DEFAULT 0
    );
    INSERT INTO members (id, username, city)
    VALUES (1, 'ann', 'Oslo'), (2, 'bob', 'Oslo'), (3, 'cat', 'Rome'), (4, 'dan', NULL)";

pub struct Members {
    world: World,
    pub source: Source,
}

impl Members {
    /// Migrated, on the direct transport, with nothing automatic. `cache` continues the cache's section.
    pub async fn new(source: Source, cache: &str) -> Members {
        let world = match source {
            Source::Binlog => World::on_private_mysql(&[]).await,
            _ => World::new().await,
        };
        world.sql(TABLE).await;
        world.write_config(&format!("name = '{{name}}'\n{}", source.section()));
        world.set_transport("direct");
        world.set_automatic(false);
        let members = Members { world, source };
        members.set_cache(cache);
        members.migrate().await;
        members.sql(&source.triggers()).await;
        members
    }

    /// Replaces the cache's settings, but for its prefix and `count_by`.
    pub fn set_cache(&self, cache: &str) {
        let cache = format!("prefix = '{{name}}-row'\ncount_by = ['city']\n{cache}");
        self.set("cache", cache.parse::<toml::Table>().unwrap());
    }

    /// Sets a key of the table's or the view's section.
    pub fn set(&self, key: &str, value: impl Into<toml::Value>) {
        self.edit_config(|config| {
            let section = config[self.source.kind()][0].as_table_mut().unwrap();
            section.insert(key.into(), value.into());
        });
    }

    /// Runs Rowrelay, and loads the cache.
    pub async fn start(&self) -> Process {
        let rowrelay = self.resume(self.rowrelay(&["run"])).await;
        self.backfill().await;
        rowrelay
    }

    /// Spawns a `run`, and waits until it reads changes.
    pub async fn resume(&self, run: Launch) -> Process {
        let rowrelay = run.spawn();
        let is_binlog = self.source == Source::Binlog;
        rowrelay.logged(if is_binlog { "reading the binlog" } else { "relaying the outbox" }).await;
        rowrelay
    }

    pub async fn backfill(&self) {
        self.rowrelay(&["backfill", "members"]).finish().await.expect_code(0);
    }

    /// Returns what `verify` prints.
    pub async fn verify(&self, code: i32) -> String {
        self.rowrelay(&["verify", "members"]).finish().await.expect_code(code)
    }

    pub async fn repair(&self) -> String {
        self.rowrelay(&["verify", "members", "--repair"]).finish().await.expect_code(0)
    }

    /// Commits a transaction that leaves nothing in the outbox or the binlog.
    pub async fn commit_unseen(&self, statements: &str) {
        let statements = statements.trim_end_matches(';');
        self.sql(&format!("SET @unseen = 1, sql_log_bin = 0; BEGIN; {statements}; COMMIT")).await;
    }

    /// How many reconciles the cache has ever been owed.
    pub async fn reconciles(&self) -> i64 {
        self.number("SELECT COALESCE(MAX(requested), 0) FROM rowrelay_sinks").await
    }

    /// Runs Rowrelay with automatic reconciles, until it has done one that was not owed before.
    pub async fn run_and_reconcile(&self) -> Process {
        let before = self.reconciles().await;
        self.set_automatic(true);
        let rowrelay = self.resume(self.rowrelay(&["run"])).await;
        self.reconciled_after(before).await;
        rowrelay
    }

    pub async fn reconciled_after(&self, before: i64) {
        let done = format!(
            "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > {before} AND served >= requested"
        );
        until("the cache is reconciled", async || self.number(&done).await == 1).await;
        self.counts_agree().await;
    }

    /// Runs Rowrelay with a sweep every second, until one has repaired a row.
    pub async fn run_and_sweep(&self) -> Process {
        self.edit_config(|config| {
            config["reconcile"] = toml::toml! { sweep_every_seconds = 1 }.into();
        });
        let rowrelay = self.run();
        rowrelay.logged("repaired").await;
        rowrelay
    }

    /// With 1 Redis is full, and with 0 it has no limit. It must be a private one.
    pub async fn limit_memory(&self, bytes: u64) {
        self.redis_call::<()>(&["CONFIG", "SET", "maxmemory", &bytes.to_string()]).await;
    }
}

impl Deref for Members {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Members {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

pub fn insert(id: u64, username: &str) -> String {
    format!("INSERT INTO members (id, username, city) VALUES ({id}, '{username}', 'Lima');")
}

pub fn rename(id: u64, username: &str) -> String {
    format!("UPDATE members SET username = '{username}' WHERE id = {id};")
}

pub fn relocate(id: u64, city: &str) -> String {
    format!("UPDATE members SET city = '{city}' WHERE id = {id};")
}

pub fn delete(id: u64) -> String {
    format!("DELETE FROM members WHERE id = {id};")
}
