//! What each slash command and global key does: it opens a view, or becomes a session's [`Command`].

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::models;
use super::suggestions::{INVALID, NO_SKILL, suggestions};
use crate::app::Remembered;
use crate::session::{Artefact, Breakpoint, Command};
use crate::skill::Skill;
use crate::support::{files, text};
use crate::trace::Fault;
use crate::tui::keys::Action;
use crate::tui::overlays::{
    self, Calendar, FixView, Form, Inspector, LibraryView, Picker, PlanView, Reaction, ReviewView,
    TextPrompt, Timeline, open, pages,
};
use crate::tui::state::{Handover, ViewState};
use crate::tui::widgets::theme::Theme;

/// Every action is named here, so that a new one does not compile until it has a place.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn run(view: &mut ViewState, action: Action, argument: &str) -> Result<Reaction> {
    use Action as A;
    if let Some(question) = argument.is_empty().then(|| ask_for_argument(view, action)).flatten() {
        return question;
    }
    let named = argument.to_owned();
    let command = match action {
        A::Palette => return open(overlays::palette()),
        A::Library => return open(LibraryView::new(argument, view)),
        A::Plan if argument.is_empty() => return open(PlanView::default()),
        A::Calendar => return open(Calendar::default()),
        A::Inspector => return open(Inspector::new(view)?),
        A::Timeline => return open(Timeline::rewind(view)?),
        A::Compare => return open(pages::comparison(view, argument)?),
        A::Trials => return open(pages::trials(view)?),
        A::Why => return overlays::why(view, argument),
        A::Fix => return open(FixView::new(view, argument)?),
        A::Cases => return open(ReviewView::new(view, suggestions(view, A::Pin, 0), NO_SKILL)),
        A::Audit => return open(overlays::AuditView::new(view, argument)?),
        A::Call => return call(view, argument),
        A::Describe => return describe(view, argument),
        A::Inject => return inject(view, argument),
        A::Model => return models::switch(view, argument),

        A::Plan => open_plan(argument)?,
        A::New => Command::Begin,
        A::Conversations => Command::Resume(named),
        A::GoOn => Command::GoOn,
        A::NextConversation => next_conversation(view)?,
        A::Retry => Command::Retry(view.step_number()),
        A::DryRun => Command::SwitchDryRun,
        A::StepMode => Command::SwitchStepMode,
        A::Break if argument == INVALID => Command::SwitchBreakpoint(Breakpoint::InvalidCalls),
        A::Break => Command::SwitchBreakpoint(Breakpoint::Skill(named)),
        A::Pin => {
            Command::Pin { step: view.step()?.0, expect: (argument != NO_SKILL).then_some(named) }
        }
        A::Verify => Command::Verify(view.step_number()),
        A::Rollback => Command::RollBack((!argument.is_empty()).then_some(named)),
        A::Reload => Command::Reload,
        A::NewSkill => Command::NewSkill(named),
        A::SaveScenario => Command::Save(Artefact::Scenario, named.into()),
        A::SavePlan => Command::Save(Artefact::Plan, named.into()),
        A::Export => Command::Save(Artefact::Export, named.into()),

        A::Theme => return use_theme(view, argument),
        A::Thinking => {
            view.shows_thinking ^= true;
            return Ok(Reaction::Stay);
        }
        A::Quit => {
            view.handover = Some(Handover::Quit);
            return Ok(Reaction::Stay);
        }
        A::Tour => {
            view.session.require_idle()?;
            view.handover = Some(Handover::Tour);
            return Ok(Reaction::Stay);
        }
        A::Copy => return copy_result(view).map(|()| Reaction::Stay),
        A::CopyCurl => return copy_curl(view).map(|()| Reaction::Stay),

        // The screen takes these itself: help, focus, zoom, the input and moving about.
        A::Help
        | A::GoToPane
        | A::Zoom
        | A::Raw
        | A::Search
        | A::NextMatch
        | A::Interrupt
        | A::Back
        | A::NextPane
        | A::PreviousPane
        | A::Send
        | A::Newline
        | A::Up
        | A::Down
        | A::PageUp
        | A::PageDown
        | A::Home
        | A::End
        | A::Open => {
            return Ok(Reaction::Stay);
        }
        // These are bound only inside a view, which gives each its meaning.
        A::Left
        | A::Right
        | A::Approve
        | A::Confine
        | A::Deny
        | A::Reason
        | A::Edit
        | A::Continue
        | A::Toggle
        | A::Filter
        | A::History
        | A::Fork => return Ok(Reaction::Stay),
    };
    view.apply(command).map(|()| Reaction::Stay)
}

/// Asks for a missing argument, if the command needs one, and then runs the command again.
fn ask_for_argument(view: &ViewState, action: Action) -> Option<Result<Reaction>> {
    // The id of a past session is its transcript's path, which is too long for a file name.
    let id = Path::new(&view.session.header().conversation).file_stem()?.display();
    let list = |title| choose(view, action, title, "");
    let ask = |title, suggestion: String| {
        open(TextPrompt::new(title, &suggestion, move |_, typed| {
            Ok(Reaction::Run(action, typed.to_owned()))
        }))
    };
    Some(match action {
        Action::Call => list("Call a skill"),
        Action::Model => models::picker(view),
        Action::Search => ask("Find", view.sought.clone().unwrap_or_default()),
        Action::NewSkill => ask("Name the new skill, as in text/count_words", String::new()),
        Action::Theme => list("Choose a theme"),
        Action::Conversations => list("Resume a conversation"),
        Action::Describe => list("Edit the description of"),
        Action::Break => list("Switch a breakpoint on"),
        Action::Inject => list("Inject a fault into"),
        Action::Why | Action::Fix | Action::Pin => {
            view.step().and_then(|_| list("Which skill should have been picked?"))
        }
        Action::SaveScenario => ask("Save as a scenario test", format!("scenarios/{id}.yaml")),
        Action::SavePlan => ask("Save the plan as a workflow", format!("plan-{id}.yaml")),
        Action::Export => {
            ask("Export as Markdown, or to .json as OpenAI messages", format!("{id}.md"))
        }
        _ => return None,
    })
}

