//! Lists in messages, which must stay short among hundreds of tables.

use std::fmt::Display;

const LISTED: usize = 5;

/// The first few names, and how many more there are.
pub fn abridged(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let listed =
        Vec::from_iter(names.by_ref().take(LISTED).map(|name| name.to_string())).join(", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
