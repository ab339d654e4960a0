//! Adds to a JSON Lines file of cases, and changes single lines of it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::cases::{self, Case};
use crate::recording::{Recording, Step};
use crate::skill::Library;
use crate::support::clock::Clock;
use crate::support::{files, limits};

pub struct Casebook {
    path: PathBuf,
    /// As they were written, so that others' keys and spacing stay.
    lines: Vec<String>,
}

/// What a person makes of a model's label.
pub enum Review {
    Keep,
    /// With no name, the case needs no skill.
    Relabel(Option<String>),
    Drop,
}

impl Casebook {
    pub fn open(path: &Path) -> Result<Self> {
        if ["yaml", "yml", "csv", "tsv", "json"].contains(&cases::extension(path).as_str()) {
            bail!(
                "{} is not JSON Lines, and adding to it would rewrite it; name a .jsonl file",
                path.display()
            );
        }
        let text =
            if path.exists() { files::read_text(path, limits::INPUT_FILE)? } else { String::new() };
        Ok(Self { path: path.to_owned(), lines: text.lines().map(str::to_owned).collect() })
    }

    pub fn cases(&self) -> impl Iterator<Item = Case> {
        self.lines.iter().filter_map(|line| serde_json::from_str(line).ok())
    }

    fn place_of(&self, case: &Case) -> Option<usize> {
        self.lines
            .iter()
            .position(|line| serde_json::from_str(line).is_ok_and(|other| case.repeats(&other)))
    }

    pub fn has(&self, case: &Case) -> bool {
        self.place_of(case).is_some()
    }

    /// In place of any for the same request.
    pub fn pin(&mut self, case: &Case) {
        while let Some(old) = self.place_of(case) {
            self.lines.remove(old);
        }
        self.add(case);
    }

    pub fn add(&mut self, case: &Case) {
        self.lines.push(json!(case).to_string());
    }

    /// A case that is not in the file yet is added, unless it is dropped.
    pub fn review(&mut self, case: &Case, review: &Review) {
        let at = self.place_of(case).unwrap_or_else(|| {
            self.add(case);
            self.lines.len() - 1
        });
        let Ok(Value::Object(mut fields)) = self.lines[at].parse() else { return };
        match review {
            Review::Keep => drop(fields.insert("label_kept".into(), true.into())),
            Review::Relabel(name) => {
                let is_of_old_label = ["expected", "expect_not", "arguments", "labelled_by"];
                fields.retain(|key, _| !is_of_old_label.contains(&key.as_str()));
                fields.insert("expect".into(), name.iter().cloned().collect());
            }
            Review::Drop => return drop(self.lines.remove(at)),
        }
        self.lines[at] = Value::from(fields).to_string();
    }

    pub fn save(&self) -> Result<()> {
        let text: String = self.lines.iter().map(|line| format!("{line}\n")).collect();
        if self.path.exists() {
            files::rewrite(&self.path, &text)
        } else {
            files::create_new(&self.path, &text)
        }
    }
}

/// Each turn as a case, labelled with what the model picked first. `own` gives our skills their names back.
pub fn turns_of(recording: &Recording, own: &Library, clock: &Clock) -> Vec<Case> {
    let case = |step: &Step| {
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
