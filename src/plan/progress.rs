//! What an unfinished run of a workflow has done, so that running it again repeats no write.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::support::{files, fingerprint, random_id};

#[derive(Clone)]
pub struct Runs(PathBuf);

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// Part of each step's idempotency key.
    pub id: String,
    /// The data of finished steps. Reads are kept too: read again, they could change a write's arguments.
    pub done: Map<String, Value>,
    #[serde(skip)]
    path: PathBuf,
}

impl Runs {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("unfinished-runs"))
    }

    /// `identity` says which workflow, with which inputs.
    pub(super) fn open(&self, identity: &str, fresh: bool) -> Result<Progress> {
        let path = self.0.join(format!("{}.json", fingerprint(identity)));
        let stored: Progress = if fresh { Progress::default() } else { files::read_record(&path)? };
        let id = if stored.id.is_empty() { random_id(12) } else { stored.id };
        Ok(Progress { id, done: stored.done, path })
    }
}

impl Progress {
    pub fn save(&self) -> Result<()> {
        files::write_record(&self.path, self)
    }

    pub fn forget(&self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
