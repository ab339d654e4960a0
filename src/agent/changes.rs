//! What a turn really changed, going by its calls and not by what the model says.

use std::sync::Arc;

use super::claims::{self, Evidence};
use super::history;
use crate::runtime::Runtime;
use crate::skill::{Effect, Library, Run};
use crate::support::text::{self, Language};
use crate::trace::{self, CallRecord, Changed, Ending, Event, Kind, TurnSummary, Wrote};

/// Fills in what the turn changed, and records each claim of the answer that its calls do not back.
pub fn account_for(summary: &mut TurnSummary, turn: u64, runtime: &Runtime) {
    let library = runtime.library();
    let (request, language, all) = runtime.journal.memory(|memory| {
        let said = history::requests_of_user(&memory.events).next_back().unwrap_or_default().1;
        // A name or a "yes" has no language to speak of.
        let language = match Language::of(said) {
            Language::English if said.split_whitespace().count() <= 1 => {
                Language::of(&summary.text)
            }
            language => language,
        };
        let request = trace::open_request(&memory.events).into_iter().map(str::to_owned);
        (Vec::from_iter(request), language, memory.calls.clone())
    });
    // A workflow changes things only through its steps, which are calls of their own.
    let is_workflow = |call: &CallRecord| {
        library.get(&call.skill).is_some_and(|skill| matches!(skill.run, Run::Workflow(_)))
    };
    let (calls, earlier): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|call| call.turn == Some(turn));
    let mut account = Account::default();
    for call in calls.iter().filter(|call| call.effect == Effect::Write) {
        account.has_tried = true;
        if !is_workflow(call) {
            account.add(call, runtime, language);
        } else if call.result.is_success() {
            account.writes.push(call.clone());
        }
    }

    let mut implies_a_change = false;
    if summary.ending == Ending::Answered {
        let writers = library.skills.iter().filter(|skill| skill.is_write());
        let last = runtime.journal.memory(|memory| last_turn(&memory.events));
        let evidence = Evidence {
            request: &request,
            calls: &calls,
            writes: &account.writes,
            earlier_writes: &Vec::from_iter(earlier.into_iter().filter(|call| call.is_in_effect())),
            writers: writers.map(|skill| skill.name.as_str()).collect(),
            // The person may go on from a change that they asked for, even if it was never made.
            is_about_a_change: last.change_line.is_some()
                || runtime.journal.memory(|memory| ranks_a_writer_first(&memory.events, &library)),
            differs: &|call, said| runtime.differs_from(call, said),
        };
        let verdict = claims::judge(&summary.text, &evidence);
        // Under thanks for a change, "Nothing was changed" would seem to deny it.
        let is_thanks = last.changed.is_some_and(|changed| !changed.is_empty())
            && request.iter().all(|said| claims::only_acknowledges(said));
        implies_a_change = verdict.implies_a_change && !is_thanks || !verdict.unbacked.is_empty();
        for text in verdict.unbacked {
            runtime.journal.emit(Kind::ClaimUnbacked { text });
        }
    }
    summary.change_line = (account.has_tried || implies_a_change).then(|| account.line(language));
    summary.changed = Some(account.changed);
}

/// Whether the latest routing put a skill that writes first, and for a word of the message.
fn ranks_a_writer_first(events: &[Arc<Event>], library: &Library) -> bool {
    let routing = events.iter().rev().find_map(|event| match &event.kind {
        Kind::Routed(routing) => Some(routing),
        _ => None,
    });
    let Some(first) = routing.and_then(|routing| routing.offered().next()) else { return false };
    !first.matched.is_empty() && library.get(&first.name).is_some_and(|skill| skill.is_write())
}

fn last_turn(events: &[Arc<Event>]) -> TurnSummary {
    let last = events.iter().rev().find_map(|event| match &event.kind {
        Kind::TurnFinished(summary) => Some(summary.clone()),
        _ => None,
    });
    last.unwrap_or_default()
}

#[derive(Default)]
struct Account {
    has_tried: bool,
    changed: Vec<Changed>,
    /// The calls that could back a claim.
    writes: Vec<Arc<CallRecord>>,
    in_doubt: Vec<Arc<CallRecord>>,
    /// Earlier changes that a duplicate or replayed call reported again.
    done_earlier: Vec<String>,
    planned: usize,
}

impl Account {
    fn add(&mut self, call: &Arc<CallRecord>, runtime: &Runtime, language: Language) {
        let is_same = |other: &Arc<CallRecord>| other.key == call.key && other.skill == call.skill;
        self.planned += usize::from(call.step.is_some());
        if call.wrote == Wrote::Unknown || call.result.is_unknown() || call.is_in_effect() {
            self.in_doubt.retain(|other| !is_same(other));
        }
        if call.wrote == Wrote::Unknown || call.result.is_unknown() && call.wrote != Wrote::Once {
            self.in_doubt.push(call.clone());
        }
        let is_repeat = call.is_in_effect() && call.wrote != Wrote::Once;
        let summaries = match call.attempts > 0 || is_repeat {
            true => runtime.changes_of(call, language),
            false => Vec::new(),
        };
        let is_known = self.writes.iter().any(is_same);
        if call.is_in_effect() || !summaries.is_empty() {
            self.writes.push(call.clone());
        }
        if !is_repeat {
            let changed = |summary| Changed { skill: call.skill.clone(), summary };
            self.changed.extend(summaries.into_iter().map(changed));
        } else if !is_known {
            self.done_earlier.extend(summaries);
        }
    }

    fn line(&self, language: Language) -> String {
        let list = |items: Vec<&str>| items.join(language.pick("; ", "；"));
        let mut sentences = Vec::new();
        if !self.changed.is_empty() {
            let changes = list(self.changed.iter().map(|change| &*change.summary).collect());
            sentences.push(language.pick("Changed: ", "已更改：").to_owned() + &changes);
        } else if self.in_doubt.is_empty() {
            sentences.push(language.pick("Nothing was changed", "没有任何更改").to_owned());
        }
        if !self.in_doubt.is_empty() {
            let skills = list(self.in_doubt.iter().map(|call| &*call.skill).collect());
            sentences.push(language.pick(
                format!("Outcome unknown: {skills} may or may not have happened"),
                format!("结果未知：无法确定 {skills} 是否已执行"),
            ));
        }
        if !self.done_earlier.is_empty() {
            let earlier = list(self.done_earlier.iter().map(String::as_str).collect());
            sentences.push(language.pick("Done earlier: ", "此前已完成：").to_owned() + &earlier);
        }
        if self.planned > 0 {
            sentences.push(language.pick(
                format!("This dry run only planned {}", text::count(self.planned, "step")),
                format!("本次演练只计划了 {} 个步骤", self.planned),
            ));
        }
        sentences.join(language.pick(". ", "。"))
    }
}
