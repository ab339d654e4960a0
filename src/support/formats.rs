//! JSON, YAML and TOML, with errors that all read "line N: cause".

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{foreign, limits, numbers, text};

pub fn json<T: DeserializeOwned>(source: &str) -> Result<T> {
    json_from_line(source, 1)
}

/// Parses JSON that starts on `first_line` of its file.
pub fn json_from_line<T: DeserializeOwned>(source: &str, first_line: usize) -> Result<T> {
    foreign::json(source).map_err(|error| {
        let line = error.line().max(1);
        anyhow!("line {}: {}", first_line + line - 1, explain(&json_cause(&error), source, line))
    })
}

/// The text of each value in a row of them, as in JSON Lines.
pub fn json_values(source: &str) -> Result<Vec<&str>> {
    let values = serde_json::Deserializer::from_str(source).into_iter::<&RawValue>();
    values.map(|value| value.map(RawValue::get)).collect::<Result<_, _>>().map_err(|error| {
        // A line that is left open is noticed only on a later one.
        let is_whole = |line: &str| serde_json::from_str::<&RawValue>(line).is_ok();
        let is_broken = |line: &str| !line.trim().is_empty() && !is_whole(line);
        let is_by_line = source.starts_with("{\"") && source.lines().skip(1).any(is_whole)
            || source.lines().find(|line| !line.trim().is_empty()).is_some_and(is_whole);
        let first_broken = source.lines().position(is_broken).filter(|_| is_by_line);
        let line = first_broken.map_or(error.line().max(1), |index| index + 1);
        at_line(source, line, &json_cause(&error))
    })
}

/// For our own records, which wrap values that were themselves read at the nesting limit.
pub fn deep_json(source: &str) -> serde_json::Result<serde_json::Value> {
    if depth(source) > limits::RECORD_DEPTH {
        let cause = format!("nested deeper than the limit of {} levels", limits::RECORD_DEPTH);
        return Err(serde::de::Error::custom(cause));
    }
    let source = foreign::without_lone_surrogates(source);
    let mut parser = serde_json::Deserializer::from_str(&source);
    parser.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut parser)
}

/// How deep the brackets outside double quotes go.
pub fn depth(json: &str) -> usize {
    let (mut open, mut deepest, mut is_quoted, mut bytes) = (0usize, 0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b'[' | b'{' if !is_quoted => open += 1,
            b']' | b'}' if !is_quoted => open = open.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}

pub fn json_cause(error: &serde_json::Error) -> String {
    without_position(&error.to_string())
        .replace("recursion limit exceeded", "nested deeper than the limit of 128 levels")
}

pub fn yaml<T: DeserializeOwned>(source: &str) -> Result<T> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_depth: limits::YAML_DEPTH, max_aliases: limits::YAML_ALIASES, enforce_alias_anchor_ratio: false },
    };
    serde_saphyr::from_str_with_options(&numbers::quote_respelt(source), options).map_err(|error| {
        let cause = match error.budget_breach() {
            Some(breach) => format!(
                "over the limits of YAML: {} levels, {} aliases, 250000 values ({breach:?})",
                limits::YAML_DEPTH,
                limits::YAML_ALIASES
            ),
            None => without_position(
                &error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter),
            ),
        };
        at_line(source, error.location().map_or(1, |at| at.line().max(1) as usize), &cause)
    })
}

pub fn unknown_key(key: &str, nearest: &str) -> String {
    format!("unknown key `{key}`; the nearest known one is `{nearest}`")
}

/// Where `part`, which must be a slice of `source`, starts in it.
pub fn offset_in(source: &str, part: &str) -> usize {
    part.as_ptr().addr() - source.as_ptr().addr()
}

pub fn to_yaml(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

pub fn toml<T: DeserializeOwned>(source: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        at_line(
            source,
            error.span().map_or(1, |span| line_at(source, span.start)),
            error.message().trim(),
        )
    })
}

pub fn line_at(source: &str, offset: usize) -> usize {
    source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

fn without_position(message: &str) -> String {
    message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause).to_owned()
}

pub fn at_line(source: &str, line: usize, cause: &str) -> Error {
    anyhow!("line {line}: {}", explain(cause, source, line))
}

/// Adds what a parser cannot know about a line that was pasted from a chat or a web page. The line
/// itself is not quoted, since it may hold a secret.
fn explain(cause: &str, source: &str, line: usize) -> String {
    let written = source.lines().nth(line - 1).unwrap_or_default().trim_matches([' ', '\t']);
    let signs = [
        (source.trim().is_empty(), "the file is empty"),
        (written.starts_with("```"), "remove the Markdown fence"),
        (written.starts_with("//") || written.starts_with('#'), "a comment is not allowed here"),
        (written.contains('\u{a0}'), "the line has a no-break space"),
        (written.contains(['“', '”']), "the line has curly quotes"),
        (
            (written.replace(' ', "").contains(",}")
                || written.ends_with("},") && cause == "expected value")
                && !cause.contains("comma"),
            "the line has a trailing comma",
        ),
    ];
    let hint = signs.iter().find(|(applies, _)| *applies).map(|(_, hint)| format!(" ({hint})"));
    with_nearest(cause).unwrap_or_else(|| {
        cause.replace("a nonzero usize", "a whole number above 0, without quotes")
            + &hint.unwrap_or_default()
    })
}

/// Turns serde's "unknown field `x`, expected one of …" into a suggestion.
fn with_nearest(cause: &str) -> Option<String> {
    let (unknown, known) = cause.strip_prefix("unknown field `")?.split_once("`, expected ")?;
    let known = known
        .trim_start_matches("one of ")
        .split([',', '`', ' '])
        .filter(|name| !["", "or"].contains(name));
    Some(unknown_key(unknown, text::nearest(unknown, known)?))
}

/// A value that people write either alone or as a list.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(untagged, expecting = "expected text or a list of texts")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl Default for OneOrMany {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl OneOrMany {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(value) => vec![value],
            Self::Many(values) => values,
        }
    }
}

/// Whether `actual` holds all of `expected`. Lists match by position and must be as long.
pub fn contains_json(actual: &serde_json::Value, expected: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (actual, expected) {
        (Object(actual), Object(expected)) => expected
            .iter()
            .all(|(key, value)| actual.get(key).is_some_and(|found| contains_json(found, value))),
        (Array(actual), Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, e)| contains_json(a, e))
        }
        (Number(actual), Number(expected)) => actual.as_f64() == expected.as_f64(),
        _ => actual == expected,
    }
}

/// Parses YAML with a top-level `version`. A newer one is refused as such, not for its new keys.
pub fn versioned_yaml<T: DeserializeOwned>(source: &str, known: u32) -> Result<T> {
    let version = yaml::<serde_json::Value>(source)?["version"].as_u64();
    super::files::check_version(version.map(|version| version as u32), known)?;
    yaml(source)
}

/// The same for TOML.
pub fn versioned_toml<T: DeserializeOwned>(source: &str, known: u32) -> Result<T> {
    let version = toml::<toml::Table>(source)?.get("version").and_then(toml::Value::as_integer);
    super::files::check_version(version.map(|version| version as u32), known)?;
    toml(source)
}
