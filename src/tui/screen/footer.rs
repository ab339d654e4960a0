//! The bottom line: a passing message, or the keys that work just now.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::{NARROWEST_SPLIT, Screen};
use crate::tui::keys::{Action, Scope, key_of};
use crate::tui::overlays::Place;
use crate::tui::panes::level_look;
use crate::tui::state::ViewState;
use crate::tui::widgets::buttons::{Hint, arrange, hints_of, hints_where};
use crate::tui::widgets::frame::paint;
use crate::tui::widgets::text::{self, Row, span};

const HELP: Hint = ("?", "help");
const OWN_VIEWS: [(Action, &str); 8] = [
    (Action::Library, "skills"),
    (Action::Plan, "plan"),
    (Action::Calendar, "calendar"),
    (Action::DryRun, "dry run"),
    (Action::StepMode, "step"),
    (Action::Timeline, "rewind"),
    (Action::Inspector, "inspect"),
    (Action::Why, "why"),
];
const WATCH_VIEWS: [(Action, &str); 5] = [
    (Action::Inspector, "inspect"),
    (Action::Why, "why"),
    (Action::Pin, "pin"),
    (Action::StepMode, "step"),
    (Action::NextConversation, "next conversation"),
];

pub enum Footer {
    Message(Vec<Row>),
    Keys(Vec<Vec<Hint>>),
}

impl Footer {
    pub fn of(screen: &Screen, width: usize) -> Self {
        let view = &screen.view;
        if let Some((level, message)) = view.toast.as_ref().filter(|_| screen.tour.is_none()) {
            let (sign, style) = level_look(*level, &view.theme);
            return Self::Message(text::wrap_at_most(
                span(format!("{sign}{message}"), style),
                width,
                2,
                3,
            ));
        }
        let keyed = |views: &[(Action, &'static str)]| {
            Vec::from_iter(views.iter().map(|(action, what)| (key_of(*action), *what)))
        };
        let stop = view.session.is_busy().then_some(("Esc", "stop"));
        let everywhere = || {
            keyed(&[(Action::NextPane, "pane"), (Action::Palette, "commands")])
                .into_iter()
                .chain(stop)
                .chain([HELP])
        };
        Self::Keys(match (screen.overlays.last(), screen.focus) {
            _ if screen.tour.is_some() => arrange(hints_of(&[Scope::Tour]), &[], width),
            (Some(top), _) => {
                let leave = match top.scopes()[0] {
                    Scope::Held => None,
                    Scope::Confirm | Scope::Pause => Some(("Esc", "stop")),
                    _ => Some(("Esc", "close")),
                };
                let hints = hints_where(top.scopes(), |action| top.offers(action, view));
                let zoom = keyed(&[(Action::Zoom, "zoom")]);
                let can_zoom =
                    top.place() == Place::BesideChat && width + 2 >= NARROWEST_SPLIT.into();
                let extra = if can_zoom { &zoom[..] } else { &[] };
                arrange(leave.into_iter().chain(hints), extra, width)
            }
            (None, Some(_)) => {
                let leave = stop.unwrap_or(("Esc", "back"));
                arrange(
                    [leave].into_iter().chain(hints_of(&[Scope::Pane])).chain([HELP]),
                    &[("↑↓", "select"), ("1-5", "pane")],
                    width,
                )
            }
            (None, None) if view.session.watching().is_some() => {
                arrange(everywhere(), &keyed(&WATCH_VIEWS), width)
            }
            (None, None) => {
                arrange(hints_of(&[Scope::Input]).chain(everywhere()), &keyed(&OWN_VIEWS), width)
            }
        })
    }

    pub fn height(&self) -> u16 {
        match self {
            Self::Message(rows) => rows.len() as u16,
            Self::Keys(rows) => rows.len() as u16,
        }
    }

    pub fn draw(self, frame: &mut Frame, area: Rect, view: &ViewState) {
        match self {
            Self::Message(rows) => paint(frame, area, rows),
            Self::Keys(rows) => view.buttons.draw(frame, area, &rows, &view.theme),
        }
    }
}
