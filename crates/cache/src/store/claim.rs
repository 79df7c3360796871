//! Opens a cache, and notices when Redis may have lost some of it.

use std::collections::HashMap;

use anyhow::Result;
use rowrelay_engine::{Generation, Origin};
use rowrelay_runtime::{failpoint, refuse};
use rowrelay_schema::Schema;
use serde_json::json;
use tokio::time::sleep_until;
use uuid::Uuid;

use super::CacheStore;
use crate::scripts::{self, With};
use crate::server::Servers;

/// Format 2 marks the versions of rows whose hash Rowrelay did not write, and format 3 has records
/// of strings, of names and of invalidated rows. Each earlier one reads as it.
const FORMAT: &str = "3";
pub const FORMATS: [&str; 3] = ["1", "2", FORMAT];

pub(super) struct Inspection {
    pub meta: HashMap<String, String>,
    pub servers: Servers,
    /// Whether entries are placed, or are going to be.
    pub is_placed: bool,
}

impl Inspection {
    pub fn field(&self, name: &str) -> &str {
        self.meta.get(name).map_or("", String::as_str)
    }

    /// Refuses bookkeeping that is not for this release and table.
    pub fn check_table(&self, schema: &Schema, prefix: &str) -> Result<()> {
        if self.field("format").is_empty() {
            return Ok(());
        }
        if !FORMATS.contains(&self.field("format")) {
            refuse!(
                "the keys under `{prefix}` have format {}, which this release does not know; upgrade Rowrelay",
                self.field("format")
            );
        }
        if self.field("table") != schema.table.table {
            refuse!(
                "the keys under `{prefix}` hold table `{}`; choose another `prefix`",
                self.field("table")
            );
        }
        Ok(())
    }

    fn check_installation(&self, origin: &Origin, prefix: &str) -> Result<()> {
        let stamped = self.field("installation");
        if !stamped.is_empty() && stamped != origin.installation.to_string() {
            refuse!(
                "the keys under `{prefix}` were filled from another MySQL database, and following this one would wipe them. \
                 Check DATABASE_URL; if the move is meant, run `rowrelay backfill {} --sink cache --take-over`",
                origin.schema.table
            );
        }
        Ok(())
    }
}

impl CacheStore {
    pub(super) async fn claim(&self, origin: &Origin) -> Result<Generation> {
        let seen = loop {
            let servers = self.client.servers().await?;
            failpoint("cache.before_meta");
            self.note_policy(&servers, origin).await?;
            let seen = self.inspect_on(servers, origin).await?;
            // The servers may have changed since they were asked, and the cache be sound on the new ones.
            if self.is_sound(&seen) || self.client.servers().await?.are_same_as(&seen.servers) {
                break seen;
            }
        };
        let generation = if self.is_sound(&seen) {
            let mut news = server_fields(&seen.servers);
            news.retain(|(field, value)| seen.field(field) != value);
            self.amend(&seen, &news).await?;
            self.excuse_evictions(&seen).await?;
            seen.field("generation").to_owned()
        } else {
            self.rebuild(&seen, origin).await?
        };
        self.read_placement().await?;
        if seen.is_placed {
            self.finish_backlogs(&origin.schema).await?;
        }
        Ok(Generation(generation))
    }

    /// Whether Redis still has all that was written to it for this config.
    pub(super) fn is_sound(&self, seen: &Inspection) -> bool {
        seen.servers.have_kept(seen.field("run_id"), seen.field("promotions"))
            && seen.field("shape") == self.config_hash
            && !seen.field("floor").is_empty()
            && ["unsound", "may_evict", "versions_lost"]
                .iter()
                .all(|flag| seen.field(flag).is_empty())
    }

    /// Sets fields of meta, unless a new generation has begun since it was seen.
    pub(super) async fn amend(&self, seen: &Inspection, fields: &[(&str, String)]) -> Result<()> {
        if fields.is_empty() {
            return Ok(());
        }
        let amend = self.layout.call(&scripts::AMEND, []).with((seen.field("generation"), fields));
        self.client.query(amend).await
    }

