//! Codex's transcripts, which list the items of the Responses protocol as they came.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::Lazy;
use super::outline::{CallStatus, Outline, Piece, Position};
use crate::recording::lines::{LineUse, Span};
use crate::recording::typed::{self, TypedWords};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    timestamp: Lazy<'a>,
    ordinal: Lazy<'a>,
    metadata: Lazy<'a>,
    payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    role: Lazy<'a>,
    content: Lazy<'a>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    marks: Lazy<'a>,
    call_id: Lazy<'a>,
    name: Lazy<'a>,
    arguments: Lazy<'a>,
    input: Lazy<'a>,
    action: Lazy<'a>,
    output: Lazy<'a>,
    model: Lazy<'a>,
    num_turns: Lazy<'a>,
    replacement_history: Lazy<'a>,
    item: Option<Item<'a>>,
}

/// What an event says of a command or an MCP call, which a script's own output leaves out.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    status: Lazy<'a>,
    aggregated_output: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    /// Who wrote each part of a message.
    content_item_kinds: Vec<String>,
}

#[derive(Default)]
pub struct CodexReader {
    context: Position,
    model: String,
    settings: Option<Span>,
    /// A sub-agent's file repeats its parent's history up to this line.
    own_from: u64,
    /// The request whose reply the last item was a part of.
    replying: Option<usize>,
    /// How the work of the call that is running went, if not well.
    trouble: Option<(CallStatus, String)>,
}

pub fn is_own(line: &Value) -> bool {
    (line["type"] == "response_item" || line["type"] == "session_meta")
        && line["payload"].is_object()
}

impl CodexReader {
    pub fn take(
        &mut self,
        text: &str,
        span: Span,
        outline: &mut Outline,
    ) -> serde_json::Result<LineUse> {
        let line: Line = serde_json::from_str(text)?;
        if outline.conversations.is_empty() {
            self.context = outline.begin_conversation(false);
        }
        let payload = &line.payload;
        match (line.kind.word(), payload.kind.word()) {
            // A fork repeats its parent's too, after its own.
            ("session_meta", _) if self.settings.is_none() => {
                self.take_start(&serde_json::from_str::<Value>(text)?["payload"], outline);
                self.settings = Some(span);
            }
            ("turn_context", _) => {
                (self.model, self.replying) = (payload.model.word().to_owned(), None);
            }
            ("response_item", _) => self.take_item(&line, span, outline),
            ("compacted", _) => self.take_compaction(payload, span, outline),
            ("event_msg", "task_started") => self.replying = None,
            ("event_msg", "thread_rolled_back") => {
                let back = |context: &Position| Some(outline.turns[context.turn?].before);
                let earlier = std::iter::successors(Some(self.context), back);
                let count = payload.num_turns.parse::<usize>().saturating_add(1);
                self.context = earlier.take(count).last().unwrap_or_default();
                self.replying = None;
            }
            ("event_msg", "item_completed") => {
                let Some(item) = &payload.item else { return Ok(LineUse::Unused) };
                let outcome = match item.status.word() {
                    "failed" => CallStatus::Failed,
                    "declined" => CallStatus::Rejected,
                    _ => return Ok(LineUse::Unused),
                };
                self.trouble = Some((outcome, item.aggregated_output.complaint()));
            }
            _ => return Ok(LineUse::Unused),
        }
        Ok(LineUse::Used)
    }

    fn take_start(&mut self, start: &Value, outline: &mut Outline) {
        let spawn = &start["source"]["subagent"];
        let ids = [
            start.get("session_id").filter(|root| **root != start["id"]).unwrap_or(&Value::Null),
            &spawn["thread_spawn"]["parent_thread_id"],
            &start["parent_thread_id"],
            &start["id"],
        ];
        outline.session = ids.into_iter().find_map(Value::as_str).map(str::to_owned);
        outline.folder = start["cwd"].as_str().map(Into::into);
        outline.conversations[0].is_delegated = !spawn.is_null()
            || start["thread_source"].as_str().is_some_and(|source| source != "user");
        self.own_from = start["subagent_history_start_ordinal"].as_u64().unwrap_or_default();
    }

    fn take_item(&mut self, line: &Line, span: Span, outline: &mut Outline) {
        let (item, kind) = (&line.payload, line.payload.kind.word());
        let is_inherited = line.ordinal.parse::<Option<u64>>().is_some_and(|at| at < self.own_from);
        let is_output =
            item.role.word() == "assistant" || kind == "reasoning" || kind.ends_with("_call");
        let time = line.timestamp.time().or(self.context.time);
        if is_output && !is_inherited {
            if line.metadata.json().contains("\"compaction_output\"")
                && line.metadata.parse::<Value>()["compaction_output"] == true
            {
                return;
            }
            let request = *self.replying.get_or_insert_with(|| {
                outline.add_request(&mut self.context, &self.model, self.settings, time)
            });
            outline.requests[request].lines.push(span);
            if item.call_id.is_there() {
                let name = if item.name.is_there() { item.name.word() } else { kind };
                let given =
                    [item.arguments, item.input, item.action].into_iter().find(|it| it.is_there());
                let arguments = given.map(|given| given.text().unwrap_or(given.json().into()));
                let (id, arguments) =
                    (item.call_id.word().to_owned(), arguments.unwrap_or_default());
                outline.add_call(request, id, name.to_owned(), arguments.into_owned());
                self.trouble = None;
            }
            self.context.time = time;
            return;
        }
        (self.context.time, self.replying) = (time, None);
        if kind.ends_with("_output") {
            let trouble = self.trouble.take();
            if let Some(call) = outline.add_result(item.call_id.word(), span) {
                (call.outcome, call.complaint) = match (outcome_of(item.output), trouble) {
                    (Some(CallStatus::Succeeded), _) | (None, None) => {
                        (CallStatus::Succeeded, String::new())
                    }
                    (_, Some(trouble)) => trouble,
                    (Some(outcome), None) => (outcome, item.output.complaint()),
                };
            }
        } else if item.role.word() == "user" && !is_inherited {
            self.take_message(item, outline);
        } else {
            self.take_lists(item, outline);
        }
        outline.add_piece(&mut self.context, Piece::Line(span));
    }

