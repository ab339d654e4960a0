//! Codex's flags and settings, as of 0.177.3.

use std::path::PathBuf;

use anyhow::Result;

use super::invocation::{AgentCommand, WAIT_FOR_SERVERS, unproxied};
use super::program::{Program, in_project};
use super::snapshot::{AgentQuery, ServerFile, Snapshot};
use super::stub::Stub;
use crate::support::text;
use crate::wire::{HistoryEntry, entries};

/// With these, Codex neither reads its login nor tells anyone of the run.
const PRIVATE: [&str; 6] = [
    "-c",
    "cli_auth_credentials_store=\"ephemeral\"",
    "-c",
    "analytics.enabled=false",
    "-c",
    "notify=[]",
];

pub async fn snapshot(question: &AgentQuery) -> Result<Snapshot> {
    let listing = AgentCommand::new(Program::Codex, &PRIVATE).with(&["mcp", "list", "--json"]);
    let servers = listing.report().await?;
    let servers: Vec<_> = entries(&servers).iter().filter(|it| it["enabled"] != false).collect();
    let addresses = servers.iter().filter_map(|server| server["transport"]["url"].as_str());
    let hosts: Vec<_> = addresses
        .filter_map(|address| Some(reqwest::Url::parse(address).ok()?.host_str()?.to_owned()))
        .collect();

    let stub = Stub::open().await?;
    let provider = format!(
        "model_providers.skilldeck={{name=\"skilldeck\",base_url=\"{}/v1\",wire_api=\"responses\"}}",
        stub.address
    );
    let grace = format!("mcp_optional_startup_grace_ms={}", WAIT_FOR_SERVERS.as_millis());
    let mut run =
        AgentCommand::new(Program::Codex, &["exec", "--ephemeral", "--skip-git-repo-check"])
            .with(&PRIVATE)
            // It is stopped too early to delete its copy of the environment.
            .with(&["-c", "features.shell_snapshot=false"])
            .with(&["-c", "model_provider=skilldeck", "-c", &provider, "-c", &grace])
            .with(&Vec::from_iter(question.model.iter().map(|model| format!("--model={model}"))));
    // Its plugins call their maker, and switching them off would drop their skills. So the stub is
    // its proxy for everything but the user's own MCP servers.
    for (proxy, exceptions) in [("HTTPS_PROXY", "NO_PROXY"), ("https_proxy", "no_proxy")] {
        run = run.setting(proxy, &stub.address).setting(exceptions, unproxied(&hosts));
    }
    let (request, _) = stub.take(&run, question.message()).await?;

    let mut snapshot = Snapshot::new(Program::Codex, question, request);
    snapshot.skill_folders = skill_folders(&snapshot);
    // The user's own file comes first, since Codex reads a project's only once it is trusted.
    let mut files = vec![Program::Codex.home().join("config.toml")];
    files.extend(in_project(&[".codex/config.toml"]));
    let names = servers.iter().map(|server| text::plain(&server["name"])).collect();
    snapshot.server_files = ServerFile::locate(names, files);
    Ok(snapshot)
}

/// The usual folders and those of plugins, which the request names. Codex's own skills are left out.
fn skill_folders(snapshot: &Snapshot) -> Vec<PathBuf> {
    let own = Program::Codex.home().join("skills");
    let mut folders = snapshot.skill_folders.clone();
    let known: Vec<_> = folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    let root = text::pattern(r"(?m)^- `r\d+` = `(.+)`$");
    for entry in snapshot.request.protocol.decode(&snapshot.request.body).entries {
        let HistoryEntry::System(passage) = entry else { continue };
        let roots = root.captures_iter(&passage.text).map(|found| PathBuf::from(&found[1]));
        let is_new = |root: &PathBuf| {
            root.canonicalize().is_ok_and(|real| !known.iter().any(|usual| real.starts_with(usual)))
        };
        folders.extend(roots.filter(is_new));
    }
    if let Some(at) = folders.iter().position(|folder| *folder == own) {
        let inside = own.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        folders.splice(at..=at, inside.filter(|path| path.is_dir() && !path.ends_with(".system")));
    }
    folders
}
