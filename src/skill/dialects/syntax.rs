//! A file's values, and where each is written: JSON (with comments, or one value a line), YAML or TOML.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::tokens::Token;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_saphyr::granit_parser::{Event, Parser, Span};

use crate::support::formats::{self, offset_in};

pub struct Document<'a> {
    source: &'a str,
    path: &'a Path,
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
pub type KeyPath = Vec<String>;

pub fn below(steps: &[String], step: impl ToString) -> KeyPath {
    steps.iter().cloned().chain([step.to_string()]).collect()
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a str, path: &'a Path) -> Result<Self> {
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
        Ok(Self { source, path, syntax, root })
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

    fn value(&self, steps: &[String]) -> Option<&Value> {
        self.root.pointer(&pointer(steps))
    }

    /// The steps to the schema of one parameter, given those to the schema of all or to its shorthand.
    pub fn parameter(&self, schema: &[String], name: &str) -> Option<KeyPath> {
        let places = [&["properties"][..], &["json", "properties"], &[]];
        let below_schema = |place: &[&str]| -> KeyPath {
            let rest = place.iter().copied().chain([name]).map(str::to_owned);
            schema.iter().cloned().chain(rest).collect()
        };
        places.into_iter().map(below_schema).find(|steps| self.value(steps).is_some())
    }

    /// The same text with another description in the object at `steps`. Comments and anchors stay.
    pub fn with_description(
        &self,
        steps: &[String],
        description: &str,
        spelling: Spelling,
    ) -> Result<String> {
        let object = self.value(steps).and_then(Value::as_object);
        let object = object.context("it has no place for a description: edit it by hand")?;
        let quoted = json!(description).to_string();
        let (range, new) = match self.range(&below(steps, "description")) {
            // An added description is the first key, so emptying that one takes the addition back.
            Some(old)
                if description.is_empty()
                    && object.keys().next().is_some_and(|key| key == "description")
                    && let Some(entry) = self.first_entry(steps, &old)
                    && let Some(edited) = self.without_description(steps, entry) =>
            {
                return Ok(edited);
            }
            Some(old) if old.is_empty() => (old, format!(" {quoted}")),
            Some(old) => {
                let new = spelling.replacing(&self.source[old.clone()], description);
                (old, new)
            }
            None => {
                let start = self.range(steps).context("only JSON and YAML can be edited")?.start;
                if self.source[start..].starts_with('{') {
                    let comma = if object.is_empty() { "" } else { ", " };
                    (start..start + 1, format!("{{\"description\": {quoted}{comma}"))
                } else {
                    let indent = self.source[..start].rsplit('\n').next().map_or(0, str::len);
                    (start..start, format!("description: {quoted}\n{:indent$}", ""))
                }
            }
        };
        let edited = [&self.source[..range.start], &new, &self.source[range.end..]].concat();
        // An anchor or an alias could make one edit change more, or nothing.
        let mut meant = self.root.clone();
        if let Some(object) = meant.pointer_mut(&pointer(steps)) {
            object["description"] = description.into();
        }
        ensure!(
            Document::parse(&edited, self.path).is_ok_and(|edited| edited.root == meant),
            "the description cannot be changed alone, as when a YAML alias shares it: edit it by hand"
        );
        Ok(edited)
    }

    /// Where the object's first key and its `value` lie, with the separator that follows them.
    fn first_entry(&self, steps: &[String], value: &Range<usize>) -> Option<Range<usize>> {
        let object = self.range(steps)?.start;
        let key = self.source.get(object..value.start)?.trim_start_matches('{').trim_start();
        let start = value.start - key.len();
        let rest = &self.source[value.end..];
        let rest = match rest.strip_prefix(", ") {
            Some(rest) if self.source[..start].ends_with('{') => rest,
            _ => rest.trim_start_matches(',').trim_start(),
        };
        Some(start..self.source.len() - rest.len())
    }

    /// The text without `entry`, if that removes the description at `steps` and nothing else.
    fn without_description(&self, steps: &[String], entry: Range<usize>) -> Option<String> {
        let edited = [&self.source[..entry.start], &self.source[entry.end..]].concat();
        let mut meant = self.root.clone();
        meant.pointer_mut(&pointer(steps))?.as_object_mut()?.remove("description");
        let is_exact = Document::parse(&edited, self.path).ok()?.root == meant;
        is_exact.then_some(edited)
    }
}

/// How a new text is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Quoted,
    /// For a top-level YAML key: a block where there was one, and else with no needless quotes.
    LikeTheAuthors,
}

impl Spelling {
    fn replacing(self, old: &str, new: &str) -> String {
        let is_block = old.starts_with(['|', '>']);
        let header = old.lines().next().filter(|_| is_block).unwrap_or_default();
        let comment = header.find([' ', '\t']).map_or("", |at| &header[at..]);
        let reads_back = || {
            let read = formats::yaml::<Value>(&format!("text: {new}"));
            !old.starts_with(['"', '\'']) && read.is_ok_and(|read| read["text"] == new)
        };
        match self {
            Self::LikeTheAuthors if is_block => {
                let lines: String = new.lines().map(|line| format!("\n  {line}")).collect();
                format!("|-{comment}{lines}")
            }
            Self::LikeTheAuthors if reads_back() => new.to_owned(),
            _ => format!("{}{comment}", json!(new)),
        }
    }
}

fn pointer(steps: &[String]) -> String {
    steps.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect()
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

/// A block's `>` or `|` is a part of a field's scalar. The comments, anchor and tag before it are not.
fn yaml_value(source: &str, after_key: usize, span: Span, is_field: bool) -> Option<Range<usize>> {
    let range = span.byte_range()?;
    if !is_field {
        return Some(range);
    }
    let after_colon = after_key + source[after_key..].find(':')? + 1;
    let mut written = source.get(after_colon..range.end).unwrap_or_default().trim();
    while written.starts_with(['#', '&', '!']) {
        let end = if written.starts_with('#') { &['\n'][..] } else { &['\n', ' ', '\t'] };
        written = written.split_once(end).map_or("", |(_, rest)| rest.trim_start());
    }
    let start = if written.is_empty() { after_colon } else { offset_in(source, written) };
    Some(start..start + written.len())
}