    fn take_message(&mut self, item: &Payload, outline: &mut Outline) {
        let (texts, kinds) =
            (item.content.texts(), item.marks.parse::<Metadata>().content_item_kinds);
        // The kinds are also of pictures, so they fit the texts only where there are as many.
        let may_be_typed = |at: usize| match kinds.len() {
            0 => true,
            count if count == texts.len() => kinds[at] == "user.text",
            _ => kinds.iter().any(|kind| kind == "user.text"),
        };
        let typed = texts.iter().enumerate().filter(|(at, _)| may_be_typed(*at));
        if let Some(words) = typed.rev().find_map(|(_, text)| TypedWords::of(text)) {
            outline.add_turn(&mut self.context, words.text, item.id.text().map(Cow::into_owned));
        } else if let Some(turn) = self.context.turn {
            let given = texts.iter().filter_map(|text| typed::skill_given_in(text));
            outline.turns[turn].by_hand.extend(given.map(str::to_owned));
        }
        self.take_lists(item, outline);
    }

    /// Before `<skills_instructions>`, the list was a part of the project's instructions.
    fn take_lists(&mut self, item: &Payload, outline: &mut Outline) {
        let has_list = |text: &str| {
            text.contains("<skills_instructions>") || text.contains("### Available skills")
        };
        if item.role.word() == "assistant" || !has_list(item.content.json()) {
            return;
        }
        for text in item.content.texts() {
            if has_list(&text) && (item.role.word() != "user" || typed::is_injected(&text)) {
                outline.add_list(&mut self.context, text.into_owned());
            }
        }
    }

    fn take_compaction(&mut self, payload: &Payload, span: Span, outline: &mut Outline) {
        self.replying = None;
        // Older versions do not mark the summary, but it is the one reply that answers nothing.
        let is_summary = outline.requests.last().is_some_and(|last| {
            let before = last.context.node.map(|node| outline.nodes[node].piece);
            self.context.node == Some(last.node)
                && last.calls.is_empty()
                && matches!(before, Some(Piece::Reply(_)))
        });
        if let Some(summary) = outline.requests.pop_if(|_| is_summary) {
            self.context = summary.context;
        }
        if payload.replacement_history.is_there() {
            self.context = self.context.emptied();
            for item in payload.replacement_history.parse::<Vec<Payload>>() {
                self.take_lists(&item, outline);
            }
        } else if let Some(first) = outline.turns.first() {
            (self.context.node, self.context.list) = (first.before.node, first.before.list);
        }
        outline.add_piece(&mut self.context, Piece::Line(span));
    }
}

/// How a call went, where the start of its output says.
fn outcome_of(output: Lazy) -> Option<CallStatus> {
    const HEAD: usize = 200;
    let json = output.json();
    let head = &json[..json.floor_char_boundary(HEAD)];
    let starts_with = |start: &str| {
        let text = head.split_once("\"text\"").map_or(head, |(_, text)| text);
        text.trim_start_matches([':', ' ', '"']).starts_with(start)
    };
    // What a command printed comes after this, and may say anything.
    let status = head.split("Output:").next().unwrap_or_default();
    let code = ["Process exited with code ", "\"Exit code: "]
        .iter()
        .find_map(|label| status.split_once(label));
    // The first `shell` tool gave JSON, with the code at its end.
    let tail = &json[json.floor_char_boundary(json.len().saturating_sub(HEAD))..];
    if let Some((_, code)) = code.or(tail.split_once(r#"\"metadata\":{\"exit_code\":"#)) {
        Some(if code.starts_with('0') { CallStatus::Succeeded } else { CallStatus::Failed })
    } else if starts_with("failed to parse function arguments") {
        Some(CallStatus::Invalid)
    } else if starts_with("aborted by user") || starts_with("exec command rejected by user") {
        Some(CallStatus::Rejected)
    } else {
        ["Script failed", "apply_patch verification failed", "unsupported call"]
            .into_iter()
            .any(starts_with)
            .then_some(CallStatus::Failed)
    }
}

/// What a line put before the model.
pub fn items(mut line: Value) -> Vec<Value> {
    let Some(mut payload) = line.get_mut("payload").map(Value::take) else { return Vec::new() };
    let mut items = match payload.get_mut("replacement_history").map(Value::take) {
        Some(Value::Array(history)) => history,
        _ if line["type"] == "compacted" => {
            let content = json!([{"type": "input_text", "text": payload["message"]}]);
            vec![json!({"type": "message", "role": "user", "content": content})]
        }
        _ => vec![payload],
    };
    for fields in items.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|name, value| !name.starts_with("internal_") && !value.is_null());
    }
    items
}
