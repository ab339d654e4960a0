//! A new text for one of a skill's descriptions, and how it goes into the skill's file.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Field, Home, Skill, dialects, manifest};
use crate::support::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub skill: String,
    pub field: Field,
    pub before: String,
    pub after: String,
}

impl Skill {
    pub fn text_of(&self, field: &Field) -> &str {
        match field {
            Field::Description => self.own_description(),
            Field::Parameter(name) => {
                self.parameters["properties"][name]["description"].as_str().unwrap_or_default()
            }
        }
    }

    /// The same skill with another text in one field. Its file stays as it is.
    pub fn with_text(mut self, field: &Field, new: &str) -> Self {
        let Field::Parameter(name) = field else { return self.described(new) };
        let schema = self.parameters.get_mut("properties").and_then(|all| all.get_mut(name));
        if let Some(keywords) = schema.and_then(|schema| schema.as_object_mut()) {
            keywords.insert("description".into(), new.into());
        }
        self
    }

    /// The skill as `source`, a text of its file, defines it.
    pub(super) fn as_defined_in(&self, source: &str) -> Result<Self> {
        match self.home() {
            Some(_) => manifest::parse(source, &self.path, Home::Named),
            None => dialects::find(source, self),
        }
    }
}

impl Edit {
    pub fn of(skill: &Skill, field: Field, after: &str) -> Self {
        let (before, after) = (skill.text_of(&field).to_owned(), after.trim().to_owned());
        Self { skill: skill.name.clone(), field, before, after }
    }

    pub fn reversed(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone(), ..self.clone() }
    }

    /// Names the skill, and the parameter if the edit is to one.
    pub fn title(&self) -> String {
        match &self.field {
            Field::Description => self.skill.clone(),
            Field::Parameter(name) => format!("{}, parameter {name}", self.skill),
        }
    }

    /// The text of the skill's file with this edit, and all else as its author wrote it.
    pub(super) fn apply(&self, skill: &Skill, source: &str) -> Result<String> {
        let Self { field, before, after, .. } = self;
        let present = skill.as_defined_in(source).context("it does not load")?;
        if present.text_of(field) == after {
            return Ok(source.to_owned());
        }
        ensure!(
            text::squeeze(present.text_of(field)) == text::squeeze(before),
            "the {field} of {} was edited meanwhile, and stays as it is",
            self.skill
        );
        let edited = match skill.home() {
            Some(_) => manifest::with_text(source, field, after)?,
            None => dialects::with_text(source, skill, field, after)?,
        };
        ensure!(
            skill.as_defined_in(&edited).is_ok_and(|edited| edited.text_of(field) == after),
            "{} would not load with its new {field}: edit it by hand",
            self.skill
        );
        Ok(edited)
    }
}
