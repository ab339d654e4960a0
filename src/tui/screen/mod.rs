//! The workbench's state, and how updates from the engine change it.

mod draw;
mod events;
mod footer;
mod header;
mod tabs;
pub mod tour;

use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::layout::Rect;

use self::tabs::Tabs;
use self::tour::Tour;
use crate::session::{Command, Report, STILL_RUNNING, Update};
use crate::trace::{Kind, Level, Question};
use crate::tui::input::commands;
use crate::tui::input::composer::Composer;
use crate::tui::keys::{Action, Scope, key_of};
use crate::tui::overlays::{self, Calendar, HeldView, Overlay, Place, QuestionView, Reaction};
use crate::tui::panes::{PaneId, Panes};
use crate::tui::state::ViewState;

/// A modal opens only once the keyboard has been quiet this long, so that no key meant for
/// something else can answer it. Someone in the middle of a sentence gets longer.
const QUIET_BEFORE_MODAL: Duration = Duration::from_millis(300);
const QUIET_WHILE_TYPING: Duration = Duration::from_millis(900);
/// Below this many columns, the chat has the whole width, and the other panes are tabs.
const NARROWEST_SPLIT: u16 = 100;

pub struct Screen {
    pub view: ViewState,
    pub panes: Panes,
    pub composer: Composer,
    pub overlays: Vec<Box<dyn Overlay>>,
    /// The input has the focus when no pane has.
    pub focus: Option<PaneId>,
    pub zoomed: bool,
    focus_before_raw: Option<PaneId>,
    pub tour: Option<Tour>,
    /// Where each pane's rows were drawn, for the mouse.
    pub areas: Vec<(PaneId, Rect)>,
    tabs: Tabs,
    /// The calendar that stays beside the chat. F4 opens a separate one.
    calendar: Calendar,
    pub last_key: Instant,
    /// The question that has been put on screen, and how many overlays lie beneath it.
    asked: Option<(u64, usize)>,
}

impl Screen {
    pub fn new(view: ViewState) -> Self {
        Self {
            view,
            panes: Panes::default(),
            composer: Composer::new(),
            overlays: Vec::new(),
            focus: None,
            zoomed: false,
            focus_before_raw: None,
            tour: None,
            areas: Vec::new(),
            tabs: Tabs::default(),
            calendar: Calendar::default(),
            last_key: Instant::now(),
            asked: None,
        }
    }

    /// Closing the raw result restores the focus. Otherwise the next message would be read as pane keys.
    pub fn unzoom(&mut self) {
        if std::mem::take(&mut self.panes.results.show_raw) {
            self.focus = self.focus_before_raw;
        }
        self.zoomed = false;
    }

