//! What a statement in the binlog can have done. When in doubt, it says more rather than less.

use std::sync::LazyLock;

use regex::Regex;
use rowrelay_change::TableName;

/// What a logged statement means for the tables.
#[derive(Debug, PartialEq, Eq)]
pub enum Statement {
    Begin,
    /// Its rows are logged when it is prepared, and it may yet be rolled back.
    BeginXa,
    End,
    /// Changes no table's rows.
    Harmless,
    /// DDL that may have changed these tables. Some of the names may be columns or keywords.
    Alters(Vec<TableName>),
    DropsSchema(String),
    /// Through triggers, views and functions it may have changed any table.
    Opaque,
}

/// Where a string ends depends on the session's SQL mode: a backslash escapes in both kinds of
/// quotes, with ANSI_QUOTES only in single ones, and with NO_BACKSLASH_ESCAPES in neither.
static MODES: LazyLock<[Regex; 3]> =
    LazyLock::new(|| [tokens(true, true), tokens(true, false), tokens(false, false)]);

/// Comments and strings, which are skipped; then quoted names, bare words and dots. The opening of
/// an executable comment is skipped alone, since MySQL runs what follows it.
fn tokens(single_escapes: bool, double_escapes: bool) -> Regex {
    let inside = |quote: char, escapes: bool| match escapes {
        true => format!(r"(?s:[^{quote}\\]|\\.|{quote}{quote})*"),
        false => format!("(?:[^{quote}]|{quote}{quote})*"),
    };
    let (single, double) = (inside('\'', single_escapes), inside('"', double_escapes));
    let comment = r"/\*!\d*|/\*(?s:.*?)\*/|(?:--[[:cntrl:] &&[^\n]]|#).*";
    let bare = r"(?<bare>[0-9A-Za-z_$\x{80}-\x{10FFFF}]+)";
    let name = format!(r#"`(?<ticked>{})`|"(?<quoted>{double})"|{bare}"#, inside('`', false));
    Regex::new(&format!(r"{comment}|'{single}'|{name}|(?<dot>\.)")).expect("the pattern is valid")
}

/// A dot is the empty word, which no name can be.
fn words<'a>(mode: &'a Regex, text: &'a str) -> impl Iterator<Item = String> {
    mode.captures_iter(text).filter_map(|token| {
        let part = |name| token.name(name).map(|part| part.as_str());
        part("bare")
            .map(String::from)
            .or(part("ticked").map(|name| name.replace("``", "`")))
            .or(part("quoted").map(|name| name.replace("\"\"", "\"")))
            .filter(|word| !word.is_empty())
            .or(part("dot").map(|_| String::new()))
    })
}

pub fn read(sql: &[u8], default_schema: &str) -> Statement {
    let text = String::from_utf8_lossy(sql);
    let head: Vec<String> = words(&MODES[0], &text).take(6).collect();
    let upper: Vec<String> = head.iter().map(|word| word.to_uppercase()).collect();
    let upper: Vec<&str> = upper.iter().map(String::as_str).collect();
    // In another charset, a name that is not ASCII cannot be recognised.
    let alters = |skip: usize, most: usize| {
        let named =
            |mode| names(words(mode, &text).skip(skip), default_schema).into_iter().take(most);
        let names: Vec<_> = MODES.iter().flat_map(named).collect();
        if names.iter().any(|name| name.to_string().contains(char::REPLACEMENT_CHARACTER)) {
            Statement::Opaque
        } else {
            Statement::Alters(names)
        }
    };
    match upper.as_slice() {
        ["BEGIN"] => Statement::Begin,
        ["XA", "START" | "BEGIN", ..] => Statement::BeginXa,
        ["COMMIT"] | ["XA", "COMMIT" | "ROLLBACK", ..] => Statement::End,
        ["TRUNCATE", ..] => alters(1, 2),
        ["CREATE", "TABLE", "IF", "NOT", "EXISTS", ..] => alters(5, 1),
        ["CREATE", "TABLE", ..] => alters(2, 1),
        ["ALTER" | "DROP" | "RENAME" | "REPAIR" | "IMPORT", "TABLE" | "TABLES", ..] => {
            alters(2, usize::MAX)
        }
        ["DROP", "DATABASE" | "SCHEMA", "IF", "EXISTS", _] => {
            Statement::DropsSchema(head[4].clone())
        }
        ["DROP", "DATABASE" | "SCHEMA", _] => Statement::DropsSchema(head[2].clone()),
        [
            "ALTER" | "ANALYZE" | "CREATE" | "DROP" | "FLUSH" | "GRANT" | "OPTIMIZE" | "RENAME"
            | "REVOKE",
            ..,
        ]
        | ["SAVEPOINT" | "SET" | "XA", ..] => Statement::Harmless,
        _ => Statement::Opaque,
    }
}

fn names(words: impl Iterator<Item = String>, default_schema: &str) -> Vec<TableName> {
    let (mut words, mut names) = (words.peekable(), Vec::new());
    while let Some(word) = words.next() {
        names.push(match words.next_if_eq("").and_then(|_| words.next()) {
            Some(table) => TableName { schema: Some(word), table },
            None => TableName { schema: Some(default_schema.to_owned()), table: word },
        });
    }
    names
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    fn names_orders(sql: &str) -> bool {
        matches!(read(sql.as_bytes(), "shop"), Statement::Alters(names) if names.iter().any(|name| name.to_string() == "shop.orders"))
    }

    #[test]
    fn a_table_is_found_through_comments_and_any_quoting() {
        for sql in [
            "truncate orders",
            "/* it's nightly */ TRUNCATE TABLE `shop` . `orders`",
            "-- note\n# more\nDROP TABLE IF EXISTS a, \"orders\" /* generated by server */",
            "/*!50100 ALTER TABLE orders DROP PARTITION p0 */",
            "rename /* gh-ost */ table `shop`.`orders` to `shop`.`_orders_del`, `shop`.`_orders_gho` to `shop`.`orders`",
            "CREATE TABLE IF NOT EXISTS shop.orders (id INT)",
            "--\nALTER TABLE orders\nDROP COLUMN price",
            "DROP TABLE orders, `.`, b",
            r#"ALTER TABLE a COMMENT "5\" disk", RENAME TO orders, ADD b INT COMMENT "b""#,
            r"ALTER TABLE a COMMENT 'C:\', RENAME TO orders, ADD b INT COMMENT 'b'",
        ] {
            assert!(names_orders(sql), "{sql}");
        }
    }

    #[test]
    fn a_namesake_elsewhere_or_in_a_string_is_not() {
        for sql in [
            "TRUNCATE other.orders",
            "ALTER TABLE a COMMENT 'orders'",
            "CREATE TABLE b LIKE orders",
            "ANALYZE TABLE orders",
        ] {
            assert!(!names_orders(sql), "{sql}");
        }
    }

    #[test]
    fn what_is_not_understood_may_have_changed_anything() {
        for sql in ["UPDATE a SET b = 1", "SELECT f()", "ROLLBACK TO s", "DO 1", ""] {
            assert_eq!(read(sql.as_bytes(), "shop"), Statement::Opaque, "{sql}");
        }
    }
}
