//! Says where and why the config could not be parsed.

use regex::Regex;
use rowrelay_runtime::Lookalike;

/// A string, a comment, or a character outside both that is not ASCII.
const PIECE: &str = r#""(?:[^"\\]|\\.)*"|'[^']*'|#.*|[^[:ascii:]]"#;

/// The parser's own rendering quotes the line, which may hold a password.
pub fn describe(text: &str, error: &toml::de::Error) -> String {
    let (span, message) = (error.span().unwrap_or_default(), error.message());
    let before = text.get(..span.start).unwrap_or_default().matches('\n').count();
    let cause = match text.parse::<toml::Table>() {
        Err(_) => text.lines().nth(before).and_then(pasted),
        Ok(_) => text.get(span).and_then(|value| with_unseen(message, value)),
    };
    format!("line {}: {}", before + 1, cause.as_deref().unwrap_or(message))
}

/// What came with a line that was copied from a page, and keeps it from being TOML.
fn pasted(line: &str) -> Option<String> {
    if line.trim_start().starts_with("```") {
        return Some("it is the fence of a Markdown block; delete it".to_owned());
    }
    let pieces = Regex::new(PIECE).ok()?;
    let mut starts = pieces.find_iter(line).filter_map(|piece| piece.as_str().chars().next());
    starts.find_map(Lookalike::of).map(|lookalike| lookalike.to_string())
}

/// A value that was refused may look right. An expression and a query name such a character themselves.
fn with_unseen(message: &str, value: &str) -> Option<String> {
    let unseen = value.chars().filter_map(Lookalike::of).find(|found| found.is_blank())?;
    (!value.contains('\n') && !message.contains("(U+")).then(|| format!("{message}; {unseen}"))
}
