//! A file's values, and where each is written: JSON (with comments, or one value a line), YAML or TOML.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use jsonc_parser::tokens::Token;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_saphyr::granit_parser::{Event, Parser, Span};

use crate::support::formats::{self, offset_in};

pub struct Document<'a> {
    source: &'a str,
    syntax: Syntax,
    /// Several JSON values in a row are a list.
    pub root: Value,
}

enum Syntax {
    /// With the text as plain JSON, each byte in its place.
    Json(String),
    Yaml,
    Toml,
}

/// The keys and indices that lead to a value.
pub type Steps = Vec<String>;

pub fn below(steps: &[String], step: impl ToString) -> Steps {
    steps.iter().cloned().chain([step.to_string()]).collect()
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a str, path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (syntax, root) = match extension.as_str() {
            "yaml" | "yml" => (Syntax::Yaml, formats::yaml(source)?),
            "toml" => (Syntax::Toml, formats::toml(source)?),
            _ => {
                let plain = without_comments(source);
                let root = match formats::json_values(&plain)?[..] {
                    [] | [_] => formats::json(&plain)?,
                    ref lines => lines
                        .iter()
                        .map(|line| formats::json::<Value>(line))
                        .collect::<Result<_>>()?,
                };
                (Syntax::Json(plain), root)
            }
        };
        Ok(Self { source, syntax, root })
    }

    pub fn line(&self, steps: &[String]) -> usize {
        let header = || self.source.find(&format!("{}]", steps.join(".")));
        let start = self.range(steps).map(|range| range.start).or_else(header);
        start.map_or(1, |start| formats::line_at(self.source, start))
    }

    fn range(&self, steps: &[String]) -> Option<Range<usize>> {
        match &self.syntax {
            Syntax::Json(plain) => {
                let values = formats::json_values(plain).ok()?;
                let (top, steps) = match (&values[..], steps) {
                    ([only], _) => (*only, steps),
                    (lines, [index, rest @ ..]) => {
                        (*lines.get(index.parse::<usize>().ok()?)?, rest)
                    }
                    _ => return None,
                };
                let found = steps.iter().try_fold(top, |outer, step| json_step(outer, step))?;
                Some(offset_in(plain, found)..offset_in(plain, found) + found.len())
            }
            Syntax::Yaml => yaml_range(self.source, steps),
            Syntax::Toml => None,
        }
    }

    /// The same text with another description in the object at `steps`, which has a `name`.
    pub fn with_description(&self, steps: &[String], description: &str) -> Result<String> {
        let quoted = json!(description).to_string();
        let (range, new) = match self.range(&below(steps, "description")) {
            Some(old) if old.is_empty() => (old, format!(" {quoted}")),
            Some(old) => (old, quoted),
            None => {
                let name = self.range(&below(steps, "name"));
                let start = self
                    .range(steps)
                    .zip(name)
                    .context("only JSON and YAML can be edited")?
                    .0
                    .start;
                match self.source[start..].starts_with('{') {
                    true => (start..start + 1, format!("{{\"description\": {quoted}, ")),
                    false => {
                        let indent = self.source[..start].rsplit('\n').next().map_or(0, str::len);
                        (start..start, format!("description: {quoted}\n{:indent$}", ""))
                    }
                }
            }
        };
        Ok([&self.source[..range.start], &new, &self.source[range.end..]].concat())
    }
}

/// Comments and trailing commas become spaces. What else is wrong is left for the JSON parser to name.
fn without_comments(source: &str) -> String {
    let mut plain = source.as_bytes().to_vec();
    let mut scanner = jsonc_parser::Scanner::new(source, &Default::default());
    let mut comma = None;
    while let Ok(Some(token)) = scanner.scan() {
        let range = scanner.token_start()..scanner.token_end();
        let blank = match token {
            Token::CommentLine(_) | Token::CommentBlock(_) => Some(range),
            Token::CloseBrace | Token::CloseBracket => comma.take(),
            other => {
                comma = (other == Token::Comma).then_some(range);
                None
            }
        };
        let bytes = plain[blank.unwrap_or_default()].iter_mut();
        bytes.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    String::from_utf8_lossy(&plain).into_owned()
}

fn json_step<'a>(outer: &'a str, step: &str) -> Option<&'a str> {
    let inner = match outer.starts_with('[') {
        true => {
            *serde_json::from_str::<Vec<&RawValue>>(outer).ok()?.get(step.parse::<usize>().ok()?)?
        }
        false => *serde_json::from_str::<BTreeMap<String, &RawValue>>(outer).ok()?.get(step)?,
    };
    Some(inner.get())
}

/// A scalar's whole text, or the start of a collection.
fn yaml_range(source: &str, steps: &[String]) -> Option<Range<usize>> {
    enum Open {
        List { next: usize },
        Map { key: Option<String> },
    }
    let (mut open, mut here, mut after_last) = (Vec::new(), Vec::new(), 0);
    for (event, span) in Parser::new_from_str(source).map_while(Result::ok) {
        let (text, opens) = match &event {
            Event::Scalar { value, .. } => (value.as_ref(), None),
            Event::Alias { .. } => ("", None),
            Event::SequenceStart { .. } => ("", Some(Open::List { next: 0 })),
            Event::MappingStart { .. } => ("", Some(Open::Map { key: None })),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        let step = match open.last_mut() {
            Some(Open::List { next }) => Some(std::mem::replace(next, *next + 1).to_string()),
            Some(Open::Map { key }) if key.is_some() => key.take(),
            Some(Open::Map { key }) => key.replace(text.to_owned()),
            None => None,
        };
        let is_value = step.is_some();
        here.truncate(open.len().saturating_sub(1));
        here.extend(step);
        if is_value && here == steps {
            return yaml_value(
                source,
                after_last,
                span,
                opens.is_none() && steps.last()?.parse::<usize>().is_err(),
            );
        }
        after_last = span.end.byte_offset()?;
        open.extend(opens);
    }
    steps.is_empty().then_some(0..0)
}

/// A field's scalar reaches back to its colon, so that a block's `>` or `|` is a part of it.
fn yaml_value(source: &str, after_key: usize, span: Span, is_field: bool) -> Option<Range<usize>> {
    let range = span.byte_range()?;
    if !is_field {
        return Some(range);
    }
    let after_colon = after_key + source[after_key..].find(':')? + 1;
    let written = source.get(after_colon..range.end).unwrap_or_default().trim();
    let start = if written.is_empty() { after_colon } else { offset_in(source, written) };
    Some(start..start + written.len())
}
