//! Makes the calls of one step of a workflow.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::expression::{INPUTS, ITEM, Selector};
use super::progress::{FinishedCalls, StepKeys};
use super::report::{StepReport, StepStatus};
use super::workflow::Step;
use crate::executor::StepCaller;
use crate::skill::{Envelope, REQUEST_ID};
use crate::support::{fingerprint, text};
use crate::trace::{StandIn, Wrote};

/// What one step can read.
pub struct StepScope {
    /// An object, so that a path can be looked up in it without a copy.
    data: Value,
    /// The steps that it needs and that are only planned, with their numbers in the plan.
    planned: BTreeMap<String, Option<usize>>,
    skipped: Option<String>,
}

impl StepScope {
    pub fn new(
        inputs: &Map<String, Value>,
        reports: &BTreeMap<&str, StepReport>,
        step: &Step,
    ) -> Self {
        let needed = || step.needs.iter().filter_map(|id| reports.get(id.as_str()));
        let mut data: Map<_, _> =
            needed().filter_map(|report| Some((report.id.clone(), report.data.clone()?))).collect();
        data.insert(INPUTS.into(), inputs.clone().into());
        Self {
            data: data.into(),
            planned: needed()
                .filter(|report| report.status == StepStatus::Planned)
                .map(|report| (report.id.clone(), report.plan_step))
                .collect(),
            skipped: needed()
                .find(|report| report.status == StepStatus::Skipped)
                .map(|report| report.id.clone()),
        }
    }

    /// `earlier` is what this step has already done in this run.
    pub async fn run(
        mut self,
        step: &Step,
        calls: &dyn StepCaller,
        keys: &StepKeys,
        earlier: FinishedCalls,
    ) -> StepReport {
        let mut report = StepReport::blank(step);
        match self.make_calls(step, calls, keys, &earlier, &mut report).await {
            Ok(status) => StepReport { status, ..report },
            Err(error) => StepReport {
                status: StepStatus::Failed,
                note: Some(format!("{error:#}.")),
                ..report
            },
        }
    }

    async fn make_calls(
        &mut self,
        step: &Step,
        calls: &dyn StepCaller,
        keys: &StepKeys,
        earlier: &FinishedCalls,
        report: &mut StepReport,
    ) -> Result<StepStatus> {
        if let Some(skipped) = &self.skipped {
            report.note = Some(format!("it needs `{skipped}`, which was skipped"));
            return Ok(StepStatus::Skipped);
        }
        let mut outputs = Vec::new();
        for (place, item) in self.items(step)? {
            self.data[ITEM] = item;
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
                    return Ok(StepStatus::Skipped);
                }
            }
            let arguments = self.arguments(step, &place)?;
            let this_call = fingerprint(json!([step.skill, arguments, place]).to_string());
            let output = match earlier.get(&this_call) {
                Some(output) => output.clone(),
                None => {
                    let own = format!("{}{place}", keys.own);
                    // A write that a stopped run has sent goes under that run's key, which stops a repeat.
                    let key = match keys.earlier(&place) {
                        none if none.is_empty() => own.clone(),
                        others => calls
                            .sent_under(
                                &step.skill,
                                &arguments,
                                [vec![own.clone()], others].concat(),
                            )?
                            .unwrap_or_else(|| own.clone()),
                    };
                    report.borrowed.extend((key != own).then(|| key.clone()));
                    let call = calls.call(&step.id, &step.skill, arguments, key).await;
                    report.wrote |= call.wrote != Wrote::Nothing || call.result.marks.duplicate;
                    report.plan_step = call.step;
                    report.results.push(call.result.clone());
                    let Some(output) = call.full_data() else { return Ok(StepStatus::Failed) };
                    output
                }
            };
            report.finished.insert(this_call, output.clone());
            outputs.push(output);
        }
        report.data = match step.for_each {
            Some(_) => {
                let summary = text::count(outputs.len(), "call");
                Some(json!({"total_count": outputs.len(), "summary": summary, "items": outputs}))
            }
            None => outputs.pop(),
        };
        Ok(if report.results.iter().any(Envelope::is_planned) {
            StepStatus::Planned
        } else if !report.finished.is_empty()
            && report.results.len() == report.borrowed.len()
            && report.results.iter().all(|result| result.marks.duplicate)
        {
            StepStatus::DoneEarlier
        } else {
            StepStatus::Done
        })
    }

    /// Each item with the end of its key, which holds when other items are added or taken out.
    fn items(&self, step: &Step) -> Result<Vec<(String, Value)>> {
        let items = match step.for_each.as_ref().map(|list| (list, self.select(list))) {
            None => return Ok(vec![(String::new(), Value::Null)]),
            Some((_, Some(Value::Array(items)))) => items,
            Some((list, Some(one))) if list.root() == INPUTS || StandIn::whole(&one).is_some() => {
                vec![one]
            }
            Some((list, _)) => bail!("`for_each` needs a list, and {} is not one", list.0),
        };
        let mut seen = BTreeMap::new();
        let place = |item: Value| {
            let name = fingerprint(item.to_string());
            let count = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            (format!("-{}-{count}", &name[..12]), item)
        };
        Ok(items.into_iter().map(place).collect())
    }

    fn select(&self, selector: &Selector) -> Option<Value> {
        let stand_in = || {
            Some(
                StandIn::text((*self.planned.get(selector.root())?)?, selector.first_field()?)
                    .into(),
            )
        };
        selector.select(&self.data).or_else(stand_in)
    }

    fn arguments(&self, step: &Step, place: &str) -> Result<Value> {
        let mut arguments = Value::from(step.with.clone());
        if let Some(id) = arguments.get_mut(REQUEST_ID).filter(|id| !id.is_null()) {
            *id = format!("{}{place}", text::plain(id)).into();
        }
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
