//! Routing cases, from JSON Lines, JSON, YAML or CSV.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::history;
use crate::skill::Library;
use crate::support::formats::{self, OneOrMany};
use crate::support::{files, fingerprint, text};
use crate::wire::Message;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Case {
    pub query: String,
    /// Empty when no skill should be called. Absent when any will do but those of `expect_not`.
    #[serde(
        default,
        deserialize_with = "some_names",
        skip_serializing_if = "Option::is_none",
        alias = "expected"
    )]
    pub expect: Option<Vec<String>>,
    #[serde(default, deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub expect_not: Vec<String>,
    /// The model that chose `expect`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled_by: Option<String>,
    /// A person has seen the model's label, and kept it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub label_kept: bool,
    /// Earlier turns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Value>,
    /// The calls and results between the query and the reply that is scored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after_query: Vec<Value>,
    /// What the call's arguments must include.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        alias = "args",
        alias = "expected_arguments"
    )]
    pub arguments: Option<Map<String, Value>>,
    #[serde(skip)]
    pub line: usize,
}

fn names<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::<OneOrMany>::deserialize(deserializer)?.unwrap_or_default().into_vec())
}

fn some_names<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    names(deserializer).map(Some)
}

impl Case {
    pub fn new(query: &str, expect: Vec<String>) -> Self {
        Self { query: query.to_owned(), expect: Some(expect), ..Self::default() }
    }

    pub fn expected(&self) -> &[String] {
        self.expect.as_deref().unwrap_or_default()
    }

    pub fn named(&self) -> impl Iterator<Item = &String> {
        self.expected().iter().chain(&self.expect_not)
    }

    /// Whether both ask the same, at the same moment.
    pub fn repeats(&self, other: &Self) -> bool {
        (&self.query, &self.history, &self.after_query)
            == (&other.query, &other.history, &other.after_query)
    }

    /// The moment at which `conversation` ends, in the turn that `query` began.
    pub fn at_end_of(conversation: &[Message], query: &str, expect: Vec<String>) -> Self {
        let is_query =
            |message: &Message| matches!(message, Message::User(text) if text.contains(query));
        let asked = conversation.iter().rposition(is_query);
        let (before, after) = asked
            .map_or((conversation, &[][..]), |at| (&conversation[..at], &conversation[at + 1..]));
        Self {
            history: history::write(before),
            after_query: history::write(after),
            ..Self::new(query, expect)
        }
    }

    pub fn messages(&self) -> Result<Vec<Message>> {
        let before = history::read(&self.history).context("in `history`")?;
        let after = history::read(&self.after_query).context("in `after_query`")?;
        Ok([before, vec![Message::User(self.query.clone())], after].concat())
    }

    /// Tells it from the cases that ask the same at another moment, or want other arguments.
    pub fn context(&self) -> String {
        match (&self.history[..], &self.after_query[..], &self.arguments, &self.expect_not[..]) {
            ([], [], None, []) => String::new(),
            setting => fingerprint(serde_json::json!(setting).to_string())[..12].to_owned(),
        }
    }
}

