//! A cache's `key`: the name of a row's entry, made of text and the row's values.

use anyhow::{Context, Result, bail, ensure};
use rowrelay_change::Row;
use rowrelay_schema::{Column, Kind, Schema};
use serde::Deserialize;
use serde_json::Value;

const EXAMPLE: &str = r#"as in `key = "shop:member:{username}"`"#;
const LONGEST: usize = 256;
/// These stand for the table's name, and stay in the text until that is known.
const NAMES: [&str; 2] = ["{schema}", "{table}"];
/// No value that is written as it is has more separators than this.
const SEPARATORS_IN_VALUE: usize = 8;

/// No two sets of values give the same name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    start: String,
    /// Each column, with the text after it.
    parts: Vec<(String, String)>,
}

impl Template {
    pub(crate) fn start(&self) -> &str {
        &self.start
    }

    pub(crate) fn end(&self) -> &str {
        self.parts.last().map_or("", |(_, then)| then)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(column, _)| column.as_str())
    }

    pub(crate) fn map_text(&self, change: impl Fn(&str) -> String) -> Template {
        let parts = self.parts.iter().map(|(column, then)| (column.clone(), change(then)));
        Template { start: change(&self.start), parts: parts.collect() }
    }

    /// Without `escapes`, values are joined as they are, and may run together.
    pub(crate) fn name(&self, schema: &Schema, row: &Row, escapes: bool) -> Result<String> {
        let mut name = self.start.clone();
        for (place, (column, then)) in self.parts.iter().enumerate() {
            let absent = || format!("`{column}`, which its `key` is made of, is NULL or absent");
            let column = schema.column(column).with_context(absent)?;
            let value = match column.key_part(row) {
                Value::Null => bail!(absent()),
                Value::String(text) => text,
                other => other.to_string(),
            };
            let may_run_on = escapes && place + 1 < self.parts.len() && !ends_by_itself(column);
            let separator = then.chars().next();
            for c in value.chars() {
                match may_run_on && (c == '%' || Some(c) == separator) {
                    true => name += percent_encoding::percent_encode_byte(c as u8),
                    false => name.push(c),
                }
            }
            name += then;
        }
        Ok(name)
    }

    /// With this text for every value.
    pub(crate) fn name_of(&self, value: &str) -> String {
        let parts = self.parts.iter().flat_map(|(_, then)| [value, then]);
        [self.start.as_str()].into_iter().chain(parts).collect()
    }

    /// Whether some row could have this name.
    pub(crate) fn fits(&self, schema: &Schema, name: &str) -> bool {
        name.strip_prefix(&self.start).is_some_and(|rest| fit(&self.parts, schema, rest))
    }

    fn parse(source: &str) -> Result<Template> {
        ensure!(source.len() <= LONGEST, "a `key` is at most {LONGEST} bytes");
        ensure!(
            !source.contains("${") && !source.contains(":#{"),
            "a column in a `key` stands in braces with no `$` or `#` before them, {EXAMPLE}"
        );
        let (mut template, mut rest) =
            (Template { start: String::new(), parts: Vec::new() }, source);
        while let Some(c) = rest.chars().next() {
            let text = template.parts.last_mut().map_or(&mut template.start, |(_, then)| then);
            if rest.starts_with("{{") || rest.starts_with("}}") {
                text.push(c);
                rest = &rest[2..];
            } else if c == '{' || c == '}' {
                let inside = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
                let (inside, after) = inside
                    .filter(|(inside, _)| !inside.trim().is_empty() && !inside.contains('{'))
                    .context("a brace in this `key` encloses no column; write `{{` or `}}` for the brace itself")?;
                match NAMES.iter().find(|name| name[1..name.len() - 1] == *inside.trim()) {
                    Some(name) => *text += name,
                    None => template.parts.push((inside.trim().to_owned(), String::new())),
                }
                rest = after;
            } else {
                ensure!(!c.is_control(), "a `key` cannot hold a control character");
                text.push(c);
                rest = &rest[c.len_utf8()..];
            }
        }
        template.check().map(|()| template)
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.parts.is_empty(), "a `key` must name a column in single braces, {EXAMPLE}");
        ensure!(
            !self.start.is_empty(),
            "a `key` must start with text that sets it apart from other keys, {EXAMPLE}"
        );
        for ((column, then), (next, _)) in self.parts.iter().zip(self.parts.iter().skip(1)) {
            ensure!(
                then.starts_with(|c: char| c.is_ascii_punctuation() && c != '%')
                    && !NAMES.iter().any(|name| then.starts_with(name)),
                "the values of `{column}` and `{next}` could run together; put a separator such as `:` right after `{{{column}}}`"
            );
        }
        Ok(())
    }
}

