//! Splits English, Chinese and identifiers into the terms that lexical recall matches.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxBuildHasher;

use crate::support::text::is_han;

pub type Term = u64;

static STOP_WORDS: LazyLock<HashSet<&str, FxBuildHasher>> = LazyLock::new(|| {
    "a about also am an and any are as at be been being but by can could d did do does for from had has have he her him \
     his how i if in into is it its just kindly like ll m may me might my no not of on or our please re s shall she \
     should so some such t than that the their them then there these they this those to us ve very was we were what \
     when where which while who whom why will with would you your 的 了 吗 呢 吧 啊 请 我 你 帮"
        .split_whitespace()
        .collect()
});

/// Lower-case runs of letters, digits or Han, split at case changes, without stop words.
pub fn tokens(text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut token = String::new();
    let mut chars = text.chars().chain([' ']).peekable();
    let mut previous = ' ';
    while let Some(c) = chars.next() {
        let next_is_lower = chars.peek().is_some_and(|next| next.is_lowercase());
        let new_word = c.is_uppercase()
            && (previous.is_lowercase()
                || previous.is_numeric()
                || previous.is_uppercase() && next_is_lower);
        let is_kept = c.is_alphanumeric()
            && !(is_han(c) && STOP_WORDS.contains(&*c.encode_utf8(&mut [0; 4])));
        if (!is_kept || new_word || is_han(c) != is_han(previous)) && !token.is_empty() {
            tokens.extend(
                Some(std::mem::take(&mut token))
                    .filter(|token| !STOP_WORDS.contains(token.as_str())),
            );
        }
        if is_kept {
            token.extend(c.to_lowercase());
        }
        previous = c;
    }
    tokens
}

/// Calls `take` with each word term and its text: a stem, or a Han character or pair.
pub fn each_word<'a>(token: &'a str, mut take: impl FnMut(Term, &'a str)) {
    static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));
    if !token.starts_with(is_han) {
        return take(FxBuildHasher.hash_one(STEMMER.stem(token).as_ref()), token);
    }
    let bounds: Vec<_> = token.char_indices().map(|(at, _)| at).chain([token.len()]).collect();
    for window in bounds.windows(3).chain(bounds.windows(2)) {
        let word = &token[window[0]..window[window.len() - 1]];
        take(FxBuildHasher.hash_one(word), word);
    }
}

/// Character 4-grams, which match compounds and misspellings. Han is matched in pairs here too.
pub fn each_gram(token: &str, mut take: impl FnMut(Term)) {
    if token.starts_with(is_han) {
        return each_word(token, |term, _| take(term));
    }
    let padded: Vec<_> = [' '].into_iter().chain(token.chars()).chain([' ']).collect();
    padded.windows(4.min(padded.len())).for_each(|gram| take(FxBuildHasher.hash_one(gram)));
}

pub fn words(text: &str) -> Vec<(Term, String)> {
    let mut words = Vec::new();
    tokens(text)
        .iter()
        .for_each(|token| each_word(token, |term, word| words.push((term, word.to_owned()))));
    words
}

/// The words of `text` that `other` has too.
pub fn shared(text: &str, other: &str) -> Vec<String> {
    let mut theirs: HashSet<_> = words(other).into_iter().map(|(term, _)| term).collect();
    words(text).into_iter().filter(|(term, _)| theirs.remove(term)).map(|(_, word)| word).collect()
}

/// About how many words a request has, beyond stop words.
pub fn content_words(text: &str) -> usize {
    tokens(text)
        .iter()
        .map(|token| if token.starts_with(is_han) { token.chars().count().div_ceil(2) } else { 1 })
        .sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn splits_identifiers_and_scripts() {
        assert_eq!(
            super::tokens("getPDFReport_v2 for the A201会议室"),
            ["get", "pdf", "report", "v2", "a201", "会议室"]
        );
    }
}
