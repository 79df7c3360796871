//! Lists in messages, which must stay short among hundreds of tables.

use std::fmt::Display;

/// Lists at most this many names, and says how many more there are.
pub fn abridged(names: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut names = names.into_iter();
    let listed = Vec::from_iter(names.by_ref().take(most).map(|name| name.to_string())).join(", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