    pub(super) async fn inspect(&self, origin: &Origin) -> Result<Inspection> {
        self.inspect_on(self.client.servers().await?, origin).await
    }

    /// Refuses a config that does not fit these rows or servers.
    pub(super) async fn check_config(&self, origin: &Origin) -> Result<()> {
        let (settings, schema) = (&self.settings, &origin.schema);
        settings.check_columns(schema)?;
        if settings.check_key(schema, &[]).is_err() {
            settings.check_key(schema, &origin.unique_keys().await?)?;
        }
        if self.client.is_cluster() && self.layout.public.contains(['{', '}']) {
            refuse!(
                "on Redis Cluster a `prefix` cannot hold braces, as `{}` does",
                settings.prefix
            );
        }
        Ok(())
    }

    pub(super) async fn look(&self, servers: Servers) -> Result<Inspection> {
        let meta = self.meta().await?;
        let needs_placing =
            self.client.is_cluster() || self.settings.has_template() || self.invalidates();
        Ok(Inspection { is_placed: needs_placing || meta.contains_key("placed"), meta, servers })
    }

    pub(super) async fn meta(&self) -> Result<HashMap<String, String>> {
        self.client.query(redis::Cmd::hgetall(self.layout.named("meta"))).await
    }

    pub(super) async fn meta_field(&self, name: &str) -> Result<Option<String>> {
        self.client.query(redis::Cmd::hget(self.layout.named("meta"), name)).await
    }

    async fn inspect_on(&self, servers: Servers, origin: &Origin) -> Result<Inspection> {
        self.check_config(origin).await?;
        servers.check()?;
        let mut seen = self.look(servers).await?;
        self.check_names_are_free(&mut seen, origin).await?;
        seen.check_table(&origin.schema, &self.layout.rows)?;
        seen.check_installation(origin, &self.layout.rows)?;
        self.check_versions(&seen)?;
        Ok(seen)
    }

    /// Returns the new generation.
    async fn rebuild(&self, seen: &Inspection, origin: &Origin) -> Result<String> {
        sleep_until(seen.servers.settled_at).await;
        // A delete from before now may have been forgotten, so no earlier change can be trusted.
        let floor = origin.draw_version().await?;
        let floor = if rowrelay_runtime::taken_out("floors") { Default::default() } else { floor };
        let fields = [
            ("installation", origin.installation.to_string()),
            ("table", origin.schema.table.table.clone()),
            ("generation", Uuid::new_v4().to_string()),
            ("promotions", seen.servers.promotions()),
            ("evictions", seen.servers.evictions().to_string()),
            ("floor", floor.to_string()),
            ("shape", self.config_hash.clone()),
            ("count_by", json!(self.settings.count_by).to_string()),
            ("keeps_rows", u8::from(self.settings.keeps_entries()).to_string()),
        ];
        let rebuild = self.call_on_counts(&scripts::REBUILD).await?;
        let rebuild = rebuild.with((seen.field("generation"), seen.is_placed, self.invalidates()));
        let fields = (&fields, server_fields(&seen.servers), self.claim_on_names(seen));
        self.client.query(rebuild.with(fields)).await
    }

    /// Does what a process that was killed may have left undone.
    async fn finish_backlogs(&self, schema: &Schema) -> Result<()> {
        self.copy_counts().await?;
        self.convert().await?;
        if self.invalidates() {
            self.invalidation.resume();
        }
        self.release_left_names(schema).await
    }
}

/// The fields of meta that may change within a generation, as when a cluster gains a primary.
fn server_fields(servers: &Servers) -> Vec<(&'static str, String)> {
    vec![
        ("format", FORMAT.to_owned()),
        ("run_id", servers.runs()),
        ("roster", servers.roster.clone()),
    ]
}
