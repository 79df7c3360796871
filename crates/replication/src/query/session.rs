//! The writer's settings that decide how a statement is spelled.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use mysql_common::binlog::events::{QueryEvent, StatusVarVal};
use mysql_common::collations::{Collation, CollationId};

const ANSI_QUOTES: u64 = 1 << 2;
const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;

/// The default is a plain session on MySQL.
#[derive(Clone, Copy, Debug)]
pub struct Session {
    pub has_ansi_quotes: bool,
    pub has_escapes: bool,
    pub is_mariadb: bool,
    /// It is `None` for a charset of which only ASCII can be read.
    pub encoding: Option<&'static Encoding>,
}

impl Default for Session {
    fn default() -> Session {
        let encoding = Some(UTF_8);
        Session { has_ansi_quotes: false, has_escapes: true, is_mariadb: false, encoding }
    }
}

impl Session {
    pub fn of(event: &QueryEvent, is_mariadb: bool) -> Session {
        let mut session = Session { is_mariadb, ..Session::default() };
        for variable in event.status_vars().iter() {
            match variable.get_value() {
                Ok(StatusVarVal::SqlMode(mode)) => {
                    session.has_ansi_quotes = mode.0 & ANSI_QUOTES != 0;
                    session.has_escapes = mode.0 & NO_BACKSLASH_ESCAPES == 0;
                }
                Ok(StatusVarVal::Charset { charset_client, .. }) => {
                    session.encoding = encoding(charset_client);
                    // Both servers write the mode first, and the decoder misreads some that follow.
                    break;
                }
                _ => {}
            }
        }
        session
    }

    /// Makes one for the text of a trigger or a routine, with the mode that `SHOW CREATE` gives.
    pub fn with_mode(mode: &str, is_mariadb: bool) -> Session {
        Session {
            has_ansi_quotes: mode.contains("ANSI_QUOTES"),
            has_escapes: !mode.contains("NO_BACKSLASH_ESCAPES"),
            is_mariadb,
            ..Session::default()
        }
    }

    /// The same in UTF-8, if that gives these bytes another meaning.
    pub fn in_utf8_if_ambiguous(self, sql: &[u8]) -> Option<Session> {
        (self.encoding != Some(UTF_8) && !sql.is_ascii() && str::from_utf8(sql).is_ok())
            .then_some(Session { encoding: Some(UTF_8), ..self })
    }

    /// What cannot be read becomes the replacement character.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.encoding {
            Some(encoding) => encoding.decode_without_bom_handling(bytes).0,
            None => {
                let ascii = |&byte: &u8| if byte.is_ascii() { byte.into() } else { '\u{fffd}' };
                bytes.iter().map(ascii).collect()
            }
        }
    }

    /// How many bytes to take together. In some charsets the second may look like a backslash or a backtick.
    pub fn step(self, bytes: &[u8]) -> usize {
        let [first @ 0x81..=0xFE, 0x40..=0x7E | 0x80..=0xFE, ..] = *bytes else { return 1 };
        let is_pair = match self.encoding.map(Encoding::name) {
            Some("GBK" | "gb18030") => true,
            Some("Big5") => (0xA1..=0xF9).contains(&first),
            Some("Shift_JIS") => matches!(first, 0x81..=0x9F | 0xE0..=0xFC),
            _ => false,
        };
        1 + usize::from(is_pair)
    }
}

fn encoding(collation: u16) -> Option<&'static Encoding> {
    // MariaDB numbers a NO PAD collation after its padded one, and its others are Unicode's.
    let collation = match collation {
        576..1024 | 2048.. => return Some(UTF_8),
        other => Collation::resolve(CollationId::from(other % 1024)),
    };
    let label = match collation.charset() {
        "utf8mb3" | "utf8mb4" | "binary" => "utf-8",
        "cp932" => "sjis",
        "ujis" | "eucjpms" => "euc-jp",
        "euckr" => "euc-kr",
        "koi8r" => "koi8-r",
        "koi8u" => "koi8-u",
        same => same,
    };
    Encoding::for_label(label.as_bytes())
}
