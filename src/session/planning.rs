//! Opens a saved plan, and changes and runs the plan's steps.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::{Session, Update};
use crate::plan::commit::{self, Extent};
use crate::plan::{self, Workflow};
use crate::runtime::Caller;
use crate::support::random_id;
use crate::trace::Level;

impl Session {
    pub(super) fn open_plan(&mut self, file: &Path, inputs: &[String]) -> Result<()> {
        self.require_idle()?;
        let workflow = Workflow::load(file, &self.library())?;
        let inputs = workflow.inputs_with(workflow.parse_inputs(inputs)?)?;
        // Its steps would otherwise be added to the plan in view.
        let has_plan = self.journal().memory(|memory| memory.draft.open().next().is_some());
        if has_plan || self.shows_past_session {
            let left = self.journal().id().to_owned();
            self.switch(|app, listener| Ok(app.store.begin(listener)))?;
            if has_plan {
                self.notice(Level::Info, format!("/resume {left} goes back to the earlier plan."));
            }
        }
        self.notice(
            Level::Info,
            format!("Opened {}. Its reads run now, and its writes wait for you.", file.display()),
        );
        let (app, reports) = (self.app.clone(), self.reports.clone());
        let job = self.start(|agent, caller| async move {
            let (journal, caller) = (&agent.runtime.journal, Caller { dry_run: true, ..caller });
            let (calls, id) = (agent.runtime.steps(&caller), random_id(12));
            let report = match plan::run(&workflow, inputs, &calls, &app.runs, &id, false).await {
                Ok(report) => report,
                Err(error) => return journal.notice(Level::Error, format!("{error:#}")),
            };
            if let Some(failure) = report.failure() {
                return journal.notice(Level::Error, failure.for_person());
            }
            let notes =
                report.steps.iter().filter_map(|step| Some((&step.id, step.note.as_ref()?)));
            for (id, note) in notes.clone() {
                journal.notice(Level::Warning, format!("Step `{id}`: {note}."));
            }
            if !report.is_planned() {
                journal.notice(Level::Info, "This plan has no write left to make.");
            } else if notes.count() == 0 {
                reports.update(Update::PlanOpened);
            }
        });
        job.map(drop)
    }

    pub(super) fn commit(&mut self, extent: Extent) -> Result<()> {
        let job = self.start(|agent, caller| async move {
            commit::commit(&agent.runtime, caller, extent).await
        })?;
        job.is_commit = true;
        Ok(())
    }

    pub(super) fn switch_skip(&self, step: usize) -> Result<()> {
        self.require_idle()?;
        commit::toggle_skip(&self.agent.runtime, step);
        Ok(())
    }

    pub(super) fn edit_step(&self, step: usize, arguments: &Value) -> Result<()> {
        self.require_idle()?;
        commit::edit(&self.agent.runtime, step, arguments)
            .map_err(|failure| anyhow!(failure.message))
    }
}
