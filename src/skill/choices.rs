//! What the user has switched off and what they have trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::support::files;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub disabled: BTreeSet<String>,
    pub trusted_folders: BTreeSet<PathBuf>,
    /// The folders whose commands may run, but only in a sandbox with no extra access.
    pub confined_folders: BTreeSet<PathBuf>,
    /// The fingerprints of the sandbox grants that the user has seen and trusted.
    pub trusted_grants: BTreeSet<String>,
    /// Each settings file, with a fingerprint of the guarded settings that the user saw.
    pub trusted_settings: BTreeMap<PathBuf, String>,
}

#[derive(Clone)]
pub struct ChoicesFile(PathBuf);

impl ChoicesFile {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("choices.json"))
    }

    pub fn read(&self) -> Result<Choices> {
        files::read_record(&self.0)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Choices) -> T) -> Result<()> {
        let mut choices = self.read()?;
        change(&mut choices);
        files::write_record(&self.0, &choices)
    }
}
