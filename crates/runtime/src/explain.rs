use std::fmt::Display;

/// A library's error has at most this many parts.
const LONGEST_REPEAT: usize = 8;

/// An error and its causes as one line for people, with each cause said once.
///
/// Several client libraries quote a cause in their own text and also give it as their source.
pub fn explain(error: &(impl Display + ?Sized)) -> String {
    let (text, mut parts) = (format!("{error:#}"), Vec::new());
    for part in text.split(": ") {
        parts.push(part);
        let is_repeat = |&length: &usize| {
            let (before, last) = parts.split_at(parts.len() - length);
            before.ends_with(last)
        };
        let repeated = (1..=LONGEST_REPEAT.min(parts.len() / 2)).find(is_repeat);
        parts.truncate(parts.len() - repeated.unwrap_or_default());
    }
    parts.join(": ")
}
