//! Whether an `ALTER TABLE` can have changed a row. A clause that is not listed here can.

use sqlparser::tokenizer::Token;

use super::alter::clauses;
use super::{Head, Object, StatedColumn, Verb, Words};

/// Each has one value, and says how rows are stored or what later rows and columns get.
#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "ALGORITHM", "AUTOEXTEND_SIZE", "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHARSET", "CHECKSUM", "COLLATE", "COMMENT",
    "COMPRESSION", "DELAY_KEY_WRITE", "ENCRYPTED", "ENCRYPTION", "ENCRYPTION_KEY_ID", "ENGINE_ATTRIBUTE", "KEY_BLOCK_SIZE",
    "LOCK", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "PAGE_CHECKSUM", "PAGE_COMPRESSED", "PAGE_COMPRESSION_LEVEL", "ROW_FORMAT",
    "SECONDARY_ENGINE", "STATS_AUTO_RECALC", "STATS_PERSISTENT", "STATS_SAMPLE_PAGES", "TABLESPACE", "TRANSACTIONAL",
];
/// Others, such as BLACKHOLE, keep no rows of their own.
const ENGINES: &[&str] = &["InnoDB", "MyISAM", "Aria"];
const INDEXES: &[&str] = &["INDEX", "KEY", "FULLTEXT", "SPATIAL", "UNIQUE"];

/// What the clauses of one `ALTER TABLE` add up to.
#[derive(Debug, Default)]
pub struct Alteration {
    /// Whether some clause may change a row, a name or a key in a way that the other fields do not tell.
    pub changes_rows: bool,
    /// Whether it adds a column that is NULL in every row.
    pub adds_empty_column: bool,
    /// The columns that are defined anew under their old names.
    pub restated: Vec<StatedColumn>,
    /// Whether it adds a rule that a row may break. The statement then fails, but a copy need not.
    pub may_refuse_rows: bool,
}

impl Alteration {
    /// Returns `None` for any other statement.
    pub(crate) fn read(words: Words) -> Option<Alteration> {
        let Head { verb: Verb::Alter, object: Object::Table, ignores, mut rest, .. } =
            Head::read(words)?
        else {
            return None;
        };
        rest.table()?;
        let may_refuse_rows =
            rest.text.has(&["UNIQUE", "CHECK", "FOREIGN", "ENFORCED", "PARTITION"]);
        let mut alteration = Alteration { may_refuse_rows, ..Alteration::default() };
        // A list of partitions follows these, and nothing else can. Rows that fit no new list are
        // lost, while a range must cover what it did before.
        let is_upkeep = |clause: &Words| {
            clause.is(&["ANALYZE", "CHECK", "COALESCE", "OPTIMIZE", "REBUILD"])
                || clause.is(&["REORGANIZE"]) && clause.text.has(&["LESS"])
        };
        let mut others = clauses(rest).take_while(|clause| !is_upkeep(clause));
        alteration.changes_rows =
            ignores || !words.is_certain || !others.all(|clause| alteration.take_in(clause));
        Some(alteration)
    }

    /// Whether it leaves the rows, the columns and the primary key as they are.
    pub(crate) fn is_harmless(&self) -> bool {
        !self.changes_rows && !self.adds_empty_column && self.restated.is_empty()
    }

    /// Returns whether the clause is one of those that are understood.
    fn take_in(&mut self, mut clause: Words) -> bool {
        if clause.take(&["ADD"]) {
            let is_empty =
                !adds_no_column(clause) && added_column(clause).is_some_and(|it| it.starts_empty());
            self.adds_empty_column |= is_empty;
            is_empty || adds_no_column(clause)
        } else if clause.is(&["MODIFY", "CHANGE"]) {
            restated_column(clause).map(|column| self.restated.push(column)).is_some()
        } else if clause.take(&["DROP"]) {
            // Rows may have cascaded through a foreign key that was gone when the reader looked.
            clause.take(&["INDEX", "KEY", "CHECK"]) && !names_primary(clause)
        } else if clause.take(&["RENAME"]) {
            clause.is(&["INDEX", "KEY"])
        } else if clause.take(&["ALTER"]) {
            clause.is(&["INDEX", "CHECK", "CONSTRAINT"]) || sets_default(clause)
        } else {
            are_options(clause)
        }
    }
}

fn added_column(mut clause: Words) -> Option<StatedColumn> {
    (!clause.is(&["PRIMARY", "CONSTRAINT", "SYSTEM", "PERIOD"])).then_some(())?;
    clause.take(&["COLUMN"]);
    clause.take_condition();
    StatedColumn::read(clause)
}

fn restated_column(mut clause: Words) -> Option<StatedColumn> {
    let has_old_name = clause.is(&["CHANGE"]);
    clause.at += 1;
    clause.take(&["COLUMN"]);
    clause.take_condition();
    let old_name = if has_old_name { Some(clause.name()?) } else { None };
    StatedColumn::read(clause).filter(|column| old_name.is_none_or(|old| old == column.name))
}

pub fn names_primary(mut index: Words) -> bool {
    index.take_condition();
    index.name().is_none_or(|name| name.eq_ignore_ascii_case("PRIMARY"))
}

fn adds_no_column(mut clause: Words) -> bool {
    let constraints = ["UNIQUE", "FOREIGN", "CHECK"];
    if clause.take(&["CONSTRAINT"]) {
        clause.take_condition();
        clause.at += usize::from(!clause.is(&constraints) && !clause.is(&["PRIMARY"]));
    }
    clause.is(INDEXES) || clause.is(&constraints) || clause.is(&["PARTITION"])
}

fn sets_default(mut clause: Words) -> bool {
    clause.take(&["COLUMN"]);
    clause.take_condition();
    clause.name().is_some() && clause.take(&["SET", "DROP"]) && clause.is(&["DEFAULT"])
}

/// Options need no commas between them.
fn are_options(mut clause: Words) -> bool {
    let phrases = ["FORCE", "DEFAULT", "ENABLE KEYS", "DISABLE KEYS", "REMOVE PARTITIONING"];
    while !matches!(clause.token(), Token::Comma | Token::EOF) {
        if clause.take_phrase("PARTITION BY") {
            return true;
        } else if phrases.iter().any(|phrase| clause.take_phrase(phrase)) {
            continue;
        }
        let is_engine = clause.take(&["ENGINE"]);
        if !(is_engine || clause.take(OPTIONS) || clause.take_phrase("CHARACTER SET")) {
            return false;
        }
        clause.take_token(&Token::Eq);
        let value = clause.token().to_string();
        let value = value.trim_matches(['`', '\'', '"']);
        if is_engine && !ENGINES.iter().any(|engine| engine.eq_ignore_ascii_case(value)) {
            return false;
        }
        clause.at += 1;
    }
    true
}
