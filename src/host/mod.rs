//! Runs the user's own agent: to see the request that it would send, and to have it answer trials.

mod claude;
mod codex;
mod edits;
mod invocation;
mod opencode;
mod overlay;
mod program;
mod snapshot;
mod stub;
mod trials;

use anyhow::Result;

pub use edits::Unable;
pub use program::Program;
pub use snapshot::{AgentQuery, ServerFile, Snapshot};
pub use trials::ClaudeRunner;

/// Runs the agent in the current folder against a stub on loopback, and takes its request.
pub async fn ask(program: Program, question: &AgentQuery) -> Result<Snapshot> {
    match program {
        Program::Claude => claude::snapshot(question).await,
        Program::Codex => codex::snapshot(question).await,
        Program::Opencode => opencode::snapshot(question).await,
    }
}
