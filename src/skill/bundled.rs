//! The skills inside the binary. They unpack into the data folder when they must run or be edited.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use include_dir::{Dir, DirEntry, File, include_dir};
use serde::{Deserialize, Serialize};

use super::manifest::{self, Fields};
use super::{Home, Loaded};
use crate::support::{files, fingerprint};

static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");
/// Each bundled manifest's path, with its front matter as `build.rs` read it.
const FRONT_MATTER: &str = include_str!(concat!(env!("OUT_DIR"), "/front_matter.json"));

/// What each file held when it was unpacked. A file that still holds that is ours to upgrade;
/// any other is the user's edit, and wins.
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
    for (file, fields) in manifests()? {
        let (path, home) = (root.join(file.path()), Home::Bundled(root.to_owned()));
        let skill = if unpacked.is_edited(root, file) {
            manifest::read(&path, home)
        } else {
            manifest::from_fields(fields, &String::from_utf8_lossy(file.contents()), &path, home)
        };
        loaded.add(&path, skill);
    }
    Ok(loaded)
}

fn manifests() -> Result<impl Iterator<Item = (&'static File<'static>, Fields)>> {
    let manifests: Vec<(PathBuf, Fields)> = serde_json::from_str(FRONT_MATTER)?;
    Ok(manifests.into_iter().filter_map(|(path, fields)| Some((SKILLS.get_file(path)?, fields))))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skill::discover::is_manifest;

    #[test]
    fn the_build_reads_every_manifest_as_a_run_would() {
        let read = |file: &'static File| {
            (file.path(), manifest::fields(file.contents_utf8().unwrap()).unwrap())
        };
        let files = all_files(&SKILLS).into_iter().filter(|file| is_manifest(file.path()));
        let built = manifests().unwrap().map(|(file, fields)| (file.path(), fields));
        assert_eq!(Vec::from_iter(built), Vec::from_iter(files.map(read)));
    }
}
