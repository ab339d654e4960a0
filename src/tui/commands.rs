//! What each slash command and global key does.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::bench::{Bench, Errand};
use super::choices::{INVALID, NO_SKILL, choices};
use super::feedback;
use super::keys::{Action, Scope};
use super::overlays::{
    self, Calendar, Form, Inspector, LibraryView, Picker, PlanView, Prompt, Reaction, Timeline,
    open, pages,
};
use super::theme::Theme;
use crate::agent::export;
use crate::eval::capture;
use crate::plan;
use crate::runtime::Fault;
use crate::support::{files, text};
use crate::trace::Level;

pub fn parse(line: &str) -> Result<(Action, &str)> {
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let commands = || Scope::Global.bindings().filter(|binding| !binding.command.is_empty());
    let unknown = || {
        anyhow!(
            "There is no command {name}; the nearest is {}. Start with a space to send it as text.",
            text::nearest(name, commands().map(|binding| binding.command_name()))
                .unwrap_or_default()
        )
    };
    Ok((
        commands().find(|binding| binding.command_name() == name).ok_or_else(unknown)?.action,
        argument.trim(),
    ))
}

/// Asks for the argument that is missing, then runs the command again.
fn choose(bench: &Bench, action: Action, title: &str, given: &str) -> Result<Reaction> {
    let given = given.to_owned();
    let items = choices(bench, action, usize::from(!given.is_empty()));
    let picker = Picker::new(title, items, move |_, value| {
        Ok(Reaction::Run(action, format!("{given} {value}").trim().to_owned()))
    });
    open(if action == Action::Model { picker.accepting_any_text() } else { picker })
}

fn ask_file(action: Action, title: &str, suggestion: String) -> Result<Reaction> {
    open(Prompt::new(title, &suggestion, move |_, path| Ok(Reaction::Run(action, path.to_owned()))))
}

pub fn run(bench: &mut Bench, action: Action, argument: &str) -> Result<Reaction> {
    let id = bench.session.journal().id().to_owned();
    match (action, argument) {
        (Action::Help, _) => return open(pages::help(&bench.theme)),
        (Action::Palette, _) => return open(overlays::palette()),
        (Action::Library, _) => return open(LibraryView::new(argument)),
        (Action::Plan, _) => return open(PlanView::default()),
        (Action::Calendar, _) => return open(Calendar::default()),
        (Action::Inspector, _) => return open(Inspector::new(bench)?),
        (Action::Timeline, _) => return open(Timeline::rewind(bench)?),
        (Action::Compare, _) => return open(pages::comparison(bench, argument)?),

        (Action::Call, "") => return choose(bench, action, "Call a skill", ""),
        (Action::Model, "") => {
            return choose(bench, action, "Choose a model, or type its name", "");
        }
        (Action::Theme, "") => return choose(bench, action, "Choose a theme", ""),
        (Action::Conversations, "") => return choose(bench, action, "Resume a conversation", ""),
        (Action::Describe, "") => return choose(bench, action, "Edit the description of", ""),
        (Action::Break, "") => return choose(bench, action, "Switch a breakpoint on", ""),
        (Action::Inject, "") => return choose(bench, action, "Inject a fault into", ""),
        (Action::Why | Action::Pin, "") => {
            return bench
                .turn()
                .and_then(|_| choose(bench, action, "Which skill should have been picked?", ""));
        }
        (Action::SaveScenario, "") => {
            return ask_file(action, "Save as a scenario test", format!("scenarios/{id}.yaml"));
        }
        (Action::SavePlan, "") => {
            return ask_file(action, "Save the plan as a workflow", format!("plan-{id}.yaml"));
        }
        (Action::Export, "") => {
            return ask_file(
                action,
                "Export as Markdown, or to .json as OpenAI messages",
                format!("{id}.md"),
            );
        }

        (Action::Call, _) => return call(bench, argument),
        (Action::Why, _) => return overlays::why(bench, argument),
        (Action::Describe, _) => return describe(bench, argument),
        (Action::Inject, _) => return inject(bench, argument),
        (Action::Pin, _) => feedback::pin(bench, Some(argument).filter(|name| *name != NO_SKILL))?,
        (Action::Verify, _) => feedback::verify(bench)?,
        (Action::Rollback, "") => {
            let edited = bench.before_last_edit.clone();
            let edited =
                edited.context("Nothing was edited here yet. Name the skill: /rollback SKILL")?;
            feedback::roll_back(bench, &edited.name)?
        }
        (Action::Reload, _) => {
            bench.session.require_idle()?;
            bench.app.catalog.stop_servers();
            bench.session.reload();
            bench.tell("Reading the skills again, and restarting their MCP servers.");
        }
        (Action::Rollback, _) => feedback::roll_back(bench, argument)?,
        (Action::Break, _) => switch_breakpoint(bench, argument)?,
        (Action::Theme, _) => {
            bench.theme = Theme::load(Some(argument), &bench.app.setup.config_dir)?
        }
        (Action::SaveScenario | Action::SavePlan | Action::Export, _) => {
            save(bench, action, Path::new(argument))?
        }
        (Action::Copy, _) => {
            let call = bench
                .result_call()
                .and_then(|call| call.record())
                .context("There is no result yet.")?;
            bench.copy(
                "the result",
                &format!("{:#}", call.raw_data().cloned().unwrap_or_else(|| call.result.to_json())),
            )?;
        }
        (Action::CopyCurl, _) => {
            let command = overlays::curl(
                bench.shown().exchanges.last().context("No request has been made yet.")?,
                bench,
            )?;
            bench.copy("the curl command", &command)?;
        }
        (Action::Quit, _) => bench.errand = Some(Errand::Quit),
        _ => steer(bench, action, argument)?,
    }
    Ok(Reaction::Stay)
}

