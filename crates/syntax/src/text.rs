//! A query's text, and where each of its tokens lies in it.
//!
//! The syntax tree is only read, never printed. MySQL gets the text as it was written, with a few
//! insertions, so nothing depends on the parser's idea of MySQL's literals and operators.

mod parsing;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};
use sqlparser::dialect::MySqlDialect;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

/// Some SQL, and its tokens without spaces and comments.
#[derive(Debug, PartialEq)]
pub struct Text {
    pub source: String,
    tokens: Vec<TokenWithSpan>,
    bytes: Vec<Range<usize>>,
}

impl Text {
    /// A semicolon at the end is left out.
    pub fn new(source: &str) -> Result<Text> {
        let mut tokens = Tokenizer::new(&MySqlDialect {}, source).tokenize_with_location()?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        let (mut offsets, mut at) = (HashMap::new(), Location::new(1, 1));
        for (offset, character) in source.char_indices() {
            offsets.insert(at, offset);
            at = if character == '\n' {
                Location::new(at.line + 1, 1)
            } else {
                Location::new(at.line, at.column + 1)
            };
        }
        let offset = |at| offsets.get(&at).copied().unwrap_or(source.len());
        let bytes =
            tokens.iter().map(|token| offset(token.span.start)..offset(token.span.end)).collect();
        Ok(Text { source: source.to_owned(), tokens, bytes })
    }

    /// Takes tokens whose text is not kept. They must be free of spaces and comments.
    pub fn of_tokens(tokens: Vec<TokenWithSpan>) -> Text {
        Text { source: String::new(), tokens, bytes: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    pub fn token(&self, index: usize) -> &Token {
        self.tokens.get(index).map_or(&Token::EOF, |token| &token.token)
    }

    /// Whether this token is one of these words, and not a name that is spelled like it.
    pub fn is(&self, index: usize, words: &[&str]) -> bool {
        matches!(self.token(index), Token::Word(word)
            if word.quote_style.is_none() && words.iter().any(|wanted| word.value.eq_ignore_ascii_case(wanted)))
            && *self.token(index.wrapping_sub(1)) != Token::Period
    }

    pub fn has(&self, words: &[&str]) -> bool {
        (0..self.len()).any(|index| self.is(index, words))
    }

    /// Whether a `CASE` before this token has yet to end.
    pub fn is_in_case(&self, index: usize) -> bool {
        let open = |open: usize, index| {
            (open + usize::from(self.is(index, &["CASE"])))
                .saturating_sub(self.is(index, &["END"]).into())
        };
        (0..index).fold(0, open) > 0
    }

    /// The token at which a part of the syntax tree starts.
    pub fn index_at(&self, start: Location) -> Result<usize> {
        let found = self.tokens.binary_search_by_key(&start, |token| token.span.start);
        found.ok().context("a part of it cannot be found in its text; write it in another way")
    }

    /// The bytes from the start of the first of these tokens to the end of the last.
    pub fn bytes(&self, tokens: Range<usize>) -> Range<usize> {
        let end = self.bytes.get(tokens.end.wrapping_sub(1)).map_or(0, |last| last.end);
        self.bytes.get(tokens.start).map_or(end, |first| first.start.min(end))..end
    }

    /// Each of these tokens as it was written.
    pub fn written(&self, tokens: Range<usize>) -> impl Iterator<Item = &str> {
        tokens.filter_map(|index| self.source.get(self.bytes(index..index + 1)))
    }

    /// The first token from `from` on that is `wanted` and not in brackets. Failing that, it is the
    /// bracket that closes what `from` lies in, or the end.
    pub fn find(&self, from: usize, wanted: impl Fn(usize) -> bool) -> usize {
        let mut depth = 0usize;
        let stops = |&index: &usize| {
            let stops = depth == 0 && (*self.token(index) == Token::RParen || wanted(index));
            depth = match self.token(index) {
                Token::LParen => depth + 1,
                Token::RParen => depth.saturating_sub(1),
                _ => depth,
            };
            stops
        };
        (from..self.len()).find(stops).unwrap_or(self.len())
    }

    /// The same for the first word of a clause, which an index hint may also hold.
    pub fn find_clause(&self, from: usize, words: &[&str]) -> usize {
        self.find(from, |index| self.is(index, words) && !self.is(index.wrapping_sub(1), &["FOR"]))
    }

    /// The tokens of each argument of the function whose name is this token.
    pub fn arguments(&self, name: usize) -> Vec<Range<usize>> {
        let (mut arguments, mut start) = (Vec::new(), name + 2);
        loop {
            let end = self.find(start, |index| *self.token(index) == Token::Comma);
            arguments.push(start..end);
            if *self.token(end) != Token::Comma {
                return arguments;
            }
            start = end + 1;
        }
    }
}
