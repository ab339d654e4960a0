//! Where a call waits for a person: confirmation, stepping and breakpoints.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Caller, Runtime, duplicates};
use crate::executor::interpret;
use crate::skill::{Envelope, ErrorCode, Failure, Home, Outcome, Run, Skill};
use crate::trace::{Answer, CallRecord, Caution, Kind, Origin, Question};

/// Whoever answers the engine's questions: the screen, a prompt, an MCP client or a test.
#[async_trait]
pub trait Operator: Send + Sync {
    async fn answer(&self, question: &Question) -> Answer;
}

pub struct Unattended;

#[async_trait]
impl Operator for Unattended {
    async fn answer(&self, _question: &Question) -> Answer {
        Answer::Unattended
    }
}

pub enum Clearance {
    Go,
    Edited(serde_json::Value),
    /// A write of unknown outcome would be sent again, and there is nobody to ask.
    StillUnknown,
}

impl Runtime {
    /// Asks the operator. A stop counts as a refusal.
    pub async fn ask(&self, question: Question, caller: &Caller) -> Answer {
        let _only_one = self.asking.lock().await;
        let asked = self.journal.emit(Kind::Asked(question.clone()));
        let question = if let Kind::Asked(redacted) = &asked.kind { redacted } else { &question };
        let answer = caller.cancel.run_until_cancelled(caller.operator.answer(question)).await;
        let answer = answer.unwrap_or(Answer::Deny { reason: Some("the turn was stopped".into()) });
        if answer == Answer::Continue {
            self.services.debugger.controls().stepping = false;
        }
        self.journal.emit(Kind::Answered { answer: answer.clone() });
        answer
    }

    pub(super) async fn gate(
        &self,
        skill: &Skill,
        call: &CallRecord,
        resend: bool,
        only_planned: bool,
        caller: &Caller,
    ) -> Result<Clearance, Failure> {
        let cautions = if only_planned { Vec::new() } else { self.cautions(skill, call, resend)? };
        let approved = self.services.approve_sensitive
            || only_planned
            || matches!(call.origin, Origin::Plan { .. });
        // An untrusted file cannot switch off the confirmation of one of our own writes.
        let is_sensitive = skill.sensitive
            || matches!(skill.run, Run::Builtin(_))
                && skill.is_write()
                && self.is_untrusted(skill)?;
        let must_confirm = !cautions.is_empty() || is_sensitive && !approved;
        let must_pause = {
            let mut controls = self.services.debugger.controls();
            let debugged = !matches!(call.origin, Origin::Plan { .. });
            controls.stepping |= debugged && controls.breakpoints.contains(&skill.name);
            controls.stepping && debugged
        };
        if !must_confirm && !must_pause {
            return Ok(Clearance::Go);
        }
        let proposal = self.proposal(skill, call, cautions.clone())?;
        let question =
            if must_confirm { Question::Confirm(proposal) } else { Question::BeforeCall(proposal) };
        match self.ask(question, caller).await {
            answer @ (Answer::Approve | Answer::Continue | Answer::Confine) => {
                for caution in cautions {
                    if let Caution::Untrusted { folder } = caution {
                        self.services.choices.change(|choices| match answer {
                            Answer::Confine => choices.confined_folders.insert(folder),
                            _ => {
                                choices.trusted_grants.extend(skill.confinement.seal(&skill.path));
                                choices.trusted_folders.insert(folder)
                            }
                        })?;
                    }
                }
                Ok(Clearance::Go)
            }
            Answer::Edit { arguments } => Ok(Clearance::Edited(arguments)),
            Answer::Unattended if !must_confirm => Ok(Clearance::Go),
            Answer::Unattended if resend => Ok(Clearance::StillUnknown),
            Answer::Unattended => Err(unattended(skill, cautions.first())),
            Answer::Deny { reason: Some(reason) } => Err(denial(&format!(": {reason}"))),
            Answer::Deny { reason: None } | Answer::Replace { .. } => Err(denial("")),
        }
    }

    fn cautions(
        &self,
        skill: &Skill,
        call: &CallRecord,
        resend: bool,
    ) -> Result<Vec<Caution>, Failure> {
        let mut cautions = if resend {
            vec![Caution::OutcomeUnknown]
        } else if matches!(skill.run, Run::Workflow(_)) {
            // Each of its steps is replayed or cautioned on its own.
            Vec::new()
        } else {
            let library = self.library();
            let writes =
                self.journal.memory(|memory| duplicates::earlier_writes(memory, &library, skill));
            let caution = |write: &CallRecord| {
                let preview = write.preview.as_deref().unwrap_or(&write.skill);
                Caution::EarlierWrite { effect: format!("{preview} ({})", write.result.summary()) }
            };
            let executor = self.services.executors.of(skill).ok();
            let is_related = |write: &&Arc<CallRecord>| {
                let own = executor.and_then(|executor| executor.are_related(skill, write, call));
                own.unwrap_or_else(|| duplicates::are_related(write, call))
            };
            writes.iter().filter(is_related).map(|write| caution(write)).collect()
        };
        if let Some(Home::Found(folder)) = skill.home()
            && self.services.sandbox_of(skill)?.is_none()
        {
            cautions.push(Caution::Untrusted { folder: folder.clone() });
        }
        Ok(cautions)
    }

    /// Pauses on a result while stepping, and returns what the user put in its place.
    pub(super) async fn review_result(
        &self,
        call: &CallRecord,
        caller: &Caller,
    ) -> Option<Envelope> {
        let must_pause = {
            let mut controls = self.services.debugger.controls();
            controls.stepping |= controls.break_on_invalid
                && call.result.failure().is_some_and(|failure| !failure.problems.is_empty());
            controls.stepping
                && !matches!(call.origin, Origin::Plan { .. })
                && !caller.cancel.is_cancelled()
        };
        if !must_pause {
            return None;
        }
        let question = Question::AfterResult {
            call: call.call,
            skill: call.skill.clone(),
            result: Box::new(call.result.clone()),
        };
        let Answer::Replace { result } = self.ask(question, caller).await else { return None };
        // Anything that is not a full envelope is read like a command's output.
        Some(serde_json::from_value(result.clone()).unwrap_or_else(|_| {
            interpret(result).map_or_else(Envelope::from, |data| Outcome::Success { data }.into())
        }))
    }
}

fn denial(reason: &str) -> Failure {
    let reason = reason.trim_end_matches('.');
    Failure::new(ErrorCode::Denied, format!("The user declined this call{reason}. Nothing ran."))
        .advising("Do not repeat it unchanged.")
}

fn unattended(skill: &Skill, caution: Option<&Caution>) -> Failure {
    let message = match caution {
        Some(Caution::Untrusted { folder }) => format!(
            "{} runs code from {}, which is not trusted yet. Nothing ran. `skilldeck trust` allows it, and so does naming the folder with --skills.",
            skill.name,
            folder.display()
        ),
        Some(caution) => format!(
            "{} Nothing ran: only a person can approve this call, and there is nobody to ask.",
            caution.describe()
        ),
        None => format!(
            "{} needs confirmation, and there is nobody to ask. Nothing ran. --yes approves it.",
            skill.name
        ),
    };
    Failure::new(ErrorCode::Denied, message)
}