/// The commands that change what the conversation does next.
fn steer(bench: &mut Bench, action: Action, argument: &str) -> Result<()> {
    match action {
        Action::New => bench.session.begin()?,
        Action::Conversations => bench.session.resume(argument)?,
        Action::GoOn => bench.session.go_on()?,
        Action::Retry => {
            let (seq, request) = bench
                .live
                .turns
                .last()
                .map(|turn| (turn.seq, turn.text.clone()))
                .context("There is no turn to try again.")?;
            bench.session.fork(seq)?;
            bench.session.send(request)?;
        }
        Action::Model => {
            bench.session.require_idle()?;
            bench.session.agent.model = bench.app.model(Some(argument));
            let model = &bench.session.agent.model;
            bench.notice(
                Level::Info,
                format!(
                    "The model is now {}{}.",
                    model.label(),
                    model
                        .endpoint()
                        .map(|endpoint| format!(", at {}", endpoint.base_url))
                        .unwrap_or_default()
                ),
            );
        }
        Action::DryRun => {
            bench.session.require_idle()?;
            bench.session.dry_run ^= true;
            bench.tell(if bench.session.dry_run {
                "Dry run: reads run, and writes are only planned."
            } else {
                "Live: approved writes really happen."
            });
        }
        Action::StepMode => {
            let app = bench.app.clone();
            let mut controls = app.services.debugger.controls();
            controls.step_mode ^= true;
            controls.stepping = controls.step_mode;
            bench.tell(if controls.step_mode {
                "Step mode: pausing before each request and call, and after each result."
            } else {
                "Step mode is off."
            });
        }
        _ => {}
    }
    Ok(())
}

/// A skill's name, which may have spaces in it, and what follows it.
fn split_skill<'a>(
    bench: &Bench,
    argument: &'a str,
) -> Result<(std::sync::Arc<crate::skill::Skill>, &'a str)> {
    let library = bench.app.library();
    let ends = argument.match_indices(' ').map(|(at, _)| at).chain([argument.len()]);
    let end = ends
        .rev()
        .find(|end| library.get(&argument[..*end]).is_some())
        .or(argument.find(' '))
        .unwrap_or(argument.len());
    Ok((library.find(&argument[..end])?.clone(), argument[end..].trim()))
}

fn call(bench: &mut Bench, argument: &str) -> Result<Reaction> {
    let (skill, written) = split_skill(bench, argument)?;
    let name = skill.name.clone();
    let start = move |bench: &mut Bench, arguments| {
        let name = name.clone();
        bench.selected = None;
        bench
            .session
            .start(|agent, caller| async move { agent.call(&name, arguments, &caller).await })
            .map(|()| Reaction::CloseAll)
    };
    if written.is_empty() && skill.properties().next().is_some() {
        return open(Form::new(&format!("Call {}", skill.name), skill, &json!({}), None, start));
    }
    start(bench, serde_json::from_str(written).unwrap_or_else(|_| json!(written)))
}

fn describe(bench: &Bench, name: &str) -> Result<Reaction> {
    let skill = bench.app.library().find(name)?.clone();
    feedback::require_editable(&skill)?;
    let (title, description) =
        (format!("Description of {}", skill.name), text::squeeze(&skill.description));
    open(Prompt::new(&title, &description, move |bench, description| {
        feedback::describe(bench, &skill.name, description).map(|()| Reaction::CloseAll)
    }))
}

fn inject(bench: &mut Bench, argument: &str) -> Result<Reaction> {
    let (skill, fault) = split_skill(bench, argument)?;
    if fault.is_empty() {
        return choose(bench, Action::Inject, "Choose the fault", argument);
    }
    let fault = Fault::try_from(fault.to_owned()).map_err(|why| anyhow!(why))?;
    bench.app.services.debugger.controls().faults.insert(skill.name.clone(), fault);
    bench.notice(
        Level::Warning,
        format!("The next call to {} gets an injected fault: {fault}.", skill.name),
    );
    Ok(Reaction::Stay)
}

fn switch_breakpoint(bench: &mut Bench, target: &str) -> Result<()> {
    let app = bench.app.clone();
    let mut controls = app.services.debugger.controls();
    let is_on = if target == INVALID {
        controls.break_on_invalid ^= true;
        controls.break_on_invalid
    } else {
        let name = app.library().find(target)?.name.clone();
        !controls.breakpoints.remove(&name) && controls.breakpoints.insert(name)
    };
    bench.tell(format!("The breakpoint on {target} is {}.", if is_on { "set" } else { "cleared" }));
    Ok(())
}

fn save(bench: &mut Bench, action: Action, path: &Path) -> Result<()> {
    let (events, shown) = (bench.session.events(), path.display());
    let skills = bench.app.setup.skills_flags();
    let done = match action {
        Action::SaveScenario => format!(
            "Saved {}. Run it with: skilldeck test {shown}{skills}",
            text::count(capture::save(&events, &bench.app.setup.clock, path)?, "turn")
        ),
        Action::SavePlan => format!(
            "Saved {}. Run it with: skilldeck plan {shown}{skills}",
            text::count(plan::save::save(&bench.live.draft, path)?, "step")
        ),
        _ => {
            let is_json = path.extension().is_some_and(|extension| extension == "json");
            files::create_new(
                path,
                &if is_json {
                    format!("{:#}\n", export::openai(&events))
                } else {
                    text::visible(&export::markdown(&events)).into_owned()
                },
            )?;
            format!("Exported to {shown}.")
        }
    };
    bench.tell(done.clone());
    bench.notice(Level::Info, done);
    Ok(())
}
