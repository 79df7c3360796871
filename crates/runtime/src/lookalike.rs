use std::fmt;

/// A character that a web page, a word processor or an input method puts in place of a plain one.
///
/// It is displayed as a sentence that names it and says what to type.
#[derive(Clone, Copy)]
pub struct Lookalike {
    typed: char,
    name: &'static str,
    meant: Option<char>,
}

impl Lookalike {
    pub fn of(typed: char) -> Option<Lookalike> {
        let (name, meant) = match typed {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a non-breaking space", Some(' ')),
            _ if typed.is_whitespace() && !typed.is_ascii() => ("an unusual space", Some(' ')),
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
                ("an invisible character", None)
            }
            '\u{2018}'..='\u{201b}' => ("a curly quote", Some('\'')),
            '\u{201c}'..='\u{201f}' => ("a curly quote", Some('"')),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", Some('-')),
            '\u{ff01}'..='\u{ff5e}' => {
                ("a full-width character", char::from_u32(u32::from(typed) - 0xfee0))
            }
            _ => return None,
        };
        Some(Lookalike { typed, name, meant })
    }

    /// Whether a reader cannot see that it is there.
    pub fn is_blank(self) -> bool {
        matches!(self.meant, None | Some(' '))
    }

    pub fn is_quote(self) -> bool {
        matches!(self.meant, Some('\'' | '"'))
    }
}

impl fmt::Display for Lookalike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it has {} (U+{:04X}); ", self.name, u32::from(self.typed))?;
        match self.meant {
            None => write!(f, "delete it"),
            Some(' ') => write!(f, "type a plain space instead"),
            Some(meant) => write!(f, "type `{meant}` instead"),
        }
    }
}
