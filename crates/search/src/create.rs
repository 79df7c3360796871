//! Makes an index as it was asked for, whatever the server's templates add to it.

use anyhow::{Context, Result};
use rowrelay_runtime::refuse;
use serde_json::{Map, Value, json};

use crate::Client;
use crate::conditions::configured;
use crate::document::KEY_FIELD;
use crate::index::{self, Index};
use crate::reply::Reply;
use crate::stamp::Stamp;

const FIELD_LIMIT: &str = "mapping.total_fields.limit";
/// The server's default limit, which is left free for the fields that a dynamic mapping adds.
const SPARE_FIELDS: usize = 1000;

/// Creates the index, or returns the one of that name that a racing process has made.
pub async fn index(
    client: &Client,
    name: &str,
    stamp: &Stamp,
    definition: &Value,
) -> Result<Index> {
    Ok(index_unless_made(client, name, stamp, definition).await?.0)
}

/// The same, and whether it was this call that made it.
pub async fn index_unless_made(
    client: &Client,
    name: &str,
    stamp: &Stamp,
    definition: &Value,
) -> Result<(Index, bool)> {
    let config = definition["settings"].as_object().cloned().unwrap_or_default();
    let mut definition = stamped(definition.clone(), stamp);
    let mut reply = client.put(name, &definition).await?;
    if may_raise_limit(&reply, &config) {
        let limit = room_for(&definition["mappings"]) + SPARE_FIELDS;
        definition["settings"][format!("index.{FIELD_LIMIT}")] = limit.into();
        reply = client.put(name, &definition).await?;
    }
    let cause = reply.cause();
    match cause.r#type.as_str() {
        "resource_already_exists_exception" => {}
        _ if reply.status == 400 => refuse!(
            "the search server will not create `{name}`: {}. Check `search.mapping`, \
             `search.settings`, and the server's limits and index templates",
            cause.to_text()
        ),
        _ => reply.succeeded()?,
    }
    let index = index::find(client, name, stamp).await?;
    let index = index.with_context(|| format!("index `{name}` vanished as it was created"))?;
    if let Some(defect) = index.defect() {
        // Nobody writes to such an index, and it would stand in the way once the cause is gone.
        if reply.is_success() {
            index::delete(client, name).await?;
        }
        refuse!(
            "in a new index `{name}`, {defect}. Take that out of `search.mapping`, \
             `search.settings`, or the index template that matches this name"
        );
    }
    let mut overrides = index.overrides(&config);
    if index.setting("refresh_interval") == Some("-1")
        && configured(&config, "refresh_interval").is_none()
    {
        overrides.insert("index.refresh_interval".to_owned(), Value::Null);
    }
    if overrides.is_empty() {
        return Ok((index, reply.is_success()));
    }
    index.change_settings(client, &overrides.into()).await?;
    let index = index::find(client, name, stamp).await?;
    Ok((index.with_context(|| format!("index `{name}` is gone"))?, reply.is_success()))
}

/// Adds fields to the mapping of `index`, and returns the server's answer.
pub async fn fields(
    client: &Client,
    index: &Index,
    config: &Map<String, Value>,
    fields: Map<String, Value>,
) -> Result<Reply> {
    let (path, added) = (format!("{}/_mapping", index.name), json!({ "properties": fields }));
    let reply = client.put(&path, &added).await?;
    if !may_raise_limit(&reply, config) {
        return Ok(reply);
    }
    let limit = room_for(&index.mappings) + room_for(&added) + SPARE_FIELDS;
    index.change_settings(client, &json!({ format!("index.{FIELD_LIMIT}"): limit })).await?;
    tracing::info!(index = index.name, limit, "raised the limit on fields");
    client.put(&path, &added).await
}

/// With the stamp, and with the defaults spelled out where a template could set otherwise.
fn stamped(mut definition: Value, stamp: &Stamp) -> Value {
    let mappings = &mut definition["mappings"];
    // A part that is not a table is left for the server to refuse.
    let mut default = |part: &str, name: &str, value: Value| {
        if mappings[part].is_null() || (mappings[part].is_object() && name == "rowrelay") {
            mappings[part][name] = value;
        }
    };
    default("_meta", "rowrelay", json!(stamp));
    default("_source", "enabled", true.into());
    default("_routing", "required", false.into());
    if let Some(included) = mappings.pointer_mut("/_source/includes").and_then(Value::as_array_mut)
        && !included.is_empty()
    {
        included.push(KEY_FIELD.into());
    }
    definition
}

/// The limit guards against mappings that grow by themselves, which a table's columns do not.
fn may_raise_limit(reply: &Reply, config: &Map<String, Value>) -> bool {
    reply.status == 400
        && reply.cause().to_text().contains("Limit of total fields")
        && configured(config, FIELD_LIMIT).is_none()
}

/// At least as many fields as the server counts in this mapping.
fn room_for(mapping: &Value) -> usize {
    let fields = mapping.as_object().into_iter().flatten().filter(|(_, field)| field.is_object());
    fields.map(|(name, field)| name.split('.').count() + room_for(field)).sum()
}
