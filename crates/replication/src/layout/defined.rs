//! Checks a definition against a table map, and takes from it what the map leaves out.

use mysql_common::constants::ColumnType::*;
use rowrelay_schema::Kind;

use super::{Collations, Logged, LoggedColumn};
use crate::definitions::{Declared, Definition};

impl Logged {
    /// Whether all that the event says is true of the definition, and both together say enough.
    pub fn fits(&self, definition: &Definition, collations: &Collations) -> bool {
        let Some((declared, hidden)) = self.columns.split_at_checked(definition.columns.len())
        else {
            return false;
        };
        let Some((period, of_indexes)) = hidden.split_at_checked(definition.hidden_period().len())
        else {
            return false;
        };
        let may_be_hidden = |logged: &LoggedColumn| {
            definition.may_hide && (!collations.is_mariadb || logged.kind == MYSQL_TYPE_LONGLONG)
        };
        let fits = |(logged, column): (&LoggedColumn, &Declared)| match column.declared.as_str() {
            // MariaDB logs its JSON as text, and its UUID as bytes.
            "" if collations.is_mariadb && logged.kind.is_character_type() => false,
            "" => logged.is_complete(),
            _ => {
                logged.fits(&column.column(), collations)
                    && logged.completed_by(column).is_complete()
            }
        };
        declared.iter().zip(&definition.columns).all(fits)
            && period.iter().all(LoggedColumn::is_period_bound)
            && of_indexes.iter().all(may_be_hidden)
    }
}

impl LoggedColumn {
    /// Adds what `binlog_row_metadata = FULL` would have logged.
    pub fn completed_by(&self, declared: &Declared) -> LoggedColumn {
        let charset = match declared.column().kind {
            Kind::Json => Some("utf8mb4".to_owned()),
            Kind::Text { charset, .. } => Some(charset).filter(|charset| !charset.is_empty()),
            _ => Some("binary".to_owned()),
        };
        let known =
            |label: String| (!(declared.has_masked_labels && label.contains('?'))).then_some(label);
        LoggedColumn {
            is_unsigned: self.is_unsigned.or(Some(declared.is_unsigned())),
            charset: self.charset.clone().or(charset),
            labels: Some(declared.labels().into_iter().map(known).collect()),
            ..self.clone()
        }
    }

    /// Whether its values can be read with nothing more.
    fn is_complete(&self) -> bool {
        match self.kind {
            MYSQL_TYPE_ENUM | MYSQL_TYPE_SET => self.labels.is_some(),
            kind if kind.is_numeric_type() => self.is_unsigned.is_some(),
            kind => !kind.is_character_type() || self.charset.is_some(),
        }
    }
}
