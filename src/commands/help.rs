//! The text of `rowrelay --help`, which lists the commands by task. clap can make only one list.

use clap::Subcommand;

use super::Command;

pub const FOOTER: &str = "\
`rowrelay COMMAND --help` shows the options of one command.
Exit status: 0 fine, 1 a finding, 2 an error.";

/// A command that is in none of these is listed under "Other".
const GROUPS: [(&str, &[&str]); 4] = [
    ("Set up and run", &["init", "preview", "triggers", "migrate", "doctor", "run"]),
    ("Inspect", &["status", "verify", "trace", "tail", "count"]),
    ("Repair", &["backfill", "reindex", "dead-letters", "seek", "take-over"]),
    ("Remove", &["prune", "uninstall"]),
];

pub fn template() -> String {
    let root = Command::augment_subcommands(clap::Command::default());
    let (header, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut unplaced = Vec::from_iter(root.get_subcommands().filter(|it| !it.is_hide_set()));
    let width = unplaced.iter().map(|command| command.get_name().len()).max().unwrap_or_default();

    let mut groups = Vec::new();
    for (title, names) in GROUPS {
        let place = |command: &clap::Command| names.iter().position(|&it| it == command.get_name());
        let mut commands = Vec::from_iter(unplaced.extract_if(.., |it| place(it).is_some()));
        commands.sort_by_key(|command| place(command));
        groups.push((title, commands));
    }
    groups.push(("Other", unplaced));

    let mut text = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (title, commands) in groups {
        text += &format!("\n{header}{title}:{header:#}\n");
        for command in commands {
            let (name, about) =
                (command.get_name(), command.get_about().cloned().unwrap_or_default());
            text += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    text + &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}")
}
