//! The order of the call path's stages.

use std::sync::Arc;

use serde_json::Value;

use super::delivery::{CallDelivery, key_conflict, still_unknown};
use super::duplicates::{self, Precedent};
use super::gate::Clearance;
use super::ledger::{KeyUse, write_of};
use super::{CallRequest, Caller, Runtime, compress, own_tools};
use crate::skill::{ErrorCode, Failure, Marks, Run, Skill, Source};
use crate::support::random_id;
use crate::trace::{CallRecord, Kind, Origin, StandIn};

impl Runtime {
    pub async fn call(&self, request: CallRequest, caller: &Caller) -> Arc<CallRecord> {
        let library = self.library();
        let is_models = matches!(request.origin, Origin::Model { .. } | Origin::Client);
        let withheld = library.get(&request.skill).and_then(|skill| library.withheld(skill));
        let barred = withheld.filter(|_| is_models).map(ToString::to_string).or(request.barred);
        let skill = self.skill_named(&request.skill, barred.as_deref());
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
            self.journal.emit(Kind::logged(Some(id), "debugger", "you replaced this result"));
        }
        call.sent_bytes = call.result.data().map_or(0, compress::json_size);
        self.count(&call, skill.is_ok_and(|skill| !matches!(skill.source, Source::Skilldeck)));
        let call = Arc::new(call);
        match &self.journal.emit(Kind::CallFinished(call.clone())).kind {
            Kind::CallFinished(redacted) => redacted.clone(),
            _ => call,
        }
    }

    pub(super) fn skill_named(
        &self,
        name: &str,
        barred: Option<&str>,
    ) -> Result<Arc<Skill>, Failure> {
        let library = self.library();
        let unknown = |why: String| {
            Failure::new(ErrorCode::UnknownSkill, format!("Nothing ran: {why}."))
                .advising("Call one of the skills on offer.")
        };
        if let Some(own) = own_tools::named(name).filter(|_| {
            library.get(name).is_none() || self.own_tools().iter().any(|own| own.name == name)
        }) {
            return Ok(own);
        }
        let skill = library.get(name).ok_or_else(|| unknown(library.explain_missing(name)))?;
        match library.uncallable(skill).map(ToString::to_string).as_deref().or(barred) {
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
    ) -> Result<CallDelivery, Failure> {
        let mut key = fallback_key;
        // Only a builtin looks at what is planned.
        let planned = if caller.dry_run && matches!(skill.run, Run::Builtin(_)) {
            self.journal.memory(|memory| memory.draft.pending(None))
        } else {
            Vec::new()
        };
        // Edited arguments go through these checks again from the start.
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
            // A key that a person or a program chose is never renewed, which is what they expect.
            if matches!(call.origin, Origin::Model { .. } | Origin::Plan { .. }) {
                let library = self.library();
                let renewed =
                    self.journal.memory(|memory| duplicates::renewed_key(memory, &library, call));
                call.key = renewed.or(call.key.take());
            }

            // A finished write still counts as a duplicate if it would now be refused, for example
            // because its time has passed.
            let refusal = Failure::of_problems(examined.problems);
            let resend = match self.repetition(call, caller).await {
                Ok(Repetition::Settled(delivery)) => return Ok(delivery),
                Ok(repetition) => matches!(repetition, Repetition::Unknown),
                Err(failure) => return Err(refusal.unwrap_or(failure)),
            };
            refusal.map_or(Ok(()), Err)?;
            self.check_requirements(skill, call, caller)?;
            call.preview = Some(match self.check(skill, &call.arguments, &planned) {
                // The conflict may be with the earlier attempt at this same write.
                Err(_) if resend => {
                    call.preview.take().unwrap_or_else(|| skill.preview_of(&call.arguments))
                }
                Err(failure) => return self.unless_written(failure, call, caller).await,
                Ok(preview) => preview,
            });

            let only_planned = self.is_only_planned(skill, &call.arguments, caller)?;
            match self.gate(skill, call, resend, only_planned, caller).await? {
                Clearance::Go if only_planned => {
                    return Ok(CallDelivery::Planned(self.plan(skill, call)));
                }
                Clearance::Go => break resend,
                Clearance::StillUnknown => return Ok(still_unknown(call)),
                Clearance::Edited(arguments) => {
                    let before = std::mem::replace(&mut call.arguments, arguments);
                    call.proposed.get_or_insert(before);
                    call.preview = None;
                    key = key.filter(|_| !resend);
                }
            }
        };
        // Things may have changed while the user was deciding, so we check again.
        if !resend && let Err(failure) = self.check(skill, &call.arguments, &planned) {
            return self.unless_written(failure, call, caller).await;
        }
        if skill.is_write() {
            call.key.get_or_insert_with(|| random_id(20));
        }
        self.execute(skill, call, &planned, resend, caller).await
    }

    /// Since its key was looked up, another process may have made this very write.
    async fn unless_written(
        &self,
        refusal: Failure,
        call: &mut CallRecord,
        caller: &Caller,
    ) -> Result<CallDelivery, Failure> {
        match self.repetition(call, caller).await? {
            Repetition::Settled(delivery) => Ok(delivery),
            Repetition::Unknown => Ok(still_unknown(call)),
            Repetition::None => Err(refusal),
        }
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
        let again = |earlier, marks| Ok(Repetition::Settled(CallDelivery::Again(earlier, marks)));
        let mut unknown = false;
        match self.journal.memory(|memory| duplicates::precedent(memory, &library, call)) {
            Precedent::Duplicate(earlier) if caller.dry_run || !earlier.result.is_planned() => {
                return again(earlier, Marks { duplicate: true, ..Marks::default() });
            }
            Precedent::Replay(earlier) => {
                return again(earlier, Marks { replayed: true, ..Marks::default() });
            }
            // A write that is sent again keeps its first key, so that the skill can recognise it.
            Precedent::Unknown(earlier) => {
                (call.key, call.preview, unknown) =
                    (earlier.key.clone(), earlier.preview.clone(), true)
            }
            Precedent::Failed(key) => call.key = call.key.take().or(Some(key)),
            _ => {}
        }
        let used = match write_of(call) {
            Some(write) => {
                self.when_settled(caller, || self.services.ledger.look_up(&write)).await?
            }
            None => KeyUse::Free,
        };
        Ok(match used {
            KeyUse::Done(data) => Repetition::Settled(CallDelivery::Known(data)),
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
                format!("Nothing ran: {} must come first.", unmet.join(" and ")),
            )
            .advising(&format!(
                "Call {} first, then {} again.",
                unmet.join(" and "),
                skill.wire_name
            ))),
        }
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
                    "Nothing ran: `{}` is a placeholder for a result of planned step {}, which has not returned that value.",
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

    fn count(&self, call: &CallRecord, is_authored: bool) {
        let denied =
            call.result.failure().is_some_and(|failure| failure.error_code == ErrorCode::Denied);
        if is_authored && !denied && !call.result.is_planned() && !call.result.marks.replayed {
            let before = self
                .journal
                .memory(|memory| memory.calls.last().map(|before| before.skill.clone()));
            if let Err(error) = self.services.stats.record(call, before.as_deref()) {
                self.journal.emit(Kind::logged(
                    Some(call.call),
                    "statistics",
                    &format!("{error:#}"),
                ));
            }
        }
    }
}

enum Repetition {
    None,
    Unknown,
    Settled(CallDelivery),
}
