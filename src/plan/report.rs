//! What came of each step of a workflow.

use serde::Serialize;
use serde_json::Value;

use super::progress::Finished;
use super::workflow::Step;
use crate::skill::{Envelope, ErrorCode, Failure};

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
    pub(super) finished: Finished,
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
        Some(
            cause
                .reworded(|cause| format!("Step `{}` failed: {cause} {}", failed.id, self.tally())),
        )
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
