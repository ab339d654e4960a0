//! Routing cases, from JSON Lines, JSON, YAML or CSV.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{history, table};
use crate::skill::dialects::Unread;
use crate::skill::{Home, manifest};
use crate::support::formats::{self, OneOrMany};
use crate::support::{files, fingerprint, text};
use crate::wire::{Message, Prompt};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Case {
    pub query: String,
    /// It is empty if no skill should be called, and absent if any skill outside `expect_not` will
    /// do.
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
    /// skill-creator's label, for the skill whose folder holds the file. Reading turns it into ours.
    #[serde(default, skip_serializing)]
    pub should_trigger: Option<bool>,
    #[serde(skip)]
    pub line: usize,
    /// The keys in the case that we do not use.
    #[serde(skip)]
    pub unread: Vec<String>,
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
    /// A model chose its label, and no person has seen it.
    pub fn is_unreviewed(&self) -> bool {
        self.labelled_by.is_some() && !self.label_kept
    }

    pub fn new(query: &str, expect: Vec<String>) -> Self {
        Self { query: query.to_owned(), expect: Some(expect), ..Self::default() }
    }

    pub fn expected(&self) -> &[String] {
        self.expect.as_deref().unwrap_or_default()
    }

    /// Whether the pick is right: an expected skill was called, or none was called and none was
    /// expected.
    pub fn accepts(&self, called: &[String]) -> bool {
        let is_due = match self.expect.as_deref() {
            None => true,
            Some([]) => called.is_empty(),
            Some(expected) => called.iter().any(|name| expected.contains(name)),
        };
        is_due && !called.iter().any(|name| self.expect_not.contains(name))
    }

    /// About how many tokens its messages add to a request.
    pub fn estimated_tokens(&self) -> u64 {
        let messages = self.messages().unwrap_or_default();
        Prompt { messages, ..Prompt::default() }.estimated_tokens()
    }

    /// Whether both cases ask the same thing at the same point of a conversation.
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

    /// Returns a text that tells this case from those with the same query but another history or
    /// other arguments.
    pub fn context(&self) -> String {
        match (&self.history[..], &self.after_query[..], &self.arguments, &self.expect_not[..]) {
            ([], [], None, []) => String::new(),
            setting => fingerprint(serde_json::json!(setting).to_string())[..12].to_owned(),
        }
    }
}

/// A case may have extra keys, but a misspelling of one of ours would silently drop a check.
fn placed(case: Case, written: &Value, line: usize) -> Result<Case> {
    const OPTIONAL: [&str; 6] =
        ["history", "after_query", "expect_not", "arguments", "args", "expected_arguments"];
    const OTHERS: [&str; 16] = [
        "query",
        "expect",
        "expected",
        "labelled_by",
        "label_kept",
        "should_trigger",
        "",
        "index",
        "lang",
        "language",
        "kind",
        "group",
        "reason",
        "why",
        "difficulty",
        "unnamed: 0",
    ];
    let mut unread = Vec::new();
    // A key such as `expect_note` is the author's own, and not a typo.
    for (key, value) in
        written.as_object().into_iter().flatten().filter(|(key, _)| !key.contains("note"))
    {
        if let Some(meant) = text::slip_for(key, &OPTIONAL) {
            bail!("line {line}: {}", formats::unknown_key(key, meant))
        }
        let is_known = OPTIONAL.contains(&key.as_str()) || OTHERS.contains(&key.as_str());
        unread.extend((!is_known && Unread::matters(key, value)).then(|| key.clone()));
    }
    Ok(Case { line, unread, ..case })
}

/// One line for each key of the file that we do not honour.
pub fn warnings(path: &Path, cases: &[Case]) -> Vec<String> {
    let mut unread = Unread::default();
    for case in cases {
        case.unread.iter().for_each(|key| unread.add(key, &format!("line {}", case.line)));
    }
    unread.warnings().map(|warning| format!("{}: {warning}", path.display())).collect()
}

/// The skill whose folder holds a file, or beside whose folder skill-creator keeps its workspace.
fn skill_around(path: &Path) -> Option<String> {
    let in_folder = |folder: &Path| {
        let beside = folder.to_str()?.trim_end_matches("-workspace");
        manifest::read(&Path::new(beside).join("SKILL.md"), Home::Named).ok()
    };
    Some(path.canonicalize().ok()?.ancestors().find_map(in_folder)?.name)
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// `only_skill` is the one that `should_trigger` is about, unless the file's place names another.
pub fn read(path: &Path, only_skill: Option<String>) -> Result<Vec<Case>> {
    let subject = std::cell::LazyCell::new(|| skill_around(path).or(only_skill));
    files::load(path, |source| {
        let mut cases = match extension(path).as_str() {
            "yaml" | "yml" => from_yaml(source)?,
            "csv" | "tsv" => from_table(source)?,
            _ => from_json(source)?,
        };
        for case in &mut cases {
            if let Some(should) = case.should_trigger.take().filter(|_| case.expect.is_none()) {
                let skill = subject.clone().with_context(|| format!(
                    "line {}: `should_trigger` is about one skill: keep the file in that skill's folder, or give `expect` or `expect_not`",
                    case.line
                ))?;
                if should { case.expect = Some(vec![skill]) } else { case.expect_not.push(skill) }
            }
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
    let entries = match source.trim_start().starts_with('[') {
        true => formats::json::<Value>(source).and_then(|_| {
            Ok(serde_json::from_str::<Vec<&RawValue>>(source)?
                .into_iter()
                .map(RawValue::get)
                .collect())
        })?,
        false => formats::json_values(source)?,
    };
    let (mut line, mut counted) = (1, 0);
    let read = |entry: &str| {
        let offset = formats::offset_in(source, entry);
        line += source[std::mem::replace(&mut counted, offset)..offset].matches('\n').count();
        placed(formats::json_from_line(entry, line)?, &formats::json_from_line(entry, line)?, line)
    };
    entries.into_iter().map(read).collect()
}

fn from_yaml(source: &str) -> Result<Vec<Case>> {
    #[derive(Deserialize)]
    struct Wrapped {
        cases: Vec<Spanned<Case>>,
    }
    let root = formats::yaml::<Value>(source)?;
    let (cases, written) = match root.is_object() {
        true => (formats::versioned_yaml::<Wrapped>(source, 1)?.cases, &root["cases"]),
        false => (formats::yaml(source)?, &root),
    };
    let read = |(index, case): (usize, Spanned<Case>)| {
        placed(case.value, &written[index], case.referenced.line() as usize)
    };
    let mut cases: Vec<_> = cases.into_iter().enumerate().map(read).collect::<Result<_>>()?;
    let at_top = root.as_object().into_iter().flatten();
    let at_top = at_top.filter(|(key, value)| *key != "cases" && Unread::matters(key, value));
    if let Some(first) = cases.first_mut() {
        first.unread.extend(at_top.map(|(key, _)| key.clone()));
    }
    Ok(cases)
}

fn from_table(source: &str) -> Result<Vec<Case>> {
    let read = |(line, row): table::NumberedRecord| {
        let row = Value::from(row);
        placed(formats::json_from_line(&row.to_string(), line)?, &row, line)
    };
    let ((line, header), rows) = table::rows(source)?;
    placed(Case::default(), &header.into(), line)?;
    rows.into_iter().map(read).collect()
}
