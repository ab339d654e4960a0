//! One run of an agent, in the current folder and with the user's environment.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::task::JoinHandle;

use super::program::Program;
use crate::support::process::ProcessTree;
use crate::support::{limits, secrets, text};

/// How long an agent may take to start, MCP servers included.
pub const START: Duration = Duration::from_secs(90);
/// How long an agent waits for its MCP servers.
pub const WAIT_FOR_SERVERS: Duration = Duration::from_secs(20);
const GRACE: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub struct AgentCommand {
    program: Program,
    arguments: Vec<OsString>,
    environment: Vec<(&'static str, OsString)>,
}

pub struct Running {
    pub program: Program,
    tree: ProcessTree,
    stdout: JoinHandle<String>,
    stderr: JoinHandle<String>,
}

pub struct AgentOutput {
    pub stdout: String,
    pub stderr: String,
}

impl AgentCommand {
    pub fn new(program: Program, arguments: &[&str]) -> Self {
        Self { program, arguments: Vec::new(), environment: Vec::new() }.with(arguments)
    }

    pub fn with(mut self, arguments: &[impl AsRef<OsStr>]) -> Self {
        self.arguments.extend(arguments.iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn setting(mut self, variable: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((variable, value.as_ref().to_owned()));
        self
    }

    /// The message goes on standard input, where it cannot be taken for a flag.
    pub fn start(&self, message: &str) -> Result<Running> {
        let (program, name) = (self.program, self.program.command());
        let mut command = Command::new(name);
        command.args(&self.arguments).envs(self.environment.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Claude Code may refuse to start inside a session of its own.
        command.env_remove("CLAUDECODE");
        let (tree, pipes) = ProcessTree::spawn(command).map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!(
                "`{name}` is not on PATH: install {}, or write ./{name} if you mean a file of that name",
                program.title()
            ),
            _ => anyhow!("cannot start `{name}` from PATH: {error}"),
        })?;
        let (mut stdin, message) = (pipes.stdin, message.to_owned());
        tokio::spawn(async move { stdin.write_all(message.as_bytes()).await });
        Ok(Running { program, tree, stdout: collect(pipes.stdout), stderr: collect(pipes.stderr) })
    }

    pub async fn run(&self, message: &str, patience: Duration) -> Result<AgentOutput> {
        let mut running = self.start(message)?;
        tokio::time::timeout(patience, running.ended()).await.ok().with_context(|| {
            format!("{} did not finish within {} s", self.program.title(), patience.as_secs())
        })?;
        Ok(running.stop().await)
    }

    /// What a command that only reports prints as JSON. Null if it prints none, as an older agent may.
    pub async fn report(&self) -> Result<Value> {
        Ok(self.run("", START).await?.stdout.parse().unwrap_or_default())
    }
}

impl Running {
    pub async fn ended(&mut self) {
        let _ = self.tree.finish().await;
    }

    pub async fn stop(self) -> AgentOutput {
        self.tree.wind_down(GRACE).await;
        // A server that has left the agent's process group may hold a pipe open.
        let read = async |output| match tokio::time::timeout(GRACE * 4, output).await {
            Ok(Ok(text)) => text,
            _ => String::new(),
        };
        AgentOutput { stdout: read(self.stdout).await, stderr: read(self.stderr).await }
    }
}

impl AgentOutput {
    pub fn json_lines(&self) -> impl Iterator<Item = Value> {
        self.stdout.lines().filter_map(|line| line.parse().ok())
    }

    /// The end of what it said, where an agent puts the reason why it gave up.
    pub fn last_words(&self) -> String {
        let result = self.json_lines().filter_map(|line| line["result"].as_str().map(Into::into));
        let said: String = match result.last() {
            Some(result) => result,
            None if self.stderr.trim().is_empty() => self.stdout.clone(),
            None => self.stderr.clone(),
        };
        let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        let end = text::squeeze(&lines[lines.len().saturating_sub(4)..].join(" "));
        match end.is_empty() {
            true => "it printed nothing".into(),
            false => text::clip(&secrets::redact(&end), 500),
        }
    }
}

fn collect(pipe: impl AsyncRead + Send + Unpin + 'static) -> JoinHandle<String> {
    tokio::spawn(async move {
        let mut bytes = Vec::new();
        let _ = pipe.take(limits::MODEL_REPLY as u64).read_to_end(&mut bytes).await;
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

/// The user's `NO_PROXY`, with loopback and `hosts` added.
pub fn unproxied(hosts: &[String]) -> String {
    let own = ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| std::env::var(name).ok());
    let all = own.into_iter().chain(["127.0.0.1".into()]).chain(hosts.iter().cloned());
    Vec::from_iter(all.filter(|host| !host.is_empty())).join(",")
}
