//! From the words that someone typed to the terms that a hotel must match.
//!
//! Chinese and pinyin are typed without spaces, and there is no dictionary here to find their words.
//! So each character or syllable must stand in the hotel's text beside one of its two neighbours:
//! 上海如家 finds a hotel that has 上海 and 如家, wherever it has them.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::sounds;

/// The search server allows a query 1,024 clauses, and one request holds every term twice.
const MOST_CLAUSES: usize = 450;
/// No hotel's name is longer.
const NAME_WIDTH: usize = 255;
/// A longer word is neither pinyin nor unfinished.
const LONGEST_WORD: usize = 64;

/// One way in which a hotel can match a term.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clue {
    /// Its text has this word, character or pair of characters.
    Text(String),
    /// Its text has a word that starts so.
    Start(String),
    /// Its pinyin has these syllables together.
    Sound(String),
    /// Its pinyin has syllables that start so.
    SoundStart(String),
}

/// A hotel matches a term if it matches any of these.
pub(super) type Term = BTreeSet<Clue>;

pub(super) struct Key {
    /// What to look for in names, to rank and to highlight them.
    pub name: String,
    pub terms: Vec<Term>,
    /// Whether the key had more terms than a query can hold.
    pub is_cut: bool,
}

impl Key {
    pub fn new(typed: &str) -> Key {
        let text = typed.nfkc().collect::<String>().to_lowercase();
        let name = text.chars().take(NAME_WIDTH).collect();
        let (mut terms, mut clauses) = (Vec::new(), 0);
        for term in terms_of(&text) {
            if terms.contains(&term) {
                continue;
            }
            clauses += term.iter().map(Clue::clauses).sum::<usize>();
            if clauses > MOST_CLAUSES {
                return Key { name, terms, is_cut: true };
            }
            terms.push(term);
        }
        Key { name, terms, is_cut: false }
    }
}

impl Clue {
    /// The server searches a Korean or Japanese word by each pair of its characters.
    fn clauses(&self) -> usize {
        match self {
            Clue::Text(text) | Clue::Start(text) if !text.is_ascii() => {
                text.chars().count().max(2) - 1
            }
            _ => 1,
        }
    }
}

/// Words end where the server's tokenizer ends them, which is after every Chinese character.
fn terms_of(text: &str) -> Vec<Term> {
    let (mut terms, mut run, mut run_end) = (Vec::new(), Vec::new(), 0);
    for (at, word) in text.unicode_word_indices() {
        // A lone digit counts as a character, since 7天 is one word.
        let character = word.parse::<char>().ok().filter(|&c| sounds::of_character(c).is_some());
        if character.is_none() || at != run_end {
            terms.extend(terms_of_characters(&std::mem::take(&mut run)));
        }
        match character {
            Some(character) => run.push(character),
            None => terms.extend(terms_of_word(word)),
        }
        run_end = at + word.len();
    }
    terms.extend(terms_of_characters(&run));
    terms
}

fn terms_of_characters(run: &[char]) -> Vec<Term> {
    if let [only] = run {
        return vec![Term::from([Clue::Text(only.to_string())])];
    }
    let pairs = Vec::from_iter(run.windows(2).map(|pair| clues_of_pair(pair[0], pair[1])));
    let beside = |at: usize| &pairs[at.saturating_sub(1)..pairs.len().min(at + 1)];
    (0..run.len()).map(|at| beside(at).iter().flatten().cloned().collect()).collect()
}

/// Only the pinyin of a hotel tells whether a digit stands beside a character.
fn clues_of_pair(left: char, right: char) -> Vec<Clue> {
    let text = Clue::Text(String::from_iter([left, right].map(sounds::as_numeral)));
    let sound = |character| sounds::of_character(character).unwrap_or_default();
    let with_digit = [
        sounds::digit_written_as(left).map(|digit| format!("{digit}{}", sound(right))),
        sounds::digit_written_as(right).map(|digit| format!("{}{digit}", sound(left))),
    ];
    let with_digit = with_digit.into_iter().flatten().filter(|sound| has_letters(sound));
    with_digit.map(Clue::Sound).chain([text]).collect()
}

/// The word may be English or pinyin, and may be unfinished. Each of its letters is a term.
fn terms_of_word(word: &str) -> Vec<Term> {
    let sound = sounds::of_word(word);
    if !has_letters(&sound) || word.chars().count() > LONGEST_WORD {
        return vec![Term::from([Clue::Text(word.to_owned())])];
    }
    let mut whole = Term::from([Clue::Start(word.to_owned())]);
    whole.extend([Clue::Sound(sound.clone()), Clue::SoundStart(sound.clone())]);
    whole.extend(sounds::digit_spoken_as(&sound).map(|digit| Clue::Sound(digit.to_string())));

    let mut terms = vec![whole; sound.len()];
    for (letters, pair) in sounds::pairs_of_syllables(&sound) {
        let unfinished = (letters.end == sound.len()).then(|| Clue::SoundStart(pair.clone()));
        for term in &mut terms[letters] {
            term.extend(unfinished.clone().into_iter().chain([Clue::Sound(pair.clone())]));
        }
    }
    terms.dedup();
    terms
}

fn has_letters(text: &str) -> bool {
    text.contains(char::is_alphabetic)
}
