//! Runs a workflow: independent steps side by side, dependent ones in order.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::stream::{FuturesUnordered, StreamExt};
use serde_json::{Map, Value};

use super::progress::{Progress, Runs};
use super::report::{Report, Status, StepReport};
use super::step::Scope;
use super::workflow::Workflow;
use crate::executor::Steps;

/// Takes up an unfinished run of the workflow, unless `fresh`. A new run's keys start with `id`.
pub async fn run(
    workflow: &Workflow,
    inputs: Map<String, Value>,
    calls: &dyn Steps,
    runs: &Runs,
    id: &str,
    fresh: bool,
) -> Result<Report> {
    let (is_live, library) = (!calls.is_dry_run(), calls.library());
    let is_write = |skill: &str| library.get(skill).is_some_and(|skill| skill.is_write());
    let mut progress = runs.begin(&workflow.path, &inputs, id);
    if is_live && !fresh {
        progress = progress.or_unfinished(&inputs)?;
    }
    let mut reports = BTreeMap::<&str, StepReport>::new();
    let mut waiting: Vec<_> = workflow.steps.iter().collect();
    let mut running = FuturesUnordered::new();
    let mut unsaved = None;
    loop {
        let may_start =
            unsaved.is_none() && !reports.values().any(|report| report.status == Status::Failed);
        for step in waiting.extract_if(.., |step| {
            may_start && step.needs.iter().all(|id| reports.contains_key(id.as_str()))
        }) {
            if is_live && is_write(&step.skill) {
                unsaved = unsaved.or(progress.save().err());
            }
            if unsaved.is_none() {
                let scope = Scope::new(&inputs, &reports, step);
                let key = format!("{}-{}", progress.id, step.id);
                let earlier = progress.done.get(&step.id).cloned().unwrap_or_default();
                running.push(async move { (step, scope.run(step, calls, &key, earlier).await) });
            }
        }
        let Some((step, mut report)) = running.next().await else { break };
        let finished = progress.done.entry(step.id.clone()).or_default();
        finished.append(&mut report.finished);
        reports.insert(&step.id, report);
    }
    if let Some(error) = unsaved {
        return Err(
            error.context("a write was not run, because the run could not be recorded first")
        );
    }

    let in_order = workflow
        .steps
        .iter()
        .map(|step| reports.remove(step.id.as_str()).unwrap_or_else(|| StepReport::blank(step)));
    let report = Report { steps: in_order.collect() };
    match report.failure() {
        _ if !is_live => {}
        None => progress.forget(),
        Some(_) => suspend(progress, workflow, &inputs, &report, is_write)?,
    }
    Ok(report)
}

/// Keeps what going on after a failure needs.
fn suspend(
    mut progress: Progress,
    workflow: &Workflow,
    inputs: &Map<String, Value>,
    report: &Report,
    is_write: impl Fn(&str) -> bool,
) -> Result<()> {
    let has_written = |step: &&StepReport| {
        step.wrote
            || is_write(&step.skill)
                && progress.done.get(&step.id).is_some_and(|calls| !calls.is_empty())
    };
    // Reads that fed no write are dropped, so that the next run sees the world as it is by then.
    let binding = workflow
        .with_ancestors(report.steps.iter().filter(has_written).map(|step| step.id.clone()));
    progress.done.retain(|id, _| binding.contains(id));

    let settled = workflow
        .steps
        .iter()
        .zip(&report.steps)
        .filter(|(step, report)| binding.contains(&step.id) && report.status != Status::Failed);
    let rests_on = settled
        .flat_map(|(step, _)| step.inputs_read(inputs))
        .map(|name| (name.to_owned(), inputs.get(name).cloned().unwrap_or_default()));
    let in_doubt =
        report.steps.iter().flat_map(|step| &step.results).any(|result| result.is_unknown());
    progress.rests_on = (!binding.is_empty() && !in_doubt).then(|| rests_on.collect());
    // Even with nothing written, a write that failed goes again under the same key.
    progress.save()
}
