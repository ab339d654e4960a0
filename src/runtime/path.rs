//! The order of the call path's stages.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::duplicates::{self, Precedent};
use super::gate::Verdict;
use super::ledger::{KeyUse, Write};
use super::{Caller, Request, Runtime, compress, normalise, own_tools, validate};
use crate::skill::{
    Envelope, ErrorCode, Failure, Marks, Outcome, Problem, REQUEST_ID, Run, Skill, Source,
};
use crate::support::{formats, random_id, text};
use crate::trace::{CallRecord, Change, Kind, Origin, PlanStep, StandIn, Wrote};

/// Arguments after normalising and validating.
pub struct Examined {
    pub arguments: Value,
    pub changes: Vec<Change>,
    pub problems: Vec<Problem>,
    request_id: Option<String>,
}

/// How a call ended, short of failing.
pub(super) enum Delivery {
    Fresh(Value),
    Planned(Value),
    /// The ledger's record of the same key.
    Known(Value),
    Again(Arc<CallRecord>, Marks),
}

impl Runtime {
    pub async fn call(&self, request: Request, caller: &Caller) -> Arc<CallRecord> {
        let skill = self.skill_named(&request.skill, request.barred.as_deref());
        let library = self.library();
        let name = library.get(&request.skill).map_or(&request.skill, |skill| &skill.name);
        let id = self.journal.memory(|memory| memory.next_call());
        let mut call = CallRecord::new(
            self.journal.id(),
            id,
            caller.turn,
            request.origin.clone(),
            name,
            request.arguments.clone(),
        );
        call.proposed = request.proposed;
        self.journal.emit(Kind::CallStarted {
            call: id,
            skill: name.clone(),
            arguments: request.arguments,
            origin: request.origin,
        });

        match &skill {
            Ok(skill) => {
                call.effect = skill.effect;
                let delivery = self.conduct(skill, &mut call, request.key, caller).await;
                self.deliver(skill, &mut call, delivery);
            }
            Err(failure) => call.result = failure.clone().into(),
        }
        if let Some(replacement) = self.review_result(&call, caller).await {
            call.result = replacement;
            call.raw = None;
            self.journal.emit(Kind::SkillLogged {
                call: Some(id),
                source: "debugger".into(),
                line: "you replaced this result".into(),
            });
        }
        call.sent_bytes = call.result.data().map_or(0, compress::json_size);
        self.count(&call, skill.is_ok_and(|skill| !matches!(skill.source, Source::Skilldeck)));
        let call = Arc::new(call);
        match &self.journal.emit(Kind::CallFinished(call.clone())).kind {
            Kind::CallFinished(redacted) => redacted.clone(),
            _ => call,
        }
    }

    fn skill_named(&self, name: &str, barred: Option<&str>) -> Result<Arc<Skill>, Failure> {
        let library = self.library();
        let unknown = |why: String| {
            Failure::new(
                ErrorCode::UnknownSkill,
                format!("Nothing ran: {why}. Call one of the skills on offer."),
            )
        };
        if let Some(own) = own_tools::named(name).filter(|_| {
            library.get(name).is_none() || self.own_tools().iter().any(|own| own.name == name)
        }) {
            return Ok(own);
        }
        let skill = library.get(name).ok_or_else(|| unknown(library.explain_missing(name)))?;
        match library.withheld(skill).or(barred) {
            Some(reason) => Err(unknown(format!("`{}` is not on offer ({reason})", skill.name))),
            None => Ok(skill.clone()),
        }
    }

