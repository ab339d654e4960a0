//! Runs a workflow: independent steps side by side, dependent ones in order.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use futures::stream::{FuturesUnordered, StreamExt};
use serde_json::{Map, Value};

use super::progress::{Basis, Note, Runs, Underway};
use super::report::{PlanReport, StepReport, StepStatus};
use super::step::StepScope;
use super::workflow::{Step, Workflow};
use crate::executor::StepCaller;
use crate::support::order::Order;

const UNRECORDED: &str = "a write was not run, because the run could not be recorded first";

/// Takes up an unfinished run of the workflow, unless `fresh`. A new run's keys start with `id`.
pub async fn run(
    workflow: &Workflow,
    inputs: Map<String, Value>,
    calls: &dyn StepCaller,
    runs: &Runs,
    id: &str,
    fresh: bool,
) -> Result<PlanReport> {
    let library = calls.library();
    let is_write = |step: &Step| {
        !calls.is_dry_run() && library.get(&step.skill).is_some_and(|skill| skill.is_write())
    };
    let mut run = match workflow.steps.iter().any(is_write) {
        true => runs.begin(&workflow.path, &inputs, id, fresh).context(UNRECORDED)?,
        false => Underway::unrecorded(id),
    };
    let ids = HashSet::<&str>::from_iter(workflow.steps.iter().map(|step| step.id.as_str()));
    let mut order = Order::new(&workflow.needs);
    // By step: the inputs that it reads, itself or through the steps that it needs.
    let mut bases = HashMap::<&str, Basis>::new();
    let mut reports = BTreeMap::<&str, StepReport>::new();
    let mut running = FuturesUnordered::new();
    let (mut unsaved, mut has_failed) = (None, false);
    loop {
        for place in order.take_ready().into_iter().filter(|_| !has_failed) {
            let step = &workflow.steps[place];
            let inherited: Basis = step
                .needs
                .iter()
                .filter_map(|id| bases.get(id.as_str()))
                .flatten()
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
            let own = step
                .inputs_read(&inputs)
                .into_iter()
                .map(|name| (name.to_owned(), inputs.get(name).cloned().unwrap_or_default()));
            let basis: Basis = inherited.clone().into_iter().chain(own).collect();
            let was_in_doubt = run.progress.in_doubt.contains_key(&step.id);
            if is_write(step) && !was_in_doubt {
                // Each item has a key of its own, so a step that stops half-way can have its list mended.
                let basis = if step.for_each.is_some() { inherited } else { basis.clone() };
                run.note(Note::Sending { step: step.id.clone(), basis });
            }
            if is_write(step)
                && let Err(error) = run.flush()
            {
                unsaved = Some(error);
                break;
            }
            bases.insert(&step.id, basis);
            let scope = StepScope::new(&inputs, &reports, step);
            let keys = run.keys_of(&step.id, |id| !ids.contains(id));
            let earlier = run.progress.done.get(&step.id).cloned().unwrap_or_default();
            running.push(async move {
                (place, was_in_doubt, scope.run(step, calls, &keys, earlier).await)
            });
        }
        let Some((place, was_in_doubt, mut report)) = running.next().await else { break };
        let step = &workflow.steps[place];
        let (id, calls) = (step.id.clone(), std::mem::take(&mut report.finished));
        let wrote = report.wrote || !calls.is_empty();
        run.note(Note::Called { step: id.clone(), calls });
        if !report.borrowed.is_empty() {
            run.note(Note::Borrowed { keys: report.borrowed.clone() });
        }
        match report.status {
            _ if !is_write(step) => {}
            _ if !wrote && !was_in_doubt => run.note(Note::WroteNothing { step: id }),
            StepStatus::Failed | StepStatus::Skipped => {}
            _ => run.note(Note::Wrote { step: id, basis: bases[step.id.as_str()].clone() }),
        }
        has_failed |= report.status == StepStatus::Failed || unsaved.is_some();
        order.finish(place);
        reports.insert(&step.id, report);
    }
    if let Some(error) = unsaved {
        return Err(error.context(UNRECORDED));
    }

    let in_order = workflow
        .steps
        .iter()
        .map(|step| reports.remove(step.id.as_str()).unwrap_or_else(|| StepReport::blank(step)));
    let report = PlanReport { steps: in_order.collect() };
    if !has_failed {
        run.forget();
        return Ok(report);
    }
    let progress = &run.progress;
    let has_written = |step: &Step| {
        progress.in_doubt.contains_key(&step.id)
            || is_write(step) && progress.done.get(&step.id).is_some_and(|calls| !calls.is_empty())
    };
    // Reads that fed no write are dropped, so that the next run sees the world as it is by then.
    let binding = workflow.with_ancestors(has_written);
    // Even with nothing written, a write that failed goes again under the same key.
    run.suspend(&binding)?;
    Ok(report)
}