/// A case may carry keys of its own, but a misspelt one of ours would drop a check unseen.
fn refuse_slips<'a>(keys: impl IntoIterator<Item = &'a String>, line: usize) -> Result<()> {
    const OPTIONAL: [&str; 6] =
        ["history", "after_query", "expect_not", "arguments", "args", "expected_arguments"];
    // `expect_note` is someone's own.
    match keys
        .into_iter()
        .filter(|key| !key.contains("note"))
        .find_map(|key| Some((key, text::slip_for(key, &OPTIONAL)?)))
    {
        Some((slip, meant)) => {
            bail!("line {line}: {}", formats::unknown_key(slip, meant))
        }
        None => Ok(()),
    }
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Reads cases, and refuses one that names a skill that the library lacks.
pub fn load(path: &Path, library: &Library) -> Result<Vec<Case>> {
    let mut cases = read(path)?;
    for case in &mut cases {
        for name in case.expect.iter_mut().flatten().chain(&mut case.expect_not) {
            let place = || format!("{}: line {}", path.display(), case.line);
            name.clone_from(&library.find(name.trim()).with_context(place)?.name);
        }
    }
    Ok(cases)
}

/// Reads cases, whatever skills they name.
pub fn read(path: &Path) -> Result<Vec<Case>> {
    files::load(path, |source| {
        let cases = match extension(path).as_str() {
            "yaml" | "yml" => from_yaml(source)?,
            "csv" | "tsv" => from_table(source)?,
            _ => from_json(source)?,
        };
        for case in &cases {
            if case.query.trim().is_empty() {
                bail!("line {}: the query is empty", case.line);
            }
            if case.expect.is_none() && case.expect_not.is_empty() {
                bail!(
                    "line {}: missing field `expect`; give [] where no skill should be called",
                    case.line
                );
            }
            case.messages().with_context(|| format!("line {}", case.line))?;
        }
        if cases.is_empty() {
            bail!("the file holds no case");
        }
        Ok(cases)
    })
}

/// One value after another, as in JSON Lines, or one list of them.
fn from_json(source: &str) -> Result<Vec<Case>> {
    use serde_json::value::RawValue;
    let entries: Vec<&RawValue> = match source.trim_start().starts_with('[') {
        true => serde_json::from_str(source),
        false => serde_json::Deserializer::from_str(source).into_iter().collect(),
    }
    .map_err(|error| {
        // A line that is left open is noticed only on a later one.
        let is_broken =
            |line: &str| !line.trim().is_empty() && serde_json::from_str::<Value>(line).is_err();
        let first_broken = source
            .lines()
            .position(is_broken)
            .filter(|index| *index > 0 || source.starts_with("{\""));
        formats::at_line(
            source,
            first_broken.map_or(error.line().max(1), |index| index + 1),
            &formats::json_cause(&error),
        )
    })?;
    let (mut line, mut counted) = (1, 0);
    let read = |entry: &RawValue| {
        let offset = formats::offset_in(source, entry.get());
        line += source[std::mem::replace(&mut counted, offset)..offset].matches('\n').count();
        let case = Case { line, ..formats::json_from_line(entry.get(), line)? };
        refuse_slips(formats::json_from_line::<Map<_, _>>(entry.get(), line)?.keys(), line)
            .map(|()| case)
    };
    entries.into_iter().map(read).collect()
}

fn from_yaml(source: &str) -> Result<Vec<Case>> {
    #[derive(Deserialize)]
    struct Wrapped {
        cases: Vec<Spanned<Case>>,
    }
    let written = formats::yaml::<Value>(source)?;
    let (cases, written) = match written.is_object() {
        true => (formats::versioned_yaml::<Wrapped>(source, 1)?.cases, &written["cases"]),
        false => (formats::yaml(source)?, &written),
    };
    let read = |(index, case): (usize, Spanned<Case>)| {
        let line = case.referenced.line() as usize;
        refuse_slips(written[index].as_object().into_iter().flat_map(Map::keys), line)?;
        Ok(Case { line, ..case.value })
    };
    cases.into_iter().enumerate().map(read).collect()
}

/// The header is the first row with a `query` column, and its separator is the file's.
fn from_table(source: &str) -> Result<Vec<Case>> {
    let is_query = |cell: &str| cell.trim().trim_matches('"').trim().eq_ignore_ascii_case("query");
    let separator_of = |line: &str| {
        [',', ';', '\t', '|']
            .into_iter()
            .find(|separator| line.contains(*separator) && line.split(*separator).any(is_query))
    };
    let found =
        source.lines().enumerate().find_map(|(index, line)| Some((index, separator_of(line)?)));
    let (skipped, separator) =
        found.context("line 1: there is no header row with the columns `query` and `expect`")?;
    let table = source.splitn(skipped + 1, '\n').last().unwrap_or_default();
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let header: Vec<_> = reader.headers()?.iter().map(str::to_lowercase).collect();
    refuse_slips(&header, skipped + 1)?;
    let column = |name: &str| header.iter().position(|title| title == name);
    let (expect_column, not_column) =
        (column("expect").or(column("expected")), column("expect_not"));
    let label_column = expect_column
        .or(not_column)
        .with_context(|| format!("line {}: there is no `expect` column", skipped + 1))?;
    let mut cases = Vec::new();
    for row in reader.records() {
        let row = row?;
        // The reader counts the blank lines before a row as part of it.
        let start = row
            .position()
            .map_or((0, 0), |position| (position.line() as usize, position.byte() as usize));
        let line =
            skipped + start.0 + table[start.1..].bytes().take_while(|byte| *byte == b'\n').count();
        let cell = |index: Option<usize>| {
            index.and_then(|index| row.get(index)).filter(|cell| !cell.is_empty())
        };
        if row.iter().all(str::is_empty) {
            continue;
        }
        if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) || row.len() <= label_column {
            bail!(
                "line {line}: the row has {} cells and the header {}; quote a cell that holds `{separator}`",
                row.len(),
                header.len()
            );
        }
        let names = |column| match cell(column).unwrap_or_default() {
            list if list.starts_with('[') => formats::json_from_line(list, line),
            names => Ok(names
                .split(['|', ';', ','])
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect()),
        };
        let (expect, expect_not): (Vec<_>, Vec<_>) = (names(expect_column)?, names(not_column)?);
        let messages = |name| {
            cell(column(name)).map_or(Ok(Vec::new()), |json| formats::json_from_line(json, line))
        };
        let arguments =
            cell(column("arguments").or(column("args")).or(column("expected_arguments")))
                .map(|json| formats::json_from_line(json, line))
                .transpose()?;
        cases.push(Case {
            history: messages("history")?,
            after_query: messages("after_query")?,
            arguments,
            line,
            query: cell(column("query")).unwrap_or_default().to_owned(),
            expect: Some(expect).filter(|expect| !expect.is_empty() || expect_not.is_empty()),
            expect_not,
            labelled_by: cell(column("labelled_by")).map(str::to_owned),
            label_kept: false,
        });
    }
    Ok(cases)
}
