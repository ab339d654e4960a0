//! Adds to a JSON Lines file of cases, and changes single cases in it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::cases::{self, Case};
use crate::recording::{RecordedStep, Recording};
use crate::skill::Library;
use crate::support::clock::Clock;
use crate::support::{edit, files, formats};

/// A file of cases. Every change reads it again, so that what others have written meanwhile stays.
pub struct Casebook(PathBuf);

/// A person's decision on a label that a model chose.
pub enum Review {
    Keep,
    /// With no name, the case needs no skill.
    Relabel(Option<String>),
    Drop,
}

impl Casebook {
    /// What to tell the user once cases were taken from a conversation.
    pub const PRIVATE: &str =
        "They hold the conversation's messages and tool results, so only you can read the file.";

    /// Refuses a file that cases cannot be added to.
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(
            !["yaml", "yml", "csv", "tsv", "json"].contains(&cases::extension(path).as_str()),
            "{} is not JSON Lines, and adding to it would rewrite it; name a .jsonl file",
            path.display()
        );
        edit::check(path, |source| entries(source).map(|_| source.to_owned()))?;
        Ok(Self(path.to_owned()))
    }

    pub fn cases(&self) -> Result<Vec<Case>> {
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        Ok(files::load(&self.0, entries)?.into_iter().map(|(_, case)| case).collect())
    }

    /// Adds the cases that the file does not have yet, and returns their number.
    pub fn add(&self, cases: &[Case]) -> Result<usize> {
        let mut added = 0;
        edit::change(&self.0, |source| {
            let mut known: Vec<_> = entries(source)?.into_iter().map(|(_, case)| case).collect();
            let old = known.len();
            for case in cases {
                if !known.iter().any(|other| other.repeats(case)) {
                    known.push(case.clone());
                }
            }
            added = known.len() - old;
            Ok(with_lines(source, &known[old..]))
        })?;
        Ok(added)
    }

    /// Adds cases from a conversation in the same way.
    pub fn take(&self, cases: &[Case]) -> Result<usize> {
        edit::make_private(&self.0)?;
        self.add(cases)
    }

    /// Takes a case from a conversation, in place of any for the same request.
    pub fn pin(&self, case: &Case) -> Result<()> {
        edit::make_private(&self.0)?;
        edit::change(&self.0, |source| {
            let mut kept = source.to_owned();
            for (place, _) in entries(source)?.iter().rev().filter(|(_, old)| old.repeats(case)) {
                remove(&mut kept, place);
            }
            Ok(with_lines(&kept, std::slice::from_ref(case)))
        })
    }

    /// Applies a review. A case that is not in the file yet came from a conversation, and is added
    /// unless the review drops it.
    pub fn review(&self, case: &Case, review: &Review) -> Result<()> {
        if !matches!(review, Review::Drop) && !self.cases()?.iter().any(|old| old.repeats(case)) {
            self.take(std::slice::from_ref(case))?;
        }
        edit::change(&self.0, |source| {
            let mut edited = source.to_owned();
            let found = entries(source)?.into_iter().find(|(_, old)| old.repeats(case));
            let Some((place, _)) = found else { return Ok(edited) };
            let mut fields: serde_json::Map<_, _> = formats::json(&source[place.clone()])?;
            match review {
                Review::Keep => drop(fields.insert("label_kept".into(), true.into())),
                Review::Relabel(name) => {
                    let of_old_label = ["expected", "expect_not", "arguments", "labelled_by"];
                    fields.retain(|key, _| !of_old_label.contains(&key.as_str()));
                    fields.insert("expect".into(), name.iter().cloned().collect());
                }
                Review::Drop => {
                    remove(&mut edited, &place);
                    return Ok(edited);
                }
            }
            edited.replace_range(place, &Value::from(fields).to_string());
            Ok(edited)
        })
    }
}

/// Each case, with where it is written.
fn entries(source: &str) -> Result<Vec<(Range<usize>, Case)>> {
    ensure!(
        !source.trim_start().starts_with('['),
        "it holds a JSON list, and cases can only be added to JSON Lines; name another .jsonl file"
    );
    let read = |written: &str| {
        let start = formats::offset_in(source, written);
        let case = formats::json(written)
            .or_else(|_| formats::json_from_line(written, formats::line_at(source, start)))?;
        Ok((start..start + written.len(), case))
    };
    let all = formats::json_values(source).and_then(|all| all.into_iter().map(read).collect());
    all.context("it is not a JSON Lines file of cases")
}

fn with_lines(source: &str, cases: &[Case]) -> String {
    let lines: String = cases.iter().map(|case| format!("{}\n", json!(case))).collect();
    let lacks_line_end = !source.is_empty() && !source.ends_with('\n') && !lines.is_empty();
    [source, if lacks_line_end { "\n" } else { "" }, &lines].concat()
}

fn remove(source: &mut String, place: &Range<usize>) {
    let line_end = usize::from(source[place.end..].starts_with('\n'));
    source.replace_range(place.start..place.end + line_end, "");
}

/// Turns each turn into a case, labelled with the model's first pick. `own` restores our skills'
/// names.
pub fn turns_of(recording: &Recording, own: &Library, clock: &Clock) -> Vec<Case> {
    let case = |step: &RecordedStep| {
        let request = step.recorded();
        let picked = request.picks(step.reply.as_deref()?, clock).into_iter().next();
        let known = |name: &str| own.get(name).filter(|_| !step.request.is_recorded);
        let expect = picked
            .map(|pick| known(&pick.name).map_or(pick.name.clone(), |skill| skill.name.clone()));
        let case = Case::at_end_of(&request.conversation(), &step.query, Vec::from_iter(expect));
        let is_whole = !case.query.trim().is_empty() && case.messages().is_ok();
        is_whole.then(|| Case { labelled_by: Some(step.request.model.clone()), ..case })
    };
    recording
        .steps
        .chunk_by(|a, b| a.turn == b.turn)
        .filter_map(|turn| turn.iter().find_map(case))
        .collect()
}
