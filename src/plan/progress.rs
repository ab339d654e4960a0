//! What an unfinished run of a workflow has done, so that running it again repeats no write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::support::{files, fingerprint};

#[derive(Clone)]
pub struct Runs(PathBuf);

/// The data of one step's finished calls, by the fingerprint of each call.
pub type Finished = Map<String, Value>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Part of each step's idempotency key.
    pub id: String,
    /// By step. Reads are kept too: read again, they could change a write's arguments.
    pub done: BTreeMap<String, Finished>,
    /// The inputs that its finished steps rest on, once it has stopped at a plain failure.
    /// A run that agrees on these is the same run, with its other inputs mended.
    pub rests_on: Option<Map<String, Value>>,
    #[serde(skip)]
    path: PathBuf,
}

impl Runs {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("unfinished-runs"))
    }

    /// A run belongs to the file's path, not its text, so that mending the file keeps the run.
    pub(super) fn begin(&self, file: &Path, inputs: &Map<String, Value>, id: &str) -> Progress {
        let sorted: BTreeMap<_, _> = inputs.iter().collect();
        let folder = self.0.join(fingerprint(file.as_os_str().as_encoded_bytes()));
        let path = folder.join(format!("{}.json", fingerprint(json!(sorted).to_string())));
        Progress { id: id.to_owned(), path, ..Progress::default() }
    }
}

impl Progress {
    /// The unfinished run that this one goes on with, or else itself.
    pub fn or_unfinished(self, inputs: &Map<String, Value>) -> Result<Self> {
        let is_mended_here = |other: &PathBuf| {
            let rests_on = files::read_record::<Self>(other).ok().and_then(|run| run.rests_on);
            rests_on.is_some_and(|settled| {
                settled.iter().all(|(name, value)| inputs.get(name).unwrap_or_default() == value)
            })
        };
        if !self.path.exists() {
            let others = files::folder_of(&self.path).read_dir().into_iter().flatten().flatten();
            let mended = others.map(|entry| entry.path()).filter(is_mended_here);
            match mended.max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok()) {
                Some(latest) => std::fs::rename(latest, &self.path)?,
                None => return Ok(self),
            }
        }
        Ok(Self { path: self.path.clone(), rests_on: None, ..files::read_record(&self.path)? })
    }

    pub fn save(&self) -> Result<()> {
        files::write_record(&self.path, self)
    }

    pub fn forget(&self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
