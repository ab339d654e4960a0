//! Claude Code's transcripts, in which each line names its parent, and what `claude -p` prints.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::{Lazy, MessageContent};
use super::outline::{CallStatus, Outline, Piece, Position};
use crate::recording::lines::{LineUse, Span};
use crate::recording::typed::{self, MID_TURN, TypedWords};
use crate::support::text;
use crate::wire::entries;

const LIST_HEADING: &str = "The following skills are available for use with the Skill tool:";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    subtype: Lazy<'a>,
    uuid: Lazy<'a>,
    parent_uuid: Lazy<'a>,
    logical_parent_uuid: Lazy<'a>,
    session_id: Lazy<'a>,
    cwd: Lazy<'a>,
    timestamp: Lazy<'a>,
    is_sidechain: Lazy<'a>,
    is_meta: Lazy<'a>,
    is_compact_summary: Lazy<'a>,
    origin: Lazy<'a>,
    #[serde(rename = "sourceToolUseID")]
    source_tool_use_id: Lazy<'a>,
    request_ref: Lazy<'a>,
    request_id: Lazy<'a>,
    requested_model: Lazy<'a>,
    tool_denial_kind: Lazy<'a>,
    tool_input_invalid: Lazy<'a>,
    compact_metadata: Lazy<'a>,
    shape: Lazy<'a>,
    message: Option<RawMessage<'a>>,
    attachment: Option<Attachment<'a>>,
    /// Only what is printed has these two.
    #[serde(rename = "session_id")]
    run: Lazy<'a>,
    #[serde(rename = "parent_tool_use_id")]
    delegated_by: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RawMessage<'a> {
    id: Lazy<'a>,
    model: Lazy<'a>,
    content: MessageContent<RawBlock<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RawBlock<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    text: Lazy<'a>,
    id: Lazy<'a>,
    name: Lazy<'a>,
    input: Lazy<'a>,
    tool_use_id: Lazy<'a>,
    is_error: Lazy<'a>,
    content: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    content: Lazy<'a>,
    prompt: Lazy<'a>,
    command_mode: Lazy<'a>,
    is_meta: Lazy<'a>,
    origin: Lazy<'a>,
}

/// The last messages before a compaction, which follow its summary unchanged.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preserved {
    head_uuid: String,
    tail_uuid: String,
    anchor_uuid: String,
}

#[derive(Default)]
pub struct ClaudeCodeReader {
    /// How things stood after each line, by its `uuid`.
    after: FxHashMap<Box<str>, Position>,
    /// The same for the last line of the person's conversation, and of each sub-agent's.
    lanes: FxHashMap<String, Position>,
    /// What the lines of each request's reply have in common.
    reply_ids: Vec<String>,
    settings: Option<Span>,
    settings_text: String,
    /// A `/name` that is a skill if its instructions come next.
    command: Option<TypedWords>,
    preserved: Option<Preserved>,
}

pub fn is_own(line: &Value) -> bool {
    // Qwen Code's lines look the same, but for `parts` in place of `content`.
    let message = &line["message"];
    line["uuid"].is_string() && message["role"].is_string() && message.get("content").is_some()
}

/// Who wrote a message, where the line says.
fn is_human(origin: Lazy) -> Option<bool> {
    origin.parse::<Value>()["kind"].as_str().map(|kind| kind == "human")
}

impl ClaudeCodeReader {
    pub fn take(
        &mut self,
        text: &str,
        span: Span,
        outline: &mut Outline,
    ) -> serde_json::Result<LineUse> {
        let line: Line = serde_json::from_str(text)?;
        if line.kind.word() == "api-request-shape" {
            if !line.shape.is_there() || self.settings_text != line.shape.json() {
                (self.settings, self.settings_text) = (Some(span), line.shape.json().to_owned());
            }
            return Ok(LineUse::Used);
        }
        let uuid = line.uuid.word();
        // A line that is written again, as on resuming, is no new part of the conversation.
        if uuid.is_empty() || self.after.contains_key(uuid) {
            return Ok(LineUse::Unused);
        }
        if outline.folder.is_none() {
            outline.folder = line.cwd.text().map(|folder| folder.into_owned().into());
        }
        if outline.session.is_none() {
            outline.session = line.session_id.text().map(Cow::into_owned);
        }
        let lane = lane_of(&line);
        let mut context = self.context_before(&line, &lane, outline);
        let time = line.timestamp.time().or(context.time);
        let taken = match (line.kind.word(), &line.message, &line.attachment) {
            ("assistant", Some(message), _) => {
                self.take_reply(&line, message, span, &mut context, outline)
            }
            ("user", Some(message), _) => {
                context.time = time;
                self.take_user(&line, message, span, &mut context, outline)
            }
            ("attachment", _, Some(attachment)) => {
                context.time = time;
                take_attachment(&line, attachment, span, &mut context, outline)
            }
            _ if line.subtype.word() == "compact_boundary" => {
                let kept = line.compact_metadata.parse::<Value>();
                self.preserved = Preserved::deserialize(&kept["preservedSegment"]).ok();
                context = context.emptied();
                LineUse::Used
            }
            _ => LineUse::Unused,
        };
        context.time = time;
        if let Some(preserved) = self.preserved.take_if(|kept| kept.anchor_uuid == uuid) {
            self.repeat(preserved, &mut context, outline);
        }
        self.after.insert(uuid.into(), context);
        self.lanes.insert(lane, context);
        Ok(taken)
    }

