//! opencode's flags and settings, as of 1.19.5.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::invocation::{AgentCommand, unproxied};
use super::program::{Program, in_project};
use super::snapshot::{AgentQuery, ServerFile, Snapshot};
use super::stub::{KEY, Stub};
use crate::support::files;
use crate::wire::entries;

const OVERRIDES: &str = "OPENCODE_CONFIG_CONTENT";
const SCHEMA_LINE: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\",";

pub async fn snapshot(question: &AgentQuery) -> Result<Snapshot> {
    let _put_back = Untouched::new();
    let opencode = |arguments: &[&str]| {
        AgentCommand::new(Program::Opencode, arguments)
            .setting("OPENCODE_DB", ":memory:")
            .setting("OPENCODE_DISABLE_MODELS_FETCH", "1")
            .setting("OPENCODE_DISABLE_AUTOUPDATE", "1")
            .setting("NO_PROXY", unproxied(&[]))
            .setting("no_proxy", unproxied(&[]))
    };
    let settings = opencode(&["debug", "config"]).report().await?;
    let configured = settings["model"].as_str().and_then(|model| model.split_once('/'));
    let (provider, own_model) = configured.unzip();
    let model = question.model.as_deref().or(own_model).unwrap_or("unknown");
    let package = match provider.map(|name| (name, settings["provider"][name]["npm"].as_str())) {
        Some(("anthropic", _) | (_, Some("@ai-sdk/anthropic"))) => "@ai-sdk/anthropic",
        Some(("openai", _) | (_, Some("@ai-sdk/openai"))) => "@ai-sdk/openai",
        _ => "@ai-sdk/openai-compatible",
    };

    // A provider of our own, since a login can make one of the user's ignore its address.
    let stub = Stub::open().await?;
    let options = json!({"baseURL": format!("{}/v1", stub.address), "apiKey": KEY});
    let ours = json!({"npm": package, "options": options, "models": {model: {"tool_call": true}}});
    let own = std::env::var(OVERRIDES).ok().and_then(|text| text.parse().ok());
    let mut overrides = own.filter(Value::is_object).unwrap_or_else(|| json!({}));
    overrides["provider"] = json!({"skilldeck": ours});
    overrides["enabled_providers"] = json!(["skilldeck"]);
    overrides["snapshot"] = false.into();
    overrides["share"] = "disabled".into();
    let run = opencode(&["run", "--title", "skilldeck", "--model", &format!("skilldeck/{model}")])
        .setting(OVERRIDES, overrides.to_string());
    let (request, _) = stub.take(&run, question.message()).await?;

    let mut snapshot = Snapshot::new(Program::Opencode, question, request);
    if model == "unknown" {
        snapshot.notes.push("opencode's settings name no `model`, and its prompt depends on that: name one with --model.".into());
    }
    let more = entries(&settings["skills"]["paths"]).iter().filter_map(Value::as_str);
    snapshot.skill_folders.extend(more.map(files::with_home).filter(|folder| folder.is_dir()));
    let servers = settings["mcp"].as_object().into_iter().flatten();
    let names = servers.filter(|(_, server)| server["enabled"] != false).map(|(name, _)| name);
    snapshot.server_files = ServerFile::locate(names.cloned().collect(), settings_files());
    Ok(snapshot)
}

/// In falling priority.
fn settings_files() -> Vec<PathBuf> {
    let mut files = in_project(&[
        ".opencode/opencode.jsonc",
        ".opencode/opencode.json",
        "opencode.jsonc",
        "opencode.json",
    ]);
    files.extend(std::env::var_os("OPENCODE_CONFIG").map(PathBuf::from));
    let home = Program::Opencode.home();
    files.extend(["opencode.jsonc", "opencode.json", "config.json"].map(|name| home.join(name)));
    files
}

/// opencode adds `$schema` to each settings file that it reads, and a `.gitignore` to its folder in
/// a project. Dropping this takes both back.
struct Untouched {
    settings: Vec<(PathBuf, String)>,
    missing: Vec<PathBuf>,
}

impl Untouched {
    fn new() -> Self {
        let read = |path: PathBuf| std::fs::read_to_string(&path).ok().map(|text| (path, text));
        let ignores = in_project(&[".opencode"]).into_iter().map(|own| own.join(".gitignore"));
        Self {
            settings: settings_files().into_iter().filter_map(read).collect(),
            missing: ignores.filter(|file| !file.exists()).collect(),
        }
    }
}

impl Drop for Untouched {
    fn drop(&mut self) {
        for (path, before) in &self.settings {
            // Any other change is the user's own.
            let stamped =
                before.trim_start_matches('\u{feff}').trim_start().replacen('{', SCHEMA_LINE, 1);
            if std::fs::read_to_string(path).is_ok_and(|now| now == stamped) {
                let _ = std::fs::write(path, before);
            }
        }
        // Where it has installed its packages too, the file keeps those out of the repository.
        for file in self.missing.iter().filter(|file| !file.with_file_name("node_modules").exists())
        {
            let _ = std::fs::remove_file(file);
        }
    }
}