    async fn conduct(
        &self,
        skill: &Skill,
        call: &mut CallRecord,
        fallback_key: Option<String>,
        caller: &Caller,
    ) -> Result<Delivery, Failure> {
        let mut key = fallback_key;
        let planned = if caller.dry_run {
            self.journal.memory(|memory| memory.draft.pending(None))
        } else {
            Vec::new()
        };
        // An edit re-enters at the start.
        let resend = loop {
            let examined = self.examine(skill, &call.arguments)?;
            call.arguments = examined.arguments;
            self.journal.emit(Kind::CallChecked {
                call: call.call,
                arguments: call.arguments.clone(),
                changes: examined.changes,
            });
            key = examined.request_id.map(|id| self.scoped_key(&call.origin, id)).or(key);
            call.key = key.clone().filter(|_| skill.is_write());

            // A write that was made stays a duplicate even when it would now be refused, as a past time is.
            let refusal = Failure::of_problems(examined.problems);
            let resend = match self.repetition(call, caller).await {
                Ok(Repetition::Settled(delivery)) => return Ok(delivery),
                Ok(repetition) => matches!(repetition, Repetition::Unknown),
                Err(failure) => return Err(refusal.unwrap_or(failure)),
            };
            refusal.map_or(Ok(()), Err)?;
            self.check_requirements(skill, call, caller)?;
            call.preview = Some(match self.check(skill, &call.arguments, &planned) {
                // What stands in its way may be the write itself.
                Err(_) if resend => skill.preview_of(&call.arguments),
                checked => checked?,
            });

            let only_planned = self.is_only_planned(skill, &call.arguments, caller)?;
            match self.gate(skill, call, resend, only_planned, caller).await? {
                Verdict::Go if only_planned => {
                    return Ok(Delivery::Planned(self.plan(skill, call)));
                }
                Verdict::Go => break resend,
                Verdict::StillUnknown => return Ok(still_unknown(call)),
                Verdict::Edited(arguments) => {
                    let before = std::mem::replace(&mut call.arguments, arguments);
                    call.proposed.get_or_insert(before);
                    key = key.filter(|_| !resend);
                }
            }
        };
        if !resend {
            // The world may have moved while the user was deciding.
            self.check(skill, &call.arguments, &planned)?;
        }
        if skill.is_write() {
            call.key.get_or_insert_with(|| random_id(20));
        }
        self.execute(skill, call, &planned, resend, caller).await
    }