    /// A line whose parent is lost follows the line before it.
    fn context_before(&self, line: &Line, lane: &str, outline: &mut Outline) -> Position {
        let parent = [line.parent_uuid, line.logical_parent_uuid].map(Lazy::word);
        if let Some(context) = parent.iter().find_map(|uuid| self.after.get(*uuid)) {
            return *context;
        }
        let is_printed = line.run.is_there() && !line.session_id.is_there();
        outline.is_printed_output |= is_printed;
        let is_delegated = line.is_sidechain.is_true() || line.delegated_by.is_there();
        let is_root =
            !is_printed && parent == ["", ""] && line.subtype.word() != "compact_boundary";
        match self.lanes.get(lane) {
            Some(last) if !is_root => *last,
            // The person went back to before their first message.
            Some(last) if !is_delegated => {
                Position { conversation: last.conversation, ..Position::default() }
            }
            _ => outline.begin_conversation(is_delegated),
        }
    }

    fn repeat(&mut self, kept: Preserved, context: &mut Position, outline: &mut Outline) {
        let end_of = |uuid: &str| self.after.get(uuid).and_then(|context| context.node);
        let Some(first) = end_of(&kept.head_uuid) else { return };
        for node in outline.history(end_of(&kept.tail_uuid), first) {
            outline.add_piece(context, outline.nodes[node].piece);
        }
        self.after.insert(kept.tail_uuid.into(), *context);
    }

    fn take_reply(
        &mut self,
        line: &Line,
        message: &RawMessage,
        span: Span,
        context: &mut Position,
        outline: &mut Outline,
    ) -> LineUse {
        // Claude Code writes its own error messages as replies of this model.
        if message.model.word() == "<synthetic>" {
            return LineUse::Unused;
        }
        self.command = None;
        let id = [message.id, line.request_ref, line.request_id].map(Lazy::word).concat();
        let is_same = |request: &usize| {
            !id.is_empty()
                && self.reply_ids[*request] == id
                && outline.requests[*request].context.turn == context.turn
        };
        let request = context.request.filter(is_same).unwrap_or_else(|| {
            self.reply_ids.push(id);
            let model =
                if line.requested_model.is_there() { line.requested_model } else { message.model };
            outline.add_request(context, model.word(), self.settings, line.timestamp.time())
        });
        outline.requests[request].lines.push(span);
        for call in message.blocks().iter().filter(|block| block.kind.word() == "tool_use") {
            let (id, name) = (call.id.word().to_owned(), call.name.word().to_owned());
            outline.add_call(request, id, name, call.input.json().to_owned());
        }
        LineUse::Used
    }

    fn take_user(
        &mut self,
        line: &Line,
        message: &RawMessage,
        span: Span,
        context: &mut Position,
        outline: &mut Outline,
    ) -> LineUse {
        let is_result = |block: &&RawBlock| block.kind.word() == "tool_result";
        let results: Vec<_> = message.blocks().iter().filter(is_result).collect();
        for result in &results {
            if let Some(call) = outline.add_result(result.tool_use_id.word(), span) {
                call.outcome = CallStatus::Succeeded;
                if result.is_error.is_true() {
                    call.complaint = result.content.complaint();
                    call.outcome = failure_of(line, &call.complaint);
                }
            }
        }
        if !results.is_empty() && results.len() == message.blocks().len() {
            return LineUse::Used;
        }
        let (texts, origin) = (message.texts(), is_human(line.origin));
        let command = self.command.take();
        if line.is_meta.is_true() {
            let is_body = !texts.iter().any(|text| text.starts_with("<local-command-"));
            if let Some(TypedWords { text, command: Some(name), .. }) = command.filter(|_| is_body)
            {
                let is_begun = |turn: usize| {
                    outline.turns[turn].text == text
                        && outline.turns[turn].before.request == context.request
                };
                if !context.turn.is_some_and(is_begun) {
                    outline.add_turn(context, text, None);
                }
                context.turn.inspect(|turn| outline.turns[*turn].by_hand.push(name));
            }
        } else if origin != Some(false)
            && !line.is_compact_summary.is_true()
            && !line.source_tool_use_id.is_there()
        {
            self.command = texts.iter().find_map(|text| TypedWords::of_command(text));
            let marked = texts.last().filter(|_| origin == Some(true) && self.command.is_none());
            let words = texts.iter().rev().find_map(|text| TypedWords::of(text));
            if let Some(words) = words.or(marked.map(|text| TypedWords::whole(text))) {
                outline.add_turn(context, words.text, Some(line.uuid.word().to_owned()));
            }
        }
        outline.add_piece(context, Piece::Line(span));
        LineUse::Used
    }
}

