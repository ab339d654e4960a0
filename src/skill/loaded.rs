//! What reading some files gave, before it is a library.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Skill;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkippedPart {
    /// A file, or one definition in it.
    File,
    /// An MCP server that the file names.
    Server,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skipped {
    pub path: PathBuf,
    pub reason: String,
    #[serde(skip)]
    pub part: SkippedPart,
}

#[derive(Clone, Default)]
pub struct Loaded {
    pub skills: Vec<Skill>,
    pub skipped: Vec<Skipped>,
    /// Warnings about the keys that we ignore, each with its file.
    pub warnings: Vec<String>,
}

impl Loaded {
    pub fn add(&mut self, path: &Path, skill: anyhow::Result<Skill>) {
        match skill {
            Ok(skill) => self.skills.push(skill),
            Err(error) => self.skipped.push(Skipped {
                path: path.to_owned(),
                reason: format!("{error:#}"),
                part: SkippedPart::File,
            }),
        }
    }

    pub fn skip_server(&mut self, path: &Path, reason: String) {
        self.skipped.push(Skipped { path: path.to_owned(), reason, part: SkippedPart::Server });
    }

    pub fn warn(&mut self, path: &Path, warning: String) {
        self.warnings.push(format!("{}: {warning}", path.display()));
    }

    pub fn extend(&mut self, other: Self) {
        self.skills.extend(other.skills);
        self.skipped.extend(other.skipped);
        self.warnings.extend(other.warnings);
    }
}
