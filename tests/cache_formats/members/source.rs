//! The ways in which a change to `members` reaches the cache.

const COLUMNS: [&str; 4] = ["id", "username", "city", "visits"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// Outbox rows with the row and its old values, as the library writes them.
    Payloads,
    KeysOnly,
    Binlog,
    /// A view of the table, which key-only outbox rows name.
    View,
}

impl Source {
    /// Whether the cache hears of each state of a row, and not only of its latest.
    pub fn has_every_state(self) -> bool {
        matches!(self, Source::Payloads | Source::Binlog)
    }

    pub(super) fn kind(self) -> &'static str {
        if self == Source::View { "view" } else { "table" }
    }

    pub(super) fn section(self) -> String {
        let more = match self {
            Source::Payloads | Source::KeysOnly => "",
            Source::Binlog => "capture = 'binlog'",
            Source::View => "key = 'id'\nquery = 'SELECT id, username, city, visits FROM members'",
        };
        format!("[[{}]]\nname = 'members'\n{more}", self.kind())
    }

    /// They write nothing in a session that has set `@unseen`.
    pub(super) fn triggers(self) -> String {
        if self == Source::Binlog {
            return "DO 0".to_owned();
        }
        let (insert, delete) = (self.append("insert", "NEW"), self.append("delete", "OLD"));
        let update = self.append("update", "NEW");
        let update = format!("IF OLD.id = NEW.id THEN {update} ELSE {delete} {insert} END IF;");
        let trigger = |(event, body)| {
            format!(
                "CREATE TRIGGER on_{event} AFTER {event} ON members FOR EACH ROW
                 IF @unseen IS NULL THEN {body} END IF;"
            )
        };
        [("insert", insert), ("update", update), ("delete", delete)].map(trigger).concat()
    }

    fn append(self, op: &str, row: &str) -> String {
        if self != Source::Payloads {
            return format!(
                "INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('members', {row}.id);"
            );
        }
        let values = COLUMNS.map(|column| format!("'{column}', {row}.{column}")).join(", ");
        let changed = COLUMNS.map(|column| {
            format!(
                "IF(HEX(OLD.{column}) <=> HEX(NEW.{column}), JSON_OBJECT(), JSON_OBJECT('{column}', OLD.{column}))"
            )
        });
        let old = match op {
            "update" => format!(", 'old', JSON_MERGE_PRESERVE({})", changed.join(", ")),
            _ => String::new(),
        };
        format!(
            "INSERT INTO rowrelay_outbox (table_name, row_key, op, payload) VALUES
             ('members', {row}.id, '{op}', JSON_OBJECT('format', 1, 'row', JSON_OBJECT({values}){old}));"
        )
    }
}
