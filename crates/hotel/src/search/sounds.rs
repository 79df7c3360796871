//! Pinyin as people type it: run together, with or without tones, and with digits spelled out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use pinyin::ToPinyin;
use unicode_normalization::UnicodeNormalization;

/// Each digit, with its Chinese numeral and its sound.
const DIGITS: [(char, char, &str); 10] = [
    ('0', '零', "ling"),
    ('1', '一', "yi"),
    ('2', '二', "er"),
    ('3', '三', "san"),
    ('4', '四', "si"),
    ('5', '五', "wu"),
    ('6', '六', "liu"),
    ('7', '七', "qi"),
    ('8', '八', "ba"),
    ('9', '九', "jiu"),
];

/// Grunts such as `n` are left out, since they would let nearly any word be read as pinyin.
static SYLLABLES: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let sounds = ('一'..='龥').filter_map(of_character);
    sounds.filter(|sound| sound.contains(['a', 'e', 'i', 'o', 'u', 'v'])).collect()
});

/// How the index's pinyin spells a Chinese character or a digit. Other characters have no sound.
pub(super) fn of_character(character: char) -> Option<String> {
    let digit = character.is_ascii_digit().then(|| character.to_string());
    digit.or_else(|| Some(of_word(character.to_pinyin()?.plain())))
}

/// Drops tones and apostrophes, and writes ü as `v`, as keyboards do.
pub(super) fn of_word(word: &str) -> String {
    let decomposed = word.nfd().collect::<String>().replace("u\u{308}", "v");
    decomposed.replace(|character: char| !character.is_alphanumeric(), "")
}

/// Turns 7 into 七, and leaves any character but a digit as it is.
pub(super) fn as_numeral(character: char) -> char {
    DIGITS.iter().find(|row| row.0 == character).map_or(character, |row| row.1)
}

pub(super) fn digit_written_as(character: char) -> Option<char> {
    DIGITS.iter().find(|row| row.1 == as_numeral(character)).map(|row| row.0)
}

pub(super) fn digit_spoken_as(syllable: &str) -> Option<char> {
    DIGITS.iter().find(|row| row.2 == syllable).map(|row| row.0)
}

/// Turns `qitian` into `7tian`. Only the first digit that the word spells out is replaced.
pub(super) fn with_digit(word: &str) -> Option<String> {
    let spoken = DIGITS.iter().filter_map(|row| Some((word.find(row.2)?, row.0, row.2)));
    spoken.min().map(|(_, digit, sound)| word.replacen(sound, &digit.to_string(), 1))
}

/// Each two neighbouring syllables of a word: where they stand, and how an index may spell them.
pub(super) fn pairs_of_syllables(word: &str) -> Vec<(Range<usize>, String)> {
    let (syllables, mut pairs) = (syllables(word), Vec::new());
    for first in &syllables {
        for second in syllables.iter().filter(|second| second.start == first.end) {
            let (left, right) = (&word[first.clone()], &word[second.clone()]);
            let spellings = [
                Some(format!("{left}{right}")),
                digit_spoken_as(left).map(|digit| format!("{digit}{right}")),
                digit_spoken_as(right).map(|digit| format!("{left}{digit}")),
            ];
            let spellings = spellings.into_iter().flatten().filter(|pair| !is_number(pair));
            pairs.extend(spellings.map(|pair| (first.start..second.end, pair)));
        }
    }
    pairs
}

/// The syllables of every way to read the whole word: `jingan` is both jin gan and jing an.
/// A number counts as a syllable, and the last one may be unfinished.
fn syllables(word: &str) -> Vec<Range<usize>> {
    if !word.is_ascii() {
        return Vec::new();
    }
    let is_digit_at = |at: usize| word.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let is_syllable = |Range { start, end }: Range<usize>| match &word[start..end] {
        piece if is_number(piece) => !is_digit_at(end),
        piece if end == word.len() => SYLLABLES.iter().any(|whole| whole.starts_with(piece)),
        piece => SYLLABLES.contains(piece),
    };
    let mut from_start: Vec<Range<usize>> = Vec::new();
    for start in 0..word.len() {
        if start == 0 || from_start.iter().any(|earlier| earlier.end == start) {
            let pieces = (start + 1..=word.len()).map(|end| start..end);
            from_start.extend(pieces.filter(|piece| is_syllable(piece.clone())));
        }
    }
    let mut to_end: Vec<Range<usize>> = Vec::new();
    for piece in from_start.into_iter().rev() {
        if piece.end == word.len() || to_end.iter().any(|later| later.start == piece.end) {
            to_end.push(piece);
        }
    }
    to_end
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
