//! Scrubs through a conversation with every pane as it was, plays it back, and forks it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{ListItem, Overlay, Picker, Place, QuestionView, Reaction, TextPrompt, open};
use crate::session::Command;
use crate::support::text::{clip, pairs, squeeze};
use crate::trace::{self, Event, Kind, Origin, Question};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::transcript::Transcript;
use crate::tui::state::{Handover, ViewState};
use crate::tui::widgets::frame::{paint, window};
use crate::tui::widgets::scroll::{Window, moved};

#[derive(Clone, Copy, PartialEq)]
enum TimelineMode {
    /// The timeline is of the open conversation, which can be forked.
    Rewind,
    /// The timeline is of a stored conversation. Nothing can run, and leaving it quits.
    Replay,
}

pub struct Timeline {
    purpose: TimelineMode,
    events: Vec<Arc<Event>>,
    /// Where each step begins in the events.
    starts: Vec<usize>,
    labels: Vec<ListItem>,
    /// How many events the panes show.
    shown: usize,
    speed: f64,
    /// When the next event is due, while playing.
    due: Option<Instant>,
    window: Window,
}

impl Timeline {
    pub fn rewind(view: &mut ViewState) -> Result<Self> {
        view.session.require_idle()?;
        let mut timeline = Self::new(TimelineMode::Rewind, view.session.events(), 1.0);
        if timeline.starts.is_empty() {
            bail!("Nothing has happened in this conversation yet.");
        }
        timeline.go_to(usize::MAX, view);
        Ok(timeline)
    }

    pub fn replay(view: &mut ViewState, events: Vec<Arc<Event>>, speed: f64) -> Self {
        view.past = Some(Transcript::default());
        Self { due: Some(Instant::now()), ..Self::new(TimelineMode::Replay, events, speed) }
    }

    fn new(purpose: TimelineMode, events: Vec<Arc<Event>>, speed: f64) -> Self {
        let draft = Transcript::of(&events).draft;
        let label = |event: &Event| match &event.kind {
            Kind::UserMessage { text } => Some(("you".to_owned(), squeeze(&clip(text, 200)))),
            Kind::ModelRequested(request) => {
                Some(("  ask the model".to_owned(), request.model.clone()))
            }
            // A workflow is rewound as a whole.
            Kind::CallStarted { origin: Origin::Workflow { .. }, .. } => None,
            Kind::CallStarted { skill, arguments, origin: Origin::Plan { .. }, .. } => {
                Some((format!("  commit {skill}"), clip(&pairs(&draft.resolve(arguments)), 200)))
            }
            Kind::CallStarted { skill, arguments, .. } => {
                Some((format!("  call {skill}"), clip(&pairs(arguments), 200)))
            }
            _ => None,
        };
        let (starts, labels) = events
            .iter()
            .enumerate()
            .filter_map(|(at, event)| Some((at, ListItem::from(label(event)?))))
            .unzip();
        Self {
            purpose,
            events,
            starts,
            labels,
            shown: 0,
            speed,
            due: None,
            window: Window::default(),
        }
    }

    fn step(&self) -> usize {
        self.starts.partition_point(|start| *start < self.shown).saturating_sub(1)
    }

    /// Shows the panes as they were at the end of a step.
    fn go_to(&mut self, step: usize, view: &mut ViewState) {
        self.shown = self.starts.get(step.saturating_add(1)).copied().unwrap_or(self.events.len());
        (view.past, view.selected, self.due) =
            (Some(Transcript::of(&self.events[..self.shown])), None, None);
    }

    fn fork(&self, view: &mut ViewState, go_on: bool) -> Result<Reaction> {
        let event = &self.events[self.starts[self.step()]];
        view.apply(Command::Fork { before_seq: event.seq })?;
        match &event.kind {
            Kind::UserMessage { text } if go_on => view.apply(Command::Send(text.clone()))?,
            Kind::UserMessage { .. } => view.tell("Forked. ↑ recalls your earlier messages."),
            Kind::CallStarted { origin: Origin::Plan { .. }, .. } => {
                return Ok(Reaction::Run(Action::Plan, String::new()));
            }
            Kind::CallStarted { origin: Origin::User, skill, arguments, .. } if go_on => {
                return Ok(Reaction::Run(Action::Call, format!("{skill} {arguments}")));
            }
            _ if go_on => view.apply(Command::GoOn)?,
            _ => view.tell("Forked. Change the model or a description, then /continue."),
        }
        Ok(Reaction::Close)
    }

    fn rephrase(&self) -> Result<Reaction> {
        let said = self.events[..self.shown].iter().rev().find_map(|event| {
            if let Kind::UserMessage { text } = &event.kind {
                Some((event.seq, text))
            } else {
                None
            }
        });
        let (seq, text) = said.context("No message comes before this step.")?;
        open(TextPrompt::new("Fork with another message", text, move |view, message| {
            view.apply(Command::Fork { before_seq: seq })?;
            view.apply(Command::Send(message.to_owned())).map(|()| Reaction::CloseAll)
        }))
    }
}

impl Overlay for Timeline {
    fn scopes(&self) -> &'static [Scope] {
        match self.purpose {
            TimelineMode::Rewind => &[Scope::Timeline, Scope::Replay, Scope::Motion],
            TimelineMode::Replay => &[Scope::Replay, Scope::Motion],
        }
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match action {
            Action::Back if self.purpose == TimelineMode::Replay => {
                view.handover = Some(Handover::Quit)
            }
            Action::Back => return Ok(Reaction::Close),
            Action::Open | Action::Fork => return self.fork(view, action == Action::Open),
            Action::Edit => return self.rephrase(),
            Action::Toggle if self.due.take().is_some() => {}
            Action::Toggle => {
                if self.shown == self.events.len() {
                    self.go_to(0, view);
                }
                self.due = Some(Instant::now());
            }
            motion => self.go_to(moved(self.step(), motion, 5), view),
        }
        Ok(Reaction::Stay)
    }

    fn alarm(&self) -> Option<Instant> {
        self.due
    }

    fn wake(&mut self, view: &mut ViewState) {
        if let Some((past, event)) = view.past.as_mut().zip(self.events.get(self.shown)) {
            past.apply(event);
            self.shown += 1;
        }
        self.due = Instant::now()
            .checked_add(trace::pause_before(&self.events, self.shown, self.speed))
            .filter(|_| self.shown < self.events.len());
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        if let Some((_, question @ Question::Confirm(_))) =
            view.shown().question.as_ref().filter(|_| self.due.is_some())
        {
            QuestionView::new(question.clone()).draw(
                frame,
                Rect { y: 1, height: area.y.saturating_sub(1), ..area },
                view,
            );
        }
        let title = if self.purpose == TimelineMode::Replay {
            "Replay: no model is asked, and nothing runs"
        } else {
            "Timeline"
        };
        let status = format!(
            "{}step {} of {}",
            if self.due.is_some() { "playing · " } else { "" },
            self.step() + 1,
            self.starts.len()
        );
        let inner = window(frame, area, title, &status, &view.theme);
        paint(
            frame,
            inner,
            Picker::rows(&self.labels, self.step(), &mut self.window, inner, &view.theme),
        );
    }

    fn place(&self) -> Place {
        Place::Dock(if self.purpose == TimelineMode::Replay { 3 } else { 6 })
    }
}
