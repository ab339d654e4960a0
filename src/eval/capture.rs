//! Turns a conversation into a scenario that plays it again and expects the same.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::scenario::VERSION;
use crate::support::clock::Clock;
use crate::support::{edit, formats, text};
use crate::trace::{Answer, Ending, Event, Kind, Origin, Question, Wrote};

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

/// Returns how many turns were saved.
pub fn save(events: &[Arc<Event>], clock: &Clock, path: &Path) -> Result<usize> {
    let mut turns: Vec<Value> = Vec::new();
    let mut is_confirmation = false;
    let mut keys = Vec::new();
    for event in events {
        let opened = match &event.kind {
            Kind::UserMessage { text } => Some(json!({"user": text})),
            Kind::CallStarted { origin: Origin::User, skill, arguments, .. } => {
                Some(json!({"call": {"skill": skill, "arguments": arguments}}))
            }
            Kind::CallStarted { origin: Origin::Plan { .. }, .. }
                if turns.last().is_some_and(|turn| turn["commit"] != true) =>
            {
                Some(json!({"commit": true}))
            }
            _ => None,
        };
        if opened.is_some() {
            keys.clear();
        }
        turns.extend(opened);
        let Some(turn) = turns.last_mut() else { continue };
        match &event.kind {
            Kind::ModelReplied { reply, .. } if reply.bad_call.is_some() => {}
            Kind::ModelReplied { reply, .. } if reply.calls.is_empty() => {
                push(&mut turn["model"], json!({"say": reply.text}))
            }
            Kind::ModelReplied { reply, .. } => {
                let calls: Vec<_> = reply
                    .calls
                    .iter()
                    .map(|call| json!({"skill": call.name, "arguments": call.arguments_value()}))
                    .collect();
                push(&mut turn["model"], json!({"calls": calls}));
            }
            Kind::Asked(question) => is_confirmation = matches!(question, Question::Confirm(_)),
            Kind::Answered { answer } if is_confirmation => match answer {
                Answer::Approve | Answer::Continue | Answer::Confine => {
                    push(&mut turn["approvals"], "approve".into())
                }
                Answer::Edit { arguments } => {
                    push(&mut turn["approvals"], json!({"edit": arguments}))
                }
                Answer::Deny { reason: Some(reason) } => {
                    push(&mut turn["approvals"], json!({"deny": reason}))
                }
                _ => push(&mut turn["approvals"], "deny".into()),
            },
            Kind::SkillLogged { source, fault: Some(fault), .. } => {
                turn["faults"][source] = json!(fault)
            }
            Kind::CallFinished(call) => {
                let mut expected =
                    json!({"skill": call.skill, "status": call.result.to_json()["status"]});
                match call.result.failure() {
                    Some(failure) => expected["error_code"] = json!(failure.error_code),
                    None => expected["arguments"] = call.arguments.clone(),
                }
                if call.result.is_planned() {
                    turn["dry_run"] = true.into();
                }
                if call.wrote != Wrote::Nothing && !keys.contains(&call.key) {
                    keys.push(call.key.clone());
                }
                push(&mut turn["expect"]["calls"], expected);
                turn["expect"]["writes"] = keys.len().into();
            }
            Kind::TurnFinished(summary) => match summary.ending {
                Ending::Answered if turn.get("expect").is_none() => {
                    turn["expect"]["call_count"] = 0.into()
                }
                Ending::Answered => {}
                Ending::Guarded => turn["expect"]["ending"] = json!(summary.ending),
                Ending::Stopped | Ending::Failed => {
                    push(&mut turn["model"], json!({"say": "(No answer was given.)"}))
                }
            },
            _ => {}
        }
    }
    let Some(first) = turns.first() else { bail!("nothing has happened in this conversation yet") };
    let name = text::clip(first["user"].as_str().unwrap_or("saved conversation"), 60);
    let now = if clock.is_pinned() { clock.now() } else { clock.local(events[0].time) };
    let mut scenario = json!({"version": VERSION, "name": name, "now": clock.iso(now.timestamp())});
    if let Some(zone) = clock.zone().iana_name() {
        scenario["timezone"] = zone.into();
    }
    scenario["turns"] = json!(turns);
    edit::create_private(path, &formats::to_yaml(&scenario)?)?;
    Ok(turns.len())
}
