//! Scrubs through a conversation with every pane as it was, plays it back, and forks it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Overlay, Picker, Prompt, QuestionView, Reaction, open, paint, window};
use crate::support::text::{clip, pairs, squeeze};
use crate::trace::{self, Event, Kind, Origin, Question};
use crate::tui::bench::{Bench, Errand};
use crate::tui::keys::{Action, Scope};
use crate::tui::scroll::{Window, moved};
use crate::tui::transcript::Transcript;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// On the open conversation, which can be forked.
    Rewind,
    /// On a stored one. Nothing can run, and leaving quits.
    Replay,
}

pub struct Timeline {
    purpose: Purpose,
    events: Vec<Arc<Event>>,
    /// Where each step begins in the events.
    starts: Vec<usize>,
    labels: Vec<(String, String)>,
    /// How many events the panes show.
    shown: usize,
    speed: f64,
    /// When the next event is due, while playing.
    due: Option<Instant>,
    window: Window,
}

impl Timeline {
    pub fn rewind(bench: &mut Bench) -> Result<Self> {
        bench.session.require_idle()?;
        let mut timeline = Self::new(Purpose::Rewind, bench.session.events(), 1.0);
        if timeline.starts.is_empty() {
            bail!("Nothing has happened in this conversation yet.");
        }
        timeline.go_to(usize::MAX, bench);
        Ok(timeline)
    }

    pub fn replay(bench: &mut Bench, events: Vec<Arc<Event>>, speed: f64) -> Self {
        bench.past = Some(Transcript::default());
        Self { due: Some(Instant::now()), ..Self::new(Purpose::Replay, events, speed) }
    }

    fn new(purpose: Purpose, events: Vec<Arc<Event>>, speed: f64) -> Self {
        let draft = Transcript::of(&events).draft;
        let label = |event: &Event| match &event.kind {
            Kind::UserMessage { text } => Some(("you".to_owned(), squeeze(&clip(text, 200)))),
            Kind::ModelRequested { model, .. } => {
                Some(("  ask the model".to_owned(), model.clone()))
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
        let (starts, labels) =
            events.iter().enumerate().filter_map(|(at, event)| Some((at, label(event)?))).unzip();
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
    fn go_to(&mut self, step: usize, bench: &mut Bench) {
        self.shown = self.starts.get(step.saturating_add(1)).copied().unwrap_or(self.events.len());
        (bench.past, bench.selected, self.due) =
            (Some(Transcript::of(&self.events[..self.shown])), None, None);
    }

    fn fork(&self, bench: &mut Bench, go_on: bool) -> Result<Reaction> {
        let event = &self.events[self.starts[self.step()]];
        bench.session.fork(event.seq)?;
        match &event.kind {
            Kind::UserMessage { text } if go_on => bench.session.send(text.clone())?,
            Kind::UserMessage { .. } => bench.tell("Forked. ↑ recalls your earlier messages."),
            Kind::CallStarted { origin: Origin::Plan { .. }, .. } => {
                return Ok(Reaction::Run(Action::Plan, String::new()));
            }
            Kind::CallStarted { origin: Origin::User, skill, arguments, .. } if go_on => {
                return Ok(Reaction::Run(Action::Call, format!("{skill} {arguments}")));
            }
            _ if go_on => bench.session.go_on()?,
            _ => bench.tell("Forked. Change the model or a description, then /continue."),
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
        open(Prompt::new("Fork with another message", text, move |bench, message| {
            bench.session.fork(seq)?;
            bench.session.send(message.to_owned()).map(|()| Reaction::CloseAll)
        }))
    }
}

impl Overlay for Timeline {
    fn scopes(&self) -> &'static [Scope] {
        match self.purpose {
            Purpose::Rewind => &[Scope::Timeline, Scope::Replay, Scope::Motion],
            Purpose::Replay => &[Scope::Replay, Scope::Motion],
        }
    }

    fn act(&mut self, action: Action, bench: &mut Bench) -> Result<Reaction> {
        match action {
            Action::Back if self.purpose == Purpose::Replay => bench.errand = Some(Errand::Quit),
            Action::Back => return Ok(Reaction::Close),
            Action::Open | Action::Fork => return self.fork(bench, action == Action::Open),
            Action::Edit => return self.rephrase(),
            Action::Toggle if self.due.take().is_some() => {}
            Action::Toggle => {
                if self.shown == self.events.len() {
                    self.go_to(0, bench);
                }
                self.due = Some(Instant::now());
            }
            motion => self.go_to(moved(self.step(), motion, 5), bench),
        }
        Ok(Reaction::Stay)
    }

    fn alarm(&self) -> Option<Instant> {
        self.due
    }

    fn wake(&mut self, bench: &mut Bench) {
        if let Some((past, event)) = bench.past.as_mut().zip(self.events.get(self.shown)) {
            past.apply(event);
            self.shown += 1;
        }
        self.due = Instant::now()
            .checked_add(trace::pause_before(&self.events, self.shown, self.speed))
            .filter(|_| self.shown < self.events.len());
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, bench: &Bench) {
        if let Some((_, question @ Question::Confirm(_))) =
            bench.shown().question.as_ref().filter(|_| self.due.is_some())
        {
            QuestionView::new(question.clone()).draw(
                frame,
                Rect { y: 1, height: area.y.saturating_sub(1), ..area },
                bench,
            );
        }
        let title = if self.purpose == Purpose::Replay {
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
        let inner = window(frame, area, title, &status, &bench.theme);
        paint(
            frame,
            inner,
            Picker::rows(&self.labels, self.step(), &mut self.window, inner, &bench.theme),
        );
    }

    fn dock_height(&self) -> Option<u16> {
        Some(if self.purpose == Purpose::Replay { 3 } else { 6 })
    }
}
