use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use rowrelay_change::{SinkKind, SinkName, TableName};
use rowrelay_engine::{Filter, fingerprint};
use rowrelay_expression::Field;
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};

use crate::{Template, record};

const LONGEST_TTL: Duration = Duration::from_secs(3650 * 24 * 3600);

/// The `[table.cache]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// It names the bookkeeping and the counts. Without a `key`, a row's entry is `PREFIX:KEY`.
    #[serde(default = "table_name", deserialize_with = "prefix")]
    pub prefix: String,
    /// With `false`, only the counts are kept.
    #[serde(default = "yes")]
    pub rows: bool,
    #[serde(default)]
    pub count_by: Vec<String>,
    /// Which rows are kept and counted.
    #[serde(rename = "where")]
    pub filter: Option<Filter>,
    #[serde(default)]
    pub format: Format,
    /// The name of a row's entry.
    pub key: Option<Template>,
    /// How long an entry lasts after each write.
    #[serde(default, deserialize_with = "ttl")]
    pub ttl: Option<Duration>,
    /// The entry's fields. Without them it is the row itself.
    pub fields: Option<BTreeMap<String, Field>>,
    /// More fields. One takes the place of a column of its name.
    #[serde(default)]
    pub extra: BTreeMap<String, Field>,
}

/// What a row's entry is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Hash,
    /// A string that holds a JSON object.
    Json,
    /// The application writes it, and Rowrelay only deletes it.
    Invalidate,
}

impl Format {
    /// How the record of such an entry is marked.
    pub(crate) fn mark(self) -> &'static str {
        if self == Format::Json { record::STRING } else { record::HASH }
    }
}

impl Settings {
    /// With the table's name in place of `{schema}` and `{table}`.
    pub fn for_table(&self, table: &TableName, default_schema: &str) -> Settings {
        let spell = |name: &str| name.replace(char::is_whitespace, "_");
        let fill = |text: &str| table.fill(text, default_schema, spell);
        let key = self.key.as_ref().map(|key| key.map_text(fill));
        Settings { prefix: fill(&self.prefix), key, ..self.clone() }
    }

    /// Refuses settings that do not go together.
    pub fn check(&self) -> Result<()> {
        let given = [
            ("ttl", self.ttl.is_some()),
            ("fields", self.fields.is_some()),
            ("extra", !self.extra.is_empty()),
            ("format", self.format != Format::Hash),
            ("key", self.key.is_some()),
        ];
        match given.into_iter().find(|&(_, is_given)| is_given) {
            Some((name, _)) if !self.rows => {
                bail!("a cache with `rows = false` keeps only counts, so it takes no `{name}`")
            }
            Some((name @ ("ttl" | "fields" | "extra"), _)) if self.format == Format::Invalidate => {
                bail!(
                    "with `format = \"invalidate\"` the application writes the entries, so it takes no `{name}`"
                )
            }
            _ => {}
        }
        let Some(fields) = &self.fields else { return Ok(()) };
        if fields.is_empty() {
            bail!("`cache.fields` is empty; name some fields, or leave it out to get every column");
        }
        if let Some(name) = fields.keys().find(|&name| self.extra.contains_key(name)) {
            bail!("the field `{name}` is in both `cache.fields` and `cache.extra`");
        }
        Ok(())
    }

    pub fn sink_name(&self) -> SinkName {
        SinkName::new(SinkKind::Cache, &self.prefix)
    }

    /// Whether a key under `other:` could also be one of ours.
    pub fn overlaps(&self, other: &str) -> bool {
        let (ours, theirs) = (format!("{}:", self.prefix), format!("{other}:"));
        ours.starts_with(&theirs) || theirs.starts_with(&ours)
    }

    pub(crate) fn counts_by(&self, column: &str) -> bool {
        self.count_by.iter().any(|counted| counted == column)
    }

    pub(crate) fn keeps_entries(&self) -> bool {
        self.rows && self.format != Format::Invalidate
    }