fn choose(view: &ViewState, action: Action, title: &str, given: &str) -> Result<Reaction> {
    let (given, position) = (given.to_owned(), usize::from(!given.is_empty()));
    let picker = Picker::new(title, Vec::new(), move |_, value| {
        Ok(Reaction::Run(action, format!("{given} {value}").trim().to_owned()))
    });
    let picker = picker.listing(view, move |view| suggestions(view, action, position));
    let is_free = action == Action::Break && view.session.watching().is_some();
    open(if is_free { picker.accepting_any_text(|_| "Use this name") } else { picker })
}

/// A file, and any `NAME=VALUE` inputs after it. A name with spaces needs no quotes by itself.
fn open_plan(argument: &str) -> Result<Command> {
    let words = match files::with_home(argument).is_file() {
        true => vec![argument.to_owned()],
        false => shlex::split(argument).context("A quotation mark is not closed.")?,
    };
    let (file, inputs) = words.split_first().context("Name the plan's file.")?;
    Ok(Command::OpenPlan { file: files::with_home(file), inputs: inputs.to_vec() })
}

fn next_conversation(view: &ViewState) -> Result<Command> {
    let all = view
        .session
        .watching()
        .context("Nothing is being watched. /resume lists the stored conversations.")?
        .conversations();
    let after = all.clone().skip_while(|id| *id != view.session.header().conversation).skip(1);
    Ok(Command::Resume(after.chain(all).next().context("No request has come yet.")?.to_owned()))
}

fn use_theme(view: &mut ViewState, name: &str) -> Result<Reaction> {
    let (config_dir, data_dir) = (&view.session.setup().config_dir, &view.session.setup().data_dir);
    view.theme = Theme::load(Some(name), config_dir)?;
    // The path is made absolute, because the next start may be in another folder.
    let file = Path::new(name).canonicalize().ok().filter(|path| path.is_file());
    let name = file.map_or(name.to_owned(), |path| path.to_string_lossy().into_owned());
    Remembered::change(data_dir, |remembered| remembered.theme = Some(name))?;
    Ok(Reaction::Stay)
}

/// A skill's name, which may have spaces in it, and what follows it.
fn split_skill<'a>(view: &ViewState, argument: &'a str) -> Result<(Arc<Skill>, &'a str)> {
    let library = view.session.library();
    let ends = argument.match_indices(' ').map(|(at, _)| at).chain([argument.len()]);
    let end = ends
        .rev()
        .find(|end| library.get(&argument[..*end]).is_some())
        .or(argument.find(' '))
        .unwrap_or(argument.len());
    Ok((library.find(&argument[..end])?.clone(), argument[end..].trim()))
}

fn call(view: &mut ViewState, argument: &str) -> Result<Reaction> {
    let (skill, written) = split_skill(view, argument)?;
    let name = skill.name.clone();
    let start = move |view: &mut ViewState, arguments| {
        view.selected = None;
        view.apply(Command::Call { skill: name.clone(), arguments }).map(|()| Reaction::CloseAll)
    };
    if written.is_empty() && skill.properties().next().is_some() {
        return open(Form::new(&format!("Call {}", skill.name), skill, &json!({}), None, start));
    }
    start(view, serde_json::from_str(written).unwrap_or_else(|_| json!(written)))
}

fn describe(view: &ViewState, name: &str) -> Result<Reaction> {
    let (skill, (present, is_saved)) = (name.to_owned(), view.session.editable_description(name)?);
    let title = format!(
        "Description of {skill}{}",
        if is_saved { "" } else { " (it has no file, so this is not saved)" }
    );
    open(TextPrompt::new(&title, &text::squeeze(&present), move |view, description| {
        let edit = Command::Describe { skill: skill.clone(), description: description.to_owned() };
        view.apply(edit).map(|()| Reaction::CloseAll)
    }))
}

fn inject(view: &mut ViewState, argument: &str) -> Result<Reaction> {
    let (skill, fault) = split_skill(view, argument)?;
    if fault.is_empty() {
        return choose(view, Action::Inject, "Choose the fault", argument);
    }
    let fault = Fault::try_from(fault.to_owned()).map_err(|why| anyhow!(why))?;
    view.apply(Command::Inject { skill: skill.name.clone(), fault }).map(|()| Reaction::Stay)
}

fn copy_result(view: &mut ViewState) -> Result<()> {
    let call =
        view.result_call().and_then(|call| call.record()).context("There is no result yet.")?;
    let result = call.raw_data().cloned().unwrap_or_else(|| call.result.to_json());
    view.copy("the result", &format!("{result:#}"))
}

fn copy_curl(view: &mut ViewState) -> Result<()> {
    let last = view.shown().exchanges.last().context("No request has been made yet.")?;
    view.copy("the curl command", &view.session.curl(&last.request)?)
}
