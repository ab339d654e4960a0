//! The state that panes and overlays share.

pub mod transcript;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Context, Result};

use self::transcript::{CallView, Exchange, Transcript, TurnView};
use crate::eval::why::WhyReport;
use crate::session::{Command, Lookup, Session, StepNumber};
use crate::trace::{Level, Listing, Routing};
use crate::tui::widgets::buttons::Buttons;
use crate::tui::widgets::theme::Theme;

/// Who gets the terminal next. Only the event loop can hand it over.
pub enum Handover {
    Quit,
    Editor(PathBuf),
    Tour,
}

/// What commands choose from. Each list is fetched when it is first needed.
#[derive(Default)]
pub struct Lists {
    pub conversations: OnceCell<Lookup<Vec<Listing>>>,
    pub models: OnceCell<Lookup<Vec<String>>>,
    pub themes: OnceCell<Lookup<Vec<String>>>,
}

pub struct ViewState {
    pub session: Session,
    pub theme: Theme,
    pub live: Transcript,
    /// An earlier moment, while the timeline is open.
    pub past: Option<Transcript>,
    /// The call that is selected in every pane. With none, the panes follow the newest.
    pub selected: Option<usize>,
    /// A model request that was chosen in the inspector, in place of the selected call's.
    pub chosen_step: Option<usize>,
    /// The ranking of what is being typed.
    pub preview: Option<Routing>,
    pub explanation: Option<WhyReport>,
    pub lists: Lists,
    /// The selected one of an audit's findings, which stays while the user looks into it.
    pub finding: usize,
    /// Whether the chat has all of the model's thinking, or a line of it.
    pub shows_thinking: bool,
    pub shows_calendar_beside: bool,
    /// Messages that were sent during a turn, and wait for its end.
    pub queued: VecDeque<String>,
    /// Those whose turn was stopped, on their way back to the input.
    pub unsent: Vec<String>,
    /// What is being searched for, until Esc.
    pub sought: Option<String>,
    pub buttons: Buttons,
    pub progress: Option<String>,
    /// Stays in the hint line until the next key.
    pub toast: Option<(Level, String)>,
    pub handover: Option<Handover>,
    /// Counts updates, so that a view can tell when what it holds may be stale.
    pub revision: u64,
}

impl ViewState {
    pub fn new(session: Session, theme: Theme) -> Self {
        Self {
            session,
            theme,
            live: Transcript::default(),
            past: None,
            selected: None,
            chosen_step: None,
            preview: None,
            explanation: None,
            lists: Lists::default(),
            finding: 0,
            shows_thinking: false,
            shows_calendar_beside: false,
            queued: VecDeque::new(),
            unsent: Vec::new(),
            sought: None,
            buttons: Buttons::default(),
            progress: None,
            toast: None,
            handover: None,
            revision: 0,
        }
    }

    pub fn shown(&self) -> &Transcript {
        self.past.as_ref().unwrap_or(&self.live)
    }

    pub fn selected_call(&self) -> Option<&CallView> {
        self.shown().calls.get(self.selected?)
    }

    /// The selected call, or else the last that gave data.
    pub fn result_call(&self) -> Option<&CallView> {
        self.selected_call().or_else(|| self.shown().calls.get(self.shown().last_with_data?))
    }

    /// The selected call's turn, or else the last.
    pub fn turn_index(&self) -> Option<usize> {
        self.selected_call().and_then(|call| call.turn).or(self.shown().turns.len().checked_sub(1))
    }

    pub fn turn(&self) -> Result<&TurnView> {
        self.turn_index()
            .and_then(|index| self.shown().turns.get(index))
            .context("Send a request first.")
    }

    /// The model request that experiments are about: the chosen one, the selected call's, or else
    /// the first of the last turn.
    pub fn step(&self) -> Result<(StepNumber, &Exchange)> {
        let exchanges = &self.shown().exchanges;
        let first_of_turn =
            || exchanges.iter().position(|exchange| exchange.turn == self.turn_index());
        let at = self
            .chosen_step
            .or(self.selected_call().and_then(|call| call.exchange))
            .or_else(first_of_turn);
        at.and_then(|at| Some((at + 1, exchanges.get(at)?))).context("Send a request first.")
    }

    pub fn step_number(&self) -> Option<StepNumber> {
        self.step().ok().map(|(number, _)| number)
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.toast = Some((Level::Info, text.into()));
    }

    /// Gives the session a command, and shows its answer.
    pub fn apply(&mut self, command: Command) -> Result<()> {
        if let Some(answer) = self.session.apply(command)? {
            self.tell(answer);
        }
        Ok(())
    }

    /// Says whether there was anything to stop.
    pub fn stop(&mut self) -> bool {
        self.unsent.extend(self.queued.drain(..));
        self.session.is_busy() && self.apply(Command::Stop).is_ok()
    }

    pub fn copy(&mut self, what: &str, content: &str) -> Result<()> {
        crate::tui::terminal::copy(content)?;
        self.tell(format!("Sent {what} to the terminal's clipboard."));
        Ok(())
    }
}
