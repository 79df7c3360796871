//! Decides whether a cache's keys are this installation's to write, and takes them over when asked.

use anyhow::Result;
use redis::Cmd;
use rowrelay_engine::{Counts, Origin};
use rowrelay_runtime::refuse;
use serde_json::json;

use super::CacheStore;
use super::claim::Inspection;
use crate::layout::BUCKETS;
use crate::scripts::{self, With};

impl CacheStore {
    /// Refuses names that another program uses, before Rowrelay has first written under them.
    pub(super) async fn check_names_are_free(
        &self,
        seen: &mut Inspection,
        origin: &Origin,
    ) -> Result<()> {
        if !self.settings.keeps_entries() || self.has_claimed_names(seen) {
            return Ok(());
        }
        let (template, schema) = (self.settings.key.clone(), origin.schema.clone());
        let fits = move |name: &[u8]| {
            template
                .as_ref()
                .is_none_or(|it| str::from_utf8(name).is_ok_and(|name| it.fits(&schema, name)))
        };
        if !self.client.has_keys(&self.settings.key_start(), fits).await? {
            return Ok(());
        }
        // Another process may have claimed the names and written to them during the scan.
        seen.meta = self.meta().await?;
        if seen.meta.is_empty() {
            // If only meta was lost, the records still tell which entries are ours.
            let has_names = self.has_any(|bucket| self.layout.names(bucket)).await?;
            seen.is_placed |= has_names;
            if has_names || self.has_any(|bucket| self.layout.versions(bucket)).await? {
                return Ok(());
            }
        }
        if !self.has_claimed_names(seen) {
            let (keys, setting) = match &self.settings.key {
                Some(template) => (format!("like `{}`", template.name_of("*")), "key"),
                None => (format!("under `{}`", self.layout.rows), "prefix"),
            };
            refuse!(
                "Redis holds keys {keys} that Rowrelay did not write. Choose another `{setting}`, \
                 or take them over with `rowrelay backfill {} --sink cache --take-over`",
                origin.schema.table
            );
        }
        Ok(())
    }

    /// The field of meta that claims this config's names, with its value.
    pub(super) fn claim_on_names(&self, seen: &Inspection) -> Option<(&'static str, String)> {
        let mut starts = claimed_starts(seen);
        starts.retain(|start| *start != self.settings.key_start());
        starts.push(self.settings.key_start().into_owned());
        self.settings.keeps_entries().then(|| match self.settings.has_template() {
            true => ("owns_starts", json!(starts).to_string()),
            false => ("owns_rows", "1".to_owned()),
        })
    }

    /// Claims the names whatever they hold. The entries stay readable until a reconcile replaces each.
    pub(super) async fn seize(&self, origin: &Origin) -> Result<()> {
        self.check_config(origin).await?;
        let mut seen = self.look(self.client.check_server().await?).await?;
        let differs = |field, ours: &str| ![ours, ""].contains(&seen.field(field));
        if differs("installation", &origin.installation.to_string())
            || differs("table", &origin.schema.table.table)
        {
            self.withhold().await?;
            self.forget_everything().await?;
            seen.meta.clear();
        }
        if let Some(claim) = self.claim_on_names(&seen) {
            self.client
                .query::<()>(self.call_on_counts(&scripts::SEIZE).await?.with(claim))
                .await?;
        }
        self.copy_counts().await
    }

    /// Gives this installation what a Rowrelay wrote for the table, and nothing that another tool did.
    pub(super) async fn restamp(&self, origin: &Origin) -> Result<()> {
        let seen = self.look(self.client.check_server().await?).await?;
        seen.check_table(&origin.schema, &self.layout.rows)?;
        self.amend(&seen, &[("installation", origin.installation.to_string())]).await?;
        self.inspect(origin).await.map(drop)
    }

    /// Under names that overlap with claimed ones, a scan could not tell our entries from others.
    fn has_claimed_names(&self, seen: &Inspection) -> bool {
        let (ours, mut claimed) = (self.settings.key_start(), claimed_starts(seen));
        claimed.extend(seen.meta.get("owns_rows").map(|_| self.layout.rows.clone()));
        claimed.iter().any(|start| start.starts_with(&*ours) || ours.starts_with(start))
    }

    async fn has_any(&self, hash: impl Fn(u32) -> String) -> Result<bool> {
        Ok(!self.client.existing((0..BUCKETS).map(hash).collect()).await?.is_empty())
    }

    /// The versions of another database mean nothing here. Meta goes last, so that a kill leaves none of them.
    async fn forget_everything(&self) -> Result<()> {
        let layout = &self.layout;
        let names = (0..BUCKETS).map(|bucket| Cmd::unlink(layout.names(bucket)));
        self.client.query_all::<()>(names.collect()).await?;
        let buckets = (0..BUCKETS).flat_map(|it| [layout.versions(it), layout.spellings(it)]);
        let keys = Vec::from_iter(buckets.chain(layout.all_links()).chain(layout.usual_keys()));
        self.client.query(Cmd::unlink(keys)).await
    }
}

/// What the names of each `key` that has been used start with.
fn claimed_starts(seen: &Inspection) -> Vec<String> {
    serde_json::from_str(seen.field("owns_starts")).unwrap_or_default()
}
