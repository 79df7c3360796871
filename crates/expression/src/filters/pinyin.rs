//! Spells Chinese in Latin letters.

use minijinja::{Error, ErrorKind, Value};
use pinyin::ToPinyin;

/// Place names whose characters are not read in their commonest way.
const READINGS: [(&str, [&str; 2]); 22] = [
    ("重庆", ["chong", "qing"]),
    ("厦门", ["xia", "men"]),
    ("成都", ["cheng", "du"]),
    ("首都", ["shou", "du"]),
    ("都市", ["du", "shi"]),
    ("朝阳", ["chao", "yang"]),
    ("闵行", ["min", "hang"]),
    ("银行", ["yin", "hang"]),
    ("蚌埠", ["beng", "bu"]),
    ("六安", ["lu", "an"]),
    ("莘庄", ["xin", "zhuang"]),
    ("音乐", ["yin", "yue"]),
    ("西藏", ["xi", "zang"]),
    ("番禺", ["pan", "yu"]),
    ("佛山", ["fo", "shan"]),
    ("什刹", ["shi", "cha"]),
    ("乐清", ["yue", "qing"]),
    ("丽都", ["li", "du"]),
    ("都江", ["du", "jiang"]),
    ("里堡", ["li", "pu"]),
    ("东涌", ["dong", "chong"]),
    ("柏林", ["bo", "lin"]),
];

#[derive(Clone, Copy)]
enum Style {
    Joined,
    Spaced,
    Initials,
}

/// `如家 | pinyin` is `rujia`; with `'spaced'` it is `ru jia`, and with `'initials'` it is `rj`.
pub fn pinyin(text: &str, style: Option<&str>) -> Result<String, Error> {
    let style = match style {
        None => Style::Joined,
        Some("spaced") => Style::Spaced,
        Some("initials") => Style::Initials,
        Some(_) => {
            return Err(Error::new(
                ErrorKind::InvalidOperation,
                "pinyin takes no argument, 'spaced' or 'initials'",
            ));
        }
    };
    Ok(spell(text, style))
}

/// For each text, `SPELLING<tab>TEXT` for each way to type it: as it is, in pinyin, and by initials.
pub fn completions(texts: Value) -> Result<Vec<String>, Error> {
    let mut entries = Vec::new();
    for text in texts.try_iter()? {
        let Some(text) = text.as_str().map(str::trim).filter(|text| !text.is_empty()) else {
            continue;
        };
        let spellings = [text.to_owned(), spell(text, Style::Joined), spell(text, Style::Initials)];
        entries.extend(spellings.map(|spelling| {
            format!(
                "{}\t{text}",
                spelling.to_lowercase().replace(|c: char| c.is_whitespace() || c == '\'', "")
            )
        }));
        entries.dedup();
    }
    Ok(entries)
}

fn spell(text: &str, style: Style) -> String {
    let mut spelled = String::with_capacity(text.len() * 2);
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        if let Some((word, syllables)) = READINGS.iter().find(|(word, _)| rest.starts_with(word)) {
            syllables.iter().for_each(|syllable| style.write(&mut spelled, syllable));
            rest = &rest[word.len()..];
            continue;
        }
        match character.to_pinyin() {
            // In names it means "long" far more often than "grow".
            _ if character == '长' => style.write(&mut spelled, "chang"),
            Some(syllable) => style.write(&mut spelled, syllable.plain()),
            None => spelled.push(character),
        }
        rest = &rest[character.len_utf8()..];
    }
    spelled.trim_end().to_owned()
}

impl Style {
    fn write(self, spelled: &mut String, syllable: &str) {
        let letters = syllable.chars().map(|letter| if letter == 'ü' { 'v' } else { letter });
        match self {
            Style::Initials => spelled.extend(letters.take(1)),
            Style::Joined => spelled.extend(letters),
            Style::Spaced => {
                if !spelled.is_empty() && !spelled.ends_with(' ') {
                    spelled.push(' ');
                }
                spelled.extend(letters.chain([' ']));
            }
        }
    }
}
