//! The flags on an agent's command line.

use std::ffi::OsString;
use std::ops::Range;

pub struct Flag<'a> {
    pub value: &'a str,
    /// The one or two words that it takes up.
    pub words: Range<usize>,
}

/// Each `--name VALUE` or `--name=VALUE` with one of these names, up to a `--`.
pub fn flags<'a>(arguments: &'a [OsString], names: &[&str]) -> Vec<Flag<'a>> {
    let words = arguments.iter().map(|word| word.to_str().unwrap_or_default());
    let words: Vec<_> = words.take_while(|word| *word != "--").collect();
    let flag = |(at, word): (usize, &&'a str)| match word.split_once('=') {
        Some((name, value)) if names.contains(&name) => Some(Flag { value, words: at..at + 1 }),
        None if names.contains(word) => Some(Flag { value: words.get(at + 1)?, words: at..at + 2 }),
        _ => None,
    };
    words.iter().enumerate().filter_map(flag).collect()
}

pub fn last_flag<'a>(arguments: &'a [OsString], names: &[&str]) -> Option<Flag<'a>> {
    flags(arguments, names).pop()
}
