//! The state that panes and overlays share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::feedback::Scorecard;
use super::session::Session;
use super::theme::Theme;
use super::transcript::{CallView, Transcript, TurnView};
use crate::app::App;
use crate::eval::why::Explanation;
use crate::trace::{Level, Routing};

/// Something that only the event loop can do.
pub enum Errand {
    Quit,
    OpenEditor(PathBuf),
}

pub struct Bench {
    pub app: Arc<App>,
    pub session: Session,
    pub theme: Theme,
    pub live: Transcript,
    /// An earlier moment, while the timeline is open.
    pub past: Option<Transcript>,
    /// The call that is selected in every pane. With none, the panes follow the newest.
    pub selected: Option<usize>,
    /// The ranking of what is being typed.
    pub preview: Option<Routing>,
    pub explanation: Option<Explanation>,
    pub scorecard: Option<Scorecard>,
    /// The skill that was edited last, as it was before.
    pub before_last_edit: Option<crate::skill::Skill>,
    /// What the server offers, once it has been asked.
    pub models: Option<Vec<String>>,
    pub progress: Option<String>,
    /// Stays in the hint line until the next key.
    pub toast: Option<(Level, String)>,
    pub errand: Option<Errand>,
    /// Counts updates, so that a view can tell when what it holds may be stale.
    pub revision: u64,
}

impl Bench {
    pub fn new(session: Session, theme: Theme) -> Self {
        Self {
            app: session.app.clone(),
            session,
            theme,
            live: Transcript::default(),
            past: None,
            selected: None,
            preview: None,
            explanation: None,
            scorecard: None,
            before_last_edit: None,
            models: None,
            progress: None,
            toast: None,
            errand: None,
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

    pub fn tell(&mut self, text: impl Into<String>) {
        self.toast = Some((Level::Info, text.into()));
    }

    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.session.journal().notice(level, text);
    }

    pub fn copy(&mut self, what: &str, content: &str) -> Result<()> {
        super::terminal::copy(content)?;
        self.tell(format!("Sent {what} to the terminal's clipboard."));
        Ok(())
    }
}
