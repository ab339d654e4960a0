//! Requests that an agent makes for its own ends: a title, a suggested next message, a recap, a
//! summary, or a test of the connection. They answer no message of the person's.

use serde_json::Value;

use crate::wire::{Decoded, HistoryEntry};

/// In the system prompt of a request with no tools.
const TITLE_PROMPTS: [&str; 5] = [
    "You are a title generator",
    "Generate a concise, sentence-case title",
    "indicates a new conversation topic",
    "You are naming a coding session",
    "tasked with summarizing conversations",
];

/// These repeat the conversation and its tools, and end with a prompt that starts like this.
const HOST_PROMPTS: [&str; 9] = [
    "[SUGGESTION MODE",
    "The user stepped away and is coming back",
    "CRITICAL: Respond with TEXT ONLY",
    "Your task is to create a detailed summary of",
    "This is a side question from the user",
    "Please write a 5-10 word title for the following conversation",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "Generate a concise, single-line task title",
    "Provide a detailed prompt for continuing our conversation above",
];

/// What Codex says of a request, in its body.
fn codex_marks(body: &Value) -> Value {
    let written = body["client_metadata"]["x-codex-turn-metadata"].as_str();
    written.and_then(|text| text.parse().ok()).unwrap_or_default()
}

pub fn is_aside(body: &Value, decoded: &Decoded) -> bool {
    let marks = codex_marks(body);
    if marks["request_kind"].as_str().is_some_and(|kind| kind != "turn")
        || marks["thread_source"] == "thread_title"
    {
        return true;
    }
    let since_reply = decoded.entries.iter().rev().map_while(|entry| match entry {
        HistoryEntry::User(passage) => Some(Some(passage.text.trim())),
        HistoryEntry::System(_) => Some(None),
        _ => None,
    });
    let mut prompts = since_reply
        .flatten()
        .map(|text| text.strip_prefix("<system-reminder>").map_or(text, str::trim_start));
    let is_host_prompt =
        |text: &str| text == "Warmup" || HOST_PROMPTS.iter().any(|start| text.starts_with(start));
    if prompts.any(is_host_prompt) {
        return true;
    }
    let asks_for_title = || {
        let is_title_prompt = |text: &str| TITLE_PROMPTS.iter().any(|part| text.contains(part));
        decoded.leading_system().any(is_title_prompt)
            || body["output_config"]["format"]["schema"]["required"] == Value::from(["title"])
                && claude_code_marks(decoded).is_some()
    };
    decoded.tools.is_empty() && (body["max_tokens"] == 1 || asks_for_title())
}

/// What Claude Code says of a request, in the first line of its system prompt.
fn claude_code_marks(decoded: &Decoded) -> Option<&str> {
    decoded.leading_system().next()?.strip_prefix("x-anthropic-billing-header:")
}

/// Whether the host says that an agent wrote this conversation's prompts, and not the person.
pub fn is_delegated(body: &Value, decoded: &Decoded) -> bool {
    claude_code_marks(decoded).is_some_and(|marks| marks.contains("cc_is_subagent=true"))
        || codex_marks(body)["thread_source"].as_str().is_some_and(|source| source != "user")
}