    /// Normalises, fills in defaults and validates.
    pub fn examine(&self, skill: &Skill, sent: &Value) -> Result<Examined, Failure> {
        let draft = self.journal.memory(|memory| memory.draft.clone());
        let mut sent = draft.resolve(&object_of(sent)?);
        let declares_id = skill.parameters["properties"].get(REQUEST_ID).is_some();
        let request_id = sent
            .get(REQUEST_ID)
            .filter(|id| !id.is_null())
            .map(text::plain)
            .filter(|id| !id.trim().is_empty());
        let without_id = |arguments: &mut Value| {
            arguments.as_object_mut().map(|fields| fields.shift_remove(REQUEST_ID))
        };
        if !declares_id || !skill.is_required(REQUEST_ID) {
            without_id(&mut sent);
        }
        let clock = &self.services.clock;
        let mut arguments = normalise::normalise(&skill.parameters, &sent, clock);
        let is_stand_in = |value: &Value| {
            StandIn::whole(value).is_some_and(|stand_in| draft.step(stand_in.step).is_some())
        };
        let mut problems = validate::problems(&skill.parameters, &arguments, clock, is_stand_in)
            .map_err(|fault| {
                Failure::new(
                    ErrorCode::ApiError,
                    format!("The schema of {} is not valid, so it cannot run: {fault}", skill.name),
                )
            })?;
        if !matches!(skill.source, Source::Skilldeck) {
            let flagged: Vec<_> = problems.iter().map(|problem| problem.field.clone()).collect();
            let further = self.services.executors.of(skill)?.review(skill, &mut arguments);
            problems.extend(further.into_iter().filter(|problem| {
                !flagged.contains(&problem.field) && !problem.sent.as_ref().is_some_and(is_stand_in)
            }));
        }
        if matches!(
            skill.run,
            Run::Builtin(_) | Run::Command { passing: crate::skill::Passing::Flags, .. }
        ) {
            // A builtin would ignore a misspelt parameter, and a script would take it as a flag.
            let extra = arguments
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| skill.parameters["properties"].get(name).is_none());
            problems.extend(extra.map(|(name, value)| {
                validate::unknown_parameter(&skill.parameters, name, Some(value))
            }));
        }
        let changes = normalise::changes(&sent, &arguments);
        without_id(&mut arguments);
        Ok(Examined { arguments, changes, problems, request_id })
    }

    /// What a call would do, or why it would be refused. Runs nothing.
    pub fn rehearse(
        &self,
        name: &str,
        sent: &Value,
        planned: &[PlanStep],
    ) -> Result<(Value, String), Failure> {
        let skill = self.skill_named(name, None)?;
        let examined = self.examine(&skill, sent)?;
        Failure::of_problems(examined.problems).map_or(Ok(()), Err)?;
        let preview = self.check(&skill, &examined.arguments, planned)?;
        Ok((examined.arguments, preview))
    }

    /// An id that a model wrote holds only within its conversation: models reuse ids such as "1".
    fn scoped_key(&self, origin: &Origin, id: String) -> String {
        match origin {
            Origin::Model { .. } => format!("{}:{id}", self.journal.header.family),
            _ => id,
        }
    }

    async fn repetition(
        &self,
        call: &mut CallRecord,
        caller: &Caller,
    ) -> Result<Repetition, Failure> {
        let library = self.library();
        let again = |earlier, marks| Ok(Repetition::Settled(Delivery::Again(earlier, marks)));
        let mut unknown = false;
        match self.journal.memory(|memory| duplicates::precedent(memory, &library, call)) {
            Precedent::Duplicate(earlier) if caller.dry_run || !earlier.result.is_planned() => {
                return again(earlier, Marks { duplicate: true, ..Marks::default() });
            }
            Precedent::Replay(earlier) => {
                return again(earlier, Marks { replayed: true, ..Marks::default() });
            }
            // Sent again, it goes under its first key, so that the skill can tell.
            Precedent::Unknown(earlier) => (call.key, unknown) = (earlier.key.clone(), true),
            _ => {}
        }
        let used = match write_of(call) {
            Some(write) => {
                self.when_settled(caller, || self.services.ledger.look_up(&write)).await?
            }
            None => KeyUse::Free,
        };
        Ok(match used {
            KeyUse::Done(data) => Repetition::Settled(Delivery::Known(data)),
            KeyUse::OtherArguments(first) => return Err(key_conflict(&first)),
            KeyUse::Free if !unknown => Repetition::None,
            _ => Repetition::Unknown,
        })
    }

    fn check_requirements(
        &self,
        skill: &Skill,
        call: &CallRecord,
        caller: &Caller,
    ) -> Result<(), Failure> {
        if !matches!(call.origin, Origin::Model { .. }) {
            return Ok(());
        }
        let library = self.library();
        let is_met = |name: &str| {
            let counts = |earlier: &Arc<CallRecord>| {
                earlier.result.is_success() || caller.dry_run && earlier.result.is_planned()
            };
            self.journal.memory(|memory| {
                memory.calls.iter().any(|earlier| earlier.skill == name && counts(earlier))
            })
        };
        let required = skill.requires.iter().filter_map(|name| library.required_by(skill, name));
        match required
            .filter(|other| !is_met(&other.name))
            .map(|other| other.wire_name.as_str())
            .collect::<Vec<_>>()[..]
        {
            [] => Ok(()),
            ref unmet => Err(Failure::new(
                ErrorCode::PreconditionFailed,
                format!(
                    "Nothing ran. Call {} first, then {} again.",
                    unmet.join(" and "),
                    skill.wire_name
                ),
            )),
        }
    }

    fn check(
        &self,
        skill: &Skill,
        arguments: &Value,
        planned: &[PlanStep],
    ) -> Result<String, Failure> {
        let described = match skill.source {
            Source::Skilldeck => None,
            _ => self.services.executors.of(skill)?.check(skill, arguments, planned)?,
        };
        Ok(described
            .filter(|_| skill.preview.is_none())
            .unwrap_or_else(|| skill.preview_of(arguments)))
    }

    fn is_only_planned(
        &self,
        skill: &Skill,
        arguments: &Value,
        caller: &Caller,
    ) -> Result<bool, Failure> {
        let waiting = self.journal.memory(|memory| memory.draft.stand_ins(arguments));
        match waiting.first() {
            Some(stand_in) if !caller.dry_run => {
                let message = format!(
                    "Nothing ran: `{}` stands in for a result of planned step {}, which has not given it.",
                    StandIn::text(stand_in.step, &stand_in.field),
                    stand_in.step
                );
                Err(Failure::new(ErrorCode::PreconditionFailed, message))
            }
            // A workflow runs, and its own steps are planned.
            _ if matches!(skill.run, Run::Workflow(_)) => Ok(false),
            waiting => Ok(caller.dry_run
                && (skill.is_write() || waiting.is_some() && skill.run.reaches_outside())),
        }
    }

    fn plan(&self, skill: &Skill, call: &mut CallRecord) -> Value {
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
    fn deliver(&self, skill: &Skill, call: &mut CallRecord, delivery: Result<Delivery, Failure>) {
        let mocked = call.result.marks.mocked
            || matches!(skill.run, Run::Mock(_)) && matches!(delivery, Ok(Delivery::Fresh(_)));
        match delivery {
            Ok(Delivery::Fresh(data)) => package(skill, call, data),
            Ok(Delivery::Known(data)) => {
                package(skill, call, data);
                call.result.marks.duplicate = true;
            }
            Ok(Delivery::Planned(data)) => call.result = Outcome::Planned { data }.into(),
            Ok(Delivery::Again(earlier, marks)) => {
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
                    failure.message = format!("{} {advice}", failure.message);
                }
                call.result = failure.into();
            }
        }
        let for_model = matches!(call.origin, Origin::Model { .. } | Origin::Client);
        let instructed = |earlier: &Arc<CallRecord>| {
            earlier.skill == skill.name && earlier.result.marks.instructions.is_some()
        };
        let is_first =
            for_model && !self.journal.memory(|memory| memory.calls.iter().any(instructed));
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

    fn count(&self, call: &CallRecord, is_authored: bool) {
        let denied =
            call.result.failure().is_some_and(|failure| failure.error_code == ErrorCode::Denied);
        if is_authored && !denied && !call.result.is_planned() && !call.result.marks.replayed {
            let before = self
                .journal
                .memory(|memory| memory.calls.last().map(|before| before.skill.clone()));
            if let Err(error) = self.services.stats.record(call, before.as_deref()) {
                self.journal.emit(Kind::SkillLogged {
                    call: Some(call.call),
                    source: "statistics".into(),
                    line: format!("{error:#}"),
                });
            }
        }
    }
}

