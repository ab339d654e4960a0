//! `--via claude`: each trial is one run of the user's Claude Code, which talks to its provider itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{OnceCell, Semaphore};

use super::claude;
use super::edits::{self, Edits, Unable};
use super::invocation::{AgentCommand, AgentOutput};
use super::overlay::SkillOverlay;
use super::snapshot::{AgentQuery, Snapshot};
use crate::recording::Recorded;
use crate::support::{fingerprint, lock, text};
use crate::wire::{ErrorCause, HistoryEntry, ModelError, Protocol, Reply, entries};

/// Each is a large process with MCP servers of its own.
const RUNS_AT_ONCE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(300);

type PreparedOverlay = Result<Arc<SkillOverlay>, Unable>;

/// Its clones share their overlays, and their limit on runs.
#[derive(Clone)]
pub struct ClaudeRunner {
    snapshot: Arc<Snapshot>,
    /// The request that it sends with no edits.
    own: Arc<Recorded>,
    /// In place of its own choice.
    model: Option<String>,
    overlays: Arc<Mutex<HashMap<Edits, Arc<OnceCell<PreparedOverlay>>>>>,
    runs: Arc<Semaphore>,
}

impl ClaudeRunner {
    pub fn new(snapshot: Arc<Snapshot>, own: Recorded) -> Self {
        let (model, runs) =
            (snapshot.question.model.clone(), Arc::new(Semaphore::new(RUNS_AT_ONCE)));
        Self { snapshot, own: Arc::new(own), model, overlays: Arc::default(), runs }
    }

    pub fn model(&self) -> &str {
        self.model.as_deref().or(self.own.model()).unwrap_or("unknown")
    }

    pub fn with_model(&self, name: &str) -> Self {
        // Its own choice may hold more than the name says, such as a larger context.
        let model = if name == self.model() { self.model.clone() } else { Some(name.to_owned()) };
        Self { model, ..self.clone() }
    }

    /// Names all that the model would read, without the ids that change with every run.
    pub fn cache_key(&self, request: &Recorded) -> String {
        let entries = request.decoded().entries;
        let texts = entries.iter().filter_map(|entry| match entry {
            HistoryEntry::System(passage) | HistoryEntry::User(passage) => Some(&passage.text),
            _ => None,
        });
        fingerprint(json!([self.model(), request.offer, Vec::from_iter(texts)]).to_string())
    }

    /// Whether it can be made to send `request`.
    pub async fn check(&self, request: &Recorded) -> Result<(), Unable> {
        self.prepare(request).await.map(drop)
    }

    /// Sets the edits up, and has Claude Code show a stub that it has them.
    async fn prepare(&self, request: &Recorded) -> PreparedOverlay {
        let edits = edits::between(&self.own, request)?;
        let cell = lock(&self.overlays).entry(edits.clone()).or_default().clone();
        let build = async || {
            let failed = |error| Unable(format!("--via cannot edit that skill: {error:#}"));
            let overlay = SkillOverlay::new(&edits, &self.snapshot, &self.own).map_err(failed)?;
            if !edits.is_empty() {
                let _turn = self.runs.acquire().await;
                let (taken, _) = overlay.turn.clone().take().await.map_err(failed)?;
                edits::confirm(&edits, &self.own, &Recorded::new(taken.protocol, taken.body, ""))?;
            }
            Ok(Arc::new(overlay))
        };
        cell.get_or_init(build).await.clone()
    }

    /// The model's first reply to `request`, none of which is run.
    pub async fn pick(&self, request: &Recorded) -> Result<Reply, ModelError> {
        let overlay = self.prepare(request).await.map_err(|Unable(why)| failure(why))?;
        let mut turn = overlay.turn.clone();
        turn.question.model.clone_from(&self.model);
        self.reply(turn.invocation(), &request.query).await
    }

    /// A reply in words, with no tools, skills or hooks.
    pub async fn write(&self, task: &str) -> Result<Reply, ModelError> {
        let question = AgentQuery { model: self.model.clone(), ..AgentQuery::default() };
        let system = "Do the user's writing task.";
        let flags = ["--safe-mode", "--tools", "", "--system-prompt", system];
        self.reply(claude::printing(&question).with(&flags), task).await
    }

    async fn reply(&self, mut run: AgentCommand, message: &str) -> Result<Reply, ModelError> {
        // By default it tries for minutes before it reports a provider's error.
        const RETRIES: &str = "CLAUDE_CODE_MAX_RETRIES";
        if std::env::var_os(RETRIES).is_none() {
            run = run.setting(RETRIES, "2");
        }
        let _turn = self.runs.acquire().await;
        let printed =
            run.run(message, PATIENCE).await.map_err(|error| failure(format!("{error:#}")))?;
        first_reply(&printed)
    }
}

fn failure(message: impl AsRef<str>) -> ModelError {
    ModelError::new(ErrorCause::Final, message)
}

/// Claude Code prints each part of a reply on a line of its own, and its own errors as replies.
fn first_reply(printed: &AgentOutput) -> Result<Reply, ModelError> {
    let lines: Vec<_> = printed.json_lines().collect();
    let said: Vec<_> = lines.iter().filter(|line| line["type"] == "assistant").collect();
    let is_error = |line: &&&Value| {
        line["is_api_error_message"] == true || line["message"]["model"] == "<synthetic>"
    };
    if let Some(error) = said.iter().find(is_error) {
        let words = text::plain(&error["message"]["content"][0]["text"]);
        return Err(failure(format!("Claude Code: {}", text::clip(&words, 500))));
    }
    let result = lines.iter().find(|line| line["type"] == "result");
    let (Some(first), Some(result)) = (said.first(), result) else {
        return Err(failure(format!(
            "Claude Code gave no complete reply: {}",
            printed.last_words()
        )));
    };
    let parts = said.iter().filter(|line| line["message"]["id"] == first["message"]["id"]);
    let content: Vec<_> = parts.flat_map(|line| entries(&line["message"]["content"])).collect();
    let whole =
        json!({"content": content, "usage": result["usage"], "stop_reason": result["stop_reason"]});
    let reply = Protocol::Messages.read_reply(whole);
    if result["is_error"] == true && reply.calls.is_empty() {
        return Err(failure(format!("Claude Code failed: {}", printed.last_words())));
    }
    Ok(reply)
}
