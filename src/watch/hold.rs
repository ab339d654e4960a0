//! A reply that waits for a person, who is asked about one call at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use tokio::sync::oneshot;

use super::copy::{ExchangeKey, HeldReply};
use crate::recording::Thread;
use crate::runtime::Controls;
use crate::support::{millis_since, text};
use crate::trace::{Answer, Kind, Level, Origin, Proposal, Question};
use crate::wire::{Amended, Amendment, Reply, result_text};

const NO_REASON: &str = "(The user stopped this call.)";

pub struct Hold {
    pub key: ExchangeKey,
    amended: Amended,
    /// Each with its call's place in the reply. The first has been asked.
    questions: VecDeque<(usize, Question)>,
    release: oneshot::Sender<Amended>,
    since: Instant,
}

impl Hold {
    /// Holds the reply that `thread` has just taken, if it calls for that.
    pub fn of(
        key: ExchangeKey,
        reply: &Reply,
        thread: &Thread,
        controls: &Controls,
        verdict: HeldReply,
    ) -> Option<Self> {
        let question = |(place, call): (usize, &crate::wire::ToolCall)| {
            let origin = Origin::Model { tool_call_id: call.id.clone() };
            let mut picks = thread
                .open_calls
                .iter()
                .filter(|open| open.place == place && open.record.origin == origin);
            let hit = picks.find(|open| {
                controls.stepping
                    || controls.break_on_invalid && !open.problems.is_empty()
                    || [&open.record.skill, &call.name]
                        .iter()
                        .any(|name| controls.breakpoints.contains(*name))
            })?;
            let proposal = Proposal {
                call: hit.record.call,
                skill: hit.record.skill.clone(),
                effect: format!("The agent has yet to get this call of {}", call.name),
                arguments: call.arguments_value(),
                ..Proposal::default()
            };
            Some((place, Question::HeldCall(proposal)))
        };
        let mut questions: VecDeque<_> =
            reply.calls.iter().enumerate().filter_map(question).collect();
        questions.extend(
            (controls.stepping && reply.calls.is_empty()).then_some((0, Question::HeldReply)),
        );
        let ((_, first), (release, released)) = (questions.front()?, oneshot::channel());
        verdict.send(released).ok()?;
        thread.journal.emit(Kind::Asked(first.clone()));
        let amended = Amended { reply: reply.clone(), calls: BTreeMap::new() };
        Some(Self { key, amended, questions, release, since: Instant::now() })
    }

    /// Returns itself while there is more to ask.
    pub fn answer(mut self, answer: Answer, thread: &mut Thread) -> Option<Self> {
        thread.journal.emit(Kind::Answered { answer: answer.clone() });
        let amendment = match answer {
            Answer::Edit { arguments } => Some(Amendment::Arguments(result_text(&arguments))),
            Answer::Deny { reason } => Some(Amendment::Message(reason.unwrap_or(NO_REASON.into()))),
            Answer::Continue => {
                self.questions.clear();
                None
            }
            Answer::Approve | Answer::Confine | Answer::Replace { .. } | Answer::Unattended => None,
        };
        if let Some(((place, Question::HeldCall(_)), amendment)) =
            self.questions.pop_front().zip(amendment)
        {
            self.amended.calls.insert(place, amendment);
        }
        if let Some((_, next)) = self.questions.front() {
            thread.journal.emit(Kind::Asked(next.clone()));
            return Some(self);
        }
        if self.amended.calls.is_empty() {
            let held = text::duration(millis_since(self.since));
            thread.journal.notice(
                Level::Info,
                format!("The reply was held for {held}, and passed on unchanged."),
            );
        }
        thread.amend(&self.amended);
        thread.pass_on();
        thread.is_busy = false;
        let _ = self.release.send(self.amended);
        None
    }

    pub fn abandon(self, thread: &mut Thread) {
        thread.journal.emit(Kind::Answered { answer: Answer::Unattended });
        thread.journal.notice(
            Level::Warning,
            "The connection ended while the reply was held, so the agent never got it.",
        );
        thread.withhold();
        thread.is_busy = false;
    }
}
