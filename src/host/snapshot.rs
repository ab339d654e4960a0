//! What an agent would send now, and which of the user's files that comes from.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use hyper::HeaderMap;
use serde_json::Value;

use super::program::Program;
use crate::recording::{Belonging, Captured, Plugin, Recorded, Recorder};
use crate::skill::dialects::{self, ToolFile};
use crate::support::clock::Clock;
use crate::trace::{Journal, Store};
use crate::wire::{KeptHeaders, Protocol};

/// What to start the agent with.
#[derive(Clone, Default)]
pub struct AgentQuery {
    /// The person's message, where it is known already. Hooks may add text that depends on it.
    pub query: Option<String>,
    /// In place of the agent's own choice.
    pub model: Option<String>,
    /// Plugins for Claude Code to load beside those that are installed.
    pub plugins: Vec<PathBuf>,
}

impl AgentQuery {
    /// An agent would run a message that starts with a slash as its own command.
    pub fn message(&self) -> &str {
        let query = self.query.as_deref().map(str::trim);
        query.filter(|query| !query.is_empty() && !query.starts_with('/')).unwrap_or("Hello")
    }
}

/// A request as the stub got it.
pub struct CapturedRequest {
    pub protocol: Protocol,
    pub body: Value,
    pub headers: HeaderMap,
}

/// A file that lists MCP servers, and those of them that the agent starts.
#[derive(Clone)]
pub struct ServerFile {
    pub path: PathBuf,
    pub names: Vec<String>,
}

impl ServerFile {
    /// Finds each server in the first of `files` that has it.
    pub(super) fn locate(mut wanted: Vec<String>, files: Vec<PathBuf>) -> Vec<Self> {
        let mut found = Vec::new();
        for path in files {
            if wanted.is_empty() {
                break;
            }
            let Ok(ToolFile::Servers(list)) = dialects::read(&path) else { continue };
            let is_here = |name: &mut String| list.servers.iter().any(|(own, _)| own == name);
            let names: Vec<_> = wanted.extract_if(.., is_here).collect();
            if !names.is_empty() {
                found.push(Self { path, names });
            }
        }
        found
    }
}

pub struct Snapshot {
    pub program: Program,
    pub question: AgentQuery,
    pub request: CapturedRequest,
    pub skill_folders: Vec<PathBuf>,
    pub server_files: Vec<ServerFile>,
    pub plugins: Vec<Plugin>,
    /// What the user should know of this run, such as a server that did not start.
    pub notes: Vec<String>,
}

impl Snapshot {
    pub(super) fn new(program: Program, question: &AgentQuery, request: CapturedRequest) -> Self {
        Self {
            program,
            question: question.clone(),
            request,
            skill_folders: program.skill_folders(),
            server_files: Vec::new(),
            plugins: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The request as a conversation, which is kept in `store` if there is one.
    pub fn conversation(&self, store: Option<Store>, clock: &Clock) -> Result<Journal> {
        let begin = move || match &store {
            Some(store) => store.begin(Arc::new(|_| {})),
            None => Journal::unstored(Arc::new(|_| {})),
        };
        let mut recorder = Recorder::new(begin, clock);
        let (protocol, body) = (self.request.protocol, self.request.body.clone());
        let (headers, belonging) = (KeptHeaders::of(&self.request.headers), Belonging::Unknown);
        recorder.record(Captured { protocol, body, headers, reply: None, time: None, belonging });
        Ok(recorder.finish().pop().context("the agent's request has no conversation")?.journal)
    }

    pub fn recorded(&self) -> Recorded {
        Recorded::new(self.request.protocol, self.request.body.clone(), self.question.message())
    }
}
