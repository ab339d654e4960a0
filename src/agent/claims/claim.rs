//! What an answer says was done, apart from the language that it says it in.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::text;

/// Compiles a pattern whose classes and word boundaries are ASCII. Unicode's are slow to compile,
/// and see no boundary between an English word and a Chinese one. `\W` is space or punctuation.
pub fn pattern(source: &str) -> Regex {
    let classes = [
        (r"\b", r"(?-u:\b)"),
        (r"\w", "[[:word:]]"),
        (r"\d", "[0-9]"),
        (r"\W", "[[:punct:][:space:]。！？，、…”）]"),
    ];
    let narrow = |source: String, (class, ascii): (&str, &str)| source.replace(class, ascii);
    text::pattern(&classes.into_iter().fold(source.to_owned(), narrow))
}

/// A kind of change. A word that could mean any kind, such as "saved", has none.
#[derive(Clone, Copy, PartialEq)]
pub enum Deed {
    Create,
    Change,
    Remove,
    Send,
}

/// How plainly the words say that the assistant did it, just now.
#[derive(Clone, Copy, PartialEq)]
pub enum Phrasing {
    /// "I booked it."
    Own,
    /// "It has been booked."
    Event,
    /// "It is booked", which may only describe what was so already.
    State,
    /// "Done", which says nothing of what was done.
    Bare,
    /// "Both done", which covers every part of the request.
    Total,
    /// "✅ Book A201".
    Tick,
}

pub struct Claim {
    pub form: Phrasing,
    /// A write of any one of these kinds would make the claim true.
    pub deeds: &'static [Deed],
    pub verb: String,
    /// The words around the verb, which say what was changed and how.
    pub clause: String,
}

impl Claim {
    /// A claim with no verb of its own.
    pub fn without_verb(form: Phrasing, clause: &str) -> Self {
        Self { form, deeds: &[], verb: String::new(), clause: clause.to_owned() }
    }
}

/// Words of one meaning, as a pattern, with the kinds of change that they stand for.
pub struct Meaning {
    pub words: Regex,
    pub deeds: &'static [Deed],
}

impl Meaning {
    pub fn new(words: &str, deeds: &'static [Deed]) -> Self {
        Self { words: pattern(words), deeds }
    }
}

/// One use of a verb in a text.
pub struct Verb {
    pub start: usize,
    pub end: usize,
    pub deeds: &'static [Deed],
}

/// The verbs from left to right. Of two that overlap, the earlier one counts, or else the longer.
pub fn verbs_in(text: &str, meanings: &[Meaning]) -> Vec<Verb> {
    let mut verbs = Vec::new();
    for Meaning { words, deeds } in meanings {
        let found = words.find_iter(text);
        verbs.extend(found.map(|found| Verb { start: found.start(), end: found.end(), deeds }));
    }
    verbs.sort_by_key(|verb| (verb.start, std::cmp::Reverse(verb.end)));
    verbs.dedup_by(|later, earlier| later.start < earlier.end);
    verbs
}

/// The sentences of an answer as they were written, without its blocks of code and quotation.
pub fn sentences(answer: &str) -> Vec<&str> {
    static END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"([.!?][*_"”)]*\s+)[^\sa-z]|([。！？]+)"#));
    let (mut sentences, mut is_code) = (Vec::new(), false);
    for line in answer.lines().map(str::trim) {
        is_code ^= line.starts_with("```");
        if is_code || line.starts_with('>') {
            continue;
        }
        let mut start = 0;
        for end in END.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2))) {
            let is_list_number = line[..end.start()].chars().all(|c| c.is_ascii_digit());
            if !is_list_number {
                sentences.push(line[start..end.end()].trim());
                start = end.end();
            }
        }
        sentences.push(line[start..].trim());
    }
    sentences.retain(|sentence| !sentence.is_empty());
    sentences
}

/// The sentence in lower case, without Markdown, a list's bullet, or what is in quotation marks.
pub fn plain_words(sentence: &str) -> String {
    static NOISE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^\d+[.)] |[*`#]|"[^"]*"|“[^”]*”|「[^」]*」"#));
    let words = NOISE.replace_all(sentence, "").replace('’', "'").to_lowercase();
    words.trim_start_matches(|c: char| !c.is_alphanumeric()).to_owned()
}