    pub fn receive(&mut self, report: Report) {
        let view = &mut self.view;
        let Some(update) = view.session.receive(report) else { return };
        view.revision += u64::from(!matches!(update, Update::Found));
        match update {
            Update::Event(event) => {
                view.live.apply(&event);
                match &event.kind {
                    Kind::ConversationStarted(_) => {
                        (self.panes, self.tabs, view.selected, view.chosen_step, view.lists) =
                            Default::default()
                    }
                    // The user may be looking into an earlier step, while the agent goes on.
                    Kind::UserMessage { .. } if view.session.watching().is_some() => {}
                    Kind::UserMessage { text } => {
                        self.composer.remember(text);
                        view.preview.take_if(|_| self.composer.field.is_empty());
                        self.panes.select(view, None);
                    }
                    Kind::Answered { .. } => self.close_question(),
                    _ => {}
                }
            }
            Update::JobDone => {
                view.progress = None;
                view.toast.take_if(|(_, message)| message == STILL_RUNNING);
                if let (steps @ 1.., true) =
                    (view.live.draft.open().count(), self.overlays.is_empty())
                {
                    view.tell(format!(
                        "{} planned. {} shows the plan.",
                        crate::support::text::count(steps, "write"),
                        key_of(Action::Plan)
                    ));
                }
                if let Some(next) = view.queued.pop_front() {
                    let sent = view.apply(Command::Send(next));
                    self.react(sent.map(|()| Reaction::Stay));
                }
            }
            Update::Progress(progress) => {
                view.progress = progress.map(|(label, percent)| {
                    format!("{label} {:░<10} {percent}%", "█".repeat(percent as usize / 10))
                })
            }
            // With nothing typed, Routing shows how the last request ranks now.
            Update::LibraryChanged if self.composer.field.is_empty() => {
                view.session.preview(view.live.last_request().map(str::to_owned))
            }
            Update::LibraryChanged => self.preview(),
            Update::Preview(routing) => {
                let typed = Some(self.composer.field.text()).filter(|typed| !typed.is_empty());
                let at_rest = view.live.last_request().filter(|_| !view.session.is_busy());
                view.preview = Some(routing)
                    .filter(|routing| Some(&*routing.query) == typed.as_deref().or(at_rest))
                    .or(view.preview.take())
            }
            Update::Explained(explanation) => view.explanation = Some(*explanation),
            Update::Scored(report) => {
                let next = [
                    (Action::Verify, "test it on the model"),
                    (Action::Retry, "retry the turn"),
                    (Action::Rollback, "undo it"),
                ];
                let can_undo = view.session.has_edit_to_roll_back();
                let next =
                    next.iter().filter(|(action, _)| *action != Action::Rollback || can_undo);
                let keys = Vec::from_iter(
                    next.map(|(action, what)| format!("{} {what}", key_of(*action))),
                );
                view.session.notice(Level::Info, format!("{report}\n{}", keys.join(" · ")));
            }
            Update::Opened { why: Some(skill) } => self.command(Action::Why, &skill),
            Update::Opened { why: None } => {
                view.tell("F9 asks why, and /audit goes back to the findings.")
            }
            Update::PlanOpened if self.overlays.is_empty() => self.command(Action::Plan, ""),
            Update::PlanOpened => {}
            Update::Found => {
                let chosen = self.composer.choice;
                self.composer.complete(view);
                self.composer.choice =
                    chosen.min(self.composer.completions.len().saturating_sub(1));
                self.overlays.iter_mut().for_each(|overlay| overlay.refresh(view));
            }
        }
    }

    fn close_question(&mut self) {
        if let Some((_, beneath)) = self.asked.take() {
            self.overlays.truncate(beneath);
        }
    }

    /// Asks the router to rank the skills for what is being typed, unless that is a command.
    pub fn preview(&mut self) {
        let text = Some(self.composer.field.text())
            .filter(|text| !text.trim().is_empty() && !text.starts_with('/'));
        self.view.preview.take_if(|_| text.is_none());
        self.view.session.preview(text);
    }

    /// Returns when the session's new question may be shown, if there is one.
    pub fn question_due(&self) -> Option<Instant> {
        let (seq, question) = self
            .view
            .live
            .question
            .as_ref()
            .filter(|_| self.view.session.is_busy() || self.view.session.is_holding())?;
        let is_typing = !self.composer.field.is_empty()
            || self
                .overlays
                .last()
                .is_some_and(|top| matches!(top.scopes(), [Scope::Prompt | Scope::Picker]));
        let quiet = match question {
            _ if is_typing => QUIET_WHILE_TYPING,
            Question::Confirm(_) | Question::HeldCall(_) => QUIET_BEFORE_MODAL,
            _ => Duration::ZERO,
        };
        self.asked.is_none_or(|(shown, _)| shown != *seq).then(|| self.last_key + quiet)
    }

    /// Whether the engine is at rest, or waiting on a question that is on screen.
    pub fn is_settled(&self) -> bool {
        !self.view.session.is_busy()
            || self.asked.is_some() && self.view.session.is_awaiting_answer()
    }

