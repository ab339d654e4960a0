//! Where Claude Code would send its requests. The `env` of its settings wins over the environment.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::arguments::last_flag;
use super::route::{Route, Routes, Setting, home_of, variable};
use crate::support::{files, formats, text};
use crate::watch::upstream::Upstream;

const FLAG: &str = "--settings";
const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};
/// With these, its requests are signed for their address, or its replies are in another protocol.
const OUT_OF_REACH: [&str; 4] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
];

pub struct ClaudeSettings {
    /// An administrator's settings, which no flag overrides.
    managed: Value,
    /// What the user's own `--settings` holds.
    given: Value,
    /// The other settings, in falling priority.
    stored: Vec<Value>,
}

impl ClaudeSettings {
    pub fn read(arguments: &[OsString]) -> Result<Self> {
        // Claude Code too goes on without a file that it cannot read.
        let read = |path: &Path| files::load(path, formats::json::<Value>).unwrap_or_default();
        let given: Value = match last_flag(arguments, &[FLAG]) {
            Some(flag) if is_inline(flag.value) => formats::json(flag.value).context(FLAG)?,
            Some(flag) => files::load(Path::new(flag.value), formats::json).context(FLAG)?,
            None => json!({}),
        };
        let has_room = given.is_object() && given.get("env").is_none_or(Value::is_object);
        ensure!(has_room, "{FLAG} must be a JSON object, and so must its `env`");
        let sources = last_flag(arguments, &["--setting-sources"]);
        let is_read =
            |source: &str| sources.as_ref().is_none_or(|flag| flag.value.contains(source));
        let files: [(&str, PathBuf); 3] = [
            ("local", ".claude/settings.local.json".into()),
            ("project", ".claude/settings.json".into()),
            ("user", home_of("CLAUDE_CONFIG_DIR", ".claude").join("settings.json")),
        ];
        let files = files.into_iter().filter(|(source, _)| is_read(source)).map(|(_, path)| path);
        let global = home_of("CLAUDE_CONFIG_DIR", "").join(".claude.json");
        let stored = files.chain([global]).map(|path| read(&path)).collect();
        Ok(Self { managed: read(Path::new(MANAGED)), given, stored })
    }

    fn in_settings(&self, name: &str) -> Option<String> {
        let mut layers = [&self.managed, &self.given].into_iter().chain(&self.stored);
        layers.find_map(|layer| layer["env"].get(name)).map(text::plain)
    }

    /// A variable as Claude Code will see it.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.in_settings(name).or(variable(name)).filter(|value| !value.trim().is_empty())
    }

    fn is_on(&self, name: &str) -> bool {
        let value = self.variable(name).unwrap_or_default().trim().to_lowercase();
        ["1", "true", "yes", "on"].contains(&value.as_str())
    }

    pub fn routes(&self, named: Option<&Upstream>) -> Result<Routes> {
        let unwatched = |cause: &str| {
            Ok(Routes::none(format!(
                "Nothing can be recorded, because {cause} takes Claude Code past the proxy. Import the session instead: `skilldeck trace import FILE`, with its transcript in ~/.claude/projects."
            )))
        };
        if let Some(switch) = OUT_OF_REACH.into_iter().find(|switch| self.is_on(switch)) {
            return unwatched(switch);
        }
        let (name, usual, path) = if self.is_on("CLAUDE_CODE_USE_VERTEX") {
            ("ANTHROPIC_VERTEX_BASE_URL", Upstream::vertex()?, "/v1")
        } else if self.is_on("CLAUDE_CODE_USE_FOUNDRY") {
            if self.variable("ANTHROPIC_FOUNDRY_BASE_URL").is_none() {
                return unwatched("CLAUDE_CODE_USE_FOUNDRY without ANTHROPIC_FOUNDRY_BASE_URL");
            }
            ("ANTHROPIC_FOUNDRY_BASE_URL", Upstream::anthropic()?, "")
        } else {
            ("ANTHROPIC_BASE_URL", Upstream::anthropic()?, "")
        };
        if self.managed["env"].get(name).is_some() {
            return unwatched(&format!("{name} in {MANAGED}"));
        }
        let source = if self.in_settings(name).is_some() { "Claude Code's settings" } else { name };
        let setting = Setting::Variable(name);
        Ok(Routes::one(match (named, self.variable(name)) {
            (Some(named), _) => Route::named(setting, named, path),
            (None, Some(own)) => Route::found(setting, &own, source)?,
            (None, None) => Route::usual(setting, usual, path),
        }))
    }

    /// Repeats in `--settings` each of our variables that its settings would override. Only the last
    /// such flag counts, so ours takes the place of the user's, with all that theirs held. The file
    /// that is returned must last as long as the agent.
    pub fn insist(
        &self,
        arguments: &mut Vec<OsString>,
        environment: &[(&str, String)],
    ) -> Result<Option<NamedTempFile>> {
        let mut settings = self.given.clone();
        for (name, value) in environment.iter().filter(|(name, _)| self.in_settings(name).is_some())
        {
            settings["env"][name] = value.as_str().into();
        }
        if settings == self.given {
            return Ok(None);
        }
        let own = last_flag(arguments, &[FLAG]);
        // A file's keys must not show in the list of processes.
        let mut file = None;
        let value = match &own {
            Some(own) if !is_inline(own.value) => {
                let copy = file.insert(NamedTempFile::with_suffix(".json")?);
                copy.write_all(settings.to_string().as_bytes())?;
                copy.path().into()
            }
            _ => settings.to_string().into(),
        };
        let words = own.map_or(0..0, |own| own.words);
        arguments.splice(words, [FLAG.into(), value]);
        Ok(file)
    }
}

fn is_inline(settings: &str) -> bool {
    settings.trim_start().starts_with('{')
}
