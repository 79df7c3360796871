//! The text of one table's section.

use rowrelay_change::{Capture, TableName};
use rowrelay_schema::{Column, Schema};

use super::names::Targets;
use super::secrets::looks_secret;

/// A longer list of columns gets a line for each.
const ONE_LINE: usize = 100;

/// Writes `[[table]]` sections, each with an index and a prefix of its own.
pub struct Sections {
    pub capture: Capture,
    pub search: bool,
    pub cache: bool,
    pub targets: Targets,
}

impl Sections {
    pub fn of(&mut self, name: &TableName, schema: &Schema) -> String {
        let mut text = format!("[[table]]\nname = {}\n", quoted(&name.to_string()));
        if self.capture == Capture::Binlog {
            text += "capture = \"binlog\"\n";
        }
        text += &columns(schema);
        let target = quoted(&self.targets.claim(&name.table));
        if self.search {
            text += &format!("\n[table.search]\nindex = {target}\n");
        }
        if self.cache {
            text += &format!(
                "\n[table.cache]\nprefix = {target} # a hash at PREFIX:KEY\ncount_by = [] # columns to count rows by\n"
            );
        }
        text
    }
}

fn columns(schema: &Schema) -> String {
    let is_copied = |column: &&Column| schema.key.contains(column) || !looks_secret(column);
    let (copied, secret): (Vec<_>, Vec<_>) = schema.columns.iter().partition(is_copied);
    let secret_key = schema.key.iter().filter(|column| looks_secret(column)).collect();
    let mut text = String::new();
    for (remark, columns) in [
        ("Left out, as they look secret", secret),
        ("These look secret, but a primary key is always copied", secret_key),
    ] {
        if !columns.is_empty() {
            text += &comment(&format!("{remark}: {}", names(&columns).join(", ")));
        }
    }
    let line = format!("columns = [{}]\n", names(&copied).join(", "));
    match line.len() <= ONE_LINE {
        true => text + &line,
        false => text + &format!("columns = [\n    {},\n]\n", names(&copied).join(",\n    ")),
    }
}

fn names(columns: &[&Column]) -> Vec<String> {
    columns.iter().map(|column| quoted(&column.name)).collect()
}

/// Puts `#` before every line. A name may hold a line break, or a character that no comment may.
pub fn comment(text: &str) -> String {
    let commented = |line: &str| format!("# {}", line.replace(char::is_control, " "));
    text.lines().map(|line| commented(line).trim_end().to_owned() + "\n").collect()
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
