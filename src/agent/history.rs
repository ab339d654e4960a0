//! What the model is told, derived from the events. Nothing else holds a conversation's state, so a
//! resumed or forked one needs only its events.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::skill::{Envelope, ErrorCode, Failure};
use crate::trace::{
    CallId, CallRecord, Draft, Ending, Event, Kind, Origin, StepState, finished_calls,
};
use crate::wire::{Message, Reply, ToolCall};

/// The results and turns that were dropped to fit the model's context.
#[derive(Default)]
pub struct Trimmed {
    pub results: HashSet<CallId>,
    pub before_turn: u64,
}

impl Trimmed {
    pub fn of(events: &[Arc<Event>]) -> Self {
        let mut trimmed = Self::default();
        for event in events {
            if let Kind::ContextTrimmed { results, before_turn } = &event.kind {
                trimmed.results.extend(results);
                trimmed.before_turn = trimmed.before_turn.max(*before_turn);
            }
        }
        trimmed
    }
}

/// The messages to send to the model. Every call is followed by a result, even if it never ran.
pub fn messages(events: &[Arc<Event>], trimmed: &Trimmed) -> Vec<Message> {
    let mut draft = Draft::default();
    events.iter().for_each(|event| draft.apply(&event.kind));
    let results = results_by_id(events);
    let mut messages = Vec::new();
    let mut turn = 0;
    let mut unanswered = None;
    for event in events {
        turn += u64::from(matches!(event.kind, Kind::UserMessage { .. }));
        if turn < trimmed.before_turn {
            continue;
        }
        if matches!(&event.kind, Kind::UserMessage { .. })
            || matches!(&event.kind, Kind::CallFinished(call) if call.origin == Origin::User)
        {
            messages.extend(unanswered.take());
        }
        match &event.kind {
            Kind::UserMessage { text } => messages.push(Message::User(text.clone())),
            Kind::ClockRead { note: Some(note), .. } => {
                if let Some(Message::User(text)) = messages.last_mut() {
                    text.extend(["\n\n", note]);
                }
            }
            Kind::ModelReplied { reply, .. } if reply.bad_call.is_some() => {
                let (written, refusal) =
                    (reply.text.trim(), reply.bad_call.as_deref().unwrap_or_default());
                messages.push(Message::said(if written.is_empty() {
                    "(A call.)"
                } else {
                    written
                }));
                messages.push(Message::User(format!(
                    "({refusal} Nothing ran. Correct the call and make it again, or answer without it.)"
                )));
            }
            Kind::ModelReplied { reply, .. } => {
                unanswered = None;
                messages.push(Message::Assistant(with_real_ids(reply, &draft)));
                for call in &reply.calls {
                    let not_run = || {
                        let why = "The turn ended before this call. It did not run.";
                        (Envelope::from(Failure::new(ErrorCode::Denied, why)).to_json(), true)
                    };
                    let (result, failed) = results
                        .get(call.id.as_str())
                        .map_or_else(not_run, |record| told(record, &draft, trimmed));
                    messages.push(Message::Tool { id: call.id.clone(), result, failed });
                }
            }
            Kind::CallFinished(call) if call.origin == Origin::User => {
                messages.push(Message::User(format!(
                    "(I called {} myself, with {}. Result: {})",
                    call.skill,
                    call.arguments,
                    told(call, &draft, trimmed).0
                )));
            }
            // Without this, the model would take up the abandoned request along with the next one.
            Kind::TurnFinished(summary) if summary.ending != Ending::Answered => {
                unanswered = Some(Message::said("(This turn ended without an answer.)"))
            }
            _ => {}
        }
    }
    messages
}

fn results_by_id(events: &[Arc<Event>]) -> HashMap<&str, &CallRecord> {
    finished_calls(events)
        .filter_map(|call| {
            if let Origin::Model { tool_call_id } = &call.origin {
                Some((tool_call_id.as_str(), &**call))
            } else {
                None
            }
        })
        .collect()
}

/// A call's current result, and whether it is a failure. Once a planned step is committed, this is
/// its real result.
fn told(call: &CallRecord, draft: &Draft, trimmed: &Trimmed) -> (Value, bool) {
    let mut envelope = match call.step.and_then(|number| draft.step(number)).map(|step| &step.state)
    {
        Some(StepState::Done(real) | StepState::Failed(real)) => real.result.clone(),
        Some(StepState::Skipped) => Failure::new(
            ErrorCode::Denied,
            "The user skipped this step of the plan. It did not run.",
        )
        .into(),
        _ => call.result.clone(),
    };
    envelope.marks.instructions.clone_from(&call.result.marks.instructions);
    let result = match envelope.to_json() {
        whole if trimmed.results.contains(&call.call) => {
            json!({"status": whole["status"], "dropped": "This result was dropped to fit the context. read_more has it.", "result_id": call.result_id()})
        }
        whole if envelope.is_planned() => draft.resolve(&whole),
        whole => whole,
    };
    (result, envelope.failure().is_some())
}

fn with_real_ids(reply: &Arc<Reply>, draft: &Draft) -> Arc<Reply> {
    let has_stand_ins =
        |call: &ToolCall| !draft.stand_ins(&call.arguments.as_str().into()).is_empty();
    if !reply.calls.iter().any(has_stand_ins) {
        return reply.clone();
    }
    let resolve = |call: &ToolCall| ToolCall {
        arguments: draft.resolve(&call.arguments_value()).to_string(),
        ..call.clone()
    };
    Arc::new(Reply { calls: reply.calls.iter().map(resolve).collect(), ..Reply::clone(reply) })
}

/// Each turn's message, with its `seq`.
pub fn requests_of_user(events: &[Arc<Event>]) -> impl DoubleEndedIterator<Item = (u64, &str)> {
    events.iter().filter_map(|event| match &event.kind {
        Kind::UserMessage { text } => Some((event.seq, text.as_str())),
        _ => None,
    })
}

/// The events of one turn, counted from 1.
pub fn turn_events(events: &[Arc<Event>], turn: u64) -> Option<&[Arc<Event>]> {
    let starts = events
        .iter()
        .enumerate()
        .filter(|(_, event)| matches!(event.kind, Kind::UserMessage { .. }));
    let mut starts = starts.map(|(at, _)| at).skip(turn.checked_sub(1)? as usize);
    Some(&events[starts.next()?..starts.next().unwrap_or(events.len())])
}

/// The last reply, unless a user message has come since.
fn last_reply(events: &[Arc<Event>]) -> Option<&Reply> {
    let this_turn =
        events.iter().rev().take_while(|event| !matches!(event.kind, Kind::UserMessage { .. }));
    this_turn.into_iter().find_map(|event| {
        if let Kind::ModelReplied { reply, .. } = &event.kind { Some(&**reply) } else { None }
    })
}

/// The calls of the last reply that have no result yet.
pub fn outstanding_calls(events: &[Arc<Event>]) -> Vec<ToolCall> {
    let Some(reply) = last_reply(events) else { return Vec::new() };
    let results = results_by_id(events);
    reply.calls.iter().filter(|call| !results.contains_key(call.id.as_str())).cloned().collect()
}

pub fn is_unanswered(events: &[Arc<Event>]) -> bool {
    events.iter().any(|event| matches!(event.kind, Kind::UserMessage { .. }))
        && last_reply(events)
            .is_none_or(|reply| !reply.calls.is_empty() || reply.bad_call.is_some())
}
