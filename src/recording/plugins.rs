//! Which plugin a skill or a file of servers belongs to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{files, formats};

const MANIFEST_FOLDERS: [&str; 2] = [".claude-plugin", ".codex-plugin"];

#[derive(Clone)]
pub struct Plugin {
    pub name: String,
    /// Everything under this folder is the plugin's.
    pub root: PathBuf,
}

impl Plugin {
    /// The one that a folder or a file belongs to.
    pub fn around(path: &Path) -> Option<Self> {
        Plugins::default().owner_of(&path.canonicalize().ok()?)
    }

    /// The usual one and those that its manifest adds, as far as they exist.
    pub fn skill_folders(&self) -> Vec<PathBuf> {
        let listed = match read_in(&self.root, "plugin.json")["skills"].take() {
            Value::Array(paths) => paths,
            one => vec![one],
        };
        let paths = listed.iter().filter_map(Value::as_str).chain(["skills"]);
        let mut folders: Vec<PathBuf> =
            paths.map(|path| self.root.join(path).components().collect()).collect();
        folders.retain(|folder| folder.is_dir());
        folders.dedup();
        folders
    }
}

/// Remembers what it has read, since many skills share their folders.
#[derive(Default)]
pub struct Plugins {
    declared: HashMap<PathBuf, Vec<Plugin>>,
    real: HashMap<PathBuf, PathBuf>,
}

impl Plugins {
    /// The absolute path of a file's folder. A link keeps its own name, which is the one that hosts see.
    pub fn folder_of(&mut self, file: &Path) -> PathBuf {
        let folder = files::folder_of(file);
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let Some(name) = folder.file_name() else { return real(folder) };
        let parent = files::folder_of(folder);
        self.real.entry(parent.to_owned()).or_insert_with(|| real(parent)).join(name)
    }

    /// `folder` is absolute.
    pub fn owner_of(&mut self, folder: &Path) -> Option<Plugin> {
        for above in folder.ancestors() {
            let declared = self.declared.entry(above.into()).or_insert_with(|| declared_in(above));
            if let Some(plugin) = declared.iter().find(|plugin| folder.starts_with(&plugin.root)) {
                return Some(plugin.clone());
            }
            // What lies in `.claude` is the project's own, even in a plugin's repository.
            if is_hosts_folder(above) {
                break;
            }
        }
        None
    }
}

pub fn is_hosts_folder(folder: &Path) -> bool {
    [".claude", ".agents", ".codex", ".opencode"].iter().any(|name| folder.ends_with(name))
}

/// Null if the folder has no such manifest.
fn read_in(folder: &Path, manifest: &str) -> Value {
    let paths = MANIFEST_FOLDERS.map(|hidden| folder.join(hidden).join(manifest));
    let load = |path: &PathBuf| files::load(path, formats::json::<Value>).ok();
    paths.iter().filter(|path| path.is_file()).find_map(load).unwrap_or_default()
}

/// The folder's own plugin, or else those that its marketplace defines.
fn declared_in(folder: &Path) -> Vec<Plugin> {
    let read = |file| read_in(folder, file);
    if let Some(name) = read("plugin.json")["name"].as_str() {
        return vec![Plugin { name: name.to_owned(), root: folder.to_owned() }];
    }
    let mut plugins = Vec::new();
    for entry in read("marketplace.json")["plugins"].as_array().into_iter().flatten() {
        let (Some(name), Some(source)) = (entry["name"].as_str(), entry["source"].as_str()) else {
            continue;
        };
        // Several plugins may share a source, and each list its own skills.
        let parts = match entry["skills"].as_array() {
            Some(skills) => skills.iter().filter_map(Value::as_str).collect(),
            None => vec!["."],
        };
        let plugin = |part| Plugin { name: name.to_owned(), root: folder.join(source).join(part) };
        plugins.extend(parts.into_iter().map(plugin));
    }
    plugins
}
