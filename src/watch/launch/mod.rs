//! Points an agent at the proxy for one run, by its environment and arguments alone.

mod arguments;
mod claude;
mod codex;
mod dotenv;
mod route;
mod sdks;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use self::claude::ClaudeSettings;
pub use self::route::{Route, Routes};
use self::route::{Setting, variable};
use self::sdks::Sdks;
use super::upstream::{Tunnelling, Upstream};

const GEMINI: &str = "Nothing can be recorded, because Gemini CLI speaks Google's own protocol, which Skilldeck does not read.";

pub struct Launch {
    agent: AgentKind,
    program: OsString,
    arguments: Vec<OsString>,
    environment: Vec<(&'static str, String)>,
    /// Settings that the agent reads while it runs.
    file: Option<NamedTempFile>,
}

enum AgentKind {
    ClaudeCode(Box<ClaudeSettings>),
    Codex,
    Gemini,
    Other(Sdks),
}

impl Launch {
    pub fn new(command: &[OsString]) -> Result<Self> {
        let (program, arguments) = command.split_first().context("there is no command after --")?;
        let is_gemini = |word: &OsString| word.to_string_lossy().starts_with("@google/gemini-cli");
        let agent = match Path::new(program).file_stem().and_then(|stem| stem.to_str()) {
            Some("claude") => AgentKind::ClaudeCode(Box::new(ClaudeSettings::read(arguments)?)),
            Some("codex") => AgentKind::Codex,
            Some("gemini") => AgentKind::Gemini,
            _ if arguments.iter().any(is_gemini) => AgentKind::Gemini,
            _ => AgentKind::Other(Sdks::read(command)),
        };
        let (program, arguments) = (program.clone(), arguments.to_vec());
        let mut launch = Self { agent, program, arguments, environment: Vec::new(), file: None };
        // The agent must not ask a company's proxy for our loopback address.
        let has_proxy = ["http_proxy", "https_proxy", "all_proxy"]
            .iter()
            .any(|name| launch.proxy_variable(name).is_some());
        let direct = launch.proxy_variable("no_proxy");
        if has_proxy && direct.as_deref() != Some("*") {
            let direct = direct.map_or("127.0.0.1".into(), |hosts| format!("{hosts},127.0.0.1"));
            launch.environment.extend(["no_proxy", "NO_PROXY"].map(|name| (name, direct.clone())));
        }
        Ok(launch)
    }

    /// In either case, as the agent will see it.
    fn proxy_variable(&self, name: &str) -> Option<String> {
        let read = |name: &str| match &self.agent {
            AgentKind::ClaudeCode(claude) => claude.variable(name),
            AgentKind::Other(sdks) => sdks.variable(name),
            AgentKind::Codex | AgentKind::Gemini => variable(name),
        };
        read(name).or_else(|| read(&name.to_uppercase()))
    }

    /// Each leads to `named`, or else to where the agent would have gone.
    pub fn routes(&self, named: Option<&Upstream>) -> Result<Routes> {
        let mut all = match &self.agent {
            AgentKind::ClaudeCode(claude) => claude.routes(named)?,
            AgentKind::Codex => codex::routes(&self.arguments, named)?,
            AgentKind::Gemini => Routes::none(GEMINI.into()),
            AgentKind::Other(sdks) => sdks.routes(named)?,
        };
        // Claude Code takes HTTP_PROXY for TLS too.
        let is_claude = matches!(self.agent, AgentKind::ClaudeCode(_));
        let plain = || self.proxy_variable("http_proxy").filter(|_| is_claude);
        if let Some(proxy) = self.proxy_variable("https_proxy").or_else(plain) {
            let except = self.proxy_variable("no_proxy").unwrap_or_default();
            let tunnelling = Tunnelling { proxy, except };
            all.routes.iter_mut().for_each(|route| route.upstream.go_through(tunnelling.clone()));
        }
        Ok(all)
    }

    pub fn point(&mut self, route: Route, proxy: &str) {
        let address = format!("{proxy}{}", route.path);
        match route.setting {
            Setting::Variable(name) => self.environment.push((name, address)),
            Setting::Codex(key) => codex::set(&mut self.arguments, &key, &address),
        }
    }

    /// The agent keeps our terminal, and its keys. This value must last as long as the agent.
    pub fn command(&mut self) -> Result<tokio::process::Command> {
        if let AgentKind::ClaudeCode(claude) = &self.agent {
            self.file = claude.insist(&mut self.arguments, &self.environment)?;
        }
        // Windows itself finds only an `.exe`, and npm installs a `.cmd`.
        let found = cfg!(windows).then(|| which::which(&self.program).ok()).flatten();
        let mut command =
            tokio::process::Command::new(found.map_or(self.program.clone(), OsString::from));
        command.args(&self.arguments).envs(self.environment.clone());
        Ok(command)
    }
}
