//! A request as a list of words. Every character ends up in one, if only in an unknown one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use jiff::civil::Date;
use regex::Regex;

use super::lexicon::{CLASSES, PHRASES, Word};
use super::when;
use crate::meeting::office::Office;
use crate::support::lock;
use crate::support::text::{self, is_han};

#[derive(Clone)]
pub struct Token {
    pub word: Word,
    pub at: Range<usize>,
}

#[derive(Clone)]
pub struct Sentence {
    text: String,
    pub tokens: Vec<Token>,
}

impl Sentence {
    pub fn read(said: &str, office: &Office, today: Date) -> Self {
        let people = office.people.iter().flat_map(|person| person.names());
        let people = people.map(|name| (tidy(name), Word::Person(name.to_owned())));
        let rooms = office.rooms.iter().map(|room| (tidy(&room.id), Word::Room(room.id.clone())));
        let names = Vec::from_iter(people.chain(rooms));
        let (text, mut tokens, mut end) = (tidy(&text::clip(said, 2000)), Vec::<Token>::new(), 0);
        while end < text.len() {
            let mut start = end + usize::from(text[end..].starts_with(' '));
            let (length, words) = longest(&text[start..], tokens.last(), &names, today);
            end = start + length;
            let goes_on = |last: &mut Token| last.word == Word::Unknown && last.at.end == start;
            if words == [Word::Unknown] {
                start = tokens.pop_if(goes_on).map_or(start, |last| last.at.start);
            }
            tokens.extend(words.into_iter().map(|word| Token { word, at: start..end }));
        }
        Self { text, tokens }
    }

    /// Where a pattern fits, or its named `group`. A pattern is a regular expression over the names
    /// of words and their classes, and ` & ` adds one that must fit too.
    pub fn find(&self, pattern: &'static str, group: &str) -> Option<Range<usize>> {
        static COMPILED: Mutex<BTreeMap<&str, Regex>> = Mutex::new(BTreeMap::new());
        let names = String::from_iter(self.tokens.iter().map(|token| {
            format!("<{}>", format!("{:?}", token.word).split('(').next().unwrap_or_default())
        }));
        let (first, others) = pattern.split_once(" & ").unwrap_or((pattern, ""));
        let found =
            lock(&COMPILED).entry(first).or_insert_with(|| compile(first)).captures(&names)?;
        let found = if group.is_empty() { found.get(0) } else { found.name(group) }?;
        let index = |offset: usize| names[..offset].matches('<').count();
        (others.is_empty() || self.has(others)).then(|| index(found.start())..index(found.end()))
    }

    pub fn has(&self, pattern: &'static str) -> bool {
        self.find(pattern, "").is_some()
    }

    /// Takes out the words where the pattern first fits, or those of its group `it`.
    pub fn take(&mut self, pattern: &'static str) -> Option<Self> {
        let words = self.find(pattern, "it").or_else(|| self.find(pattern, ""))?;
        Some(Self { text: self.text.clone(), tokens: self.tokens.drain(words).collect() })
    }

    pub fn take_all(&mut self, pattern: &'static str) -> Self {
        let taken = std::iter::from_fn(|| self.take(pattern)).flat_map(|part| part.tokens);
        Self { tokens: taken.collect(), text: self.text.clone() }
    }

    pub fn part(&self, words: Range<usize>) -> Self {
        Self { text: self.text.clone(), tokens: self.tokens[words].to_vec() }
    }

    /// Makes a title of the pattern's group `it`, if every word of it is accounted for. An unknown
    /// word could say when or how to meet, so it has to be a name. After "about" it can also be the
    /// first word, or come before a known one, as in "about the new parking plan".
    pub fn entitle(&mut self, pattern: &'static str) {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| text::pattern("^(?:[A-Z][a-z]+|[A-Z]{1,4}[0-9]*s?)$"));
        static ONE_WORD: LazyLock<Regex> =
            LazyLock::new(|| text::pattern(r"^(?:[A-Za-z][A-Za-z0-9]*|\p{Han}{2})$"));
        let Some(words) = self.find(pattern, "it") else { return };
        let follows_about =
            self.part(0..words.start).has("About (Article|My|Filler|Break|Minutes)*$");
        let ends_in_known_word = self.tokens[words.end - 1].word != Word::Unknown;
        for index in words.clone().filter(|index| self.tokens[*index].word == Word::Unknown) {
            let written = &self.text[self.tokens[index].at.clone()];
            // "About threeish" gives a time.
            let is_subject = follows_about
                && (index == words.start || ends_in_known_word)
                && ONE_WORD.is_match(written)
                && !written.ends_with("ish");
            if !is_subject && !NAME.is_match(written) {
                return;
            }
        }
        let at = self.tokens[words.start].at.start..self.tokens[words.end - 1].at.end;
        let word = Word::Title(self.text[at.clone()].to_owned());
        self.tokens.splice(words, [Token { word, at }]);
    }

