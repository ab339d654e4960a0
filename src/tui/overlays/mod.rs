//! What opens above the panes. Overlays form a stack, and the top one gets the keys.

mod audit;
mod calendar;
mod changes;
mod day_chart;
mod fix;
mod form;
mod held;
mod help;
mod inspector;
mod library;
mod pager;
pub mod pages;
mod picker;
mod plan;
mod question;
mod review;
mod text_prompt;
mod timeline;
mod why;

use std::time::Instant;

use anyhow::Result;
use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::Rect;

pub use audit::AuditView;
pub use calendar::Calendar;
pub use fix::FixView;
pub use form::Form;
pub use held::HeldView;
pub use help::help;
pub use inspector::Inspector;
pub use library::LibraryView;
pub use picker::{ListItem, Picker, palette};
pub use plan::PlanView;
pub use question::QuestionView;
pub use review::ReviewView;
pub use text_prompt::TextPrompt;
pub use timeline::Timeline;
pub use why::why;

use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;

pub enum Reaction {
    Stay,
    Close,
    CloseAll,
    Open(Box<dyn Overlay>),
    /// Closes this overlay, and opens another.
    Replace(Box<dyn Overlay>),
    /// Answers the engine's question, and closes it with all that is above it.
    Answer(crate::trace::Answer),
    /// Closes this overlay, and runs a command.
    Run(Action, String),
    /// Runs a command, and stays open beneath whatever that opens.
    Ask(Action, String),
}

pub fn open(overlay: impl Overlay + 'static) -> Result<Reaction> {
    Ok(Reaction::Open(Box::new(overlay)))
}

/// Where an overlay is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Over the chat and the panes.
    Over,
    /// Instead of the side panes, where there is room for it and the chat.
    BesideChat,
    /// Instead of the input, with this many rows. The panes stay in view and in use.
    Dock(u16),
}

impl Place {
    pub fn is_dock(self) -> bool {
        matches!(self, Self::Dock(_))
    }
}

pub enum Typed<'a> {
    Key(KeyEvent),
    Paste(&'a str),
}

impl Typed<'_> {
    pub fn into_field(self, field: &mut crate::tui::widgets::field::TextField) {
        match self {
            Self::Key(key) => field.key(key),
            Self::Paste(content) => field.insert(content),
        }
    }
}

pub trait Overlay {
    /// Where its keys are bound, first match first. Esc comes as [`Action::Back`] whatever these say.
    fn scopes(&self) -> &'static [Scope];

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction>;

    /// Whether the action is worth a hint just now.
    fn offers(&self, _action: Action, _view: &ViewState) -> bool {
        true
    }

    /// Receives the input that matched no key binding.
    fn typed(&mut self, _typed: Typed, _view: &ViewState) {}

    /// Called when a `Lookup` has its answer.
    fn refresh(&mut self, _view: &ViewState) {}

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState);

    fn place(&self) -> Place {
        Place::Over
    }

    /// The time at which [`Self::wake`] should next be called.
    fn alarm(&self) -> Option<Instant> {
        None
    }

    fn wake(&mut self, _view: &mut ViewState) {}
}
