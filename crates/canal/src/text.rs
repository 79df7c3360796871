//! A logged value as Canal's text.
//!
//! What only MySQL can spell for certain, such as text in a rare charset, is asked of it. A first
//! pass over an event gathers the questions, and a second takes the answers in the same order.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use mysql_common::binlog::decimal::Decimal;
use mysql_common::binlog::jsondiff::{JsonDiff, JsonDiffOperation};
use mysql_common::io::ParseBuf;
use rowrelay_mysql::Database;
use rowrelay_replication::value::{Stored, little_endian, signed, temporal};
use rowrelay_replication::{Charset, Field, json};
use rowrelay_schema::{Kind, Zone, canal, sql};
use sqlx::{AssertSqlSafe, Row};

const ASKED_AT_ONCE: usize = 200;

/// Spells the values of one event.
pub struct Speller {
    zone: Zone,
    text: String,
    /// SQL expressions.
    questions: Vec<String>,
    answers: VecDeque<String>,
    /// Whether it met edits to a value that the event does not hold.
    pub has_left_out_json: bool,
}

impl Speller {
    pub fn new(zone: Zone) -> Speller {
        Speller {
            zone,
            text: String::new(),
            questions: Vec::new(),
            answers: VecDeque::new(),
            has_left_out_json: false,
        }
    }

    /// Returns `None` if the value is malformed.
    pub fn value<'a>(&'a mut self, field: &Field, raw: &'a [u8]) -> Option<&'a str> {
        self.text = match field.stored {
            Stored::Integer { unsigned: false, .. } => return Some(self.number(signed(raw))),
            Stored::Integer { .. } | Stored::Enum { .. } | Stored::Set { .. } => {
                return Some(self.number(little_endian(raw)));
            }
            Stored::Bit { .. } => return Some(self.number(Kind::Bit.decode(raw)?.as_u64()?)),
            Stored::Year => format!("{:04}", field.stored.read(raw)?.0.as_u64()?),
            Stored::Float => canal::java(f32::from_le_bytes(raw.try_into().ok()?)),
            Stored::Double => canal::java(f64::from_le_bytes(raw.try_into().ok()?)),
            Stored::Decimal { precision, scale } => {
                Decimal::read_bin(raw, precision, scale, false).ok()?.to_string()
            }
            Stored::Date | Stored::Time { .. } | Stored::DateTime { .. } => {
                temporal::text(&field.stored, raw)?.1
            }
            Stored::Timestamp { .. } => {
                canal::timestamp(&temporal::text(&field.stored, raw)?.1, self.zone)?
            }
            // BINARY(n) is logged without its padding.
            Stored::Text { charset: Charset::Binary, width, .. } => canal::latin1(
                raw.iter().copied().chain(std::iter::repeat(0)).take(width.max(raw.len())),
            ),
            Stored::Text { charset: Charset::Utf8, .. } => match std::str::from_utf8(raw) {
                Ok(text) => return Some(text),
                Err(_) => String::from_utf8_lossy(raw).into(),
            },
            Stored::Text { charset, .. } => match (charset.decode(raw), &field.column.kind) {
                (Some(text), _) => text.into(),
                (None, Kind::Text { charset, .. }) => self.answer(|| {
                    Some(format!(
                        "CONVERT(X'{}' USING {})",
                        hex::encode(raw),
                        sql::identifier(charset)
                    ))
                })?,
                (None, _) => return None,
            },
            Stored::Json { .. } if raw.is_empty() => "null".into(),
            Stored::Json { .. } => json::exact_text(raw)?,
            Stored::Geometry { .. } => canal::latin1(raw.iter().copied()),
        };
        Some(&self.text)
    }

    /// The whole of a JSON value that was logged as edits to its old one.
    pub fn edited(&mut self, original: &[u8], edits: &[u8]) -> Option<&str> {
        let answer = self.answer(|| edit(original, edits))?;
        self.text = Kind::Json.decode(answer.as_bytes()).as_ref().map(canal::json)?;
        Some(&self.text)
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    pub async fn ask(&mut self, database: &Database) -> Result<()> {
        for questions in std::mem::take(&mut self.questions).chunks(ASKED_AT_ONCE) {
            let list = Vec::from_iter(
                questions.iter().map(|question| format!("CONVERT({question} USING utf8mb4) AS a")),
            );
            let answers =
                database.fetch_one(AssertSqlSafe(format!("SELECT {}", list.join(", ")))).await?;
            for index in 0..questions.len() {
                let answer: Option<&[u8]> = answers.try_get_unchecked(index)?;
                let answer =
                    answer.context("MySQL cannot convert a value in its binlog to UTF-8")?;
                self.answers.push_back(String::from_utf8_lossy(answer).into());
            }
        }
        Ok(())
    }

    /// The next answer, or in the first pass the empty text.
    fn answer(&mut self, question: impl FnOnce() -> Option<String>) -> Option<String> {
        self.answers.pop_front().or_else(|| {
            self.questions.push(question()?);
            Some(String::new())
        })
    }

    fn number(&mut self, number: impl itoa::Integer) -> &str {
        self.text.clear();
        self.text.push_str(itoa::Buffer::new().format(number));
        &self.text
    }
}

/// The SQL that applies logged edits to a value.
fn edit(original: &[u8], edits: &[u8]) -> Option<String> {
    let literal = |text: String| format!("CAST({} AS JSON)", sql::text(&text));
    let (mut document, mut edits) = (literal(json::exact_text(original)?), ParseBuf(edits));
    while !edits.is_empty() {
        let edit: JsonDiff = edits.parse(()).ok()?;
        let function = match edit.operation() {
            JsonDiffOperation::REPLACE => "JSON_REPLACE",
            JsonDiffOperation::INSERT if edit.path().ends_with(b"]") => "JSON_ARRAY_INSERT",
            JsonDiffOperation::INSERT => "JSON_INSERT",
            JsonDiffOperation::REMOVE => "JSON_REMOVE",
        };
        let value = match edit.value() {
            Some(value) => format!(", {}", literal(json::text(value.clone())?)),
            None => String::new(),
        };
        document = format!("{function}({document}, {}{value})", sql::text(&edit.path_str()));
    }
    Some(document)
}
