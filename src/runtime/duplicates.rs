//! Finds the earlier call that a new one would repeat, in this branch or an abandoned one.

use std::sync::Arc;

use serde_json::Value;

use crate::skill::{Effect, Library, Run, Skill};
use crate::trace::{CallRecord, Memory, Origin, PlanStep, Wrote};

pub enum Precedent {
    None,
    Duplicate(Arc<CallRecord>),
    Replay(Arc<CallRecord>),
    /// The same write was sent, and nobody knows what came of it.
    Unknown(Arc<CallRecord>),
    /// The same write certainly failed, under this key.
    Failed(String),
}

pub fn precedent(memory: &Memory, library: &Library, call: &CallRecord) -> Precedent {
    let same = |earlier: &Arc<CallRecord>| earlier.matches(&call.skill, &call.arguments);
    let is_open_step = |earlier: &CallRecord| {
        earlier.step.and_then(|number| memory.draft.step(number)).is_some_and(PlanStep::is_open)
    };
    let is_write = |earlier: &CallRecord| {
        earlier.wrote != Wrote::Nothing || earlier.result.is_success() || is_open_step(earlier)
    };
    let writes = || memory.calls_like(call).filter(|_| call.effect == Effect::Write);
    let latest = writes().find(|(earlier, _)| is_write(earlier) && !earlier.result.marks.duplicate);
    if let Some((earlier, later)) = latest {
        if earlier.wrote == Wrote::Unknown
            && !later.iter().any(|later| later.key == earlier.key && later.result.is_success())
        {
            return Precedent::Unknown(earlier.clone());
        }
        let in_this_turn = call.turn.is_some() && earlier.turn == call.turn;
        if in_this_turn
            && earlier.wrote != Wrote::Unknown
            && !later.iter().chain(&memory.abandoned).any(|later| undoes(library, later, earlier))
        {
            return Precedent::Duplicate(earlier.clone());
        }
    }
    let still_holds = |earlier: &&Arc<CallRecord>| {
        earlier.wrote == Wrote::Unknown || undoings(memory, library, earlier).is_empty()
    };
    match memory.abandoned.iter().filter(|earlier| same(earlier)).find(still_holds) {
        Some(earlier) if earlier.wrote == Wrote::Unknown => Precedent::Unknown(earlier.clone()),
        // The steps of a workflow replay one by one, so that each is accounted for.
        Some(earlier)
            if !library
                .get(&call.skill)
                .is_some_and(|skill| matches!(skill.run, Run::Workflow(_))) =>
        {
            Precedent::Replay(earlier.clone())
        }
        _ => {
            let last_sent =
                writes().map(|(earlier, _)| earlier).find(|earlier| earlier.attempts > 0);
            // The key of a plan or workflow step belongs to that step alone.
            let failed = last_sent.filter(|earlier| {
                earlier.result.failure().is_some()
                    && earlier.wrote == Wrote::Nothing
                    && earlier.arguments == call.arguments
                    && !matches!(earlier.origin, Origin::Plan { .. } | Origin::Workflow { .. })
            });
            failed
                .and_then(|earlier| earlier.key.clone())
                .map_or(Precedent::None, Precedent::Failed)
        }
    }
}

/// Returns a new key for a call whose own key belongs to a write that was later undone. With the
/// old key, the ledger would return a result that is no longer true.
pub fn renewed_key(memory: &Memory, library: &Library, call: &CallRecord) -> Option<String> {
    let mut renewed = None;
    loop {
        let key = renewed.as_ref().or(call.key.as_ref())?;
        let is_its_write = |earlier: &&Arc<CallRecord>| {
            earlier.wrote == Wrote::Once
                && earlier.key.as_ref() == Some(key)
                && earlier.matches(&call.skill, &call.arguments)
        };
        match memory.calls.iter().chain(&memory.abandoned).find(is_its_write) {
            Some(write) if is_taken_back(memory, library, write) => {
                renewed = Some(format!("{key}-again"))
            }
            _ => return renewed,
        }
    }
}

/// Returns the writes that this skill made in other branches and that are still in effect, whether
/// or not they were replayed here.
pub fn earlier_writes(memory: &Memory, library: &Library, skill: &Skill) -> Vec<Arc<CallRecord>> {
    let unreplayed = memory.abandoned.iter().filter(|call| call.wrote != Wrote::Nothing);
    let replayed = memory
        .calls
        .iter()
        .filter(|call| call.result.marks.replayed && call.effect == Effect::Write);
    let stands =
        |call: &&Arc<CallRecord>| call.skill == skill.name && !is_taken_back(memory, library, call);
    unreplayed.chain(replayed).filter(stands).cloned().collect()
}

/// Whether `call` may repeat what another branch's call to the same skill did. Ids decide that.
/// Without ids, it may if it is in the same turn or has mostly the same arguments.
pub fn are_related(earlier: &CallRecord, call: &CallRecord) -> bool {
    let [old_ids, new_ids] = [earlier, call].map(|call| Vec::from_iter(ids(&call.arguments)));
    if !old_ids.is_empty() && !new_ids.is_empty() {
        return new_ids.iter().any(|id| old_ids.contains(id));
    }
    let arguments = Vec::from_iter(call.arguments.as_object().into_iter().flatten());
    let same = arguments.iter().filter(|(name, value)| earlier.arguments.get(name) == Some(value));
    earlier.turn == call.turn || same.count() * 2 >= arguments.len()
}

/// The calls of any branch that changed what `write` made, or took it back.
fn undoings<'a>(
    memory: &'a Memory,
    library: &Library,
    write: &CallRecord,
) -> Vec<&'a Arc<CallRecord>> {
    let after = |calls: &'a [Arc<CallRecord>]| {
        calls.iter().position(|call| call.is_same_call(write)).map(|at| &calls[at + 1..])
    };
    let (elsewhere, here) = match after(&memory.abandoned) {
        // The calls that this branch kept from its parent came before all those that it abandoned.
        Some(elsewhere) => {
            (elsewhere, memory.calls.get(memory.calls_before_fork..).unwrap_or_default())
        }
        None => (&memory.abandoned[..], after(&memory.calls).unwrap_or_default()),
    };
    elsewhere.iter().chain(here).filter(|later| undoes(library, later, write)).collect()
}

/// Whether a later call removed what `write` made. A skill that undoes itself, such as an update,
/// only changes it.
fn is_taken_back(memory: &Memory, library: &Library, write: &CallRecord) -> bool {
    undoings(memory, library, write).into_iter().any(|later| !undoes(library, later, later))
}

/// Whether `later` took back what `earlier` made: its skill says so, and both name the same id.
fn undoes(library: &Library, later: &CallRecord, earlier: &CallRecord) -> bool {
    let declared = library.get(&later.skill).is_some_and(|skill| {
        skill
            .undoes
            .iter()
            .filter_map(|name| library.required_by(skill, name))
            .any(|undone| undone.name == earlier.skill)
    });
    let made: Vec<_> =
        ids(&earlier.arguments).chain(earlier.raw_data().into_iter().flat_map(ids)).collect();
    declared
        && later.result.data().is_some()
        && !later.result.marks.duplicate
        && ids(&later.arguments).any(|id| made.contains(&id))
}

pub fn is_id(name: &str) -> bool {
    name == "id" || name.ends_with("_id") || name.ends_with("Id")
}

fn ids(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flatten().filter(|(name, _)| is_id(name)).map(|(_, id)| id)
}
