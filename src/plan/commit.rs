//! Reviews and runs the steps of a dry run, with no further model call.

use serde_json::Value;

use crate::runtime::{CallRequest, Caller, Runtime};
use crate::skill::{ErrorCode, Failure};
use crate::support::text;
use crate::trace::{Kind, Level, Origin, PlanStep};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    NextStep,
    TheRest,
}

fn open_steps(runtime: &Runtime) -> Vec<PlanStep> {
    runtime.journal.memory(|memory| memory.draft.open().cloned().collect())
}

/// Each step goes through the whole call path again, and the first failure stops the rest.
pub async fn commit(runtime: &Runtime, caller: Caller, extent: Extent) {
    let caller = Caller { dry_run: false, turn: None, ..caller };
    let steps = open_steps(runtime);
    if steps.is_empty() {
        return runtime.journal.notice(Level::Info, "The plan has no step left to run.");
    }
    let (mut failed, mut effects) = (None, String::new());
    for step in steps
        .iter()
        .take(if extent == Extent::NextStep { 1 } else { usize::MAX })
        .take_while(|_| !caller.cancel.is_cancelled())
    {
        let proposed = runtime.journal.memory(|memory| {
            memory.draft.resolve(step.planned.proposed.as_ref().unwrap_or(&step.planned.arguments))
        });
        let request = CallRequest::new(
            step.skill(),
            step.arguments.clone(),
            Origin::Plan { step: step.number },
        );
        let record = runtime
            .call(
                CallRequest { key: Some(step.key()), proposed: Some(proposed), ..request },
                &caller,
            )
            .await;
        if !record.result.is_success() {
            failed =
                Some(format!("Step {} failed with {}. ", step.number, record.result.verdict()));
            break;
        }
        // What the model said of the plan came before any edit.
        effects.extend(record.preview.iter().map(|effect| format!("\n{}. {effect}", step.number)));
    }
    let list = |steps: Vec<PlanStep>| match steps
        .iter()
        .map(|step| format!("step {} ({})", step.number, step.skill()))
        .collect::<Vec<_>>()
    {
        names if names.is_empty() => "nothing".to_owned(),
        names => names.join(", "),
    };
    let done = runtime.journal.memory(|memory| {
        memory
            .draft
            .current()
            .iter()
            .filter(|step| matches!(step.state, crate::trace::StepState::Done(_)))
            .cloned()
            .collect()
    });
    let (level, left) =
        (if failed.is_some() { Level::Error } else { Level::Info }, open_steps(runtime));
    let rest = if left.is_empty() {
        "No step is left.".to_owned()
    } else {
        format!("Not done: {}.", list(left))
    };
    runtime.journal.notice(
        level,
        format!("{}Done: {}. {rest}{effects}", failed.unwrap_or_default(), list(done)),
    );
}

/// Checks other arguments for a step, against the steps before it.
pub fn rehearse(
    runtime: &Runtime,
    number: usize,
    arguments: &Value,
) -> Result<(Value, String), Failure> {
    let step = open_steps(runtime).into_iter().find(|step| step.number == number);
    let step = step.ok_or_else(|| {
        Failure::new(ErrorCode::PreconditionFailed, format!("Step {number} is not waiting to run."))
    })?;
    let earlier = runtime.journal.memory(|memory| memory.draft.pending(Some(number)));
    runtime.rehearse(step.skill(), arguments, &earlier)
}

pub fn edit(runtime: &Runtime, number: usize, arguments: &Value) -> Result<(), Failure> {
    let (arguments, preview) = rehearse(runtime, number, arguments)?;
    runtime.journal.emit(Kind::StepEdited { step: number, arguments, preview });
    // What later steps will do may read differently now.
    for later in open_steps(runtime).into_iter().filter(|step| step.needs().contains(&number)) {
        if let Ok((_, preview)) = rehearse(runtime, later.number, &later.arguments) {
            runtime.journal.emit(Kind::StepEdited {
                step: later.number,
                arguments: later.arguments,
                preview,
            });
        }
    }
    Ok(())
}

/// Skips a step with those that need it, or takes a skip back.
pub fn toggle_skip(runtime: &Runtime, number: usize) {
    let open = open_steps(runtime);
    if !open.iter().any(|step| step.number == number) {
        if runtime.journal.memory(|memory| {
            memory
                .draft
                .step(number)
                .is_some_and(|step| matches!(step.state, crate::trace::StepState::Skipped))
        }) {
            runtime.journal.emit(Kind::StepSkipped { step: number, skipped: false });
        }
        return;
    }
    let mut skipped = vec![number];
    for step in open {
        if step.needs().iter().any(|needed| skipped.contains(needed)) {
            skipped.push(step.number);
        }
    }
    skipped.iter().for_each(|step| {
        drop(runtime.journal.emit(Kind::StepSkipped { step: *step, skipped: true }))
    });
    if skipped.len() > 1 {
        runtime.journal.notice(
            Level::Info,
            format!(
                "Skipped step {number}, and {} that needed it.",
                text::count(skipped.len() - 1, "later step")
            ),
        );
    }
}
