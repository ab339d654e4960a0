//! Claude Code's transcripts. Each request is rebuilt from the lines that lead to its reply.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::recorder::{Captured, Recorder};
use super::thread::Belonging;
use crate::wire::Protocol;

const CAVEAT: &str = "These requests are rebuilt from Claude Code's transcript. Its settings are left out, and its reminders are put in the user's role.";
const LIST_HEADING: &str = "The following skills are available for use with the Skill tool:";

pub fn is_transcript(lines: &[Value]) -> bool {
    lines.iter().any(|line| line["uuid"].is_string() && line["message"]["role"].is_string())
}

/// Returns how many lines were of no use.
pub fn read(lines: &[Value], recorder: &mut Recorder) -> usize {
    recorder.caveat = Some(CAVEAT);
    let meta = lines.iter().filter(|line| line["isMeta"] == true).flat_map(blocks);
    recorder.injected.extend(meta.filter_map(|block| Some(block["text"].as_str()?.to_owned())));
    let transcript = Transcript::of(lines);
    let mut shape = &Value::Null;
    for line in lines {
        if line["type"] == "api-request-shape" {
            shape = line.get("shape").unwrap_or(line);
        }
        let Some(parts) = line["uuid"].as_str().and_then(|id| transcript.replies.get(id)) else {
            continue;
        };
        let mut body = json!({"model": line.get("requestedModel").unwrap_or(&line["message"]["model"]), "max_tokens": 8192});
        for field in ["system", "tools"].into_iter().filter(|field| shape.get(field).is_some()) {
            body[field] = shape[field].clone();
        }
        (body["messages"], body["stream"]) = (transcript.before(line).into(), true.into());
        let mut whole = parts[parts.len() - 1]["message"].clone();
        whole["content"] = parts.iter().flat_map(|part| blocks(part)).collect();
        let reply = Some(Protocol::Messages.read_reply(whole));
        let time = line["timestamp"].as_str().and_then(|time| time.parse().ok());
        recorder.record(Captured {
            protocol: Protocol::Messages,
            body,
            reply,
            time,
            belonging: Belonging::Unknown,
        });
    }
    lines
        .iter()
        .filter(|line| line["type"] != "api-request-shape" && blocks(line).is_empty())
        .count()
}

struct Transcript<'a> {
    by_id: HashMap<&'a str, &'a Value>,
    /// All the lines of each reply, by the id of its first.
    replies: HashMap<&'a str, Vec<&'a Value>>,
    /// By their call's id. Those of parallel calls lie off the chain of parents.
    results: HashMap<String, Value>,
}

impl<'a> Transcript<'a> {
    fn of(lines: &'a [Value]) -> Self {
        let by_id = lines.iter().filter_map(|line| Some((line["uuid"].as_str()?, line))).collect();
        let results = lines
            .iter()
            .flat_map(blocks)
            .filter_map(|block| Some((block["tool_use_id"].as_str()?.to_owned(), block)));
        let mut transcript = Self { by_id, replies: HashMap::new(), results: results.collect() };
        // Claude Code writes its own error messages as replies of this model.
        let is_reply = |line: &&Value| {
            line["type"] == "assistant"
                && line["message"].is_object()
                && line["message"]["model"] != "<synthetic>"
        };
        for line in lines.iter().filter(is_reply) {
            let is_same = |other: &&Value| {
                line["message"]["id"].is_string()
                    && other["message"]["id"] == line["message"]["id"]
                    && other["requestRef"] == line["requestRef"]
            };
            let first = transcript
                .ancestors(line)
                .filter(is_reply)
                .take_while(is_same)
                .last()
                .unwrap_or(line);
            transcript
                .replies
                .entry(first["uuid"].as_str().unwrap_or_default())
                .or_default()
                .push(line);
        }
        transcript
    }

    /// Nearest first. The count ends a damaged file's circle.
    fn ancestors(&self, line: &'a Value) -> impl Iterator<Item = &'a Value> {
        let parent = |line: &&'a Value| self.by_id.get(line["parentUuid"].as_str()?).copied();
        std::iter::successors(parent(&line), parent).take(self.by_id.len())
    }

    fn before(&self, line: &'a Value) -> Vec<Value> {
        let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
        let mut push = |role, content: Vec<Value>| match messages.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(content),
            _ if content.is_empty() => {}
            _ => messages.push((role, content)),
        };
        for line in self.ancestors(line).collect::<Vec<_>>().into_iter().rev() {
            if let Some(parts) = line["uuid"].as_str().and_then(|id| self.replies.get(id)) {
                let said: Vec<_> = parts.iter().flat_map(|part| blocks(part)).collect();
                let results = said
                    .iter()
                    .filter_map(|block| self.results.get(block["id"].as_str()?))
                    .cloned()
                    .collect();
                push("assistant", said);
                push("user", results);
            } else if line["type"] != "assistant" {
                push(
                    "user",
                    blocks(line)
                        .into_iter()
                        .filter(|block| block["type"] != "tool_result")
                        .collect(),
                );
            }
        }
        messages
            .into_iter()
            .map(|(role, content)| json!({"role": role, "content": content}))
            .collect()
    }
}

/// What a line put before the model.
fn blocks(line: &Value) -> Vec<Value> {
    let text = |text: &str| json!({"type": "text", "text": text});
    let reminder = |said: &str| match said.starts_with("<system-reminder>") {
        true => text(said),
        false => text(&format!("<system-reminder>\n{said}\n</system-reminder>")),
    };
    let attachment = &line["attachment"];
    match (line["type"].as_str(), &line["message"]["content"], line["rendered"].as_array()) {
        (Some("user" | "assistant"), Value::String(said), _) => vec![text(said)],
        (Some("user" | "assistant"), Value::Array(blocks), _) => blocks.clone(),
        (Some("attachment"), _, Some(parts)) => {
            parts.iter().filter_map(|part| part["content"].as_str()).map(reminder).collect()
        }
        (Some("attachment"), _, None) if attachment["type"] == "skill_listing" => {
            vec![reminder(&format!(
                "{LIST_HEADING}\n\n{}",
                attachment["content"].as_str().unwrap_or_default()
            ))]
        }
        _ => Vec::new(),
    }
}
