//! Shows Claude Code edited skills through temporary folders of links. The user's files stay as they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde_json::{Map, json};
use tempfile::TempDir;

use super::claude::{self, OneTurn};
use super::edits::{Edits, ListingEdit};
use super::program::{Program, in_project};
use super::snapshot::Snapshot;
use crate::recording::{Offered, Plugin, Recorded};
use crate::skill::discover;

/// What a copy has at a path, in place of what the real folder has.
enum Replacement {
    Text(String),
    Link(PathBuf),
    Nothing,
}

/// By the path within the folder.
type Replacements = BTreeMap<PathBuf, Replacement>;

pub struct SkillOverlay {
    pub turn: OneTurn,
    _folder: TempDir,
}

impl SkillOverlay {
    pub fn new(edits: &Edits, snapshot: &Snapshot, own: &Recorded) -> Result<Self> {
        let (folder, mut turn) = (tempfile::tempdir()?, OneTurn::new(&snapshot.question));
        let (mut in_home, mut switched) = (Replacements::new(), Map::new());
        let mut in_plugins = BTreeMap::<&str, (&Plugin, Replacements)>::new();
        for (name, edit) in edits {
            let entry = own.find(name).context("the agent does not list it")?;
            let plugin = name.split_once(':').and_then(|(plugin, skill)| {
                Some((snapshot.plugins.iter().find(|known| known.name == plugin)?, skill))
            });
            match (plugin, edit) {
                (Some((plugin, skill)), _) => {
                    let new = match edit {
                        ListingEdit::Describe(text) => manifest(entry, text),
                        // With an empty description, it would not be listed at all.
                        ListingEdit::NameOnly => manifest(entry, " "),
                        ListingEdit::Remove => Replacement::Nothing,
                    };
                    let (_, files) =
                        in_plugins.entry(&plugin.name).or_insert((plugin, BTreeMap::new()));
                    files.insert(file_of(plugin, skill).context("its file was not found")?, new);
                }
                (None, ListingEdit::Describe(text)) => {
                    // The name is the agent's word, and must stay one folder.
                    let name = Path::new(name).file_name().context("its name is no folder's")?;
                    in_home.insert(
                        Path::new("skills").join(name).join("SKILL.md"),
                        manifest(entry, text),
                    );
                }
                (None, ListingEdit::NameOnly) => {
                    drop(switched.insert(name.clone(), json!("name-only")))
                }
                (None, ListingEdit::Remove) => drop(switched.insert(name.clone(), json!("off"))),
            }
        }
        if !switched.is_empty() {
            turn.settings.insert("skillOverrides".into(), switched.into());
        }
        if !in_home.is_empty() {
            let home = folder.path().join("home");
            keep_project_together(&mut in_home);
            in_home.insert(".credentials.json".into(), Replacement::Nothing);
            in_home.insert(".claude.json".into(), Replacement::Link(claude::state_file()));
            copy(&Program::Claude.home(), &home, Path::new(""), &in_home)?;
            turn.home = Some(home);
        }
        for (number, (plugin, files)) in in_plugins.into_values().enumerate() {
            // A plugin with no manifest is named after its folder.
            let name = Path::new(&plugin.name).file_name().context("its plugin has no name")?;
            let root = folder.path().join(number.to_string()).join(name);
            copy(&plugin.root, &root, Path::new(""), &files)?;
            let is_other =
                |given: &PathBuf| given.canonicalize().ok() != plugin.root.canonicalize().ok();
            turn.question.plugins.retain(is_other);
            turn.question.plugins.push(root);
        }
        Ok(Self { turn, _folder: folder })
    }
}

/// No skill ever runs in a trial, so its copy needs no body.
fn manifest(entry: &Offered, shown: &str) -> Replacement {
    let description = json!(shown.replace("&lt;", "<").replace("&gt;", ">"));
    let name = entry.names().last().and_then(|name| name.rsplit(':').next());
    Replacement::Text(format!("---\nname: {}\ndescription: {description}\n---\n", json!(name)))
}

/// The path of a skill's or a command's file within its plugin.
fn file_of(plugin: &Plugin, skill: &str) -> Option<PathBuf> {
    let is_its = |file: &PathBuf| {
        discover::is_manifest(file) && file.parent().is_some_and(|folder| folder.ends_with(skill))
    };
    let folders = plugin.skill_folders();
    let file = folders.iter().flat_map(|folder| discover::walk(folder).flatten()).find(is_its);
    let command = plugin.root.join(format!("commands/{}.md", skill.replace(':', "/")));
    let file = file.or(command.is_file().then_some(command))?;
    Some(file.strip_prefix(&plugin.root).ok()?.to_owned())
}

/// A personal skill hides the project's of that name, and is listed before all of the project's.
/// So once one of those is edited, the others come along, and keep their order.
fn keep_project_together(in_home: &mut Replacements) {
    let folders = in_project(&[".claude/skills"]);
    let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let skills: Vec<_> =
        entries.map(|entry| (Path::new("skills").join(entry.file_name()), entry.path())).collect();
    let is_personal = |place: &Path| Program::Claude.home().join(place).join("SKILL.md").exists();
    let is_edited = |place: &Path, all: &Replacements| all.contains_key(&place.join("SKILL.md"));
    if !skills.iter().any(|(place, _)| is_edited(place, in_home) && !is_personal(place)) {
        return;
    }
    for (place, real) in skills {
        if !is_edited(&place, in_home) && !is_personal(&place) {
            in_home.entry(place).or_insert(Replacement::Link(real));
        }
    }
}

/// Makes `within` of `target` as it is in `real`, but for `replacements`. Only the folders that lead
/// to one are real, so nothing is ever written through a link.
fn copy(real: &Path, target: &Path, within: &Path, replacements: &Replacements) -> io::Result<()> {
    fs::create_dir_all(target.join(within))?;
    let present = real.join(within).read_dir().into_iter().flatten().flatten();
    let replaced =
        replacements.keys().filter_map(|path| path.strip_prefix(within).ok()?.iter().next());
    let mut names: Vec<_> = present.map(|entry| entry.file_name()).collect();
    names.extend(replaced.map(ToOwned::to_owned));
    names.sort();
    names.dedup();
    for path in names.into_iter().map(|name| within.join(name)) {
        match replacements.get(&path) {
            Some(Replacement::Text(text)) => fs::write(target.join(&path), text)?,
            Some(Replacement::Link(other)) => link(other, &target.join(&path))?,
            Some(Replacement::Nothing) => {}
            None if replacements.keys().any(|deeper| deeper.starts_with(&path)) => {
                copy(real, target, &path, replacements)?
            }
            None => link(&real.join(&path), &target.join(&path))?,
        }
    }
    Ok(())
}

fn link(real: &Path, link: &Path) -> io::Result<()> {
    let real = std::path::absolute(real)?;
    #[cfg(unix)]
    return std::os::unix::fs::symlink(real, link);
    #[cfg(windows)]
    return match real.is_dir() {
        true => std::os::windows::fs::symlink_dir(real, link),
        false => std::os::windows::fs::symlink_file(real, link),
    };
}
