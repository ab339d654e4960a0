//! The skills inside the binary. They unpack into the data folder when they must run or be edited.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use include_dir::{Dir, DirEntry, File, include_dir};
use serde::{Deserialize, Serialize};

use super::discover::is_manifest;
use super::{Home, Loaded, manifest};
use crate::support::{files, fingerprint};

static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");
pub const SYSTEM_PROMPT: &str = include_str!("../../skills/system-prompt.txt");

/// What each file held when it was unpacked. We upgrade a file only if it still holds that, so the
/// user's edits stay.
#[derive(Default, Serialize, Deserialize)]
struct Unpacked {
    files: BTreeMap<PathBuf, String>,
}

impl Unpacked {
    fn path(root: &Path) -> PathBuf {
        root.join("unpacked.json")
    }

    fn is_edited(&self, root: &Path, file: &File) -> bool {
        std::fs::read(root.join(file.path()))
            .is_ok_and(|content| self.files.get(file.path()) != Some(&fingerprint(content)))
    }
}

fn all_files(dir: &'static Dir) -> Vec<&'static File<'static>> {
    let expand = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(dir) => all_files(dir),
        DirEntry::File(file) => vec![file],
    };
    dir.entries().iter().flat_map(expand).collect()
}

pub fn load(root: &Path) -> Result<Loaded> {
    let unpacked: Unpacked = files::read_record(&Unpacked::path(root))?;
    let mut loaded = Loaded::default();
    for file in all_files(&SKILLS).into_iter().filter(|file| is_manifest(file.path())) {
        let (path, home) = (root.join(file.path()), Home::Bundled(root.to_owned()));
        let skill = if unpacked.is_edited(root, file) {
            manifest::read(&path, home)
        } else {
            manifest::parse(&String::from_utf8_lossy(file.contents()), &path, home)
        };
        loaded.add(&path, skill);
    }
    Ok(loaded)
}

pub fn unpack(root: &Path) -> Result<()> {
    let mut unpacked: Unpacked = files::read_record(&Unpacked::path(root))?;
    let mut changed = false;
    for file in all_files(&SKILLS) {
        let (path, current) = (root.join(file.path()), fingerprint(file.contents()));
        if !path.exists()
            || unpacked.files.get(file.path()) != Some(&current) && !unpacked.is_edited(root, file)
        {
            files::replace(&path, file.contents())?;
            unpacked.files.insert(file.path().to_owned(), current);
            changed = true;
        }
    }
    if changed { files::write_record(&Unpacked::path(root), &unpacked) } else { Ok(()) }
}

/// Makes sure that a skill's files are on disk.
pub fn ensure_on_disk(skill: &super::Skill) -> Result<()> {
    match skill.home() {
        Some(Home::Bundled(root)) => unpack(root),
        _ => Ok(()),
    }
}

/// Whether unpacking into `root` would create `path`.
pub fn contains(root: &Path, path: &Path) -> bool {
    path.strip_prefix(root).is_ok_and(|inside| SKILLS.contains(inside))
}
