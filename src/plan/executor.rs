//! Offers a workflow to the model as one skill. Its arguments are the workflow's inputs.

use async_trait::async_trait;
use serde_json::{Map, json};

use super::{Runs, Workflow, run};
use crate::executor::{Executor, Invocation, misrouted};
use crate::skill::{Failure, Run, bundled};
use crate::support::data::Data;

pub struct WorkflowExecutor(pub Runs);

#[async_trait]
impl Executor for WorkflowExecutor {
    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        let Run::Workflow(path) = &call.skill.run else { return Err(misrouted(call.skill)) };
        bundled::ensure_on_disk(call.skill)?;
        let workflow = Workflow::load(path, &call.steps.library())?;
        let inputs =
            workflow.inputs_with(call.arguments.as_object().cloned().unwrap_or_default())?;
        // Sent again under its first key, it finds its steps' keys used.
        let report = run(&workflow, inputs, call.steps, &self.0, call.key, false).await?;
        if let Some(failure) = report.failure() {
            // Each step has its own key and outcome; the whole may be called again to go on.
            return Err(Failure { outcome_unknown: false, retryable: false, ..failure });
        }
        let steps: Map<_, _> = report
            .steps
            .iter()
            .filter_map(|step| Some((step.id.clone(), step.data.clone()?)))
            .collect();
        let mut data = json!({"summary": report.tally(), "steps": steps});
        if report.is_planned() {
            (data["planned"], data["effect"]) = (true.into(), report.tally().into());
        }
        Ok(data.into())
    }
}
