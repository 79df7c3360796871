//! What Rowrelay needs of an index, whatever a template or an operator has set on it.

use anyhow::Result;
use rowrelay_runtime::refuse;
use serde_json::{Map, Value};

use crate::Client;
use crate::index::Index;

const NO_PIPELINE: &str = "_none";
const PIPELINES: [&str; 2] = ["default_pipeline", "final_pipeline"];
/// Settings under which documents can be lost or altered unnoticed, and the values that are safe.
const OVERRIDDEN: [(&str, &str); 3] =
    [(PIPELINES[0], NO_PIPELINE), (PIPELINES[1], NO_PIPELINE), ("translog.durability", "request")];
const BLOCKS: [&str; 4] =
    ["blocks.write", "blocks.read", "blocks.read_only", "blocks.read_only_allow_delete"];

/// A setting in `search.settings`, where it may be nested or dotted, with or without `index`.
/// `name` is without `index.`.
pub fn configured<'a>(settings: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    settings.iter().find_map(|(key, value)| {
        let key = key.strip_prefix("index.").unwrap_or(key);
        match (key, name.strip_prefix(key)) {
            ("index", _) => configured(value.as_object()?, name),
            (_, Some("")) => Some(value),
            (_, rest) => configured(value.as_object()?, rest?.strip_prefix('.')?),
        }
    })
}

/// Refuses a config that asks for documents which could never be compared with their rows.
pub fn check_config(settings: &Map<String, Value>) -> Result<()> {
    let is_set = |name: &&str| configured(settings, name).is_some_and(|id| id != NO_PIPELINE);
    if let Some(name) = PIPELINES.into_iter().find(is_set) {
        refuse!(
            "`search.settings` sets `{name}`, but what an ingest pipeline has changed cannot be \
             compared with MySQL. Remove it, and compute the fields in `search.fields`"
        );
    }
    Ok(())
}

impl Index {
    /// Refuses an index that an operator has shut, and can open again.
    pub fn check_open(&self) -> Result<()> {
        let name = &self.name;
        if self.is_on("verified_before_close") {
            refuse!("index `{name}` is closed. Open it: POST /{name}/_open");
        }
        if let Some(block) = BLOCKS.into_iter().find(|block| self.is_on(block)) {
            refuse!(
                "index `{name}` is blocked by `index.{block}`. Set that to false; if a full disk \
                 set it, free some space"
            );
        }
        Ok(())
    }

    /// What the index was made with that cannot be changed, and that Rowrelay cannot work with.
    pub fn defect(&self) -> Option<&'static str> {
        let (source, mode) = (&self.mappings["_source"], self.setting("mapping.source.mode"));
        let mode = source["mode"].as_str().or(mode).unwrap_or("stored");
        if self.mappings["_routing"]["required"] == true {
            Some("`_routing` is required")
        } else if matches!(self.setting("mode"), Some("logsdb" | "time_series")) {
            Some("`index.mode` is one for logs or time series")
        } else if self.is_on("append_only.enabled") {
            Some("`index.append_only.enabled` forbids updates")
        } else if source["enabled"] == false || mode.eq_ignore_ascii_case("disabled") {
            Some("`_source` is disabled")
        } else if mode.eq_ignore_ascii_case("synthetic") || self.is_on("derived_source.enabled") {
            Some("`_source` is synthetic, so documents do not read back as they were written")
        } else {
            None
        }
    }

    /// The unsafe settings in effect that the config did not ask for, with their safe values.
    pub fn overrides(&self, config: &Map<String, Value>) -> Map<String, Value> {
        let is_unsafe = |(name, safe): &(&str, &str)| {
            self.setting(name).is_some_and(|value| !value.eq_ignore_ascii_case(safe))
                && configured(config, name).is_none_or(|value| value == safe)
        };
        let found = OVERRIDDEN.into_iter().filter(is_unsafe);
        found.map(|(name, safe)| (format!("index.{name}"), safe.into())).collect()
    }

    /// Makes the settings of an index that is in use safe again.
    pub async fn reset(&mut self, client: &Client, config: &Map<String, Value>) -> Result<()> {
        let overrides = self.overrides(config);
        if !overrides.is_empty() {
            // The epoch comes first, because the settings are the only evidence that a reconcile is due.
            self.raise_epoch(client).await?;
            let settings = Value::from(overrides);
            self.change_settings(client, &settings).await?;
            tracing::warn!(index = self.name, %settings, "overrode settings that can alter or lose documents");
        }
        Ok(())
    }

    /// What `doctor` says about settings that do not stop the sink.
    pub fn advice(&self, config: &Map<String, Value>) -> Vec<String> {
        let unasked = |name| self.setting(name).filter(|_| configured(config, name).is_none());
        let overrides = self.overrides(config).into_iter().map(|(name, safe)| {
            format!("`{name}` can alter or lose documents, so Rowrelay sets it to {safe}")
        });
        let unrefreshed = unasked("refresh_interval").filter(|&every| every == "-1").map(|_| {
            "`index.refresh_interval` is -1, so searches do not find new writes".to_owned()
        });
        let lifecycle = unasked("lifecycle.name").map(|policy| {
            format!("the lifecycle policy `{policy}` applies, and may block or delete the index")
        });
        overrides.chain(unrefreshed).chain(lifecycle).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_setting_is_found_however_it_is_spelled() {
        let find = |settings: Value| configured(settings.as_object()?, "a.b").cloned();
        for settings in [
            json!({ "a.b": 1 }),
            json!({ "index.a.b": 1 }),
            json!({ "index": { "a": { "b": 1 } } }),
            json!({ "index.a": { "b": 1 } }),
        ] {
            assert_eq!(find(settings), Some(json!(1)));
        }
        assert_eq!(find(json!({ "a": 1, "a.bc": 1, "b": 1, "c": { "a.b": 1 } })), None);
    }
}