/// Names the conversation that a line is in, as far as the line alone tells.
fn lane_of(line: &Line) -> String {
    match line.session_id.is_there() || !line.run.is_there() {
        true if line.is_sidechain.is_true() => "sidechain".to_owned(),
        true => String::new(),
        false => [line.run.word(), line.delegated_by.word()].join(" "),
    }
}

fn failure_of(line: &Line, complaint: &str) -> CallStatus {
    if line.tool_denial_kind.is_there() || complaint.starts_with("The user doesn't want to") {
        CallStatus::Rejected
    } else if line.tool_input_invalid.is_true() || complaint.contains("InputValidationError") {
        CallStatus::Invalid
    } else {
        CallStatus::Failed
    }
}

fn take_attachment(
    line: &Line,
    attachment: &Attachment,
    span: Span,
    context: &mut Position,
    outline: &mut Outline,
) -> LineUse {
    match attachment.kind.word() {
        "skill_listing" => {
            outline.add_list(context, list(&attachment.content.text().unwrap_or_default()));
        }
        "queued_command" => {
            let is_typed = matches!(attachment.command_mode.word(), "prompt" | "")
                && !attachment.is_meta.is_true()
                && is_human(attachment.origin) != Some(false);
            let prompt = attachment.prompt.texts().join("\n");
            if is_typed && !typed::is_injected(&prompt) {
                let id = Some(line.uuid.word().to_owned());
                outline.add_turn(context, prompt.trim().to_owned(), id);
            }
        }
        _ => {}
    }
    outline.add_piece(context, Piece::Line(span));
    LineUse::Used
}

impl<'a> RawMessage<'a> {
    fn blocks(&self) -> &[RawBlock<'a>] {
        match &self.content {
            MessageContent::Blocks(blocks) => blocks,
            MessageContent::Text(_) => &[],
        }
    }

    fn texts(&self) -> Vec<Cow<'_, str>> {
        match &self.content {
            MessageContent::Text(text) => vec![text.into()],
            MessageContent::Blocks(blocks) => {
                blocks.iter().filter_map(|block| block.text.text()).collect()
            }
        }
    }
}

fn list(entries: &str) -> String {
    format!("{LIST_HEADING}\n\n{entries}")
}

/// What a line put before the model.
pub fn blocks(mut line: Value) -> Vec<Value> {
    let text = |text: &str| json!({"type": "text", "text": text});
    let reminder = |said: &str| match said.starts_with("<system-reminder") {
        true => text(said),
        false => text(&format!("<system-reminder>\n{said}\n</system-reminder>")),
    };
    match line.pointer_mut("/message/content").map(Value::take) {
        Some(Value::String(said)) => vec![text(&said)],
        Some(Value::Array(blocks)) => blocks,
        _ => match line["rendered"].as_array() {
            Some(parts) => {
                parts.iter().flat_map(|part| texts_of(&part["content"])).map(reminder).collect()
            }
            None => rendering(&line["attachment"]).iter().map(|said| reminder(said)).collect(),
        },
    }
}

fn texts_of(content: &Value) -> Vec<&str> {
    let parts = entries(content).iter().map(|part| &part["text"]);
    parts.chain([content]).filter_map(Value::as_str).collect()
}

/// Older versions do not keep what they made of an attachment.
fn rendering(attachment: &Value) -> Vec<String> {
    let names = |field: &str, heading: &str| {
        let names: Vec<_> = entries(&attachment[field]).iter().map(text::plain).collect();
        (!names.is_empty()).then(|| format!("{heading}\n{}", names.join("\n")))
    };
    match attachment["type"].as_str().unwrap_or_default() {
        "skill_listing" => vec![list(attachment["content"].as_str().unwrap_or_default())],
        "queued_command" => {
            let is_prompt = attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt");
            let heading = if is_prompt { MID_TURN } else { "" };
            vec![format!("{heading}{}", texts_of(&attachment["prompt"]).join("\n"))]
        }
        "deferred_tools_delta" => {
            let added = names(
                "addedNames",
                "The following deferred tools are now available via ToolSearch:",
            );
            let removed =
                names("removedNames", "The following deferred tools are no longer available:");
            added.into_iter().chain(removed).collect()
        }
        _ => Vec::new(),
    }
}
