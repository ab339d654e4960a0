//! The commands that run skills: `run`, `call` and `plan`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::output::{self, complain, say, say_json};
use super::{Exit, prompt};
use crate::agent::history;
use crate::app::{App, Flags};
use crate::plan::{self, Workflow};
use crate::skill::{Envelope, ErrorCode, Outcome};
use crate::support::data::Data;
use crate::support::{files, limits, numbers, random_id, text};
use crate::trace::{Ending, Event, Journal, Kind, Listener};

#[derive(clap::Args)]
pub struct RunArgs {
    /// The message to send. `-` reads it from standard input
    prompt: String,
    /// With --dry-run, write the planned steps as a workflow file
    #[arg(long, value_name = "FILE")]
    save_plan: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct CallArgs {
    /// The name of the skill
    skill: String,
    /// The arguments. `-` reads them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Print the full result, not the shortened one that a model gets
    #[arg(long)]
    raw: bool,
}

#[derive(clap::Args)]
pub struct PlanArgs {
    /// The plan or workflow, as a YAML file
    file: PathBuf,
    /// A value for one of the workflow's inputs, as text or JSON. Repeat a name for a list
    #[arg(long = "input", short, value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    /// Drop an unfinished run and start a new one, which sends every write again
    #[arg(long)]
    fresh: bool,
}

fn or_standard_input(argument: &str) -> Result<String> {
    Ok(if argument == "-" {
        files::read_all(std::io::stdin(), limits::INPUT_FILE).context("standard input")?
    } else {
        argument.to_owned()
    })
}

fn show_activity(event: &Arc<Event>) {
    output::activity(event).into_iter().for_each(complain);
}

/// Prints what the last turn really changed. It goes to standard error, where the model's answer
/// cannot imitate it.
fn show_changes(journal: &Journal) {
    let lines = journal.memory(|memory| {
        let turn = history::turn_events(&memory.events, memory.turn).unwrap_or_default();
        Vec::from_iter(turn.iter().filter_map(|event| output::changes(event)))
    });
    lines.iter().for_each(|line| output::announce(line));
}

impl RunArgs {
    pub async fn execute(&self, app: &App, flags: &Flags, resume: Option<&str>) -> Result<Exit> {
        let request = or_standard_input(&self.prompt)?;
        if request.trim().is_empty() {
            bail!("the prompt is empty");
        }
        if self.save_plan.is_some() && !flags.dry_run {
            bail!("--save-plan needs --dry-run");
        }
        let listener: Listener =
            if flags.json { Arc::new(say_json) } else { Arc::new(show_activity) };
        let journal = match resume {
            Some(id) => {
                // Of the stored events, only the first line is printed again.
                let stored = app.store.open(id)?.events.last().map_or(0, |event| event.seq);
                app.store.resume(
                    id,
                    Arc::new(move |event| {
                        if event.seq == 1 || event.seq > stored {
                            listener(event)
                        }
                    }),
                )?
            }
            None => app.store.begin(listener),
        };
        let agent = app.agent(journal);
        if agent.model.endpoint().is_none() && !flags.json {
            complain(format!("model: {}", agent.model.label()));
        }
        let summary = agent.turn(&request, prompt::caller(flags)).await;
        match (summary.ending, flags.json) {
            (Ending::Answered, false) => say(summary.text.trim()),
            (Ending::Answered, true) | (_, false) => {}
            (_, true) => complain(format!("error: {}", summary.text)),
        }
        if !flags.json {
            let asks_back = summary.text.trim_end().ends_with(['?', '？']);
            if asks_back && std::io::stderr().is_terminal() {
                let (id, same) = (agent.runtime.journal.id(), app.setup.repeated_flags());
                complain(format!("To reply: skilldeck run --resume {id}{same} \"YOUR ANSWER\""));
            }
            show_changes(&agent.runtime.journal);
        }
        if let Some(path) = self.save_plan.as_ref().filter(|_| summary.ending == Ending::Answered) {
            let steps = plan::save::save(
                &agent.runtime.journal.memory(|memory| memory.draft.clone()),
                path,
            )?;
            complain(format!("saved {} to {}", text::count(steps, "step"), path.display()));
        }
        Ok(Exit::success_if(
            summary.ending == Ending::Answered && agent.runtime.journal.storage_fault().is_none(),
        ))
    }
}

impl CallArgs {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let written = or_standard_input(&self.arguments)?;
        let arguments = numbers::unrounded_json(&written).unwrap_or(json!(written));
        let only_the_log = |event: &Arc<Event>| {
            matches!(event.kind, Kind::SkillLogged { .. })
                .then(|| show_activity(event))
                .unwrap_or_default()
        };
        let agent = app.agent(Journal::unstored(Arc::new(only_the_log)));
        let call = agent.call(&self.skill, arguments, &prompt::caller(flags)).await;
        let mut envelope = call.result.clone();
        if let Some(raw) = call.raw.as_deref().filter(|_| self.raw).map(Data::value) {
            match &mut envelope.outcome {
                Outcome::Success { data } => data.clone_from(raw),
                Outcome::Error(failure) => failure.details = Some(raw.clone().into()),
                Outcome::Planned { .. } => {}
            }
        }
        say_json(&envelope);
        Ok(Exit::success_if(envelope.failure().is_none()))
    }
}

impl PlanArgs {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let workflow = Workflow::load(&self.file, &app.library())?;
        let inputs = workflow.inputs_with(workflow.parse_inputs(&self.inputs)?)?;
        let (agent, caller) =
            (app.agent(Journal::unstored(Arc::new(show_activity))), prompt::caller(flags));
        let report = match plan::run(
            &workflow,
            inputs,
            &agent.runtime.steps(&caller),
            &app.runs,
            &random_id(12),
            self.fresh,
        )
        .await
        {
            Ok(report) => report,
            Err(error) => {
                complain(format!("error: {error:#}"));
                return Ok(Exit::Failure);
            }
        };
        let failure = report.failure();
        if flags.json {
            let status = if failure.is_some() {
                "error"
            } else if report.is_planned() {
                "planned"
            } else {
                "success"
            };
            say_json(&json!({"status": status, "summary": report.tally(), "steps": report.steps}));
        } else {
            output::table(report.steps.iter().map(|step| {
                let describe = |result: &Envelope| {
                    format!("{} {}", result.mark_words().join(", "), result.summary())
                        .trim()
                        .to_owned()
                };
                let outcome = step.note.clone().unwrap_or_else(|| {
                    text::clip(
                        &step.results.iter().map(describe).collect::<Vec<_>>().join(" | "),
                        400,
                    )
                });
                vec![
                    step.id.clone(),
                    step.skill.clone(),
                    text::plain(&json!(step.status)).replace('_', " "),
                    outcome,
                ]
            }));
            say(report.tally());
            if report
                .steps
                .iter()
                .flat_map(|step| &step.results)
                .any(|result| result.marks.duplicate)
            {
                say(
                    "A duplicate did not run again. It shows its first result, which may be out of date.",
                );
            }
        }
        if let Some(failure) = failure.as_ref().filter(|_| !flags.dry_run) {
            let advice = match failure.outcome_unknown {
                false if failure.error_code == ErrorCode::Denied => {
                    "To go on, run this again and approve that step"
                }
                true => {
                    "Check whether that step's write happened. If it did not, run this again on a terminal, and approve it"
                }
                false => "Fix that step or its inputs and run this again",
            };
            complain(format!(
                "{advice}: a finished write is not repeated unless its arguments change. --fresh starts a new run."
            ));
        }
        Ok(Exit::success_if(failure.is_none()))
    }
}
