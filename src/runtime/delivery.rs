//! Puts what came of a call into its envelope.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Runtime, compress};
use crate::skill::{Envelope, ErrorCode, Failure, Marks, Outcome, REQUEST_ID, Run, Skill, Source};
use crate::support::data::Data;
use crate::support::limits;
use crate::trace::{CallRecord, Origin, StandIn, Wrote};

/// How a call ended, if it did not fail.
pub(super) enum CallDelivery {
    Fresh(Data),
    Planned(Value),
    /// A workflow ran, and some of its steps were only planned.
    Rehearsed(Data),
    /// The ledger's record of the same key.
    Known(Value),
    Again(Arc<CallRecord>, Marks),
}

impl Runtime {
    pub(super) fn plan(&self, skill: &Skill, call: &mut CallRecord) -> Value {
        let step = *call.step.insert(self.journal.memory(|memory| memory.next_step()));
        let returns = skill.returns.as_ref().unwrap_or(&Value::Null);
        let required =
            returns["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let fields = required.chain(
            returns["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(field, _)| field.as_str()),
        );
        let mut data = Map::from_iter([("effect".to_owned(), json!(call.preview))]);
        for field in fields {
            data.entry(field).or_insert_with(|| StandIn::text(step, field).into());
        }
        data.into()
    }

    /// Puts the outcome into its envelope, compressed and marked.
    pub(super) fn deliver(
        &self,
        skill: &Skill,
        call: &mut CallRecord,
        delivery: Result<CallDelivery, Failure>,
    ) {
        let mocked = call.result.marks.mocked
            || matches!(skill.run, Run::Mock(_)) && matches!(delivery, Ok(CallDelivery::Fresh(_)));
        match delivery {
            Ok(CallDelivery::Fresh(data)) => package(skill, call, data),
            Ok(CallDelivery::Rehearsed(data)) => {
                package(skill, call, data);
                let data = call.result.data().cloned().unwrap_or_default();
                call.result.outcome = Outcome::Planned { data };
            }
            Ok(CallDelivery::Known(data)) => {
                package(skill, call, data.into());
                call.result.marks.duplicate = true;
            }
            Ok(CallDelivery::Planned(data)) => call.result = Outcome::Planned { data }.into(),
            Ok(CallDelivery::Again(earlier, marks)) => {
                if earlier.arguments != call.arguments {
                    call.proposed =
                        Some(std::mem::replace(&mut call.arguments, earlier.arguments.clone()));
                }
                (call.key, call.preview) = (earlier.key.clone(), earlier.preview.clone());
                (call.raw, call.raw_bytes) = (earlier.raw.clone(), earlier.raw_bytes);
                let result_id = earlier.result.marks.result_id.as_ref().map(|_| call.result_id());
                call.result = Envelope {
                    outcome: earlier.result.outcome.clone(),
                    marks: Marks { result_id, ..marks },
                };
            }
            Err(mut failure) => {
                if let Some(advice) = skill.on_error.get(&failure.error_code.to_string()) {
                    failure = failure.advising(advice);
                }
                if let Some(details) = failure.details.as_deref_mut()
                    && compress::json_size(details) > limits::RESULT_FOR_MODEL
                {
                    let short = compress::compress(details).data;
                    call.raw = Some(Arc::new(std::mem::replace(details, short).into()));
                }
                call.result = failure.into();
            }
        }
        let for_model = matches!(call.origin, Origin::Model { .. } | Origin::Client);
        let instructed = |earlier: &Arc<CallRecord>| {
            earlier.skill == skill.name && earlier.result.marks.instructions.is_some()
        };
        // They say what to do with a result, and a refused call has none.
        let is_refused = call.attempts == 0 && call.result.failure().is_some();
        let is_first = for_model
            && !is_refused
            && !self.journal.memory(|memory| memory.calls.iter().any(instructed));
        let marks = &mut call.result.marks;
        marks.mocked = mocked;
        marks.edited_arguments = call
            .proposed
            .as_ref()
            .filter(|proposed| **proposed != call.arguments)
            .map(|_| call.arguments.clone());
        marks.instructions =
            (is_first && !skill.body.is_empty() && !matches!(skill.run, Run::Instructions))
                .then(|| skill.body.clone());
    }
}

pub(super) fn key_conflict(first: &Value) -> Failure {
    let message = format!(
        "Nothing ran: this request was already made with other arguments. For a new one, use a new {REQUEST_ID}, or none; for a new run of a workflow, --fresh."
    );
    Failure::new(ErrorCode::Conflict, message)
        .with_details(json!({"first_arguments": compress::compress(first).data}))
}

pub(super) fn still_unknown(call: &CallRecord) -> CallDelivery {
    let message = "This write was sent before: outcome unknown. It was not sent again, which only a person may approve.";
    let advice = "Check whether it happened, or tell the user.";
    let first = CallRecord {
        result: Failure::new(ErrorCode::TimeoutError, message).advising(advice).uncertain().into(),
        wrote: Wrote::Nothing,
        ..call.clone()
    };
    CallDelivery::Again(Arc::new(first), Marks { duplicate: true, ..Marks::default() })
}

fn package(skill: &Skill, call: &mut CallRecord, data: Data) {
    call.raw_bytes = compress::json_size(&data);
    // Instructions are meant to be read whole, and our own tools return pages that fit.
    if matches!(skill.run, Run::Instructions) || matches!(skill.source, Source::Skilldeck) {
        call.result = Outcome::Success { data: data.into_value() }.into();
        return;
    }
    let short = match &data {
        Data::Parsed(value) => compress::compress(value),
        Data::Text(text, _) => compress::compress_text(text.get()),
    };
    call.raw = (short.was_cut || short.data != *data.value()).then(|| Arc::new(data));
    call.result = Outcome::Success { data: short.data }.into();
    call.result.marks.result_id = (short.was_cut
        && (call.turn.is_some() || call.origin == Origin::Client))
        .then(|| call.result_id());
}