    /// Those of `fields` and of `extra`.
    pub(crate) fn computed(&self) -> impl Iterator<Item = (&str, &Field)> {
        self.fields.iter().flatten().chain(&self.extra).map(|(name, field)| (name.as_str(), field))
    }

    /// Whether the entry has this column under its own name, with no expression.
    pub(crate) fn copies(&self, column: &str) -> bool {
        self.fields.is_none() && !self.extra.contains_key(column)
    }

    pub(crate) fn uses(&self, column: &str) -> bool {
        (self.rows && self.copies(column))
            || self.counts_by(column)
            || self.computed().any(|(_, field)| field.reads(column))
            || self.key.iter().flat_map(Template::columns).any(|name| name == column)
    }

    /// `ttl` as the scripts take it: in milliseconds, or empty.
    pub(crate) fn lifetime(&self) -> String {
        self.ttl.map(|ttl| ttl.as_millis().to_string()).unwrap_or_default()
    }

    /// Changes whenever the config asks for something else to be kept.
    pub(crate) fn config_hash(&self) -> String {
        let mut kept = vec![json!(self.rows), json!(self.count_by)];
        // A config without the later settings must keep the hash that Redis has on record for it.
        kept.extend(self.filter.iter().map(|filter| json!(filter.fingerprint())));
        let key = self.key.as_ref().map(Value::from);
        let entries = json!([self.format, key, self.lifetime(), self.fields, self.extra]);
        kept.extend(Some(entries).filter(|it| *it != json!(["hash", null, "", null, {}])));
        fingerprint(&Value::from(kept).to_string())
    }

    /// Refuses a `count_by` or a field that does not fit these rows.
    pub(crate) fn check_columns(&self, schema: &Schema) -> Result<()> {
        for (name, field) in self.computed() {
            if let Err(fault) = field.check(schema) {
                refuse!("the cache's field `{name}` does not fit `{}`: {fault}", schema.table);
            }
        }
        if let Some(missing) = self.count_by.iter().find(|column| schema.column(column).is_none()) {
            refuse!(
                "table `{}`: `count_by` lists `{missing}`, which is not a column or is excluded",
                schema.table
            );
        }
        Ok(())
    }
}

fn table_name() -> String {
    "{table}".to_owned()
}

fn yes() -> bool {
    true
}

fn prefix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let typed = String::deserialize(deserializer)?;
    // People write the prefix as they see it in their keys.
    let prefix = typed.strip_suffix(':').unwrap_or(&typed);
    if prefix.replace("{schema}", "").replace("{table}", "").contains(['{', '}']) {
        return Err(de::Error::custom(
            "only `{schema}` and `{table}` may stand in braces in a prefix. \
             The row's key is added after it, so `order` gives `order:42`; `key` makes other names",
        ));
    }
    match (1..=64).contains(&prefix.len())
        && !prefix.contains(|c: char| c.is_whitespace() || c.is_control())
    {
        true => Ok(prefix.to_owned()),
        false => Err(de::Error::custom("a prefix is 1 to 64 bytes, with no spaces")),
    }
}

fn ttl<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    // A bare number is read too, so that it gets the same message.
    let typed = Value::deserialize(deserializer)?;
    let typed = typed.as_str().unwrap_or_default();
    // To the parser `M` is a month, which people also write for a minute.
    let is_plain = !typed.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M");
    let ttl = humantime::parse_duration(typed.to_lowercase().trim()).ok().filter(|_| is_plain);
    let ttl = ttl.filter(|ttl| (Duration::from_secs(1)..=LONGEST_TTL).contains(ttl));
    ttl.map(Some).ok_or_else(|| {
        de::Error::custom(
            r#"`ttl` is a time with its unit, such as "90s", "15m", "24h" or "7d", from 1 second to 3650 days. Leave it out for no expiry"#,
        )
    })
}
