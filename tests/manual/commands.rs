//! The binary accepts every `rowrelay` command line, in blocks of code and in prose.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::assert_none;
use super::page::{Page, captured};

/// The arguments of `rowrelay`, wherever a shell or systemd would take it for a program.
const COMMAND: &str = r"(?m)(?:^ *(?:\$ )?(?:\w+=\S* +)*|(?:&&|[|;]| --|sudo(?: -u \S+)?) +|\(|/bin/)rowrelay ([^|;&<>#)\n]+)";

/// Prose may name a command without its arguments, or with a word in capitals for a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Block,
    Prose,
}

fn command_lines(page: &Page) -> Vec<(String, Place)> {
    let blocks = Vec::from_iter(["sh", "console", "ini"].iter().flat_map(|tag| page.code(tag)));
    let (blocks, prose) = (blocks.join("\n").replace("\\\n", " "), page.prose.replace('\n', " "));
    let spans = captured("`([^`]+)`", &prose).join("\n").replace(['[', ']', '\\'], "");
    let found = |text, place| {
        captured(COMMAND, text).into_iter().map(move |line| (line.trim().to_owned(), place))
    };
    found(&blocks, Place::Block).chain(found(&spans, Place::Prose)).collect()
}

/// Runs the line in an empty directory, with no variables and with paths that lead nowhere. A line
/// that the parser accepts then ends for want of a config, and touches no server.
fn refusal(empty: &Path, line: &str, place: Place) -> Option<String> {
    let words = captured(r#"('[^']*'|"[^"]*"|\S+)"#, line);
    let words = words.iter().map(|word| word.trim_matches(['\'', '"']).replace('/', "_"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_rowrelay"));
    let output = command.args(words).env_clear().current_dir(empty).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    let omission = r"(required arguments were not|a value is required|invalid value '[A-Z]+')";
    let is_excused = place == Place::Prose && !captured(omission, &error).is_empty();
    (error.contains("try '--help'") && !is_excused).then_some(error)
}

#[test]
fn every_command_line_is_accepted() {
    let empty = tempfile::tempdir().unwrap();
    let mut lines = BTreeMap::new();
    for page in Page::all() {
        lines.extend(command_lines(&page).into_iter().map(|line| (line, page.name.clone())));
    }
    let faults = lines.iter().filter_map(|((line, place), page)| {
        let error = refusal(empty.path(), line, *place)?;
        Some(format!("{page}: `rowrelay {line}`: {error}"))
    });
    assert_none(&Vec::from_iter(faults));
    assert!(lines.len() > 60, "only {} command lines were found", lines.len());

    for wrong in ["verfy", "verify orders --mend", "run --role sink", "reindex"] {
        assert!(refusal(empty.path(), wrong, Place::Block).is_some(), "{wrong}");
    }
    assert!(refusal(empty.path(), "backfill --everything", Place::Prose).is_some());
}