enum Repetition {
    None,
    Unknown,
    Settled(Delivery),
}

pub(super) fn write_of(call: &CallRecord) -> Option<Write<'_>> {
    Some(Write {
        skill: &call.skill,
        key: call.key.as_deref()?,
        arguments: &call.arguments,
        proposed: call.proposed.as_ref(),
    })
}

pub(super) fn key_conflict(first: &Value) -> Failure {
    let message = format!(
        "Nothing ran: this {REQUEST_ID} was already used with other arguments. Use a new id, or none, for a new request."
    );
    Failure::new(ErrorCode::Conflict, message)
        .with_details(json!({"first_arguments": compress::compress(first).data}))
}

pub(super) fn still_unknown(call: &CallRecord) -> Delivery {
    let message = "This write was sent before: outcome unknown. It was not sent again, which only the user may approve. Check whether it happened, or tell the user.";
    let first = CallRecord {
        result: Failure::new(ErrorCode::TimeoutError, message).uncertain().into(),
        wrote: Wrote::Nothing,
        ..call.clone()
    };
    Delivery::Again(Arc::new(first), Marks { duplicate: true, ..Marks::default() })
}

fn package(skill: &Skill, call: &mut CallRecord, data: Value) {
    call.raw_bytes = compress::json_size(&data);
    // Instructions are meant to be read whole, and our own tools return pages that fit.
    if matches!(skill.run, Run::Instructions) || matches!(skill.source, Source::Skilldeck) {
        call.result = Outcome::Success { data }.into();
        return;
    }
    let short = compress::compress(&data);
    call.raw = (short.data != data).then(|| Arc::new(data));
    let is_planned_workflow =
        matches!(skill.run, Run::Workflow(_)) && short.data["planned"] == true;
    call.result = if is_planned_workflow {
        Outcome::Planned { data: short.data }
    } else {
        Outcome::Success { data: short.data }
    }
    .into();
    call.result.marks.result_id = (short.was_cut
        && (call.turn.is_some() || call.origin == Origin::Client))
        .then(|| call.result_id());
}

/// Arguments as an object. Models also send nothing, broken JSON, or JSON inside a string.
fn object_of(sent: &Value) -> Result<Value, Failure> {
    let fault = match sent {
        Value::Object(_) => return Ok(sent.clone()),
        Value::Null => return Ok(json!({})),
        Value::String(text) if text.trim().is_empty() => return Ok(json!({})),
        Value::String(text) => match serde_json::from_str::<Value>(text) {
            Ok(object @ Value::Object(_)) => return Ok(object),
            Ok(_) => "is not an object".to_owned(),
            Err(error) => format!(
                "is not valid JSON: {} at column {}",
                formats::json_cause(&error),
                error.column()
            ),
        },
        _ => "is not an object".to_owned(),
    };
    let problem = Problem::new(
        ErrorCode::ParamError,
        "arguments",
        Some(sent),
        fault,
        "one JSON object, such as {\"name\": \"value\"}",
    );
    Failure::of_problems(vec![problem]).map_or(Ok(Value::Null), Err)
}
