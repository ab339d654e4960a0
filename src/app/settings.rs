//! `skilldeck.toml`: the project's laid over the user's.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::meeting::Smtp;
use crate::meeting::office::Office;
use crate::router::{Offer, Recall};
use crate::skill::dialects::{self, ToolFile};
use crate::skill::{Effect, Sandbox, lint};
use crate::support::{files, fingerprint, formats, text};
use crate::wire::Protocol;

pub const FILE_NAME: &str = "skilldeck.toml";

/// The settings that a file in the current folder may set without being trusted. Every other
/// setting needs trust, including any that is added later.
const HARMLESS: [&str; 19] = [
    "version",
    "skills",
    "strict",
    "mcp_start_seconds",
    "profile",
    "lint",
    "recall",
    "offer",
    "top_k",
    "tags",
    "blend_usage",
    "cache_routes",
    "timezone",
    "theme",
    "system_prompt",
    "context_tokens",
    "max_model_calls",
    "max_same_calls",
    "model_timeout_seconds",
];
const HARMLESS_IN_A_PROFILE: [&str; 3] = ["skills", "tags", "system_prompt"];

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "version")]
    pub _version: Option<u32>,
    pub model: Option<String>,
    pub provider: Option<String>,
    pub base_url: Option<String>,
    pub protocol: Option<Protocol>,
    pub api_key_env: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub body: Map<String, Value>,
    pub model_timeout_seconds: Option<NonZeroUsize>,
    pub model_retries: Option<u8>,
    pub context_tokens: Option<NonZeroUsize>,
    pub system_prompt: Option<String>,
    pub max_model_calls: Option<NonZeroUsize>,
    pub max_same_calls: Option<NonZeroUsize>,

    pub skills: Vec<PathBuf>,
    pub strict: bool,
    pub sandbox: bool,
    pub overrides: BTreeMap<String, Override>,
    pub mcp_start_seconds: Option<NonZeroUsize>,
    pub profile: Option<String>,
    pub profiles: BTreeMap<String, Profile>,
    pub lint: LintSettings,

    pub recall: Recall,
    pub offer: Option<Offer>,
    pub top_k: Option<NonZeroUsize>,
    pub tags: Vec<String>,
    pub blend_usage: bool,
    pub cache_routes: bool,
    pub embedding_model: Option<String>,
    pub embedding_url: Option<String>,
    pub embedding_api_key_env: Option<String>,
    pub cases: Option<PathBuf>,

    pub timezone: Option<String>,
    pub theme: Option<String>,
    pub office: Option<PathBuf>,
    pub smtp: Option<Smtp>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    pub effect: Option<Effect>,
    pub sensitive: Option<bool>,
    pub order: Option<i64>,
    pub timeout_seconds: Option<std::num::NonZeroU16>,
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub skills: Vec<String>,
    pub tags: Vec<String>,
    pub system_prompt: Option<String>,
    pub model: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LintSettings {
    pub off: Vec<String>,
}

pub struct SettingsFile {
    pub path: PathBuf,
    table: toml::Table,
}

impl SettingsFile {
    /// Reads a settings file. Relative paths in it start at the file's own folder.
    pub fn read(path: &Path) -> Result<Self> {
        let mut table: toml::Table = files::load(path, |source| {
            let settings: Settings = formats::versioned_toml(source, 1)?;
            if let Some(unknown) =
                settings.lint.off.iter().find(|rule| !lint::rule_ids().any(|known| known == *rule))
            {
                let line =
                    formats::line_at(source, source.find(unknown.as_str()).unwrap_or_default());
                bail!(
                    "line {line}: there is no lint rule `{unknown}`; the nearest is `{}`",
                    text::nearest(unknown, lint::rule_ids()).unwrap_or_default()
                );
            }
            formats::toml(source)
        })?;
        let path = path.canonicalize()?;
        let anchor = |value: &mut toml::Value| {
            if let Some(written) = value.as_str().filter(|written| *written != "builtin") {
                let home = written
                    .strip_prefix("~/")
                    .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
                *value = home
                    .unwrap_or_else(|| files::folder_of(&path).join(written))
                    .display()
                    .to_string()
                    .into();
            }
        };
        for (key, value) in &mut table {
            match (key.as_str(), value) {
                ("skills", toml::Value::Array(paths)) => paths.iter_mut().for_each(anchor),
                ("overrides", toml::Value::Table(overrides)) => {
                    let grants = overrides
                        .iter_mut()
                        .filter_map(|(_, one)| one.get_mut("sandbox")?.as_table_mut());
                    let lists = grants
                        .flat_map(|grants| grants.iter_mut())
                        .filter(|(key, _)| *key != "env");
                    let paths = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
                    paths
                        .filter(|path| {
                            path.as_str().is_some_and(|path| !path.starts_with(['{', '$', '~']))
                        })
                        .for_each(anchor)
                }
                ("smtp", smtp) => smtp.get_mut("ca_file").into_iter().for_each(anchor),
                ("cases" | "office", file) => anchor(file),
                ("embedding_model", model)
                    if model.as_str().is_some_and(|name| name.starts_with(['.', '~'])) =>
                {
                    anchor(model)
                }
                _ => {}
            }
        }
        Ok(Self { path, table })
    }

