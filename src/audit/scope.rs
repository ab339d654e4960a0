//! Which sessions an audit reads.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use crate::host::Program;
use crate::recording::source;

#[derive(Clone, Default)]
pub struct AuditScope {
    /// Transcripts, or folders of them. With none, the agents' own folders are read.
    pub paths: Vec<PathBuf>,
    /// Sessions of other folders than the current one count too.
    pub all: bool,
    /// Sessions that ended before this are left out.
    pub since: Option<Timestamp>,
    /// With none, the folders that each agent reads.
    pub skills: Vec<PathBuf>,
}

pub struct SessionFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// The user gave its very name.
    pub is_named: bool,
}

/// A file that could not be read, or not all of it.
#[derive(Clone, Serialize)]
pub struct UnreadableFile {
    pub path: String,
    pub reason: String,
}

impl UnreadableFile {
    pub fn new(path: &Path, reason: impl ToString) -> Self {
        Self { path: path.display().to_string(), reason: reason.to_string() }
    }
}

/// Whether a folder is the current one, or under it.
pub fn is_here(folder: &Path) -> bool {
    static HERE: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap_or_default());
    folder.starts_with(&*HERE)
        || folder
            .canonicalize()
            .is_ok_and(|real| HERE.canonicalize().is_ok_and(|here| real.starts_with(here)))
}

/// Names the files in the current folder that show that an agent is used here.
pub fn describe_signs() -> Option<String> {
    let signs = [".claude/skills", ".agents/skills", ".mcp.json"];
    let found: Vec<_> = signs.into_iter().filter(|path| Path::new(path).exists()).collect();
    (!found.is_empty())
        .then(|| format!("This folder has {}, so an agent works here.", found.join(" and ")))
}

impl AuditScope {
    pub fn roots(&self) -> Vec<PathBuf> {
        match self.paths.is_empty() {
            true => vec![
                Program::Claude.home().join("projects"),
                Program::Codex.home().join("sessions"),
            ],
            false => self.paths.clone(),
        }
    }

    /// Whether a session that worked in this folder counts.
    pub fn takes(&self, folder: Option<&Path>) -> bool {
        self.all || !self.paths.is_empty() || folder.is_some_and(is_here)
    }

    /// Each file once, and the folders that cannot be read.
    pub fn candidates(&self) -> Result<(Vec<SessionFile>, Vec<UnreadableFile>)> {
        let (mut candidates, mut damaged) = (Vec::new(), Vec::new());
        let mut known = std::collections::HashSet::new();
        for root in self.roots().into_iter().filter(|root| !self.paths.is_empty() || root.exists())
        {
            let is_named = !root.metadata().with_context(|| root.display().to_string())?.is_dir();
            let found =
                if is_named { vec![Ok(root.clone())] } else { source::files_in(&root, &["jsonl"]) };
            for path in found {
                match path {
                    Ok(path)
                        if known.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) =>
                    {
                        let bytes = path.metadata().map_or(0, |file| file.len());
                        candidates.push(SessionFile { path, bytes, is_named });
                    }
                    Ok(_) => {}
                    Err(error) => {
                        damaged.push(UnreadableFile::new(error.path().unwrap_or(&root), &error))
                    }
                }
            }
        }
        Ok((candidates, damaged))
    }
}
