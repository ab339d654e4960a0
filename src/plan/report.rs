//! What came of each step of a workflow.

use serde::Serialize;
use serde_json::Value;

use super::progress::FinishedCalls;
use super::workflow::Step;
use crate::skill::{Envelope, ErrorCode, Failure};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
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
    pub status: StepStatus,
    /// One for each call that the step made.
    pub results: Vec<Envelope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip)]
    pub data: Option<Value>,
    #[serde(skip)]
    pub(super) finished: FinishedCalls,
    #[serde(skip)]
    pub(super) wrote: bool,
    /// The keys of other runs that its calls went under.
    #[serde(skip)]
    pub(super) borrowed: Vec<String>,
    #[serde(skip)]
    pub(super) plan_step: Option<usize>,
}

impl StepReport {
    pub(super) fn blank(step: &Step) -> Self {
        Self { id: step.id.clone(), skill: step.skill.clone(), ..Self::default() }
    }
}

#[derive(Serialize)]
pub struct PlanReport {
    pub steps: Vec<StepReport>,
}

impl PlanReport {
    pub fn failure(&self) -> Option<Failure> {
        let failed = self.steps.iter().find(|step| step.status == StepStatus::Failed)?;
        let own = failed.results.last().and_then(Envelope::failure).cloned();
        let cause = own.unwrap_or_else(|| {
            Failure::new(ErrorCode::PreconditionFailed, failed.note.clone().unwrap_or_default())
        });
        Some(
            cause
                .reworded(|cause| format!("Step `{}` failed: {cause} {}", failed.id, self.tally())),
        )
    }

    pub fn is_planned(&self) -> bool {
        self.steps.iter().any(|step| step.status == StepStatus::Planned)
    }

    /// What is done and what is not.
    pub fn tally(&self) -> String {
        let groups = [
            ("Done", &[StepStatus::Done, StepStatus::DoneEarlier][..]),
            ("Planned", &[StepStatus::Planned]),
            ("Skipped", &[StepStatus::Skipped]),
            ("Not done", &[StepStatus::Failed, StepStatus::NotRun]),
        ];
        let sentence = |(label, statuses): (&str, &[StepStatus])| {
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
