//! A conversation for other readers: Markdown, OpenAI messages, and its calls in a line each.

use std::sync::Arc;

use serde_json::{Value, json};

use super::history::{self, Trimmed};
use crate::support::text;
use crate::trace::{self, CallRecord, Ending, Event, Kind};
use crate::wire::{self, Prompt};

pub fn markdown(events: &[Arc<Event>]) -> String {
    let section = |event: &Arc<Event>| match &event.kind {
        Kind::ConversationStarted(header) => {
            Some(format!("# Conversation {}", header.conversation))
        }
        Kind::Forked { from } => Some(format!("*Forked here from {from}.*")),
        Kind::UserMessage { text } => Some(format!("## User\n\n{}", as_text(text))),
        Kind::ModelReplied { reply, .. } if !reply.text.trim().is_empty() => {
            Some(format!("## Assistant\n\n{}", as_text(reply.text.trim())))
        }
        // No line of JSON starts with a backtick, so no value can close the fence.
        Kind::CallFinished(call) => Some(format!(
            "### {}: {}\n\n```json\n{:#}\n```",
            text::visible_line(&call.skill),
            call.result.verdict(),
            json!({"arguments": call.arguments, "result": call.result})
        )),
        Kind::ClaimUnbacked { text } => Some(format!("### Unbacked claim\n\n{}", as_text(text))),
        Kind::TurnFinished(summary) => {
            let ending = (summary.ending != Ending::Answered)
                .then(|| as_text(&format!("*{}*", summary.text)));
            let changes = summary
                .change_line
                .as_deref()
                .map(|line| format!("### Changes\n\n{}", as_text(line)));
            ending
                .into_iter()
                .chain(changes)
                .reduce(|ending, changes| format!("{ending}\n\n{changes}"))
        }
        _ => None,
    };
    events.iter().filter_map(section).collect::<Vec<_>>().join("\n\n") + "\n"
}

/// Text that could add a heading, or swallow the next one, is set as a block of code.
fn as_text(text: &str) -> String {
    use pulldown_cmark::{Event as Markup, Parser, Tag};
    let text = text::visible(text);
    let followed = format!("{text}\n\n# next");
    let is_heading = |markup: &Markup| matches!(markup, Markup::Start(Tag::Heading { .. }));
    let is_html = |markup: Markup| matches!(markup, Markup::Html(_) | Markup::InlineHtml(_));
    let is_safe = Parser::new(&followed).filter(is_heading).count() == 1
        && !Parser::new(&text).any(|markup| is_heading(&markup) || is_html(markup))
        && !text.lines().any(|line| line.starts_with('#'));
    if is_safe { text.into_owned() } else { format!("    {}", text.replace('\n', "\n    ")) }
}

/// The messages, with the system prompt and tools of the last request.
pub fn openai(events: &[Arc<Event>]) -> Value {
    let last = trace::requests(events).next_back();
    let decoded = last.map(|last| last.protocol.decode(&last.body.to_value())).unwrap_or_default();
    let (system, tools) = (
        decoded.leading_system().collect::<Vec<_>>().join("\n\n"),
        decoded.tools.into_iter().map(|entry| entry.tool).collect(),
    );
    let prompt = Prompt { system, messages: history::messages(events, &Trimmed::default()), tools };
    let mut export = json!({"messages": wire::chat_history(&prompt, None)});
    if !prompt.tools.is_empty() {
        export["tools"] = prompt.tools.iter().map(wire::chat_tool).collect();
    }
    export
}

pub fn call_line(call: &CallRecord) -> String {
    let marks: String = call.result.mark_words().iter().map(|word| format!(", {word}")).collect();
    format!(
        "{} ({}{marks})  {}",
        call.skill,
        call.result.verdict(),
        text::clip(&text::pairs(&call.arguments), 300)
    )
}

/// Two branches' calls, row by row, with equal calls beside each other.
pub fn side_by_side<'a>(
    left: &'a [Arc<CallRecord>],
    right: &'a [Arc<CallRecord>],
) -> Vec<[Option<&'a CallRecord>; 2]> {
    let names = |calls: &'a [Arc<CallRecord>]| {
        calls.iter().map(|call| call.skill.as_str()).collect::<Vec<_>>()
    };
    let mut rows = Vec::new();
    for operation in
        similar::capture_diff_slices(similar::Algorithm::Myers, &names(left), &names(right))
    {
        let (old, new) = (&left[operation.old_range()], &right[operation.new_range()]);
        rows.extend(
            (0..old.len().max(new.len()))
                .map(|row| [old.get(row).map(Arc::as_ref), new.get(row).map(Arc::as_ref)]),
        );
    }
    rows
}

/// Returns `=` if both branches made the same call with the same outcome, and `≠` if they differ.
pub fn likeness(row: &[Option<&CallRecord>; 2]) -> &'static str {
    match row {
        [Some(left), Some(right)]
            if left.matches(&right.skill, &right.arguments)
                && left.result.verdict() == right.result.verdict() =>
        {
            "="
        }
        _ => "≠",
    }
}
