//! The fields that an index does not give back as they were written.

use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_schema::Schema;
use serde_json::Value;
use tokio::sync::Mutex;
use wildmatch::WildMatch;

use crate::index::{self, Index};
use crate::{SearchStore, mapping};

/// A writer that waits for its row compares it many times a second.
const LIFETIME: Duration = Duration::from_secs(1);
/// The values of `index.version.created` from Elasticsearch 9 on. OpenSearch's are far higher.
const ELASTICSEARCH_9_ON: std::ops::Range<usize> = 9_000_000..100_000_000;
/// The types whose values can have members, which a pattern may single out.
const WITH_MEMBERS: [&str; 6] =
    ["object", "nested", "flattened", "flat_object", "geo_shape", "geo_point"];

/// The last answer, and when it was asked for.
pub type Uncompared = Mutex<Option<(Vec<String>, Instant)>>;

impl SearchStore {
    pub(crate) async fn uncompared_fields(&self, schema: &Schema) -> Result<Vec<String>> {
        let mut known = self.uncompared.lock().await;
        if let Some((fields, _)) = known.as_ref().filter(|(_, asked)| asked.elapsed() < LIFETIME) {
            return Ok(fields.clone());
        }
        let (asked, wanted) = (Instant::now(), mapping::derive(&self.settings, schema)?.into());
        let indices = index::all(&self.client, &self.write_alias).await?;
        let fields = indices.iter().flat_map(|index| index.withheld(&wanted)).collect();
        Ok(known.insert((fields, asked)).0.clone())
    }
}

impl Index {
    /// The fields of the mapping `wanted` that `_source` lacks, wholly or in part.
    pub fn withheld(&self, wanted: &Value) -> Vec<String> {
        let patterns = |list: &str| -> Vec<&str> {
            let patterns = self.mappings["_source"][list].as_array().into_iter().flatten();
            patterns.filter_map(Value::as_str).collect()
        };
        let (includes, excludes) = (patterns("includes"), patterns("excludes"));
        let is_withheld = |(name, field): &(&String, &Value)| {
            let has_members =
                field["type"].as_str().is_none_or(|kind| WITH_MEMBERS.contains(&kind));
            let covered = |pattern: &&str| covers(pattern, name);
            (!includes.is_empty() && !includes.iter().any(covered))
                || excludes.iter().any(covered)
                || (has_members && excludes.iter().any(|pattern| reaches_into(pattern, name)))
                || self.withholds_vector(field)
        };
        let fields = wanted["properties"].as_object().into_iter().flatten();
        let names = fields.filter(is_withheld).map(|(name, _)| name.clone());
        names.filter(|name| name != crate::document::KEY_FIELD).collect()
    }

    /// Such a vector is left out, or is rebuilt from the index with less precision.
    fn withholds_vector(&self, field: &Value) -> bool {
        match field["type"].as_str() {
            Some("dense_vector" | "sparse_vector" | "rank_vectors") => {
                let by_default = self.number("version.created");
                let by_default = by_default.is_some_and(|made| ELASTICSEARCH_9_ON.contains(&made));
                self.setting("mapping.exclude_source_vectors").map_or(by_default, |on| on == "true")
            }
            Some("knn_vector") => self.is_on("knn.derived_source.enabled"),
            _ => {
                let mut members = field["properties"].as_object().into_iter().flatten();
                members.any(|(_, member)| self.withholds_vector(member))
            }
        }
    }
}

/// Whether the pattern matches the field, or an object that a dotted name puts it in.
fn covers(pattern: &str, field: &str) -> bool {
    let pattern = WildMatch::new(pattern);
    pattern.matches(field)
        || field.match_indices('.').any(|(dot, _)| pattern.matches(&field[..dot]))
}

/// Whether the pattern could match a member of the field.
fn reaches_into(pattern: &str, field: &str) -> bool {
    let inside = format!("{field}.");
    pattern.starts_with(&inside)
        || pattern.split_once('*').is_some_and(|(start, _)| inside.starts_with(start))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn withheld(source: Value, settings: Value) -> Vec<String> {
        let index =
            json!({ "aliases": {}, "mappings": { "_source": source }, "settings": settings });
        from_value::<Index>(index).unwrap().withheld(&json!({ "properties": {
            "a.b": { "type": "long" }, "body": { "type": "text" }, "json": { "type": "object" },
            "vector": { "type": "dense_vector" },
        } }))
    }

    #[test]
    fn a_pattern_withholds_the_fields_that_it_can_touch() {
        let filtered = |source| withheld(source, json!({}));
        assert_eq!(filtered(json!({ "excludes": ["a", "bo*"] })), ["a.b", "body"]);
        assert_eq!(filtered(json!({ "excludes": ["*.secret"] })), ["json"]);
        assert_eq!(filtered(json!({ "includes": ["a", "body", "json.x"] })), ["json", "vector"]);
    }

    #[test]
    fn vectors_are_withheld_from_elasticsearch_9_on_unless_the_index_says_otherwise() {
        let mut settings = json!({ "index.version.created": "8537000" });
        assert_eq!(withheld(json!({}), settings.clone()), [""; 0]);
        settings["index.version.created"] = "9039000".into();
        assert_eq!(withheld(json!({}), settings.clone()), ["vector"]);
        settings["index.mapping.exclude_source_vectors"] = "false".into();
        assert_eq!(withheld(json!({}), settings), [""; 0]);
    }
}
