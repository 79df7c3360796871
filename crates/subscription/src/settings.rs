use std::collections::BTreeMap;

use rowrelay_change::TableName;
use rowrelay_expression::{Expression, Template};
use rowrelay_rabbitmq::Outgoing;
use serde::{Deserialize, Deserializer, de};

use crate::format::Format;

/// `[[subscription]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "name")]
    pub name: String,
    /// Without this, every table of the config.
    pub tables: Option<Vec<TableName>>,
    #[serde(deserialize_with = "exchange")]
    pub exchange: String,
    #[serde(default)]
    pub(crate) kind: Kind,
    /// Without this, `TABLE.TIER.OP`.
    pub(crate) routing_key: Option<Template>,
    pub(crate) r#where: Option<Expression>,
    /// The only columns that its messages carry. Without this, all that leave MySQL.
    pub(crate) columns: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) format: Format,
    /// In place of that of `format`. An empty one sends none.
    #[serde(default, deserialize_with = "content_type")]
    pub(crate) content_type: Option<String>,
    /// Each with its binding keys.
    #[serde(default, deserialize_with = "queues")]
    pub(crate) queues: BTreeMap<String, Vec<String>>,
}

impl Settings {
    /// Gives a message the content type that the config asks for.
    pub(crate) fn label(&self, mut message: Outgoing) -> Outgoing {
        if let Some(chosen) = &self.content_type {
            message.content_type = (!chosen.is_empty()).then(|| chosen.clone().into());
        }
        message
    }

    /// Whether `where` or `routing_key` reads `old` or `changed`.
    pub fn reads_old_values(&self) -> bool {
        self.r#where.as_ref().is_some_and(Expression::reads_old_values)
            || self.routing_key.as_ref().is_some_and(Template::reads_old_values)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Topic,
    Direct,
    Fanout,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Kind::Topic => "topic",
            Kind::Direct => "direct",
            Kind::Fanout => "fanout",
        }
    }
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    let plain = (1..=48).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    plain.then_some(name).ok_or_else(|| {
        de::Error::custom("a subscription's name is up to 48 bytes of letters, digits, `-` and `_`")
    })
}

fn exchange<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    (1..=255)
        .contains(&name.len())
        .then_some(name)
        .ok_or_else(|| de::Error::custom("an exchange's name is 1 to 255 bytes"))
}

fn content_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(deserializer)?.trim().to_owned();
    (name.len() <= 255)
        .then_some(Some(name))
        .ok_or_else(|| de::Error::custom("a content type is at most 255 bytes"))
}

fn queues<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let queues = BTreeMap::<String, Vec<String>>::deserialize(deserializer)?;
    let fits = queues.iter().all(|(queue, keys)| {
        (1..=255).contains(&queue.len()) && keys.iter().all(|key| key.len() <= 255)
    });
    fits.then_some(queues).ok_or_else(|| {
        de::Error::custom("a queue's name and each of its keys are at most 255 bytes")
    })
}
