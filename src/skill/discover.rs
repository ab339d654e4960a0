//! Finds the `SKILL.md` files under a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Home, Loaded, Skipped, SkippedPart, manifest};
use crate::support::limits;

const NEVER_ENTERED: [&str; 6] =
    [".git", "node_modules", ".venv", "venv", "__pycache__", ".mypy_cache"];

pub fn is_manifest(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
}

/// The real paths of the folders that a walk has entered.
#[derive(Default)]
struct Visits {
    all: HashSet<PathBuf>,
    /// From the root down. Resolving a path costs a system call for each part, so only links are resolved.
    open: Vec<PathBuf>,
}

impl Visits {
    fn enter(&mut self, folder: &walkdir::DirEntry) -> bool {
        self.open.truncate(folder.depth());
        let real = match self.open.last() {
            Some(_) if NEVER_ENTERED.iter().any(|name| folder.file_name() == *name) => {
                return false;
            }
            Some(parent) if !folder.path_is_symlink() => parent.join(folder.file_name()),
            _ => folder.path().canonicalize().unwrap_or_else(|_| folder.path().to_owned()),
        };
        self.open.push(real.clone());
        self.all.insert(real)
    }
}

/// Every file under `root`, in name order. Links are followed, and each folder is entered once.
pub fn walk(root: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> {
    let mut visits = Visits::default();
    walkdir::WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(move |entry| !entry.file_type().is_dir() || visits.enter(entry))
        .filter(|entry| {
            entry.as_ref().map_or_else(
                |error| error.loop_ancestor().is_none(),
                |entry| entry.file_type().is_file(),
            )
        })
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
}

pub fn holds_skills(root: &Path) -> bool {
    root.is_dir() && walk(root).flatten().any(|path| is_manifest(&path))
}

pub fn load(root: &Path, home: &Home) -> Loaded {
    let mut loaded = Loaded::default();
    let mut manifests = Vec::new();
    for entry in walk(root) {
        match entry {
            Ok(path)
                if is_manifest(&path)
                    && path.iter().count() > root.iter().count() + limits::FOLDER_DEPTH + 1 =>
            {
                loaded.add(
                    &path,
                    Err(anyhow::anyhow!(
                        "it is over the limit of {} folders deep",
                        limits::FOLDER_DEPTH
                    )),
                )
            }
            Ok(path) if is_manifest(&path) => manifests.push(path),
            Ok(_) => {}
            Err(error) => {
                let reason = error
                    .io_error()
                    .map_or_else(|| error.to_string(), |cause| format!("cannot be read: {cause}"));
                loaded.skipped.push(Skipped {
                    path: error.path().unwrap_or(root).to_owned(),
                    reason,
                    part: SkippedPart::File,
                });
            }
        }
    }
    let skills: Vec<_> =
        manifests.par_iter().map(|path| manifest::read(path, home.clone())).collect();
    manifests.iter().zip(skills).for_each(|(path, skill)| loaded.add(path, skill));
    loaded
}
