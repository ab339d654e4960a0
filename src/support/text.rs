//! Small helpers for text that people and models wrote.

use std::borrow::Cow;

use serde_json::Value;

/// Compiles a pattern that is written in our own source.
#[expect(clippy::expect_used, reason = "the patterns are constants, and tests use each one")]
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid built-in pattern")
}

fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(
            c,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        )
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

/// Makes text safe for a terminal: control and direction characters are spelt out, not obeyed.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\t' => shown.push_str("    "),
            c if is_hidden(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// Like [`visible`], and a line break cannot start a line of its own either.
pub fn visible_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// Escapes what JSON leaves raw but a terminal would obey. The JSON means the same.
pub fn visible_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if is_hidden(c) {
            c.encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| shown.push_str(&format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The first `limit` characters, with an ellipsis if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    text.char_indices()
        .nth(limit)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = clip(name, 100).to_lowercase();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        strsim::normalized_damerau_levenshtein(&name, &other)
            + strsim::jaro_winkler(&name, &other)
            + strsim::sorensen_dice(&name, &other)
    };
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The known name that `name` looks like a slip for, unless it is known itself.
pub fn slip_for<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    fn bare(name: &str) -> impl Iterator<Item = char> {
        name.chars().take(100).filter(|c| !matches!(c, '_' | '-' | ' '))
    }
    if known.contains(&name) {
        return None;
    }
    let name = bare(name).collect::<String>().to_lowercase();
    known.iter().copied().find(|other| {
        let most = (other.len() / 5).min(2);
        name.len().abs_diff(bare(other).map(char::len_utf8).sum()) <= most
            && strsim::osa_distance(&name, &bare(other).collect::<String>().to_lowercase()) <= most
    })
}

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2fa1f}')
}

/// Quotes `word` so that a shell reads it as one word.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}

/// The languages that our own sentences come in.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    #[value(name = "en")]
    English,
    #[value(name = "zh")]
    Chinese,
}

impl Language {
    pub fn of_locale() -> Self {
        let locale = ["LC_ALL", "LC_MESSAGES", "LANG"]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        if locale.is_some_and(|locale| locale.starts_with("zh")) {
            Self::Chinese
        } else {
            Self::English
        }
    }

    /// Names do not count, so "Tell 张三" is English and "通知 Mia" is Chinese.
    pub fn of(text: &str) -> Self {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"@.-_".contains(c));
        let is_english = |word: &&str| {
            let letters = word.trim_end_matches('.');
            let opens_text = text.starts_with(*word);
            !letters.is_empty()
                && letters
                    .chars()
                    .all(|c| c.is_ascii_lowercase() || opens_text && c.is_ascii_alphabetic())
        };
        let is_japanese = text.contains(|c| matches!(c, '\u{3040}'..='\u{30ff}'));
        let han = text.chars().filter(|c| is_han(*c)).count();
        match han > 3 * words.filter(is_english).count() && !is_japanese {
            true => Self::Chinese,
            false => Self::English,
        }
    }

    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::English => english,
            Self::Chinese => chinese,
        }
    }
}

/// A value as a person would write it: no quotes, and lists joined by commas.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items)
            if !items.is_empty()
                && !items.iter().any(|item| item.is_object() || item.is_array()) =>
        {
            items.iter().map(plain).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// An object's fields as `name=value`, on one line.
pub fn pairs(value: &Value) -> String {
    match value.as_object() {
        Some(fields) => fields
            .iter()
            .map(|(name, value)| format!("{name}={}", plain(value)))
            .collect::<Vec<_>>()
            .join("  "),
        None => plain(value),
    }
}

/// A rough count: four bytes of Latin text to a token, and one for each other character.
pub fn estimate_tokens(text: &str) -> u64 {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    (ascii.div_ceil(4) + text.chars().count() - ascii) as u64
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(millis: u64) -> String {
    if millis < 1000 { format!("{millis} ms") } else { format!("{:.1} s", millis as f64 / 1000.0) }
}

pub fn size(bytes: usize) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub fn thousands(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{:.1}k", number as f64 / 1000.0) }
}
