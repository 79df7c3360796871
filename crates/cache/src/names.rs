//! The names of a cache's entries, whether from its `key` or by default.

use std::borrow::Cow;

use anyhow::Result;
use rowrelay_change::{Key, Row};
use rowrelay_runtime::refuse;
use rowrelay_schema::{Kind, Schema};

use crate::{Format, Settings, Template};

impl Settings {
    pub fn has_template(&self) -> bool {
        self.key.is_some()
    }

    /// What the names of all its entries start with.
    pub fn key_start(&self) -> Cow<'_, str> {
        self.key
            .as_ref()
            .map_or_else(|| format!("{}:", self.prefix).into(), |key| key.start().into())
    }

    /// Why these two caches cannot be in one config, if an entry of each could have the same name.
    pub fn clash(&self, other: &Settings) -> Option<String> {
        let [(start, end), (other_start, other_end)] =
            [self, other].map(|it| (it.key_start(), it.key.as_ref().map_or("", Template::end)));
        let clashes = (start.starts_with(&*other_start) || other_start.starts_with(&*start))
            && (end.ends_with(other_end) || other_end.ends_with(end));
        clashes.then(|| {
            format!(
                "the keys `{start}*{end}` of the cache `{}` could be mistaken for the keys \
                 `{other_start}*{other_end}` of the cache `{}`; make the text at their start or end differ",
                self.prefix, other.prefix
            )
        })
    }

    /// Refuses a `key` that two rows could share. `unique` has the columns of each unique key but the row's own.
    pub fn check_key(&self, schema: &Schema, unique: &[Vec<String>]) -> Result<()> {
        let (Some(template), table) = (&self.key, &schema.table) else { return Ok(()) };
        for name in template.columns() {
            let Some(column) = schema.column(name) else {
                refuse!(
                    "`{table}`: the cache's `key` names `{name}`, which is not a column or is excluded"
                );
            };
            if matches!(column.kind, Kind::Json | Kind::Geometry) {
                refuse!(
                    "`{table}`: the cache's `key` names `{name}`, whose type cannot be part of a key"
                );
            }
            // MySQL calls a view's column nullable even where the view's key shows that it is not.
            let is_in_key = schema.key.iter().any(|part| part.name == name)
                || unique.iter().flatten().any(|part| part == name);
            if column.nullable && !is_in_key {
                refuse!(
                    "`{table}`: the cache's `key` names `{name}`, which may be NULL; make it NOT NULL"
                );
            }
        }
        let has = |name: &String| template.columns().any(|column| column == name);
        if !self.key_is_plain(schema) && !unique.iter().any(|key| key.iter().all(has)) {
            refuse!(
                "`{table}`: the cache's `key` is not unique, so two rows could share an entry. Add the columns \
                 of the row's key to it. For a single table, a UNIQUE index on ({}) does too",
                Vec::from_iter(template.columns()).join(", ")
            );
        }
        Ok(())
    }

    /// Whether its names are unique because each holds the row's whole key.
    pub(crate) fn key_is_plain(&self, schema: &Schema) -> bool {
        let has =
            |name: &str| self.key.as_ref().is_none_or(|key| key.columns().any(|it| it == name));
        schema.key.iter().all(|column| has(&column.name))
    }

    pub(crate) fn name(&self, schema: &Schema, key: &Key, row: &Row) -> Result<String> {
        match &self.key {
            // The application has made those names, and two that coincide only cost it a miss.
            Some(template) => template.name(schema, row, self.format != Format::Invalidate),
            None => Ok([&self.prefix, ":", key.as_str()].concat()),
        }
    }

    /// The same, unless that is the default name.
    pub(crate) fn own_name(&self, schema: &Schema, key: &Key, row: &Row) -> Result<Option<String>> {
        let name = self.key.as_ref().map(|_| self.name(schema, key, row)).transpose()?;
        Ok(name.filter(|name| self.key_in(name) != Some(key.as_str())))
    }

    /// Whether a reader could take an entry of this name for one of its rows.
    pub(crate) fn fits(&self, schema: &Schema, name: &str) -> bool {
        match &self.key {
            Some(template) => template.fits(schema, name),
            None => self.key_in(name).is_some_and(|key| schema.is_key(&Key::new(key))),
        }
    }

    /// The same, as far as the config alone tells.
    pub(crate) fn could_name(&self, name: &str) -> bool {
        let end = self.key.as_ref().map_or("", Template::end);
        name.strip_prefix(&*self.key_start()).is_some_and(|rest| rest.ends_with(end))
    }

    /// The key whose default name this is.
    pub(crate) fn key_in<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&self.prefix)?.strip_prefix(':')
    }
}