    pub fn words(&self) -> impl DoubleEndedIterator<Item = &Word> {
        self.tokens.iter().map(|token| &token.word)
    }

    /// The words as they were written, with neighbours as one phrase.
    pub fn phrases(&self) -> Vec<String> {
        let touch = |a: &Token, b: &Token| b.at.start <= a.at.end + 1 && a.at.start <= b.at.start;
        let phrase = |run: &[Token]| self.text[run[0].at.start..run[run.len() - 1].at.end].into();
        self.tokens.chunk_by(touch).map(phrase).collect()
    }

    /// Names and titles do not show the language. If there is no other word, `earlier` is returned.
    pub fn is_chinese(&self, earlier: bool) -> bool {
        let mut rest = self.clone();
        rest.take_all("Person|Room|Id|Title|Break|Query");
        let unknown = rest.take_all("NOUN");
        let mut written = [rest, unknown].into_iter().map(|part| part.phrases().concat());
        written
            .find(|text| text.contains(char::is_alphabetic))
            .map_or(earlier, |text| text.contains(is_han))
    }
}

fn compile(pattern: &str) -> Regex {
    let expand = |source: String, (name, class): &(&str, &str)| {
        source.replace(name, &format!("(?:{class})"))
    };
    let source = CLASSES.iter().fold(pattern.to_owned(), expand);
    text::pattern(
        &text::pattern("[A-Z][A-Za-z]+").replace_all(&source, "(?:<$0>)").replace(' ', ""),
    )
}

/// The longest word that `rest` starts with, and its length, which is never zero.
fn longest(
    rest: &str,
    last: Option<&Token>,
    names: &[(String, Word)],
    today: Date,
) -> (usize, Vec<Word>) {
    let is_latin = |c: char| c.is_alphanumeric() && !is_han(c);
    let is_whole = |end: usize| {
        end > 0 && !(rest[..end].ends_with(is_latin) && rest[end..].starts_with(is_latin))
    };
    let starts = |phrase: &str| {
        rest.get(..phrase.len()).is_some_and(|start| start.to_lowercase() == phrase.to_lowercase())
    };
    // A name such as Will, or a room such as 12, is also in the lexicon. The higher rank wins.
    let is_led = last.is_some_and(|last| [Word::With, Word::Rooms].contains(&last.word));
    let rank = |name: &str| {
        let is_proper =
            last.is_some() && name.starts_with(char::is_uppercase) && rest.starts_with(name);
        if is_proper || is_led && !["a", "me"].contains(&name) { 3 } else { 0 }
    };
    let phrases =
        PHRASES.iter().flat_map(|(word, all)| all.split('|').map(move |one| (one, word, 2)));
    let written = phrases.chain(names.iter().map(|(name, word)| (name.as_str(), word, rank(name))));
    let written = written.filter(|(phrase, ..)| starts(phrase));
    let found = written.map(|(phrase, word, rank)| ((phrase.len(), rank), word.clone()));
    let found = found.chain(when::patterns(rest, today).map(|(length, word)| ((length, 1), word)));
    let found = Vec::from_iter(found.filter(|((length, _), _)| is_whole(*length)));
    let Some(best @ (length, rank)) = found.iter().map(|(score, _)| *score).max() else {
        let ends = (1..rest.len()).filter(|end| rest.is_char_boundary(*end));
        return (
            ends.into_iter().find(|end| is_whole(*end)).unwrap_or(rest.len()),
            vec![Word::Unknown],
        );
    };
    let words = found.into_iter().filter(|(score, _)| *score == best).map(|(_, word)| word);
    (length, words.take(if rank == 2 { usize::MAX } else { 1 }).collect())
}

/// Full-width letters and marks become plain ones, and any run of space one space.
fn tidy(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '’' => '\'',
        _ => c,
    };
    text::squeeze(&String::from_iter(text.chars().map(narrow)))
}
