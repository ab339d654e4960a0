//! Runs a workflow: independent steps side by side, dependent ones in order.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use futures::stream::{FuturesUnordered, StreamExt};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::expression::Selector;
use super::progress::Runs;
use super::workflow::{INPUTS, ITEM, Step, Workflow};
use crate::executor::Steps;
use crate::skill::{Envelope, ErrorCode, Failure};
use crate::support::text;
use crate::trace::{StandIn, Wrote};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    /// By an earlier run that did not finish.
    DoneEarlier,
    Planned,
    Skipped,
    Failed,
    #[default]
    NotRun,
}

#[derive(Default, Serialize)]
pub struct StepReport {
    pub id: String,
    pub skill: String,
    pub status: Status,
    /// One for each call that the step made.
    pub results: Vec<Envelope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip)]
    pub data: Option<Value>,
    #[serde(skip)]
    wrote: bool,
    #[serde(skip)]
    plan_step: Option<usize>,
}

#[derive(Serialize)]
pub struct Report {
    pub steps: Vec<StepReport>,
}

impl Report {
    pub fn failure(&self) -> Option<Failure> {
        let failed = self.steps.iter().find(|step| step.status == Status::Failed)?;
        let own = failed.results.last().and_then(Envelope::failure).cloned();
        let cause = own.unwrap_or_else(|| {
            Failure::new(ErrorCode::PreconditionFailed, failed.note.clone().unwrap_or_default())
        });
        Some(Failure {
            message: format!("Step `{}` failed: {} {}", failed.id, cause.message, self.tally()),
            ..cause
        })
    }

    pub fn is_planned(&self) -> bool {
        self.steps.iter().any(|step| step.status == Status::Planned)
    }

    /// What is done and what is not.
    pub fn tally(&self) -> String {
        let groups = [
            ("Done", &[Status::Done, Status::DoneEarlier][..]),
            ("Planned", &[Status::Planned]),
            ("Skipped", &[Status::Skipped]),
            ("Not done", &[Status::Failed, Status::NotRun]),
        ];
        let sentence = |(label, statuses): (&str, &[Status])| {
            let ids: Vec<_> = self
                .steps
                .iter()
                .filter(|step| statuses.contains(&step.status))
                .map(|step| step.id.as_str())
                .collect();
            (!ids.is_empty()).then(|| format!("{label}: {}.", ids.join(", ")))
        };
        groups.into_iter().filter_map(sentence).collect::<Vec<_>>().join(" ")
    }
}

/// Takes up an unfinished run of the same workflow and inputs, unless `fresh`.
pub async fn run(
    workflow: &Workflow,
    inputs: Map<String, Value>,
    calls: &dyn Steps,
    runs: &Runs,
    fresh: bool,
) -> Result<Report> {
    let is_live = !calls.is_dry_run();
    let mut progress =
        runs.open(&format!("{}{}", workflow.source, json!(inputs)), fresh || !is_live)?;
    let library = calls.library();
    let mut reports = BTreeMap::<&str, StepReport>::new();
    let mut waiting = Vec::new();
    for step in &workflow.steps {
        match progress.done.get(&step.id) {
            Some(data) => drop(reports.insert(
                &step.id,
                StepReport { status: Status::DoneEarlier, data: Some(data.clone()), ..blank(step) },
            )),
            None => waiting.push(step),
        }
    }
    let mut running = FuturesUnordered::new();
    let mut unsaved = None;
    loop {
        let may_start =
            unsaved.is_none() && !reports.values().any(|report| report.status == Status::Failed);
        for step in waiting.extract_if(.., |step| {
            may_start && step.needs.iter().all(|id| reports.contains_key(id.as_str()))
        }) {
            if is_live && library.get(&step.skill).is_some_and(|skill| skill.is_write()) {
                unsaved = unsaved.or(progress.save().err());
            }
            if unsaved.is_none() {
                let scope = Scope::new(&inputs, &reports, step);
                let key = format!("{}-{}", progress.id, step.id);
                running.push(async move { (step, scope.run(step, calls, &key).await) });
            }
        }
        let Some((step, report)) = running.next().await else { break };
        if let (Status::Done, Some(data)) = (report.status, &report.data) {
            progress.done.insert(step.id.clone(), data.clone());
        }
        reports.insert(&step.id, report);
    }
    if let Some(error) = unsaved {
        return Err(
            error.context("a write was not run, because the run could not be recorded first")
        );
    }

    let report = Report {
        steps: workflow
            .steps
            .iter()
            .map(|step| reports.remove(step.id.as_str()).unwrap_or_else(|| blank(step)))
            .collect(),
    };
    let has_written = |step: &&StepReport| {
        step.wrote
            || step.status == Status::DoneEarlier
                && library.get(&step.skill).is_some_and(|skill| skill.is_write())
    };
    // Reads that fed no write are dropped, so that the next run sees the world as it is by then.
    let binding = workflow
        .with_ancestors(report.steps.iter().filter(has_written).map(|step| step.id.clone()));
    progress.done.retain(|id, _| binding.contains(id));
    match report.failure() {
        _ if !is_live => {}
        Some(_) if !binding.is_empty() => progress.save()?,
        _ => progress.forget(),
    }
    Ok(report)
}

