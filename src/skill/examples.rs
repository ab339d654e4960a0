//! Example requests that a model wrote for the router. They are kept apart, so that no one's file is edited.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Skill;
use crate::support::files;

#[derive(Default, Serialize, Deserialize)]
pub struct Examples {
    skills: BTreeMap<String, StoredExamples>,
}

#[derive(Serialize, Deserialize)]
struct StoredExamples {
    written_by: String,
    examples: Vec<String>,
}

/// Returns the key of a skill's examples. Its name is not enough, since other libraries may use the
/// same one.
fn key(skill: &Skill) -> String {
    let path = std::path::absolute(&skill.path).unwrap_or_default();
    format!(
        "{}#{}/{}",
        path.display(),
        skill.domain,
        skill.declared_name.as_deref().unwrap_or_default()
    )
}

impl Examples {
    pub fn file(data_dir: &Path) -> PathBuf {
        data_dir.join("examples.json")
    }

    pub fn read(data_dir: &Path) -> Result<Self> {
        files::read_record(&Self::file(data_dir))
    }

    pub fn save(&self, data_dir: &Path) -> Result<()> {
        files::write_record(&Self::file(data_dir), self)
    }

    pub fn set(&mut self, skill: &Skill, written_by: &str, examples: Vec<String>) {
        self.skills
            .insert(key(skill), StoredExamples { written_by: written_by.to_owned(), examples });
    }

    pub fn give_to(&self, skills: &mut [Skill]) {
        for skill in skills.iter_mut().filter(|_| !self.skills.is_empty()) {
            if let Some(written) = self.skills.get(&key(skill)) {
                skill.examples.extend_from_slice(&written.examples);
                skill.written_examples = written.examples.len();
            }
        }
    }
}
