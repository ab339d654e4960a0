//! The workbench's state, and how updates from the engine change it.

use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::layout::Rect;

use super::bench::Bench;
use super::composer::Composer;
use super::keys::{Action, Scope, key_of};
use super::overlays::{Overlay, QuestionView, Reaction};
use super::panes::{PaneId, Panes};
use super::session::Update;
use super::tour::Tour;
use super::{commands, feedback};
use crate::router::Purpose;
use crate::trace::{Kind, Level, Question};

/// A modal opens only once the keyboard has been quiet this long, so that no key meant for
/// something else can answer it. Someone in the middle of a sentence gets longer.
const QUIET_BEFORE_MODAL: Duration = Duration::from_millis(300);
const QUIET_WHILE_TYPING: Duration = Duration::from_millis(900);

pub struct Screen {
    pub bench: Bench,
    pub panes: Panes,
    pub composer: Composer,
    pub overlays: Vec<Box<dyn Overlay>>,
    /// With none, the input has the focus.
    pub focus: Option<PaneId>,
    pub zoomed: bool,
    focus_before_raw: Option<PaneId>,
    pub tour: Option<Tour>,
    /// Where each pane's rows were drawn, for the mouse.
    pub areas: Vec<(PaneId, Rect)>,
    pub last_key: Instant,
    /// The question that has been put on screen, and how many overlays lie beneath it.
    asked: Option<(u64, usize)>,
    previewing: Option<tokio::task::AbortHandle>,
}

impl Screen {
    pub fn new(bench: Bench) -> Self {
        Self {
            bench,
            panes: Panes::default(),
            composer: Composer::new(),
            overlays: Vec::new(),
            focus: None,
            zoomed: false,
            focus_before_raw: None,
            tour: None,
            areas: Vec::new(),
            last_key: Instant::now(),
            asked: None,
            previewing: None,
        }
    }

    /// Leaving the raw result gives the focus back, or the next sentence would be taken for keys.
    pub fn unzoom(&mut self) {
        if std::mem::take(&mut self.panes.results.show_raw) {
            self.focus = self.focus_before_raw;
        }
        self.zoomed = false;
    }

    pub fn update(&mut self, update: Update) {
        let bench = &mut self.bench;
        bench.revision += 1;
        match update {
            Update::Event(event) => {
                bench.live.apply(&event);
                match &event.kind {
                    Kind::ConversationStarted(_) => {
                        (self.panes, bench.selected) = (Panes::default(), None)
                    }
                    Kind::UserMessage { text } => {
                        self.composer.remember(text);
                        self.panes.select(bench, None);
                    }
                    Kind::Answered { .. } => self.close_question(),
                    _ => {}
                }
            }
            Update::JobDone => {
                (bench.session.job, bench.progress) = (None, None);
                if let (steps @ 1.., true) =
                    (bench.live.draft.open().count(), self.overlays.is_empty())
                {
                    bench.tell(format!(
                        "{} planned. {} reviews and commits.",
                        crate::support::text::count(steps, "write"),
                        key_of(Action::Plan)
                    ));
                }
            }
            Update::Progress(progress) => bench.progress = progress,
            Update::ServerLog { source, line } => {
                drop(bench.session.journal().emit(Kind::SkillLogged { call: None, source, line }))
            }
            Update::Reloaded(Ok(reload)) => {
                feedback::reloaded(bench, reload);
                self.preview();
            }
            Update::Reloaded(Err(error)) => {
                bench.notice(Level::Error, format!("The skills cannot be reloaded: {error:#}"))
            }
            Update::Preview(routing) => {
                bench.preview = Some(routing)
                    .filter(|routing| routing.query == self.composer.field.text())
                    .or(bench.preview.take())
            }
            Update::Explained(explanation) => bench.explanation = Some(*explanation),
            Update::Scored(scorecard) => feedback::scored(bench, *scorecard),
            Update::Models(names) => {
                bench.models = Some(names);
                self.composer.complete(bench);
            }
            Update::Notice(level, text) => bench.notice(level, text),
        }
    }

