//! Puts a call into words for a person: before it, what it will do, and after it, what it did.

use serde_json::Value;

use super::Runtime;
use super::duplicates::is_id;
use crate::executor::{Executor, Explanation};
use crate::skill::{Failure, Run, Skill, Source};
use crate::support::text::{self, Language};
use crate::trace::{self, CallRecord, Caution, Kind, Memory, Origin, Proposal};

impl Runtime {
    fn executor_of(&self, skill: &Skill) -> Option<&dyn Executor> {
        let is_authored = !matches!(skill.source, Source::Skilldeck);
        self.services.executors.of(skill).ok().filter(|_| is_authored)
    }

    pub(super) fn proposal(
        &self,
        skill: &Skill,
        call: &CallRecord,
        cautions: Vec<Caution>,
    ) -> Result<Proposal, Failure> {
        // Arguments that the person has edited are their own choice.
        let is_model_s = matches!(call.origin, Origin::Model { .. }) && call.proposed.is_none();
        let (request, unseen) = self.journal.memory(|memory| {
            let request = trace::open_request(&memory.events).into_iter().map(str::to_owned);
            let request = Vec::from_iter(request.filter(|_| call.turn.is_some()));
            (request, if is_model_s { unseen_ids(memory, &call.arguments) } else { Vec::new() })
        });
        let said = request.last().filter(|_| is_model_s).map(String::as_str);
        let explained =
            self.executor_of(skill).and_then(|it| it.explain(skill, &call.arguments, said));
        let Explanation { effect, facts, warnings } = explained.unwrap_or_default();
        let own_effect = effect.filter(|_| skill.preview.is_none());
        let may_touch = match skill.confinement.starts_a_program {
            true => {
                let sandbox = self.services.sandbox_of(skill)?;
                Some(sandbox.unwrap_or_else(|| skill.confinement.stated()).describe())
            }
            false => None,
        };
        Ok(Proposal {
            call: call.call,
            skill: skill.name.clone(),
            effect: own_effect.or(call.preview.clone()).unwrap_or_default(),
            arguments: call.arguments.clone(),
            cautions,
            may_touch,
            request,
            facts,
            warnings: [unseen, warnings].concat(),
        })
    }

    /// Describes what a write has changed, in the past tense. A write that failed may still have
    /// made some of its changes.
    pub fn changes_of(&self, call: &CallRecord, language: Language) -> Vec<String> {
        let library = self.library();
        let skill = library.get(&call.skill);
        let own = skill.and_then(|skill| self.executor_of(skill)?.changes(skill, call, language));
        if let Some(changes) = own {
            return changes;
        }
        if !call.is_in_effect() {
            return Vec::new();
        }
        let details = match skill.filter(|skill| skill.preview.is_some()) {
            Some(skill) => skill.preview_of(&call.arguments),
            None => text::pairs(&call.arguments),
        };
        let is_mock = skill.is_some_and(|skill| matches!(skill.run, Run::Mock(_)));
        let verb = match is_mock {
            true => language.pick("ran a mock of", "模拟执行了"),
            false => language.pick("ran", "执行了"),
        };
        vec![match text::clip(&text::squeeze(&details), 160) {
            none if none.is_empty() => format!("{verb} {}", call.skill),
            details => format!("{verb} {} ({details})", call.skill),
        }]
    }

    /// Whether `said` plainly names another day, time or place than the one that this write gave.
    pub fn differs_from(&self, call: &CallRecord, said: &str) -> bool {
        self.library().get(&call.skill).is_some_and(|skill| {
            self.executor_of(skill).is_some_and(|executor| executor.differs(skill, call, said))
        })
    }
}

/// Returns a warning for each id in the arguments that came from neither the user nor a result.
fn unseen_ids(memory: &Memory, arguments: &Value) -> Vec<String> {
    let fields = arguments.as_object().into_iter().flatten();
    let ids = fields.filter(|(name, id)| is_id(name) && (id.is_string() || id.is_number()));
    let mut ids = Vec::from_iter(ids.map(|(_, id)| text::plain(id)).filter(|id| !id.is_empty()));
    for event in &memory.events {
        let seen = match &event.kind {
            _ if ids.is_empty() => break,
            Kind::UserMessage { text } => text.clone(),
            // An error may just repeat the guessed id that it refuses.
            Kind::CallFinished(call) if call.result.failure().is_some() => {
                let sent = call.arguments.to_string();
                let told = call.result.to_json().to_string();
                ids.retain(|id| has_word(&sent, id) || !has_word(&told, id));
                continue;
            }
            Kind::CallFinished(call) => call.result.data().map(text::plain).unwrap_or_default(),
            _ => continue,
        };
        ids.retain(|id| !has_word(&seen, id));
    }
    let warn = |id: &String| {
        format!("{} appears nowhere in this conversation: it may be a guess.", text::clip(id, 80))
    };
    ids.iter().map(warn).collect()
}

/// Matches whole words only, so that "M-100" is not found in "M-1001".
fn has_word(text: &str, word: &str) -> bool {
    let (text, word) = (text.replace("\\n", " ").to_lowercase(), word.to_lowercase());
    let joins = |c: char| c.is_ascii_alphanumeric();
    let stands_alone =
        |at: usize| !text[..at].ends_with(joins) && !text[at + word.len()..].starts_with(joins);
    text.match_indices(&word).any(|(at, _)| stands_alone(at))
}
