//! The plan that a dry run builds up, as its events tell it.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{CallRecord, Kind, Origin};
use crate::support::text;

static STAND_IN: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"planned-(\d+)-([\w]+(?:-\w+)*)"));

/// A placeholder for a value that a planned step has not returned yet.
#[derive(Clone, Debug, PartialEq)]
pub struct StandIn {
    pub step: usize,
    pub field: String,
}

impl StandIn {
    pub fn text(step: usize, field: &str) -> String {
        format!("planned-{step}-{field}")
    }

    fn of(found: &regex::Captures) -> Option<Self> {
        Some(Self { step: found[1].parse().ok()?, field: found[2].to_owned() })
    }

    /// Returns the placeholder, if `value` consists of just one.
    pub fn whole(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        STAND_IN
            .captures(text)
            .filter(|found| found[0].len() == text.len())
            .and_then(|found| Self::of(&found))
    }

    pub fn all_in(value: &Value) -> Vec<Self> {
        let json = value.to_string();
        if !json.contains("planned-") {
            return Vec::new();
        }
        STAND_IN.captures_iter(&json).filter_map(|found| Self::of(&found)).collect()
    }
}

#[derive(Clone, Debug)]
pub enum StepState {
    Waiting,
    Skipped,
    Done(Arc<CallRecord>),
    Failed(Arc<CallRecord>),
}

#[derive(Clone, Debug)]
pub struct PlanStep {
    pub number: usize,
    pub planned: Arc<CallRecord>,
    /// The arguments, including any edit by the user.
    pub arguments: Value,
    pub preview: String,
    pub state: StepState,
}

impl PlanStep {
    pub fn is_open(&self) -> bool {
        matches!(self.state, StepState::Waiting | StepState::Failed(_))
    }

    pub fn skill(&self) -> &str {
        &self.planned.skill
    }

    pub fn needs(&self) -> std::collections::BTreeSet<usize> {
        StandIn::all_in(&self.arguments).iter().map(|stand_in| stand_in.step).collect()
    }

    /// The same in every process and branch that commits this step. A workflow's step keeps the key
    /// that its file gave it, so that running the file as well does not write twice.
    pub fn key(&self) -> String {
        match (&self.planned.origin, &self.planned.key) {
            (Origin::Workflow { .. }, Some(key)) => key.clone(),
            _ => format!("plan-{}-{}", self.planned.conversation, self.number),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Draft {
    steps: Vec<PlanStep>,
    /// Where the newest plan begins. A step starts a new plan if all earlier steps are closed.
    newest: usize,
}

impl Draft {
    pub fn apply(&mut self, event: &Kind) {
        match event {
            Kind::CallFinished(record) => match (record.step, &record.origin) {
                (_, Origin::Plan { step }) => self.change(*step, |step| {
                    step.state = if record.result.is_success() {
                        StepState::Done(record.clone())
                    } else {
                        StepState::Failed(record.clone())
                    };
                }),
                (Some(number), _) => {
                    if self.open().next().is_none() {
                        self.newest = self.steps.len();
                    }
                    let (arguments, preview) =
                        (record.arguments.clone(), record.preview.clone().unwrap_or_default());
                    self.steps.push(PlanStep {
                        number,
                        planned: record.clone(),
                        arguments,
                        preview,
                        state: StepState::Waiting,
                    });
                }
                _ => {}
            },
            Kind::StepEdited { step, arguments, preview } => self.change(*step, |step| {
                step.arguments = arguments.clone();
                step.preview.clone_from(preview);
            }),
            Kind::StepSkipped { step, skipped } => {
                self.change(*step, |step| {
                    step.state = if *skipped { StepState::Skipped } else { StepState::Waiting }
                });
            }
            _ => {}
        }
    }

    fn change(&mut self, number: usize, change: impl FnOnce(&mut PlanStep)) {
        if let Some(at) = self.place(number) {
            change(&mut self.steps[at]);
        }
    }

    pub fn step(&self, number: usize) -> Option<&PlanStep> {
        self.place(number).map(|at| &self.steps[at])
    }

    /// Steps that are planned side by side can finish out of order.
    fn place(&self, number: usize) -> Option<usize> {
        let usual = number
            .checked_sub(1)
            .filter(|at| self.steps.get(*at).is_some_and(|step| step.number == number));
        usual.or_else(|| self.steps.iter().position(|step| step.number == number))
    }

    pub fn current(&self) -> &[PlanStep] {
        &self.steps[self.newest..]
    }

    pub fn open(&self) -> impl Iterator<Item = &PlanStep> {
        self.current().iter().filter(|step| step.is_open())
    }

    /// The open steps before `number`, or all of them, with what is already known filled in.
    pub fn pending(&self, before: Option<usize>) -> Vec<PlanStep> {
        let earlier = self.open().filter(|step| before.is_none_or(|number| step.number < number));
        earlier
            .map(|step| PlanStep { arguments: self.resolve(&step.arguments), ..step.clone() })
            .collect()
    }

    /// Returns the placeholders in `value` that belong to this conversation's plans.
    pub fn stand_ins(&self, value: &Value) -> Vec<StandIn> {
        StandIn::all_in(value)
            .into_iter()
            .filter(|stand_in| self.step(stand_in.step).is_some())
            .collect()
    }

    /// Replaces each placeholder with what its step really returned, if that step has run.
    pub fn resolve(&self, value: &Value) -> Value {
        let real = |stand_in: StandIn| match &self.step(stand_in.step)?.state {
            StepState::Done(record) => record.full_data()?.get(&stand_in.field).cloned(),
            _ => None,
        };
        match value {
            Value::String(written) if written.contains("planned-") => {
                StandIn::whole(value).and_then(real).unwrap_or_else(|| {
                    let inside = |found: &regex::Captures| {
                        StandIn::of(found)
                            .and_then(real)
                            .map_or_else(|| found[0].to_owned(), |real| text::plain(&real))
                    };
                    STAND_IN.replace_all(written, inside).into()
                })
            }
            Value::Array(items) => items.iter().map(|item| self.resolve(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (key.clone(), self.resolve(field))).collect()
            }
            other => other.clone(),
        }
    }
}
