//! Calls that a server left in the reply's text, because its parser does not know the model's form.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::prompt::Tool;
use super::reply::{Block, Reply, ToolCall};
use crate::support::{foreign, text};

/// Around JSON, or around a function tag.
const CALL: [&str; 2] = ["<tool_call>", "</tool_call>"];
/// Around Qwen's parameter tags, or Llama's JSON.
const FUNCTION: [&str; 2] = ["<function=", "</function>"];
const PARAMETER: [&str; 2] = ["<parameter=", "</parameter>"];

/// How much of a growing text is certainly no call.
pub fn plain_length(text: &str) -> usize {
    let may_open = |at: &usize| {
        let rest = &text[*at..];
        [CALL[0], FUNCTION[0]].iter().any(|tag| rest.starts_with(tag) || tag.starts_with(rest))
    };
    text.match_indices('<').map(|(at, _)| at).find(may_open).unwrap_or(text.len())
}

impl Reply {
    /// Whether the text still has a call's opening tag.
    pub fn has_call_as_text(&self) -> bool {
        self.text.contains(CALL[0]) || self.text.contains(FUNCTION[0])
    }

    /// The offered tool that the text seems to call, in whatever wrapper, though no call was made.
    pub fn written_call<'a>(&self, offered: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(
                r#"(?i)(\b(name|tool|tool_name|function|action|skill)["']?\s*(:\s*["']|=\s*["']?|>\s*)|(^|\n)\s*action:\s*|<|to=|functions\.)$"#,
            )
        });
        static AFTER: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(
                r#"^(\(\s*(\w+\s*[=:]|["'{\d)])|["']?:?\s*(\[ARGS\]|```\w*)?\s*\{\s*["'}])"#,
            )
        });
        let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let is_called_at = |(at, name): (usize, &str)| {
            let (before, after) = (
                &self.text[self.text.floor_char_boundary(at.saturating_sub(40))..at],
                &self.text[at + name.len()..],
            );
            !before.ends_with(is_in_a_name)
                && !after.starts_with(is_in_a_name)
                && (BEFORE.is_match(before) || AFTER.is_match(after))
        };
        let mut unmade = offered
            .into_iter()
            .filter(|name| !name.is_empty() && self.calls.iter().all(|call| call.name != *name));
        unmade.find(|name| self.text.match_indices(name).any(is_called_at))
    }
}

pub fn describe_written_call(name: &str) -> String {
    format!(
        "The reply's text holds what looks like a call to {name}. It was not made as a call, so it did not run."
    )
}

/// Takes calls out of the text, but only those that are tagged and name an offered tool.
pub fn recover(reply: &mut Reply, tools: &[Tool]) {
    let (mut kept, mut calls, mut rest) = (String::new(), Vec::new(), reply.text.as_str());
    while let Some(at) = rest.find('<') {
        kept.push_str(&rest[..at]);
        rest = &rest[at..];
        // In a code span, a bare function tag is an example.
        let bare = || function(rest, tools).filter(|_| kept.matches('`').count() % 2 == 0);
        match wrapped(rest, tools).or_else(bare) {
            Some((call, after)) => {
                calls.push(ToolCall { from_text: true, ..call });
                rest = after.trim();
            }
            None => {
                kept.push('<');
                rest = &rest[1..];
            }
        }
    }
    if !calls.is_empty() {
        reply.text = kept + rest;
        reply.blocks.retain(|block| matches!(block, Block::Thinking { .. }));
        reply.blocks.push(Block::Text { text: reply.text.clone() });
        calls.into_iter().for_each(|call| reply.push_call(call));
    }
}

/// What stands between two tags at the start of `text`, and what follows them.
fn enclosed<'a>(text: &'a str, [opening, closing]: [&str; 2]) -> Option<(&'a str, &'a str)> {
    text.strip_prefix(opening)?.split_once(closing)
}

fn wrapped<'a>(text: &'a str, tools: &[Tool]) -> Option<(ToolCall, &'a str)> {
    let (inside, after) = enclosed(text, CALL)?;
    if let Some((call, rest)) = function(inside.trim(), tools) {
        return rest.is_empty().then_some((call, after));
    }
    let call: Value = foreign::json(inside).ok()?;
    let tool = tools.iter().find(|tool| call["name"] == tool.name)?;
    Some((ToolCall::new(&tool.name, call.get("arguments").unwrap_or(&call["parameters"])), after))
}

fn function<'a>(text: &'a str, tools: &[Tool]) -> Option<(ToolCall, &'a str)> {
    let (inside, after) = enclosed(text, FUNCTION)?;
    let (name, arguments) = inside.split_once('>')?;
    let tool = tools.iter().find(|tool| tool.name == name.trim())?;
    let arguments = foreign::json(arguments).ok().or_else(|| parameters(arguments, tool))?;
    // Qwen may leave out the opening tag of the wrapper, and keep the closing one.
    let after = after.trim_start().strip_prefix(CALL[1]).unwrap_or(after);
    Some((ToolCall::new(&tool.name, &Value::Object(arguments)), after))
}

/// The tags do not tell text from JSON, so the schema does.
fn parameters(mut rest: &str, tool: &Tool) -> Option<Map<String, Value>> {
    let mut arguments = Map::new();
    while !rest.trim().is_empty() {
        let (inside, after) = enclosed(rest.trim_start(), PARAMETER)?;
        let (name, written) = inside.split_once('>')?;
        let written = written.strip_prefix('\n').unwrap_or(written);
        let written = written.strip_suffix('\n').unwrap_or(written);
        let parsed = foreign::json(written).ok();
        let value = parsed.filter(|_| !takes_text(&tool.parameters["properties"][name.trim()]));
        arguments.insert(name.trim().to_owned(), value.unwrap_or_else(|| written.into()));
        rest = after;
    }
    Some(arguments)
}

fn takes_text(schema: &Value) -> bool {
    let listed = |key: &str| schema[key].as_array().into_iter().flatten();
    schema["type"] == "string"
        || listed("type").any(|kind| kind == "string")
        || listed("anyOf").chain(listed("oneOf")).any(takes_text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_seen_in_any_wrapper_and_a_mention_is_not() {
        let seen = |text: &str| {
            Reply { text: text.into(), ..Reply::default() }.written_call(["book"]).is_some()
        };
        for call in [
            "```json\n{\"name\": \"book\", \"arguments\": {}}\n```",
            "<response>{'tool': 'book'}</response>",
            "已预订：book(room=\"A\")",
            "[book()]",
            "[TOOL_CALLS]book[ARGS]{\"a\": 1}",
            "<book room=\"A\"/>",
            "<invoke name=\"book\">",
            "<name>book</name>",
            "Thought: yes\nAction: book\nAction Input: A",
            "{\"book\": {\"room\": \"A\"}}",
        ] {
            assert!(seen(call), "{call}");
        }
        for prose in [
            "I can book (or cancel) it.",
            "Use `book` for that.",
            "rebook(a=1)",
            "book_all()",
            "Which book(s)?",
        ] {
            assert!(!seen(prose), "{prose}");
        }
    }
}
