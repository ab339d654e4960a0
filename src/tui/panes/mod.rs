//! The five panes. Each turns the transcript into rows; the frame around them is the screen's.

mod chat;
mod log;
mod results;
mod routing;
mod validation;
mod welcome;

use ratatui::layout::Size;
use ratatui::style::Style;

pub use chat::SPINNER_STEP_MILLIS;

use crate::skill::Outcome;
use crate::tui::keys::Action;
use crate::tui::state::ViewState;
use crate::tui::state::transcript::{CallState, CallView};
use crate::tui::widgets::scroll::Feed;
use crate::tui::widgets::text::{self, Row};
use crate::tui::widgets::theme::Theme;

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
pub enum PaneId {
    Chat,
    Log,
    Validation,
    Results,
    Routing,
}

impl PaneId {
    pub const ALL: [Self; 5] =
        [Self::Chat, Self::Log, Self::Validation, Self::Results, Self::Routing];

    pub fn title(self) -> &'static str {
        ["Chat", "Skill log", "Validation", "Results", "Routing"][self as usize]
    }

    /// The key that goes to it.
    pub fn digit(self) -> char {
        char::from(b'1' + self as u8)
    }
}

pub struct Content {
    pub rows: Vec<Row>,
    /// Shown at the right of the title bar.
    pub status: String,
}

pub trait Pane {
    fn content(&mut self, view: &ViewState, size: Size, focused: bool) -> Content;

    /// A positive number scrolls down.
    fn scroll(&mut self, rows: isize);

    /// Its rows, if they can be searched.
    fn feed(&mut self) -> Option<&mut Feed> {
        None
    }

    /// Brings the selected call into view, or follows the newest if none is selected.
    fn reveal(&mut self, _view: &ViewState) {}

    /// The call on a row of the last frame.
    fn click(&mut self, _view: &ViewState, _row: usize) -> Option<usize> {
        None
    }

    /// The call that a motion selects from here.
    fn step(&mut self, view: &ViewState, action: Action) -> Option<usize> {
        let last = view.shown().calls.len().checked_sub(1)?;
        match (view.selected, action) {
            (None, Action::Up) => Some(last),
            (selected, action) => {
                Some(crate::tui::widgets::scroll::moved(selected.unwrap_or(last), action, 1))
                    .filter(|index| *index <= last)
            }
        }
    }
}

#[derive(Default)]
pub struct Panes {
    chat: chat::Chat,
    pub routing: routing::RoutingPane,
    log: log::Log,
    validation: validation::Validation,
    pub results: results::Results,
}

impl Panes {
    pub fn get(&mut self, id: PaneId) -> &mut dyn Pane {
        match id {
            PaneId::Chat => &mut self.chat,
            PaneId::Routing => &mut self.routing,
            PaneId::Log => &mut self.log,
            PaneId::Validation => &mut self.validation,
            PaneId::Results => &mut self.results,
        }
    }

    pub fn select(&mut self, view: &mut ViewState, call: Option<usize>) {
        (view.selected, view.chosen_step) = (call, None);
        PaneId::ALL.into_iter().for_each(|id| self.get(id).reveal(view));
    }
}

fn empty(promise: &str, size: Size, theme: &Theme) -> Content {
    Content {
        rows: text::wrap(text::span(promise, theme.dim), size.width.into(), 0),
        status: String::new(),
    }
}

fn reveal_in(feed: &mut Feed, item: Option<usize>) {
    match item {
        Some(item) => feed.reveal(item),
        None => feed.follow(),
    }
}

fn more_below(feed: &Feed) -> String {
    match feed {
        _ if feed.has_missed() => "no match".to_owned(),
        _ if feed.is_following() => String::new(),
        _ => "↓ more".to_owned(),
    }
}

/// A call's sign, its state in a word or two, and their style.
pub fn standing(call: &CallView, theme: &Theme) -> (&'static str, String, Style) {
    let Some(result) = call.result() else {
        return match call.state {
            CallState::Waiting => ("?", "waiting for you".into(), theme.warning),
            CallState::Abandoned => ("·", "not run here".into(), theme.dim),
            _ if !call.problems.is_empty() => ("!", "invalid".into(), theme.error),
            _ => ("»", "running".into(), theme.accent),
        };
    };
    let (sign, style) = match &result.outcome {
        Outcome::Success { .. } => ("✓", theme.success),
        Outcome::Planned { .. } => ("◇", theme.accent),
        Outcome::Error(_) => ("✗", theme.error),
    };
    match call.same_failures {
        0 | 1 => (sign, result.verdict(), style),
        times => (sign, format!("{}, {times} times", result.verdict()), style.bold()),
    }
}

fn mark_selected(rows: &mut [Row], is_selected: bool, width: usize, theme: &Theme) {
    if let Some(first) = rows.first_mut().filter(|_| is_selected) {
        *first = text::highlight(std::mem::take(first), width, theme);
    }
}

/// "82 → 5 items" for a list that was cut.
fn reduction(call: &CallView) -> Option<String> {
    let data = call.result()?.data()?;
    let (total, shown) = (data["total_count"].as_u64()?, data["items"].as_array()?.len() as u64);
    (total > shown).then(|| format!("{total} → {shown} items"))
}

pub fn level_look(level: crate::trace::Level, theme: &Theme) -> (&'static str, Style) {
    [("• ", theme.accent), ("! ", theme.warning), ("✗ ", theme.error)][level as usize]
}
