//! Codex's transcripts, which list the items of the Responses protocol as they came.

use serde_json::{Value, json};

use super::recorder::{Captured, Recorder};
use super::thread::Belonging;
use crate::wire::{Protocol, is_responses_output};

const CAVEAT: &str = "These requests are rebuilt from Codex's transcript. Its settings are left out, and so are its tools where it did not keep them.";

pub fn is_transcript(lines: &[Value]) -> bool {
    lines.iter().any(is_item)
}

fn is_item(line: &Value) -> bool {
    line["type"] == "response_item" && line["payload"].is_object()
}

fn item_of(written: &Value) -> Value {
    let fields = written.as_object().into_iter().flatten();
    let sent = fields.filter(|(name, value)| !name.starts_with("internal_") && !value.is_null());
    sent.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Returns how many lines were of no use.
pub fn read(lines: &[Value], recorder: &mut Recorder) -> usize {
    recorder.caveat = Some(CAVEAT);
    let is_used = |line: &&Value| {
        is_item(line)
            || ["session_meta", "turn_context", "compacted"]
                .iter()
                .any(|kind| line["type"] == *kind)
    };
    let used: Vec<_> = lines.iter().filter(is_used).collect();
    let is_output = |line: &Value| is_item(line) && is_responses_output(&line["payload"]);
    let (mut input, mut model, mut instructions) = (Vec::new(), &Value::Null, &Value::Null);
    for run in used.chunk_by(|a, b| is_output(a) && is_output(b)) {
        let (line, payload) = (run[0], &run[0]["payload"]);
        match line["type"].as_str() {
            Some("session_meta") => instructions = &payload["base_instructions"]["text"],
            Some("turn_context") => model = &payload["model"],
            Some("compacted") => {
                if let Some(history) = payload["replacement_history"].as_array() {
                    input = history.iter().map(item_of).collect();
                }
            }
            _ => {
                let items: Vec<_> = run.iter().map(|line| item_of(&line["payload"])).collect();
                if is_output(line) {
                    let mut body =
                        json!({"model": model, "input": input, "store": false, "stream": true});
                    if instructions.is_string()
                        && input.iter().all(|item| item["content"][0]["text"] != *instructions)
                    {
                        body["instructions"] = instructions.clone();
                    }
                    let reply = Some(Protocol::Responses.read_reply(json!({"output": items})));
                    let time = line["timestamp"].as_str().and_then(|time| time.parse().ok());
                    recorder.record(Captured {
                        protocol: Protocol::Responses,
                        body,
                        reply,
                        time,
                        belonging: Belonging::Unknown,
                    });
                }
                input.extend(items);
            }
        }
    }
    lines.len() - used.len()
}
