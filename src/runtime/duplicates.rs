//! Finds the earlier call that a new one would repeat, in this branch or an abandoned one.

use std::sync::Arc;

use serde_json::Value;

use crate::skill::{Effect, Library, Run, Skill};
use crate::trace::{CallRecord, Caution, Memory, Origin, PlanStep, Wrote};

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
            && !later.iter().any(|later| undoes(library, later, earlier))
        {
            return Precedent::Duplicate(earlier.clone());
        }
    }
    match memory.abandoned.iter().find(|earlier| same(earlier)) {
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
            // A commit's or a step's key belongs to that step.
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

/// The writes that this skill made in other branches, replayed here or not.
pub fn earlier_writes(memory: &Memory, skill: &Skill) -> Vec<Caution> {
    let unreplayed = memory.abandoned.iter().filter(|call| call.wrote != Wrote::Nothing);
    let replayed = memory
        .calls
        .iter()
        .filter(|call| call.result.marks.replayed && call.effect == Effect::Write);
    let effect = |call: &Arc<CallRecord>| {
        format!("{} ({})", call.preview.as_deref().unwrap_or(&call.skill), call.result.summary())
    };
    unreplayed
        .chain(replayed)
        .filter(|call| call.skill == skill.name)
        .map(|call| Caution::EarlierWrite { effect: effect(call) })
        .collect()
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

fn ids(value: &Value) -> impl Iterator<Item = &Value> {
    let is_id = |name: &str| name == "id" || name.ends_with("_id") || name.ends_with("Id");
    value.as_object().into_iter().flatten().filter(move |(name, _)| is_id(name)).map(|(_, id)| id)
}