    pub fn names_skills(&self) -> bool {
        self.table.contains_key("skills")
    }

    fn is_harmless(&self, key: &str, value: &toml::Value) -> bool {
        let inside = |table: &toml::Value, keys: &[&str]| {
            table
                .as_table()
                .is_some_and(|table| table.keys().all(|key| keys.contains(&key.as_str())))
        };
        match key {
            "sandbox" => value.as_bool() == Some(true),
            "profiles" => value
                .as_table()
                .is_some_and(|all| all.values().all(|one| inside(one, &HARMLESS_IN_A_PROFILE))),
            // The workbench writes cases to this file, so it must lie inside the project.
            "cases" => value.as_str().map(Path::new).is_some_and(|file| {
                let real = file.canonicalize().unwrap_or_else(|_| file.to_owned());
                real.starts_with(files::folder_of(&self.path))
                    && !real.iter().any(|part| part == "..")
            }),
            // An office with calendars can make us fetch any address or read any file.
            "office" => value.as_str().is_some_and(|file| {
                !Office::load(Path::new(file))
                    .is_ok_and(|office| office.calendars().next().is_some())
            }),
            _ => HARMLESS.contains(&key),
        }
    }

    fn servers(&self) -> Vec<String> {
        let paths = self.table.get("skills").and_then(toml::Value::as_array).into_iter().flatten();
        let lines = |path: &str| match dialects::read(Path::new(path)) {
            Ok(ToolFile::Servers(mut list)) => {
                list.servers.sort_by(|a, b| a.0.cmp(&b.0));
                list.servers
                    .iter()
                    .map(|(name, server)| format!("MCP server {name}: {}", server.describe()))
                    .collect()
            }
            _ => Vec::new(),
        };
        paths.filter_map(toml::Value::as_str).flat_map(lines).collect()
    }

    /// Lists the settings that the user must see before trusting the file. The list is empty if the
    /// file is harmless.
    pub fn guarded(&self) -> Vec<String> {
        let settings = self.table.iter().filter(|(key, value)| !self.is_harmless(key, value));
        settings.map(|(key, value)| format!("{key} = {value}")).chain(self.servers()).collect()
    }

    /// Returns a value that changes with any guarded setting, so that an edited file must be
    /// trusted again.
    pub fn fingerprint(&self) -> String {
        format!("2-{}", fingerprint(self.guarded().join("\n")))
    }

    /// Whether a stored fingerprint covers exactly the guarded settings that the file has now.
    /// The oldest stored ones have no prefix.
    pub fn matches(&self, stored: &str) -> bool {
        stored.trim_start_matches("2-") == self.fingerprint().trim_start_matches("2-")
    }

    pub fn drop_guarded(&mut self) {
        // A profile is kept, without what is guarded in it.
        let profiles = self.table.get_mut("profiles").and_then(toml::Value::as_table_mut);
        for profile in profiles
            .into_iter()
            .flat_map(|all| all.iter_mut())
            .filter_map(|(_, one)| one.as_table_mut())
        {
            profile.retain(|key, _| HARMLESS_IN_A_PROFILE.contains(&key));
        }
        let mut table = self.table.clone();
        table.retain(|key, value| self.is_harmless(key, value));
        self.table = table;
    }
}

impl Settings {
    /// Merges the files. Later ones win.
    pub fn merged(files: &[SettingsFile]) -> Result<Self> {
        fn merge(base: &mut toml::Table, over: &toml::Table) {
            for (key, value) in over {
                match (base.get_mut(key), value) {
                    (Some(toml::Value::Table(base)), toml::Value::Table(over)) => merge(base, over),
                    _ => drop(base.insert(key.clone(), value.clone())),
                }
            }
        }
        let mut table = toml::Table::new();
        for file in files {
            // A file that names a server replaces all earlier server settings, so that no key goes
            // to the wrong server.
            if file.table.contains_key("base_url") || file.table.contains_key("provider") {
                table.retain(|key, _| {
                    !["base_url", "provider", "protocol", "api_key_env", "headers"].contains(&key)
                });
            }
            merge(&mut table, &file.table);
        }
        Ok(table.try_into()?)
    }
}