impl TryFrom<String> for Template {
    type Error = anyhow::Error;

    fn try_from(source: String) -> Result<Template> {
        Template::parse(source.trim())
    }
}

impl From<&Template> for Value {
    fn from(template: &Template) -> Value {
        serde_json::json!([template.start, template.parts])
    }
}

/// Whether its values have so fixed a form that the end of each is plain to see.
fn ends_by_itself(column: &Column) -> bool {
    is_exact(column)
        || matches!(column.kind, Kind::Time { .. } | Kind::DateTime { .. } | Kind::Timestamp { .. })
}

/// Whether a name has its values just as a row's key does, with no offset of a time zone.
fn is_exact(column: &Column) -> bool {
    use Kind::{Binary, Bit, Date, Decimal, Integer, Uuid};
    matches!(column.kind, Integer | Bit | Decimal { .. } | Binary { .. } | Date | Uuid)
}

fn fit(parts: &[(String, String)], schema: &Schema, text: &str) -> bool {
    let [(column, then), others @ ..] = parts else { return text.is_empty() };
    let column = schema.column(column);
    let is_value = |text| column.filter(|it| is_exact(it)).is_none_or(|it| it.is_key_part(text));
    if others.is_empty() {
        return text.strip_suffix(then).is_some_and(is_value);
    }
    let tries = if column.is_some_and(ends_by_itself) { SEPARATORS_IN_VALUE } else { 1 };
    let mut ends = text.char_indices().filter(|&(_, c)| then.starts_with(c)).take(tries);
    ends.any(|(at, _)| {
        is_value(&text[..at])
            && text[at..].strip_prefix(then).is_some_and(|rest| fit(others, schema, rest))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> Schema {
        let column = |(name, declared): (&str, &str)| {
            let charset = declared.contains("char").then(|| "utf8mb4".to_owned());
            Column::new(name.into(), declared.into(), charset.clone(), charset)
        };
        let columns = [("a", "varchar(9)"), ("b", "varchar(9)"), ("n", "int"), ("day", "date")];
        Schema::new("t".parse().unwrap(), columns.map(column).into(), Vec::new())
    }

    #[test]
    fn values_do_not_run_together_and_each_name_fits_its_template() {
        for (source, row, name) in [
            ("x:{a}:{b}", json!({"a": "p:q", "b": "r"}), "x:p%3Aq:r"),
            ("x:{a}:{b}", json!({"a": "p", "b": "q:r"}), "x:p:q:r"),
            ("x:{a}:{b}", json!({"a": "p%3Aq", "b": "%"}), "x:p%253Aq:%"),
            ("x:{a}:{b}", json!({"a": "", "b": ""}), "x::"),
            (" x:{{{ n }}}:{a}:end ", json!({"n": 7, "a": "é:"}), "x:{7}:é::end"),
            ("x{day}-{n}-{a}", json!({"day": "2026-01-31", "n": -1, "a": "-"}), "x2026-01-31--1--"),
        ] {
            let (template, row) = (Template::try_from(source.to_owned()).unwrap(), row.to_string());
            let row = serde_json::from_str(&row).unwrap();
            assert_eq!(template.name(&schema(), &row, true).unwrap(), name);
            assert!(template.fits(&schema(), name), "{name}");
        }
    }

    #[test]
    fn a_name_that_no_row_could_have_does_not_fit() {
        let template = Template::try_from("x:{n}:{a}:end".to_owned()).unwrap();
        for name in ["x:stats:a:end", "x:07:a:end", "x:7:end", "x:7:a:cart", "y:7:a:end"] {
            assert!(!template.fits(&schema(), name), "{name}");
        }
    }

    #[test]
    fn a_bad_template_is_refused_with_the_cause() {
        for (source, naming) in [
            ("member", "must name a column"),
            ("member:{{id}}", "single braces"),
            ("{table}:", "must name a column"),
            ("{id}", "start with text"),
            ("m:${id}", "no `$`"),
            ("m:{id", "encloses no column"),
            ("m:id}", "encloses no column"),
            ("m:{}", "encloses no column"),
            ("m:{a}{b}", "run together"),
            ("m:{a}x{b}", "run together"),
            ("m:{a}{table}:{b}", "run together"),
        ] {
            let error = Template::try_from(source.to_owned()).unwrap_err().to_string();
            assert!(error.contains(naming), "{source}: {error}");
        }
    }
}
