//! What Claude Code and Codex let a `SKILL.md` say about who starts it, and with what.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::support::{files, formats, text};

/// The one parameter of a skill whose body has `$ARGUMENTS`.
pub const ARGUMENTS: &str = "arguments";

/// Keys that change how other hosts offer or run a skill, and not how we do.
pub const UNREAD: [&str; 9] = [
    "allowed-tools",
    "disallowed-tools",
    "model",
    "effort",
    "context",
    "agent",
    "hooks",
    "paths",
    "shell",
];

/// What keeps a skill from the model, if anything.
pub fn user_only(
    fields: &Map<String, Value>,
    folder: Option<&Path>,
) -> Result<Option<&'static str>> {
    const KEY: &str = "disable-model-invocation";
    let is = |value: &Value, words: [&str; 2]| {
        words.contains(&text::plain(value).to_lowercase().as_str())
    };
    if fields.get(KEY).is_some_and(|value| is(value, ["true", "yes"])) {
        return Ok(Some(KEY));
    }
    let Some(codexs) =
        folder.map(|folder| folder.join("agents/openai.yaml")).filter(|file| file.is_file())
    else {
        return Ok(None);
    };
    let policy = &files::load(&codexs, formats::yaml::<Value>)?["policy"];
    Ok(is(&policy["allow_implicit_invocation"], ["false", "no"])
        .then_some("allow_implicit_invocation"))
}

pub fn parameters(body: &str, hint: Option<String>) -> Option<Value> {
    let description = hint.unwrap_or_else(|| "What the skill should work on".into());
    body.contains("$ARGUMENTS").then(
        || json!({"type": "object", "properties": {ARGUMENTS: {"type": "string", "description": description}}}),
    )
}

/// Fills in `$ARGUMENTS`, and `$ARGUMENTS[0]` with its first word. `$0` stays: it may be a price.
pub fn with_arguments(body: &str, arguments: &str) -> String {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"\$ARGUMENTS(?:\[(\d+)\])?"));
    let by_spaces = || arguments.split_whitespace().map(str::to_owned).collect();
    let words = shlex::split(arguments).unwrap_or_else(by_spaces);
    let value = |found: &Captures| match found.get(1) {
        Some(index) => index
            .as_str()
            .parse()
            .ok()
            .and_then(|at: usize| words.get(at).cloned())
            .unwrap_or_default(),
        None => arguments.to_owned(),
    };
    PLACEHOLDER.replace_all(body, value).into_owned()
}