fn blank(step: &Step) -> StepReport {
    StepReport { id: step.id.clone(), skill: step.skill.clone(), ..StepReport::default() }
}

/// What one step can read.
struct Scope {
    data: Map<String, Value>,
    /// The steps that it needs and that are only planned, with their numbers in the plan.
    planned: BTreeMap<String, Option<usize>>,
    skipped: Option<String>,
}

impl Scope {
    fn new(inputs: &Map<String, Value>, reports: &BTreeMap<&str, StepReport>, step: &Step) -> Self {
        let needed = || reports.values().filter(|report| step.needs.contains(&report.id));
        let mut data: Map<_, _> =
            needed().filter_map(|report| Some((report.id.clone(), report.data.clone()?))).collect();
        data.insert(INPUTS.into(), inputs.clone().into());
        Self {
            data,
            planned: needed()
                .filter(|report| report.status == Status::Planned)
                .map(|report| (report.id.clone(), report.plan_step))
                .collect(),
            skipped: needed()
                .find(|report| report.status == Status::Skipped)
                .map(|report| report.id.clone()),
        }
    }

    async fn run(mut self, step: &Step, calls: &dyn Steps, key: &str) -> StepReport {
        let mut report = blank(step);
        match self.make_calls(step, calls, key, &mut report).await {
            Ok(status) => StepReport { status, ..report },
            Err(error) => {
                StepReport { status: Status::Failed, note: Some(format!("{error:#}.")), ..report }
            }
        }
    }

    async fn make_calls(
        &mut self,
        step: &Step,
        calls: &dyn Steps,
        key: &str,
        report: &mut StepReport,
    ) -> Result<Status> {
        if let Some(skipped) = &self.skipped {
            report.note = Some(format!("it needs `{skipped}`, which was skipped"));
            return Ok(Status::Skipped);
        }
        let items = match step.for_each.as_ref().map(|list| (list, self.select(list))) {
            None => vec![Value::Null],
            Some((_, Some(Value::Array(items)))) => items,
            Some((_, Some(stand_in))) if StandIn::whole(&stand_in).is_some() => vec![stand_in],
            Some((list, _)) => bail!("`for_each` needs a list, and {} is not one", list.0),
        };
        let mut outputs = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            self.data.insert(ITEM.into(), item);
            if let Some(condition) = &step.condition {
                if condition.roots().iter().any(|name| self.planned.contains_key(name)) {
                    report.note = Some(format!(
                        "`{}` reads a planned result, and is taken as true",
                        condition.source
                    ));
                } else if !condition.holds(&self.data)? {
                    if step.for_each.is_some() {
                        continue;
                    }
                    report.note = Some(format!("`{}` is false", condition.source));
                    return Ok(Status::Skipped);
                }
            }
            let call = calls
                .call(&step.id, &step.skill, self.arguments(step)?, format!("{key}-{index}"))
                .await;
            report.wrote |= call.wrote != Wrote::Nothing || call.result.marks.duplicate;
            report.plan_step = call.step;
            report.results.push(call.result.clone());
            let Some(output) = call.full_data() else { return Ok(Status::Failed) };
            outputs.push(output);
        }
        report.data = match step.for_each {
            Some(_) => Some(
                json!({"total_count": outputs.len(), "summary": text::count(outputs.len(), "call"), "items": outputs}),
            ),
            None => outputs.pop(),
        };
        Ok(if report.results.iter().any(Envelope::is_planned) {
            Status::Planned
        } else {
            Status::Done
        })
    }

    fn select(&self, selector: &Selector) -> Option<Value> {
        let stand_in = || {
            Some(
                StandIn::text((*self.planned.get(selector.root())?)?, selector.first_field()?)
                    .into(),
            )
        };
        selector.select(&json!({selector.root(): self.data.get(selector.root())})).or_else(stand_in)
    }

    fn arguments(&self, step: &Step) -> Result<Value> {
        let mut arguments = Value::from(step.with.clone());
        for (target, selector) in &step.mapping {
            match self.select(selector) {
                Some(value) if target.starts_with('/') => {
                    *arguments
                        .pointer_mut(target)
                        .with_context(|| format!("`with` has no place {target}"))? = value
                }
                Some(value) => arguments[target] = value,
                // The skill says whether it can do without.
                None if selector.root() == INPUTS => {}
                None => bail!("{} matches nothing, so `{target}` has no value", selector.0),
            }
        }
        Ok(arguments)
    }
}