    fn close_question(&mut self) {
        if let Some((_, beneath)) = self.asked.take() {
            self.overlays.truncate(beneath);
        }
    }

    /// Ranks what is being typed, off the screen's thread. A newer text replaces the waiting one.
    pub fn preview(&mut self) {
        self.previewing.take().inspect(|waiting| waiting.abort());
        let text = self.composer.field.text();
        if text.trim().is_empty() || text.starts_with('/') {
            self.bench.preview = None;
            return;
        }
        let (agent, updates, turn) = (
            self.bench.session.agent.clone(),
            self.bench.session.updates.clone(),
            self.bench.live.turns.len() as u64 + 1,
        );
        let task = tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(80)).await;
            updates.send(Update::Preview(
                agent
                    .router
                    .route(&agent.runtime.library(), &agent.query(&text, turn, Purpose::Preview))
                    .await,
            ));
        });
        self.previewing = Some(task.abort_handle());
    }

    /// When the engine's question, if it has a new one, may be put on screen.
    pub fn question_due(&self) -> Option<Instant> {
        let (seq, question) =
            self.bench.live.question.as_ref().filter(|_| self.bench.session.job.is_some())?;
        let is_typing = !self.composer.field.is_empty()
            || self
                .overlays
                .last()
                .is_some_and(|top| matches!(top.scopes(), [Scope::Prompt | Scope::Picker]));
        let quiet = match question {
            _ if is_typing => QUIET_WHILE_TYPING,
            Question::Confirm(_) => QUIET_BEFORE_MODAL,
            _ => Duration::ZERO,
        };
        self.asked.is_none_or(|(shown, _)| shown != *seq).then(|| self.last_key + quiet)
    }

    /// Whether the engine is at rest, or waiting on a question that is on screen.
    pub fn is_settled(&self) -> bool {
        self.bench.session.job.is_none()
            || self.asked.is_some() && self.bench.session.is_awaiting_answer()
    }

    /// When something next changes without input or an update.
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
        if let Some((seq, question)) = self.bench.live.question.clone().filter(|_| {
            self.question_due().is_some_and(|due| due <= now)
                && self.bench.session.is_awaiting_answer()
        }) {
            self.asked = Some((seq, self.overlays.len()));
            self.overlays.push(Box::new(QuestionView::new(question)));
        }
        if let Some(top) =
            self.overlays.last_mut().filter(|top| top.alarm().is_some_and(|due| due <= now))
        {
            top.wake(&mut self.bench);
        }
        super::tour::advance(self);
        is_due
    }

    /// Carries out what an overlay or a command asked for. An error shows in the hint line.
    pub fn react(&mut self, reaction: Result<Reaction>) {
        match reaction {
            Err(error) => self.bench.toast = Some((Level::Error, format!("{error:#}"))),
            Ok(Reaction::Stay) => {}
            Ok(Reaction::Open(overlay)) => self.overlays.push(overlay),
            Ok(Reaction::Close) => drop(self.overlays.pop()),
            // It closes at once: a key on a modal that lingered could answer the next question.
            Ok(Reaction::Answer(answer)) => {
                self.bench.session.answer(answer);
                self.bench.live.question = None;
                self.close_question();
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
            self.bench.past = None;
        }
    }

    pub fn command(&mut self, action: Action, argument: &str) {
        match action {
            Action::Zoom => self.zoomed ^= true,
            Action::Raw if self.panes.results.show_raw => self.unzoom(),
            Action::Raw => {
                (self.zoomed, self.panes.results.show_raw) = (true, true);
                self.focus_before_raw = self.focus.replace(PaneId::Results);
            }
            _ => {
                let reaction = commands::run(&mut self.bench, action, argument);
                self.react(reaction);
            }
        }
    }
}
