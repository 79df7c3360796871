//! Names what people write by habit, for which the parser would only say "unexpected input".

use regex::Regex;
use rowrelay_runtime::Lookalike;

/// Strings and named arguments come first, so that what is in them is passed over.
const TOKEN: &str = r#"(?xi)
    '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | (?:\w+\(|,) \s* \w+ \s* =+
    | is \s+ (?:not\s+)? null\b | like \s+ '[^']*' | between \s+ \S+ \s+ and\b
    | [=!<>]= | <> | && | \|\| | `[^`]*` | \w+ | [^[:space:]]"#;

/// Why an expression that was refused is wrong, if it has SQL or a pasted character in it.
pub fn find(source: &str) -> Option<String> {
    let tokens = Regex::new(TOKEN).ok()?;
    let mut fixes = Vec::new();
    for token in tokens.find_iter(source).map(|token| token.as_str()) {
        if let Some(lookalike) = token.chars().next().and_then(Lookalike::of) {
            return Some(lookalike.to_string());
        }
        let fix = meant_by(token).map(|meant| format!("`{meant}` for `{token}`"));
        fixes.extend(fix.filter(|fix| !fixes.contains(fix)));
    }
    (!fixes.is_empty()).then(|| format!("it is not SQL; write {}", fixes.join(", ")))
}

fn meant_by(token: &str) -> Option<&'static str> {
    let lower = token.to_lowercase();
    let meant = match Vec::from_iter(lower.split_whitespace())[..] {
        ["="] => "==",
        ["<>"] => "!=",
        ["and" | "&&"] => "and",
        ["or" | "||"] => "or",
        ["not" | "!"] => "not",
        ["in"] if token != "in" => "in [1, 2]",
        ["is", "null"] => "is none",
        ["is", "not", "null"] => "is not none",
        ["like", _, ..] => "'text' in column",
        ["between", _, "and"] => "1 <= column <= 9",
        _ if token.starts_with('`') => "row['column']",
        _ => return None,
    };
    (meant != token).then_some(meant)
}