    /// Returns when a timer next changes the screen.
    pub fn alarm(&self) -> Option<Instant> {
        [
            self.question_due(),
            self.overlays.last().and_then(|top| top.alarm()),
            self.tour.as_ref().and_then(Tour::alarm),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Does what has fallen due, and says whether anything had.
    pub fn wake(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.alarm().is_some_and(|alarm| alarm <= now);
        if let Some((seq, question)) = self.view.live.question.clone().filter(|_| {
            self.question_due().is_some_and(|due| due <= now)
                && self.view.session.is_awaiting_answer()
        }) {
            self.asked = Some((seq, self.overlays.len()));
            // A message in the footer would hide the keys that answer the question.
            self.view.toast.take_if(|(level, _)| *level == Level::Info);
            self.overlays.push(match question {
                Question::HeldCall(call) => Box::new(HeldView(Some(call))),
                Question::HeldReply => Box::new(HeldView(None)),
                own => Box::new(QuestionView::new(own)),
            });
        }
        let at_leisure =
            self.view.selected.is_none() && self.focus.is_none() && self.composer.field.is_empty();
        if let Some(id) = self.view.session.calling(at_leisure).filter(|_| self.overlays.is_empty())
        {
            let attended = self.view.apply(Command::Attend(id));
            self.react(attended.map(|()| Reaction::Stay));
        }
        if let Some(top) =
            self.overlays.last_mut().filter(|top| top.alarm().is_some_and(|due| due <= now))
        {
            top.wake(&mut self.view);
        }
        tour::advance(self);
        is_due
    }

    /// Carries out what an overlay or a command asked for. An error shows in the hint line.
    pub fn react(&mut self, reaction: Result<Reaction>) {
        match reaction {
            Err(error) => self.view.toast = Some((Level::Error, format!("{error:#}"))),
            Ok(Reaction::Stay) => {}
            Ok(Reaction::Open(overlay)) => self.overlays.push(overlay),
            Ok(Reaction::Replace(overlay)) => {
                self.overlays.pop();
                self.overlays.push(overlay);
            }
            Ok(Reaction::Close) => {
                let closed = self.overlays.pop();
                if closed.is_some_and(|closed| closed.place() == Place::BesideChat) {
                    self.unzoom();
                }
            }
            // It closes at once: a key on a modal that lingered could answer the next question.
            Ok(Reaction::Answer(answer)) => {
                let answered = self.view.apply(Command::Answer(answer));
                self.view.live.question = None;
                self.close_question();
                self.react(answered.map(|()| Reaction::Stay));
            }
            // An open question stays until it is answered.
            Ok(Reaction::CloseAll) => {
                self.overlays.truncate(self.asked.map_or(0, |(_, beneath)| beneath + 1))
            }
            Ok(Reaction::Run(action, argument)) => {
                self.overlays.pop();
                self.command(action, &argument);
            }
            Ok(Reaction::Ask(action, argument)) => self.command(action, &argument),
        }
        if !self.overlays.iter().any(|overlay| overlay.scopes().contains(&Scope::Replay)) {
            self.view.past = None;
        }
    }

    /// Searches the view on top, or else the log if that has the focus, or else the chat.
    fn seek(&mut self) {
        let Some(sought) = self.view.sought.clone() else { return };
        if let Some(top) = self.overlays.last_mut().filter(|top| !top.place().is_dock()) {
            let reaction = top.act(Action::NextMatch, &mut self.view);
            return self.react(reaction);
        }
        let pane = self.focus.filter(|pane| *pane == PaneId::Log).unwrap_or(PaneId::Chat);
        self.focus = Some(pane);
        self.panes.get(pane).feed().into_iter().for_each(|feed| feed.seek(&sought));
        self.view.tell("n goes to the match before, and Esc ends the search.");
    }

    pub fn command(&mut self, action: Action, argument: &str) {
        match action {
            Action::Help => {
                let in_view = self.overlays.last().map_or(&[][..], |top| top.scopes());
                self.overlays.push(Box::new(overlays::help(in_view, self.view.theme)));
            }
            Action::Zoom => self.zoomed ^= true,
            Action::Search if !argument.is_empty() => {
                self.view.sought = Some(argument.to_owned());
                self.seek();
            }
            Action::NextMatch => self.seek(),
            Action::Raw if self.panes.results.show_raw => self.unzoom(),
            Action::Raw => {
                (self.zoomed, self.panes.results.show_raw) = (true, true);
                self.focus_before_raw = self.focus.replace(PaneId::Results);
            }
            _ => {
                let reaction = commands::run(&mut self.view, action, argument);
                self.react(reaction);
            }
        }
    }
}
