//! Claude Code's flags and settings, as of 2.1.358.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::invocation::{AgentCommand, AgentOutput, WAIT_FOR_SERVERS, unproxied};
use super::program::{Program, in_home};
use super::snapshot::{AgentQuery, CapturedRequest, ServerFile, Snapshot};
use super::stub::{KEY, Stub};
use crate::recording::Plugin;
use crate::wire::entries;

/// Each of these would take a request past the stub, or put a real credential in it.
const BLANKED: [&str; 13] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_GATEWAY_AUTH",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];
const QUIET: &str = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC";

/// Prints one turn as lines of JSON, asks nobody for a permission, and leaves no transcript.
pub fn printing(question: &AgentQuery) -> AgentCommand {
    let flags = ["-p", "--no-session-persistence", "--output-format", "stream-json", "--verbose"];
    let model = Vec::from_iter(question.model.iter().map(|model| format!("--model={model}")));
    let one_turn = ["--max-turns", "1", "--permission-mode", "dontAsk"];
    AgentCommand::new(Program::Claude, &flags).with(&one_turn).with(&model)
}

/// A run that ends at the model's first reply, and runs nothing that the reply asks for.
#[derive(Clone)]
pub struct OneTurn {
    pub question: AgentQuery,
    /// Laid over the user's own.
    pub settings: Map<String, Value>,
    /// In place of the user's folder of settings.
    pub home: Option<PathBuf>,
}

impl OneTurn {
    pub fn new(question: &AgentQuery) -> Self {
        Self { question: question.clone(), settings: Map::new(), home: None }
    }

    pub fn invocation(&self) -> AgentCommand {
        // An `ask` rule beats every `allow`, and `dontAsk` then turns it into a refusal.
        let mut settings = self.settings.clone();
        settings.insert("permissions".into(), json!({"ask": ["*"]}));
        let mut run = printing(&self.question)
            .with(&["--settings", &Value::from(settings).to_string()])
            .setting("MCP_CONNECTION_NONBLOCKING", "false")
            .setting("MCP_CONNECT_TIMEOUT_MS", WAIT_FOR_SERVERS.as_millis().to_string());
        for plugin in &self.question.plugins {
            run = run.with(&[Path::new("--plugin-dir"), plugin]);
        }
        if let Some(home) = &self.home {
            // Claude Code then finds its login where it always does. An empty value means the default.
            let login = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
            let own = std::env::var_os(login).or(std::env::var_os("CLAUDE_CONFIG_DIR"));
            run = run.setting("CLAUDE_CONFIG_DIR", home).setting(login, own.unwrap_or_default());
        }
        run
    }

    /// The same run against a stub.
    pub async fn take(mut self) -> Result<(CapturedRequest, AgentOutput)> {
        let status = AgentCommand::new(Program::Claude, &["auth", "status"]).setting(QUIET, "1");
        let (status, stub) = (status.report().await?, Stub::open().await?);
        let mut variables = Map::from_iter(BLANKED.map(|name| (name.to_owned(), json!(""))));
        let mut set = |name: &str, value: &str| variables.insert(name.into(), value.into());
        // A subscriber's request has other skills than one with a key.
        if ["claude.ai", "oauth_token"].iter().any(|method| status["authMethod"] == *method) {
            set("CLAUDE_CODE_OAUTH_TOKEN", KEY);
            if let Some(plan) = status["subscriptionType"].as_str() {
                set("CLAUDE_CODE_SUBSCRIPTION_TYPE", plan);
            }
        } else {
            set("ANTHROPIC_API_KEY", KEY);
        }
        set("ANTHROPIC_BASE_URL", &stub.address);
        set(QUIET, "1");
        set("ENABLE_CLAUDEAI_MCP_SERVERS", "false");
        set("NO_PROXY", &unproxied(&[]));
        set("no_proxy", &unproxied(&[]));
        // The user's settings beat the environment, and these beat the user's settings.
        self.settings.insert("env".into(), variables.into());
        self.settings.insert("apiKeyHelper".into(), "".into());
        let run = self.invocation().setting(QUIET, "1");
        stub.take(&run, self.question.message()).await
    }
}

/// Where Claude Code keeps its state, with the user's own MCP servers.
pub fn state_file() -> PathBuf {
    match std::env::var_os("CLAUDE_CONFIG_DIR").filter(|path| !path.is_empty()) {
        Some(folder) => Path::new(&folder).join(".claude.json"),
        None => in_home(".claude.json"),
    }
}

pub async fn snapshot(question: &AgentQuery) -> Result<Snapshot> {
    let (request, printed) = OneTurn::new(question).take().await?;
    let mut snapshot = Snapshot::new(Program::Claude, question, request);
    let start = printed.json_lines().find(|line| line["subtype"] == "init").unwrap_or_default();
    for plugin in entries(&start["plugins"]) {
        if let (Some(name), Some(root)) = (plugin["name"].as_str(), plugin["path"].as_str())
            && Path::new(root).is_absolute()
        {
            snapshot.plugins.push(Plugin { name: name.into(), root: root.into() });
        }
    }
    let of_plugins = snapshot.plugins.iter().flat_map(Plugin::skill_folders);
    snapshot.skill_folders.extend(of_plugins);
    for server in entries(&start["mcp_servers"]) {
        let (name, status) = (&server["name"], server["status"].as_str().unwrap_or("unknown"));
        let name = name.as_str().unwrap_or_default();
        match status {
            "connected" => add_server(&mut snapshot, name, &server["source"]),
            "disabled" => {}
            _ => snapshot.notes.push(format!(
                "Claude Code has no tools of the MCP server `{name}`, whose status is `{status}`."
            )),
        }
    }
    Ok(snapshot)
}

fn add_server(snapshot: &mut Snapshot, name: &str, source: &Value) {
    let of_plugin = name.strip_prefix("plugin:").and_then(|rest| rest.split_once(':'));
    let (name, files) = match of_plugin {
        Some((plugin, name)) => {
            let roots = snapshot.plugins.iter().filter(|known| known.name == plugin);
            let files = [".mcp.json", ".claude-plugin/plugin.json"];
            (name, roots.flat_map(|plugin| files.map(|file| plugin.root.join(file))).collect())
        }
        None if source == "project" => (name, super::program::in_project(&[".mcp.json"])),
        None => (name, vec![state_file()]),
    };
    for found in ServerFile::locate(vec![name.to_owned()], files) {
        match snapshot.server_files.iter_mut().find(|known| known.path == found.path) {
            Some(known) => known.names.extend(found.names),
            None => snapshot.server_files.push(found),
        }
    }
}
