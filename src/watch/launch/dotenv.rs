//! The `.env` files that an agent may load. Its loader leaves a variable that we have set as it is,
//! so we must know what the file would have given.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use crate::support::{files, limits, text, variables};

const NEVER_LOADED: [&str; 5] = ["example", "sample", "template", "dist", "bak"];

pub struct EnvFile {
    pub path: PathBuf,
    /// The command, or a script in it, shows that this file is loaded.
    pub is_surely_loaded: bool,
    values: BTreeMap<String, String>,
}

/// What can be read of an agent without running it.
pub struct Project {
    pub files: Vec<EnvFile>,
    /// The command's words, and the text of the scripts among them.
    pub code: String,
}

impl Project {
    pub fn of(command: &[OsString]) -> Self {
        let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        // A word may be a flag with its value, or a whole line for a shell.
        let pieces = words.iter().flat_map(|word| word.split([' ', '=', ';']).chain([&**word]));
        let paths = pieces.filter(|piece| Path::new(piece).is_file());
        let (named, scripts): (Vec<_>, Vec<_>) =
            paths.filter_map(|path| std::path::absolute(path).ok()).partition(|path| is_env(path));
        let texts =
            scripts.iter().filter_map(|path| files::read_text(path, limits::SKILL_FILE).ok());
        let code = texts.fold(words.join(" "), |code, text| code + "\n" + &text);

        let here = std::env::current_dir().unwrap_or_default();
        let starts = scripts.iter().filter_map(|script| script.parent()).chain([here.as_path()]);
        let quoted = env_paths_in(&code);
        let in_code = starts.clone().flat_map(|start| quoted.iter().map(|path| start.join(path)));
        let in_code: Vec<_> = in_code.filter(|path| path.is_file()).collect();
        let near = starts.flat_map(|start| start.ancestors().flat_map(env_files_in));
        let mut paths: Vec<_> = named.iter().chain(&in_code).cloned().chain(near).collect();
        paths.sort();
        paths.dedup();
        // Node's loader looks in the current folder, and Python's from the script's folder upwards.
        let pythons = scripts.iter().filter(|script| script.extension().is_some_and(|e| e == "py"));
        let mut usual: Vec<_> = pythons
            .filter_map(|script| script.ancestors().map(|up| up.join(".env")).find(|f| f.is_file()))
            .collect();
        if usual.is_empty() {
            usual.push(here.join(".env"));
        }
        let read = |path: PathBuf| {
            let is_surely_loaded = named.contains(&path)
                || in_code.contains(&path)
                || named.is_empty()
                    && in_code.is_empty()
                    && usual.contains(&path)
                    && code.contains("dotenv");
            let values = values_in(&files::read_text(&path, limits::SKILL_FILE).ok()?);
            Some(EnvFile { path, is_surely_loaded, values })
        };
        Self { files: paths.into_iter().filter_map(read).collect(), code }
    }
}

impl EnvFile {
    /// The value as it is written.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The value with each `${NAME}` filled in.
    pub fn expanded(&self, name: &str) -> Result<Option<String>> {
        let own = |name: &str| Ok(self.get(name).map(str::to_owned));
        let value = self.get(name).map(|value| variables::expand_with(value, &own)).transpose();
        value.with_context(|| format!("{name} in {}", self.path.display()))
    }
}

fn is_env(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with(".env.") || name.ends_with(".env"))
        && !name.split('.').any(|part| NEVER_LOADED.contains(&part))
}

/// As in `load_dotenv("config/prod.env")`.
fn env_paths_in(code: &str) -> Vec<&Path> {
    let texts = code.split(['"', '\'']).filter(|text| !text.contains(char::is_whitespace));
    texts.map(Path::new).filter(|path| is_env(path)).collect()
}

fn env_files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| is_env(path) && path.is_file()).collect()
}

/// Line by line, because Python's and Node's loaders read on past lines at which dotenvy loses its
/// place, such as one with an apostrophe.
fn values_in(source: &str) -> BTreeMap<String, String> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r#"^\s*(?:export\s+)?(\w+)\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|([^\s#]*))"#,
        )
    });
    let pair = |line| {
        let found = LINE.captures(line)?;
        let value = found.iter().skip(2).flatten().next()?;
        Some((found[1].to_owned(), value.as_str().trim().to_owned()))
    };
    source.lines().filter_map(pair).collect()
}
